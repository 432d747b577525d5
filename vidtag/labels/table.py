"""Read a table of any shape: from its rows to statements about videos."""

import logging
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import repeat
from pathlib import Path
from typing import Any, NamedTuple

from vidtag.cells import STRUCTURED, restore, split_tags
from vidtag.errors import VidtagError
from vidtag.labels import exports, sheets
from vidtag.labels.columns import MISSING, NO, UNKNOWN, YES, Column, Columns, Role, choose_columns, key, mark
from vidtag.labels.exports import Annotation
from vidtag.labels.layout import Layout, find_layouts
from vidtag.labels.matching import Evidence, VideoIndex, looks_like_video, report
from vidtag.labels.records import REVIEW, SPLIT_NAMES, NoLabels, Statement, splits_for
from vidtag.labels.sheets import SAVE_AS, SEPARATORS, Row, Sheet
from vidtag.text import quoted, some, tag_key

log = logging.getLogger(__name__)

_SPREADSHEET_ERRORS = re.compile(r"#(N/A|NV|NAME\?|(REF|VALUE|DIV/0|SPILL|ERROR|WERT|BEZUG)!)")
_SCORE = re.compile(r"0|1|[01][.,]\d+|[\d.,]+(?:[eE]-\d+|%)")
_TIME = re.compile(
    r"(?:0 days )?(?:(?:(\d{1,4}):)?(\d{1,5}):)?((?:\d{1,9}(?:[.,]\d*)?|\.\d+)(?:[eE][-+]?0?\d)?) ?s?"
)
_NO_TIME = MISSING | {"-"}


@dataclass(frozen=True)
class ColumnOptions:
    """Columns that the user has named, by header or by number."""

    file: str | None = None
    tags: tuple[str, ...] = ()
    group: str | None = None


class Table(NamedTuple):
    """All that a table says."""

    statements: list[Statement]
    description: str
    complete: bool
    """False if it has a `present` column, and so speaks only of the pairs of video and tag that it lists."""
    listed: set[Path]
    """The videos that have a row, even one that says nothing."""
    program: str | None


def read_table(source: Any, index: VideoIndex, options: ColumnOptions, *, is_review: bool = False) -> Table:
    """Read a file, a dict or a DataFrame. The review's answers may be empty, or all about lost videos."""
    layouts = find_layouts(_sheets(source), index, options.file)
    # The other sheets of vidtag's own workbook repeat its table of results.
    layouts = [layout for layout in layouts if _status_column(layout) is not None] or layouts
    several = len(layouts) > 1
    named = [list(_names(layout, index)) for layout in layouts]
    wanted = [[(row, name) for row, name, failed in rows if not failed] for rows in named]
    places = [
        (_place(layout.sheet, row, with_sheet=several), name)
        for layout, pairs in zip(layouts, wanted, strict=True)
        for row, name in pairs
    ]
    if not places and not is_review:
        raise NoLabels(f"it has a header, but no row to learn from. {REVIEW}")
    matches = index.match(name for rows in named for _, name, _ in rows)
    report(places, matches, index, strict=not is_review)

    statements: list[Statement] = []
    descriptions, complete = [], not is_review
    sheet_of: dict[Path, str | None] = {}
    for layout, pairs in zip(layouts, wanted, strict=True):
        if not (found := [(row, matches.files[name][0]) for row, name in pairs if matches.files[name]]):
            continue
        for _, path in found:  # Worksheets add up, unless two list one video: one may be an old copy.
            if sheet_of.setdefault(path, layout.sheet.name) != layout.sheet.name:
                raise VidtagError(
                    f"sheets {quoted(sheet_of[path])} and {quoted(layout.sheet.name)} both list "
                    f"{quoted(path.name)}. Hide one of them, or save the right one as CSV."
                )
        reader = _Reader(layout, found, options, with_sheet=several)
        statements += reader.statements()
        descriptions.append(reader.description())
        complete &= reader.chosen.presence is None
    if layouts[0].sheet.is_windows_1252 and (
        odd := {t for s in statements for t in s.tags if not t.isascii()}
    ):
        shown = some(sorted(odd), 3, quoted)
        log.warning("%r was read as Windows-1252. Does %s look wrong? %s", source.name, shown, SAVE_AS)
    listed = {video for files in matches.files.values() for video in files}
    return Table(statements, " ".join(descriptions), complete, listed, layouts[0].sheet.program)


