"""Read a table of tags, of any shape."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from vidtag.errors import VidtagError
from vidtag.labels.cell_tags import tags_by_row
from vidtag.labels.columns import Column, ColumnOptions, Columns
from vidtag.labels.headers import NO, YES, Role, key, role_of
from vidtag.labels.layout import Layout, find_layouts
from vidtag.labels.matching import Evidence, Matches, VideoIndex, looks_like_video
from vidtag.labels.records import SPLIT_NAMES, LabelledVideo, Labels, Split, collect, splits_for
from vidtag.labels.report import Mention, report
from vidtag.labels.roles import choose_columns, status_column
from vidtag.labels.sheets import SAVE_AS, SEPARATORS, Row, read_sheets
from vidtag.text import count, quoted, some, tag_key

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Listing:
    """A sheet's rows, each with the name of its video."""

    layout: Layout
    folder_column: int | None
    rows: list[tuple[Row, str]]
    failed: list[str]
    """The names in the error rows of vidtag's own CSV."""


def read_table(
    path: Path, root: Path, videos: Sequence[Path], other_files: Sequence[str], options: ColumnOptions
) -> Labels:
    """The tags that the table at `path` gives to the videos under `root`."""
    index = VideoIndex(root, videos, other_files, path)
    try:
        listings = [
            _listing(layout, index) for layout in find_layouts(read_sheets(path), index, options.file)
        ]
        mentions = [
            Mention(_place(listing.layout, row, with_sheet=len(listings) > 1), name)
            for listing in listings
            for row, name in listing.rows
        ]
        if not mentions:
            raise VidtagError("it has a header, but no row to learn from.")
        failed = [name for listing in listings for name in listing.failed]
        matches = index.match([mention.name for mention in mentions] + failed)
        report(mentions, matches, index, failed)
        found, descriptions = _read_listings(listings, matches, options)
    except VidtagError as error:
        raise VidtagError(f"Cannot use the tag file {str(path)!r}: {error}") from error
    labels = collect(found, f"{path.name}: {' '.join(descriptions)}")
    accented = [tag for tag in labels.tags if not tag.isascii()]
    if accented and listings[0].layout.sheet.is_windows_1252:
        log.warning(
            "%r was read as Windows-1252. Does %s look wrong? %s",
            path.name,
            some(accented, 3, quoted),
            SAVE_AS,
        )
    return labels


def _listing(layout: Layout, index: VideoIndex) -> _Listing:
    status = status_column(layout)
    folder = _folder_column(layout) if status is None else None
    listing = _Listing(layout, folder, [], [])
    for row in layout.rows:
        _check_quotes(row, layout, index)
        name = row.cell(layout.file_column)
        if name and folder is not None and row.cell(folder):
            name = f"{row.cell(folder)}/{name}"
        if status is not None and row.cell(status).lower() == "error":
            listing.failed.append(name)
        else:
            listing.rows.append((row, name))
    return listing


def _folder_column(layout: Layout) -> int | None:
    """Cameras reuse names, so tables of their files often give the folder in a column of its own."""
    if any(re.search(r"[/\\]", row.cell(layout.file_column)) for row in layout.rows):
        return None
    for column, heading in enumerate(layout.header.cells if layout.header else []):
        if column != layout.file_column and (role_of(heading) is Role.FOLDER or key(heading) == "path"):
            cells = {row.cell(column) for row in layout.rows}
            if not any(map(looks_like_video, cells)) and not cells <= YES | NO:
                return column
    return None


def _check_quotes(row: Row, layout: Layout, index: VideoIndex) -> None:
    """A quote that is left open swallows the rows below it."""
    separator = layout.sheet.separator
    if separator is None or len("".join(row.cells).splitlines()) == 1:
        return
    for line in (line for cell in row.cells for line in cell.splitlines()[1:]):
        name = Row(0, line.split(separator)).cell(layout.file_column).strip('" ')
        if separator in line and index.evidence(name) >= Evidence.NUMBER:
            raise VidtagError(
                f"a quote on line {row.line} is left open, and takes in the row for {quoted(name)}. Close it."
            )


