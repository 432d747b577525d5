"""Where a table's parts are: which reading of the file is right, the column of videos, and the header."""

import functools
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import NamedTuple

from vidtag.cells import restore
from vidtag.errors import VidtagError
from vidtag.labels.columns import Column
from vidtag.labels.headers import HOLD_TAGS, Role, header_key, role_of
from vidtag.labels.matching import Evidence, VideoIndex, looks_like_video
from vidtag.labels.sheets import Row, Sheet
from vidtag.labels.values import NO, YES
from vidtag.text import quoted, some

HEADER_WITHIN = 100


@dataclass(frozen=True)
class Layout:
    """A sheet with its header and its column of videos found. Columns count from 0."""

    sheet: Sheet
    header: list[str]
    rows: list[Row]
    """The rows below the header."""
    file_column: int
    namesakes: frozenset[int] = frozenset()
    """Columns that name the same videos again."""

    def columns(self, rows: Sequence[Row] = ()) -> list[Column]:
        """Every column of the sheet, with its cells in `rows`."""
        blank = [""] * max(len(row.cells) for row in self.sheet.rows)
        cells = zip_longest(self.header, *(row.cells for row in rows), blank, fillvalue="")
        return [Column(number, restore(column[0]), column[1:-1]) for number, column in enumerate(cells)]

    def find(self, wanted: str, option: str) -> int:
        """The column that an option names: by its header if there is such a header, else by number."""
        columns = self.columns()
        for same in (str.strip, header_key):
            if same(wanted) and (found := [c.number for c in columns if same(c.heading) == same(wanted)]):
                return found[0]
        if wanted.isdecimal() and len(wanted) < 10 and 1 <= int(wanted) <= len(columns):
            return int(wanted) - 1
        titles = some([column.title for column in columns], 20)
        raise VidtagError(f"{option} {wanted!r} is not a column. Give a number, from 1, or one of: {titles}.")

    @functools.cached_property
    def status_column(self) -> int | None:
        """Where the status is, if this is vidtag's own table of results."""
        names = [header_key(cell) for cell in self.header]
        if "tags" not in names or "status" not in names:
            return None
        column = names.index("status")
        statuses = {row.cell(column).lower() for row in self.rows}
        return column if "message" in names or {"ok"} <= statuses <= {"ok", "partial", "error", ""} else None

    @functools.cached_property
    def folder_column(self) -> int | None:
        """Cameras reuse names, so tables of their files often give the folder in a column of its own."""
        names = (row.cell(self.file_column) for row in self.rows)
        if self.status_column is not None or any("/" in name or "\\" in name for name in names):
            return None
        for column in self.columns():
            if column.number != self.file_column and (column.role is Role.FOLDER or column.key == "path"):
                cells = {row.cell(column.number) for row in self.rows}
                if not any(map(looks_like_video, cells)) and not cells <= YES | NO:
                    return column.number
        return None


class _Reading(NamedTuple):
    sheet: Sheet
    scores: list[int]
    """For each column, the evidence that it names the videos."""

    def rank(self) -> tuple[int, ...]:
        """`cat;clips/a.mp4` ends in a video's name under a comma too, so the tidier reading wins a tie."""
        rows, file_column = self.sheet.rows, _argmax(self.scores)
        return (
            self.sheet.program is not None,
            max(self.scores),
            max(map(_known_headings, rows[:10])),
            any(sum(map(bool, row.cells)) > 1 for row in rows),
            -sum(len(row.cell(file_column)) for row in rows),
        )


def find_layouts(sheets: Iterable[Sheet], index: VideoIndex, file_column: str | None) -> list[Layout]:
    """For each worksheet with a fair share of the videos, the reading in which a column names them best."""
    evidence = functools.cache(index.evidence)
    best: dict[str | None, _Reading] = {}
    fault = None
    for sheet in sheets:
        fault = fault or sheet.fault
        columns = zip_longest(*(row.cells for row in sheet.rows), fillvalue="")
        reading = _Reading(sheet, [int(sum(map(evidence, set(cells)))) for cells in columns])
        if sheet.rows and (sheet.name not in best or reading.rank() > best[sheet.name].rank()):
            best[sheet.name] = reading
    top = max((max(reading.scores) for reading in best.values()), default=0)
    if not top and (fault or not best):
        raise VidtagError(f"it {fault or 'is empty.'}")
    chosen = [reading for reading in best.values() if max(reading.scores) >= 0.1 * top]
    return [_layout(sheet, scores, index, file_column) for sheet, scores in (chosen if top else chosen[:1])]


def _argmax(scores: list[int]) -> int:
    return scores.index(max(scores))


