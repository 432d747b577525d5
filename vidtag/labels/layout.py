"""Where a table's parts are: which reading of the file is right, the column of videos, and the header."""

import functools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import NamedTuple

from vidtag.errors import VidtagError
from vidtag.labels.headers import Role, key, role_of
from vidtag.labels.matching import Evidence, VideoIndex
from vidtag.labels.sheets import Row, Sheet
from vidtag.text import quoted, some

_HEADER_WITHIN = 100


@dataclass(frozen=True)
class Layout:
    """A sheet with its header and its column of videos found. Columns count from 0."""

    sheet: Sheet
    header: Row | None
    rows: list[Row]
    """The rows below the header."""
    file_column: int
    other_name_columns: frozenset[int]
    """Columns that name the same videos again."""

    def heading(self, column: int) -> str:
        return self.header.cell(column) if self.header else ""

    def title(self, column: int) -> str:
        """A column as messages name it."""
        return quoted(self.heading(column)) if self.heading(column) else f"column {column + 1}"

    @functools.cached_property
    def width(self) -> int:
        return max(len(row.cells) for row in self.sheet.rows)

    def column(self, wanted: str, option: str) -> int:
        """The column that an option names: by its header if there is such a header, else by number."""
        headings = self.header.cells if self.header else []
        for same in (str.strip, key):
            if same(wanted) and (
                found := [i for i, text in enumerate(headings) if same(text) == same(wanted)]
            ):
                return found[0]
        if wanted.isdecimal() and len(wanted) < 10 and 1 <= int(wanted) <= self.width:
            return int(wanted) - 1
        titles = some([self.title(column) for column in range(self.width)], 20)
        raise VidtagError(f"{option} {wanted!r} is not a column. Give a number, from 1, or one of: {titles}.")


class _Reading(NamedTuple):
    rank: tuple[int, ...]
    sheet: Sheet
    scores: list[int]
    """For each column, the evidence that it names the videos."""


def find_layouts(sheets: Iterable[Sheet], index: VideoIndex, file_column: str | None) -> list[Layout]:
    """The best reading of each worksheet that names a fair share of the videos; of text, only one."""
    evidence = functools.cache(index.evidence)
    best: dict[str | None, _Reading] = {}
    fault = None
    for sheet in sheets:
        fault = fault or sheet.fault
        scores: list[int] = [sum(map(evidence, set(cells))) for cells in _columns(sheet.rows)]
        if scores:
            rank = (max(scores), *_tidiness(sheet, scores.index(max(scores))))
            if sheet.name not in best or rank > best[sheet.name].rank:
                best[sheet.name] = _Reading(rank, sheet, scores)
    top = max((max(reading.scores) for reading in best.values()), default=0)
    if not top and (fault or not best):
        raise VidtagError(f"it {fault or 'is empty.'}")
    chosen = [reading for reading in best.values() if max(reading.scores) >= 0.1 * top]
    return [
        _layout(sheet, scores, index, file_column) for _, sheet, scores in (chosen if top else chosen[:1])
    ]


def _columns(rows: Sequence[Row]) -> Iterator[tuple[str, ...]]:
    return zip_longest(*(row.cells for row in rows), fillvalue="")


def _tidiness(sheet: Sheet, column: int) -> tuple[int, bool, int]:
    """Breaks ties between separators: `cat;clips/a.mp4` ends in a video's name under a comma too."""
    known = max(_known_headings(row) for row in sheet.rows[:10])
    has_more = any(sum(map(bool, row.cells)) > 1 for row in sheet.rows)
    return known, has_more, -sum(len(row.cell(column)) for row in sheet.rows)


def _known_headings(row: Row) -> int:
    """How many kinds of known header a row has, up to two."""
    return min(len(set(map(role_of, row.cells[:50])) - {Role.UNKNOWN, Role.UNNAMED}), 2)