def _sheets(source: Any) -> Iterable[Sheet]:
    if not isinstance(source, Path):
        return [sheets.dict_sheet(source) if isinstance(source, Mapping) else sheets.frame_sheet(source)]
    data = sheets.read_bytes(source)
    if source.suffix.lower() in (".json", ".jsonl", ".ndjson"):
        return [exports.json_sheet(data)]
    return map(exports.from_boris, sheets.file_sheets(data))


def _place(sheet: Sheet, row: Row, *, with_sheet: bool) -> str:
    unit = "line" if sheet.separator or sheet.name else "row"
    return f"sheet {quoted(sheet.name)}, " * with_sheet + f"{unit} {row.line}"


def _status_column(layout: Layout) -> int | None:
    """Where the status is, if this is vidtag's own table of results."""
    names = [key(cell) for cell in layout.header]
    if "tags" not in names or "status" not in names:
        return None
    column = names.index("status")
    statuses = {row.cell(column).lower() for row in layout.rows}
    return column if "message" in names or {"ok"} <= statuses <= {"ok", "partial", "error", ""} else None


def _folder_column(layout: Layout) -> int | None:
    """Cameras reuse names, so tables of their files often give the folder in a column of its own."""
    headed = [
        column.number
        for column in layout.columns()
        if column.number != layout.file_column
        and (column.role is Role.FOLDER or key(column.heading) == "path")
    ]
    names = (row.cell(layout.file_column) for row in layout.rows)
    if not headed or _status_column(layout) is not None or any("/" in name or "\\" in name for name in names):
        return None
    for number in headed:
        cells = {row.cell(number) for row in layout.rows}
        if not any(map(looks_like_video, cells)) and not cells <= YES | NO:
            return number
    return None


def _names(layout: Layout, index: VideoIndex) -> Iterator[tuple[Row, str, bool]]:
    """Each row, the name of its video, and whether it is an error row of vidtag's own."""
    folder, status = _folder_column(layout), _status_column(layout)
    for row in layout.rows:
        if layout.sheet.separator and not "".join(row.cells).isprintable():
            _check_quotes(row, layout.sheet.separator, layout.file_column, index)
        name = row.cell(layout.file_column)
        if name and folder is not None and row.cell(folder):
            name = f"{row.cell(folder)}/{name}"
        yield row, name, status is not None and row.cell(status).lower() == "error"


def _check_quotes(row: Row, separator: str, file_column: int, index: VideoIndex) -> None:
    """A quote that is left open swallows the rows below it."""
    for line in (line for cell in row.cells for line in cell.splitlines()[1:] if separator in line):
        name = Row(0, line.split(separator)).cell(file_column).strip('" ')
        if index.evidence(name) >= Evidence.NUMBER:
            raise VidtagError(
                f"a quote on line {row.line} is left open, and takes in the row for {quoted(name)}. Close it."
            )


