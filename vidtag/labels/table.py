"""Read a table of any shape: find its sheets and their videos, and gather what the rows say."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from vidtag.errors import VidtagError
from vidtag.labels import sheets
from vidtag.labels.boris import from_boris
from vidtag.labels.label_studio import json_sheet
from vidtag.labels.layout import Layout, find_layouts
from vidtag.labels.matching import Evidence, VideoIndex
from vidtag.labels.mismatches import report_mismatches
from vidtag.labels.records import REVIEW, NoLabels, Statement
from vidtag.labels.rows import ColumnOptions, Entry, RowReader
from vidtag.labels.sheets import SAVE_AS, Row, Sheet
from vidtag.text import quoted, some

log = logging.getLogger(__name__)


class Table(NamedTuple):
    """All that a table says."""

    statements: list[Statement]
    description: str
    complete: bool
    """False if it has a `present` column, and so speaks only of the pairs of video and tag that it lists."""
    listed: set[Path]
    """The videos that have a row, even one that says nothing."""
    program: str | None


class _NamedRow(NamedTuple):
    row: Row
    place: str
    name: str
    failed: bool
    """In vidtag's own results, the video could not be read. Such a row says nothing."""


def read_table(source: Any, index: VideoIndex, options: ColumnOptions, *, is_review: bool = False) -> Table:
    """Read a file, a dict or a DataFrame. The review's answers may be empty, or all about lost videos."""
    layouts = find_layouts(_sheets(source), index, options.file)
    # The other sheets of vidtag's own workbook repeat its table of results.
    layouts = [layout for layout in layouts if layout.status_column is not None] or layouts
    by_sheet = [list(_named_rows(layout, index, with_sheet=len(layouts) > 1)) for layout in layouts]
    places = [(each.place, each.name) for rows in by_sheet for each in rows if not each.failed]
    if not places and not is_review:
        raise NoLabels(f"it has a header, but no row to learn from. {REVIEW}")
    matches = index.match(each.name for rows in by_sheet for each in rows)
    report_mismatches(places, matches, index, strict=not is_review)

    statements: list[Statement] = []
    descriptions, complete = [], not is_review
    sheet_of: dict[Path, str | None] = {}
    for layout, rows in zip(layouts, by_sheet, strict=True):
        found = [each for each in rows if matches.files[each.name] and not each.failed]
        entries = [Entry(each.row, each.place, matches.files[each.name][0]) for each in found]
        for _, _, video in entries:  # Worksheets add up, unless two list one video: one may be an old copy.
            if sheet_of.setdefault(video, layout.sheet.name) != layout.sheet.name:
                raise VidtagError(
                    f"sheets {quoted(sheet_of[video])} and {quoted(layout.sheet.name)} both list "
                    f"{quoted(video.name)}. Hide one of them, or save the right one as CSV."
                )
        if entries:
            reader = RowReader(layout, entries, options)
            statements += reader.statements()
            descriptions.append(reader.description())
            complete &= reader.chosen.presence is None
    if layouts[0].sheet.is_windows_1252:
        _warn_of_encoding(source, statements)
    listed = {video for files in matches.files.values() for video in files}
    return Table(statements, " ".join(descriptions), complete, listed, layouts[0].sheet.program)


def _sheets(source: Any) -> Iterable[Sheet]:
    if not isinstance(source, Path):
        return [sheets.dict_sheet(source) if isinstance(source, Mapping) else sheets.frame_sheet(source)]
    data = sheets.read_bytes(source)
    if source.suffix.lower() in (".json", ".jsonl", ".ndjson"):
        return [json_sheet(data)]
    return map(from_boris, sheets.file_sheets(data))


def _named_rows(layout: Layout, index: VideoIndex, *, with_sheet: bool) -> Iterator[_NamedRow]:
    sheet, folder, status = layout.sheet, layout.folder_column, layout.status_column
    unit = "line" if sheet.separator or sheet.name else "row"
    if with_sheet:
        unit = f"sheet {quoted(sheet.name)}, {unit}"
    for row in layout.rows:
        if sheet.separator and not "".join(row.cells).isprintable():
            _check_quotes(row, sheet.separator, layout.file_column, index)
        name = row.cell(layout.file_column)
        if name and folder is not None and row.cell(folder):
            name = f"{row.cell(folder)}/{name}"
        failed = status is not None and row.cell(status).lower() == "error"
        yield _NamedRow(row, f"{unit} {row.line}", name, failed)


def _check_quotes(row: Row, separator: str, file_column: int, index: VideoIndex) -> None:
    """A quote that is left open swallows the rows below it."""
    for line in (line for cell in row.cells for line in cell.splitlines()[1:] if separator in line):
        name = Row(0, line.split(separator)).cell(file_column).strip('" ')
        if index.evidence(name) >= Evidence.NUMBER:
            raise VidtagError(
                f"a quote on line {row.line} is left open, and takes in the row for {quoted(name)}. Close it."
            )


def _warn_of_encoding(source: Path, statements: list[Statement]) -> None:
    """Other code pages cannot be told from Windows-1252, except by a person who sees the tags."""
    if accented := {tag for said in statements for tag in said.tags if not tag.isascii()}:
        shown = some(sorted(accented), 3, quoted)
        log.warning("%r was read as Windows-1252. Does %s look wrong? %s", source.name, shown, SAVE_AS)