def _layout(sheet: Sheet, scores: list[int], index: VideoIndex, wanted: str | None) -> Layout:
    best = scores.index(max(scores)) if any(scores) else _column_headed_file(sheet.rows)
    header, rows = _split_at_header(sheet.rows, best or 0, index)
    draft = Layout(sheet, header, rows, best or 0, frozenset())
    if wanted is not None:
        column = draft.column(wanted, "--file-column")
        header, rows = _split_at_header(sheet.rows, column, index)
        return Layout(sheet, header, rows, column, frozenset())
    if best is None:
        example = f", such as {quoted(index.videos[0].name)}" if index.videos else ""
        raise VidtagError(
            f"no column names the videos in {quoted(index.root)}{example}. "
            f"Line {sheet.rows[0].line} starts with {quoted(sheet.rows[0].cells[0])}. "
            "Separate the columns with commas, semicolons or tabs, "
            "and if need be name the column with --file-column."
        )
    headed = [
        i
        for i, score in enumerate(scores)
        if role_of(draft.heading(i)) is Role.FILE and 4 * score > max(scores)
    ]
    column = max(headed, key=scores.__getitem__, default=best)
    others = [
        i
        for i in range(len(scores))
        if i != column and role_of(draft.heading(i)) not in (Role.TAGS, Role.CLASS)
    ]
    rivals = [i for i in others if scores[i] > 0.7 * scores[column]]
    rivals = [i for i in rivals if not header or any(index.evidence(row.cell(i)) for row in rows)]
    repeats = frozenset(i for i in rivals if _name_the_same(rows, column, i, index))
    for rival in rivals:
        if rival not in repeats and (
            rival in headed or (not headed and scores[rival] > 0.9 * scores[column])
        ):
            raise VidtagError(
                f"both {draft.title(column)} and {draft.title(rival)} name videos. "
                "Say which are the tagged ones with --file-column."
            )
    return Layout(sheet, header, rows, column, repeats)


def _column_headed_file(rows: list[Row]) -> int | None:
    cells = (pair for row in rows[:_HEADER_WITHIN] for pair in enumerate(row.cells))
    return next((column for column, cell in cells if role_of(cell) is Role.FILE), None)


def _name_the_same(rows: list[Row], first: int, second: int, index: VideoIndex) -> bool:
    pairs = {(row.cell(first), row.cell(second)) for row in rows}
    pairs = {pair for pair in pairs if all(map(index.evidence, pair))}
    files = index.match({name for pair in pairs for name in pair}).files
    return all(not (files[a] and files[b]) or not set(files[a]).isdisjoint(files[b]) for a, b in pairs)


def _split_at_header(rows: list[Row], file_column: int, index: VideoIndex) -> tuple[Row | None, list[Row]]:
    """Above the first video there may be titles, a header, and rows whose videos are missing."""
    first = next((i for i, row in enumerate(rows) if _is_video_row(row, file_column, index)), len(rows))
    above, below = rows[: min(first, _HEADER_WITHIN)], rows[first : first + 1000]
    values = defaultdict(set)
    for row in below:
        for column, cell in enumerate(row.cells):
            values[column].add(cell)

    def headings(row: Row) -> list[tuple[int, str]]:
        return [(column, cell) for column, cell in enumerate(row.cells) if cell and column != file_column]

    def is_data(row: Row) -> bool:
        name = row.cell(file_column)
        repeats_values = all(cell in values[column] for column, cell in headings(row))
        return bool(name) and role_of(name) is not Role.FILE and repeats_values

    candidates = [
        row
        for row in above
        if role_of(row.cell(file_column)) is Role.FILE or (headings(row) and not is_data(row))
    ]
    if not candidates:
        start = next((i for i, row in enumerate(above) if headings(row)), len(above))
        return None, rows[start:]
    last = candidates[-1]
    last_may_be_data = role_of(last.cell(file_column)) not in (Role.FILE, Role.UNNAMED)

    def likeness(row: Row) -> int:
        """A known header counts, unless it only spans the row below: `Tags` above `cat, dog`."""
        known = _known_headings(row)
        return known if len(headings(row)) >= len(headings(last)) or (known == 2 and last_may_be_data) else 0

    header = max(reversed(candidates), key=likeness)
    return header, [row for row in rows if row.line > header.line and row.cells != header.cells]


def _is_video_row(row: Row, file_column: int, index: VideoIndex) -> bool:
    """The header `video` is not a row for `video.mp4`, and neither is a title that ends in `.mp4`."""
    name = row.cell(file_column)
    needed = Evidence.STEM if sum(map(bool, row.cells)) == 1 else Evidence.OTHER_FILE
    return index.evidence(name) >= needed and role_of(name) is not Role.FILE