class _Reader:
    """The rows of one sheet that name a video, and what its columns are for."""

    def __init__(
        self, layout: Layout, found: Sequence[tuple[Row, Path]], options: ColumnOptions, *, with_sheet: bool
    ) -> None:
        self.layout, self.rows, self.paths = layout, [row for row, _ in found], [path for _, path in found]
        self.places = [_place(layout.sheet, row, with_sheet=with_sheet) for row in self.rows]
        self.columns = layout.columns(self.rows)
        self.is_own = _status_column(layout) is not None
        self.frame_rates: dict[Path, float | None] = {}
        usual = ["tags"] if self.is_own else ["Behavior"] if layout.sheet.program == exports.BORIS else []
        named = [self.columns[layout.find(name, "--tag-column")] for name in options.tags or usual]
        group = None if options.group is None else self.columns[layout.find(options.group, "--group-column")]
        if (names := self.columns[layout.file_column]) in named:
            raise VidtagError(f"--tag-column names {names.title}, which holds the videos.")
        taken = {names, group, *named}
        self.free = [column for column in self.columns if column not in taken]
        if self.is_own:  # Among the scores, which are headed by tags, a person may have added these.
            added = [column for column in self.free if column.role in (Role.GROUP, Role.SITE, Role.SPLIT)]
            self.free = [column for column in added if not all(map(_SCORE.fullmatch, column.values))]
        named = list(dict.fromkeys(named))
        self.chosen: Columns = choose_columns(self.free, named, group, layout.file_column, layout.namesakes)
        self._check_widths()

    def statements(self) -> Iterator[Statement]:
        """What each row says in its cells of tags, and then in its marks."""
        lists = [(column.cells, self._annotations(column)) for column in self.chosen.lists]
        marks = [(column.heading, column.cells, self._verdicts(column)) for column in self.chosen.marks]
        # An empty column still says that no video has its tag, which matters beside another table.
        unused = {tag for tag, _, verdicts in marks if True not in verdicts.values()}
        for row, said in enumerate(self._settings()):
            if any(cells[row] == UNKNOWN for cells, _ in lists):
                continue
            found = [each for cells, meaning in lists for each in meaning[cells[row]]]
            for each in found:
                yield said._replace(tags=tuple(each.tags), span=self._seconds(each, said.path) or said.span)
            by_verdict: dict[bool | None, list[str]] = {True: [], False: [], None: []}
            for tag, cells, meaning in marks:
                by_verdict[meaning[cells[row]]].append(tag)
            if marks or not found:
                yield said._replace(tags=tuple(by_verdict[True]))
            if unknown := tuple(by_verdict[None]):
                yield said._replace(tags=unknown, present=None, span=None)
            if unused and (denied := tuple(tag for tag in by_verdict[False] if tag in unused)):
                yield said._replace(tags=denied, present=False, span=None)

    def _settings(self) -> Iterator[Statement]:
        """For each row, all that it says but the tags."""
        chosen, empty = self.chosen, [""] * len(self.rows)
        groups = (cell or None for cell in (chosen.group.cells if chosen.group else empty))
        was = next((c.cells for c in self.free if c.heading == "was" and chosen.presence), empty)
        before: dict[str, Any] = {cell: verdict(cell) for cell in set(was)} | {"": None, UNKNOWN: UNKNOWN}
        fields = self._presence(), self._spans(), groups, self._splits(), self.places, map(before.get, was)
        return map(Statement, self.paths, repeat(()), *fields)

    def _seconds(self, annotation: Annotation, video: Path) -> tuple[float, float] | None:
        if not (annotation.span and annotation.in_frames):
            return annotation.span
        if video not in self.frame_rates:
            self.frame_rates[video] = exports.frame_rate(video)
        (start, end), rate = annotation.span, self.frame_rates[video]
        return (round(start / rate, 3), round(end / rate, 3)) if rate else None

    def _annotations(self, column: Column) -> dict[str, list[Annotation]]:
        """What each cell of a column of tags means."""
        self._refuse(column, _SPREADSHEET_ERRORS.fullmatch, "a spreadsheet's error. Correct the cell")
        if column.role is not Role.TAGS:
            self._refuse(column, looks_like_video, "a video and not a tag. Give each video a row of its own")
        if {"tag", "best_time"} <= {*self.layout.header}:  # vidtag's own time ranges have one tag a cell.
            return {cell: [Annotation([restore(cell)])] for cell in {"", *column.values}}
        cells = column.values - {"-", "–", "—"}
        structured = set(filter(STRUCTURED.match, cells))
        structured |= {cell for cell in cells if structured and cell[0] + cell[-1] in ("[]", "{}")}
        meaning = {cell: exports.annotations(cell) for cell in structured}
        advice = "which is not a whole list of tags. In a CSV file, put quotes around such a cell"
        self._refuse(column, lambda cell: cell in structured and meaning[cell] is None, advice)
        lists = {cell: split_tags(restore(cell)) for cell in cells - structured}
        # `Smith, Jo` alone in a cell stays whole if another cell shows it to be one tag: `Smith, Jo; cat`.
        whole = {tag_key(tag) for cell, tags in lists.items() if '"' not in cell and tags[1:] for tag in tags}
        for cell, tags in lists.items():
            meaning[cell] = [Annotation([restore(cell)] if tags[1:] and tag_key(cell) in whole else tags)]
        return {cell: meaning.get(cell) or [] for cell in {"", *column.values}}

    def _verdicts(self, column: Column) -> dict[str, bool | None]:
        if not (self.chosen.are_counts and column in self.chosen.marks):
            advice = (
                "neither yes nor no. Write 1, 0 or ?, or name the columns that hold tags with --tag-column"
            )
            self._refuse(column, column.odd_values.__contains__, advice)
        return {cell: verdict(cell) for cell in {"", *column.values}}

    def _presence(self) -> list[bool | None]:
        """A blank is what the column does not spell out: no among yeses, yes among noes, else unknown."""
        if (column := self.chosen.presence) is None:
            return [True] * len(self.rows)
        verdicts = self._verdicts(column)
        stated = {verdicts[cell] for cell in column.values}
        verdicts[""] = True if True not in stated else False if False not in stated else None
        return [verdicts[cell] for cell in column.cells]

    def _spans(self) -> list[tuple[float, float] | None]:
        start, end = self.chosen.start, self.chosen.end
        if start is None or end is None:
            return [None] * len(self.rows)
        for column in (start, end):
            advice = "which is not a time in the video. Write seconds, m:ss or h:mm:ss"
            self._refuse(column, lambda cell: cell.lower() not in _NO_TIME and seconds(cell) is None, advice)
        spans: list[tuple[float, float] | None] = []
        for place, *cells in zip(self.places, start.cells, end.cells, strict=True):
            first, last = map(seconds, cells)
            if (first is None) != (last is None):
                raise VidtagError(f"{place} has only one of a start and an end. Give both, or neither.")
            if first is not None and last is not None and last < first:
                raise VidtagError(f"{place} ends at {cells[1]}, before it starts at {cells[0]}.")
            spans.append(None if first is None or last is None else (first, last))
        return spans

    def _splits(self) -> list[Any]:
        if (column := self.chosen.split) is None:
            return [None] * len(self.rows)
        advice = "which is not a split. Write train, val, test or holdout"
        self._refuse(column, lambda cell: tag_key(cell) not in SPLIT_NAMES, advice)
        return list(map(splits_for(column.values).get, column.cells))

    def _refuse(self, column: Column, is_wrong: Callable[[str], object], reason: str) -> None:
        if wrong := set(filter(is_wrong, column.values)):
            place, cell = next(
                pair for pair in zip(self.places, column.cells, strict=True) if pair[1] in wrong
            )
            raise VidtagError(f"{place} has {quoted(cell)} under {column.title}, {reason}.")

    def _check_widths(self) -> None:
        """A separator typed inside a cell shifts those after it, which is harmless if tags come last."""
        header, separator, lists = self.layout.header, self.layout.sheet.separator, self.chosen.lists
        last = max((number for number, heading in enumerate(header) if heading), default=None)
        if last is None or separator is None or any(column.number >= last for column in lists):
            return
        long_rows = [row for row in self.rows if len(row.cells) > len(header)]
        lists = lists if len(long_rows) < len(self.rows) else []  # Else every line ends in a separator.
        for row in long_rows:
            if any(row.cells[len(header) :]) or any(tag_key(row.cell(c.number + 1)) in c.tags for c in lists):
                raise VidtagError(
                    f"line {row.line} has more cells than the header. "
                    f"Put quotes around any cell that holds a {SEPARATORS[separator]}."
                )

    def description(self) -> str:
        sheet, chosen, folder = self.layout.sheet, self.chosen, _folder_column(self.layout)
        shape = (
            "a row per tag"
            if chosen.presence or len(set(self.paths)) < len(self.paths)
            else "a row per video"
        )
        shape = "vidtag's own results" if self.is_own else "a column per tag" if chosen.marks else shape
        form = [f"sheet {quoted(sheet.name)}"] * bool(sheet.name) + ["no header"] * (not self.layout.header)
        form += [f"{SEPARATORS[sheet.separator]}-separated"] if sheet.separator else []
        uses: dict[str, Sequence[Column | None]] = {
            "videos in": [self.columns[self.layout.file_column]],
            "their folders in": [] if folder is None else [self.columns[folder]],
            "tags in": chosen.lists + chosen.marks,
            "whether they apply in": [chosen.presence],
            "times in": [chosen.start, chosen.end],
            "groups in": [chosen.group],
            "split in": [chosen.split],
        }
        used = {column for columns in uses.values() for column in columns}
        uses["not used:"] = [column for column in self.free if column.values and column not in used]
        parts = [f"{sheet.program}'s events" if sheet.program else shape]
        parts[0] += f" ({', '.join(form)})" * bool(form)
        parts += [
            f"{use} {some([column.title for column in columns if column], 8)}"
            for use, columns in uses.items()
            if any(columns)
        ]
        parts += ["frames counted at each video's own rate"] * bool(self.frame_rates)
        return "; ".join(parts) + "."


def verdict(cell: str) -> bool | None:
    """Whether a cell says yes; None for `?`."""
    return None if mark(cell) in MISSING else mark(cell) not in NO


def seconds(cell: str) -> float | None:
    """The time in a cell such as `6.3`, `1:02` or `1:02:03.5`; None if it holds none."""
    if found := _TIME.fullmatch(tag_key(cell)):
        return round(
            3600 * int(found[1] or 0) + 60 * int(found[2] or 0) + float(found[3].replace(",", ".")), 6
        )
    return None