def _known_headings(row: Row) -> int:
    """How many kinds of known header a row has, up to two."""
    return min(len(set(map(role_of, row.cells[:50])) - {Role.UNKNOWN, Role.UNNAMED}), 2)


def _layout(sheet: Sheet, scores: list[int], index: VideoIndex, wanted: str | None) -> Layout:
    """The videos are in the column that is `wanted`, else one headed `file`, else the one that names most."""
    cells = (pair for row in sheet.rows[:HEADER_WITHIN] for pair in enumerate(row.cells))
    best = _argmax(scores) if any(scores) else next((i for i, c in cells if role_of(c) is Role.FILE), None)
    layout = _with_header(sheet, best or 0, index)
    if wanted is not None:
        return _with_header(sheet, layout.find(wanted, "--file-column"), index)
    if best is None:
        example = f", such as {quoted(index.videos[0].name)}" if index.videos else ""
        raise VidtagError(
            f"no column names the videos in {index.place}{example}. "
            f"Line {sheet.rows[0].line} starts with {quoted(sheet.rows[0].cells[0])}. "
            "Separate the columns with commas, semicolons or tabs, "
            "and if need be name the column with --file-column."
        )
    return _with_file_column(layout, scores, index)


def _with_file_column(layout: Layout, scores: list[int], index: VideoIndex) -> Layout:
    """Choose among the columns that name videos. The others must name the same ones, or score far less."""
    columns = layout.columns()
    headed = [c.number for c in columns if c.role is Role.FILE and 4 * scores[c.number] > max(scores)]
    chosen = max(headed, key=scores.__getitem__, default=layout.file_column)
    namesakes = set()
    for rival in columns:
        share = scores[rival.number] / max(scores[chosen], 1)
        if rival.number == chosen or rival.role in HOLD_TAGS or share <= 0.7:
            continue
        pairs = {(row.cell(chosen), row.cell(rival.number)) for row in layout.rows}
        if not any(index.evidence(name) for _, name in pairs):
            continue
        pairs = {pair for pair in pairs if all(map(index.evidence, pair))}
        files = index.match({name for pair in pairs for name in pair}).files
        if not any(files[a] and files[b] and set(files[a]).isdisjoint(files[b]) for a, b in pairs):
            namesakes.add(rival.number)
        elif rival.number in headed or (not headed and share > 0.9):
            raise VidtagError(
                f"both {columns[chosen].title} and {rival.title} name videos. "
                "Say which are the tagged ones with --file-column."
            )
    return replace(layout, file_column=chosen, namesakes=frozenset(namesakes))


def _with_header(sheet: Sheet, file_column: int, index: VideoIndex) -> Layout:
    """Above the first video there may be titles, a header, and rows whose videos are missing."""
    rows = sheet.rows

    def is_file_heading(row: Row) -> bool:
        return role_of(row.cell(file_column)) is Role.FILE

    def other_cells(row: Row) -> list[tuple[int, str]]:
        return [(column, cell) for column, cell in enumerate(row.cells) if cell and column != file_column]

    def names_a_video(row: Row) -> bool:
        """The header `video` is not a row for `video.mp4`, and neither is a title that ends in `.mp4`."""
        needed = Evidence.STEM if sum(map(bool, row.cells)) == 1 else Evidence.OTHER_FILE
        return index.evidence(row.cell(file_column)) >= needed and not is_file_heading(row)

    first = next((number for number, row in enumerate(rows) if names_a_video(row)), len(rows))
    values = defaultdict(set)
    for row in rows[first : first + 1000]:
        for column, cell in other_cells(row):
            values[column].add(cell)

    def may_be_header(row: Row) -> bool:
        is_like_the_data = row.cell(file_column) and all(cell in values[at] for at, cell in other_cells(row))
        return is_file_heading(row) or bool(other_cells(row) and not is_like_the_data)

    above = rows[: min(first, HEADER_WITHIN)]
    if not (candidates := list(filter(may_be_header, above))):
        start = next((number for number, row in enumerate(above) if other_cells(row)), len(above))
        return Layout(sheet, [], rows[start:], file_column)
    last = candidates[-1]
    last_may_be_data = role_of(last.cell(file_column)) not in (Role.FILE, Role.UNNAMED)

    def header_score(row: Row) -> int:
        """A known header counts, unless it only spans the row below: `Tags` above `cat, dog`."""
        known, is_as_wide = _known_headings(row), len(other_cells(row)) >= len(other_cells(last))
        return known if is_as_wide or (known == 2 and last_may_be_data) else 0

    line, header = max(reversed(candidates), key=header_score)
    return Layout(sheet, header, [r for r in rows if r.line > line and r.cells != header], file_column)