def _place(layout: Layout, row: Row, *, with_sheet: bool) -> str:
    return f"sheet {quoted(layout.sheet.name)}, line {row.line}" if with_sheet else f"line {row.line}"


def _read_listings(
    listings: list[_Listing], matches: Matches, options: ColumnOptions
) -> tuple[list[LabelledVideo], list[str]]:
    """Worksheets add up, unless two list the same video: one may then be an old copy."""
    found, descriptions = [], []
    sheet_of: dict[Path, str | None] = {}
    for listing in listings:
        layout = listing.layout
        rows = [row for row, name in listing.rows if matches.files[name]]
        paths = [matches.files[name][0] for _, name in listing.rows if matches.files[name]]
        if not rows:
            continue
        for path in paths:
            if sheet_of.setdefault(path, layout.sheet.name) != layout.sheet.name:
                raise VidtagError(
                    f"sheets {quoted(sheet_of[path])} and {quoted(layout.sheet.name)} both list "
                    f"{quoted(path.name)}. Hide one of them, or save the right one as CSV."
                )
        columns = choose_columns(layout, rows, options)
        _check_widths(layout, rows, columns)
        groups = columns.group.cells if columns.group else [""] * len(rows)
        details = zip(paths, tags_by_row(columns, rows), groups, _splits(columns.split, rows), strict=True)
        found += [LabelledVideo(path, tags, group or None, split) for path, tags, group, split in details]
        descriptions.append(_describe(listing, columns, repeats=len(set(paths)) < len(paths)))
    return found, descriptions


def _check_widths(layout: Layout, rows: list[Row], columns: Columns) -> None:
    """A separator typed inside a cell shifts the cells after it. That is harmless only if tags come last."""
    if layout.header is None or layout.sheet.separator is None:
        return
    width = len(layout.header.cells)
    last = max(column for column, heading in enumerate(layout.header.cells) if heading)
    if any(column.number >= last for column in columns.lists):
        return
    long_rows = [row for row in rows if len(row.cells) > width]
    lists = columns.lists if len(long_rows) < len(rows) else []  # Else every line ends in a separator.
    for row in long_rows:
        if any(row.cells[width:]) or any(tag_key(row.cell(c.number + 1)) in c.tags for c in lists):
            raise VidtagError(
                f"line {row.line} has more cells than the header. "
                f"Put quotes around any cell that holds a {SEPARATORS[layout.sheet.separator]}."
            )


def _splits(column: Column | None, rows: list[Row]) -> list[Split | None]:
    if column is None:
        return [None] * len(rows)
    for row, cell in zip(rows, column.cells, strict=True):
        if cell and tag_key(cell) not in SPLIT_NAMES:
            raise VidtagError(
                f"line {row.line} has the split {quoted(cell)}. Write train, val, test or holdout."
            )
    return list(map(splits_for(column.values).get, column.cells))


def _describe(listing: _Listing, columns: Columns, *, repeats: bool) -> str:
    layout, sheet = listing.layout, listing.layout.sheet

    def titles(chosen: list[Column]) -> str:
        return some([column.title for column in chosen], 8)

    if status_column(layout) is not None:
        shape = "vidtag's own CSV" + f", without its {count(len(listing.failed), 'error row')}" * bool(
            listing.failed
        )
    else:
        shape = "a column per tag" if columns.marks else "a row per tag" if repeats else "a row per video"
    form = [f"sheet {quoted(sheet.name)}"] if sheet.name else []
    form += [f"{SEPARATORS[sheet.separator]}-separated"] if sheet.separator else []
    form += [] if layout.header else ["no header"]
    parts = [f"videos in {layout.title(layout.file_column)}"]
    if listing.folder_column is not None:
        parts.append(f"their folders in {layout.title(listing.folder_column)}")
    parts.append(f"tags in {titles(columns.lists + columns.marks)}")
    roles = {"whether they apply": columns.presence, "groups": columns.group, "split": columns.split}
    parts += [f"{role} in {column.title}" for role, column in roles.items() if column]
    if unused := [column for column in columns.unused if column.number != listing.folder_column]:
        parts.append(f"not used: {titles(unused)}")
    return f"{shape} ({', '.join(form)}); {'; '.join(parts)}."
