"""From the rows of one sheet to statements about videos."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from vidtag.cells import STRUCTURED, restore, split_tags
from vidtag.errors import VidtagError
from vidtag.labels import label_studio
from vidtag.labels.boris import BORIS
from vidtag.labels.columns import Column, choose_columns
from vidtag.labels.headers import Role
from vidtag.labels.label_studio import Annotation
from vidtag.labels.layout import Layout
from vidtag.labels.matching import looks_like_video
from vidtag.labels.records import SPLIT_NAMES, Statement, splits_for
from vidtag.labels.sheets import SEPARATORS, Row
from vidtag.labels.values import MISSING, UNKNOWN, seconds, verdict
from vidtag.text import quoted, some, tag_key

_SPREADSHEET_ERRORS = re.compile(r"#(N/A|NV|NAME\?|(REF|VALUE|DIV/0|SPILL|ERROR|WERT|BEZUG)!)")
_SCORE = re.compile(r"0|1|[01][.,]\d+|[\d.,]+(?:[eE]-\d+|%)")
_NO_TIME = MISSING | {"-"}


@dataclass(frozen=True)
class ColumnOptions:
    """Columns that the user has named, by header or by number."""

    file: str | None = None
    tags: tuple[str, ...] = ()
    group: str | None = None


class Entry(NamedTuple):
    """A row, the place that messages give for it, and the video that it names."""

    row: Row
    place: str
    video: Path


class RowReader:
    """The rows of one sheet that name a video, and what its columns are for."""

    def __init__(self, layout: Layout, entries: Sequence[Entry], options: ColumnOptions) -> None:
        self.layout = layout
        self.rows = [entry.row for entry in entries]
        self.places = [entry.place for entry in entries]
        self.paths = [entry.video for entry in entries]
        self.columns = layout.columns(self.rows)
        self.frame_rates: dict[Path, float | None] = {}

        self.is_own = layout.status_column is not None
        usual = ["tags"] if self.is_own else ["Behavior"] if layout.sheet.program == BORIS else []
        named = [self.columns[layout.find(name, "--tag-column")] for name in options.tags or usual]
        group = None if options.group is None else self.columns[layout.find(options.group, "--group-column")]
        videos = self.columns[layout.file_column]
        if videos in named:
            raise VidtagError(f"--tag-column names {videos.title}, which holds the videos.")
        taken = {videos, group, *named}
        self.free = [column for column in self.columns if column not in taken]
        if self.is_own:  # Among the scores, which are headed by tags, a person may have added these.
            added = [column for column in self.free if column.role in (Role.GROUP, Role.SITE, Role.SPLIT)]
            self.free = [column for column in added if not all(map(_SCORE.fullmatch, column.values))]
        named = list(dict.fromkeys(named))
        self.chosen = choose_columns(self.free, named, group, layout.file_column, layout.namesakes)
        self._check_widths()

    def statements(self) -> Iterator[Statement]:
        """What each row says in its cells of tags, and then in its marks."""
        lists = [(column.cells, self._annotations(column)) for column in self.chosen.lists]
        marks = [(column.heading, column.cells, self._verdicts(column)) for column in self.chosen.marks]
        # An empty column still says that no video has its tag, which matters beside another table.
        unused = {tag for tag, _, verdicts in marks if True not in verdicts.values()}
        for row, said in enumerate(self._without_tags()):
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

    def _without_tags(self) -> Iterator[Statement]:
        """For each row, all that it says but the tags."""
        presence, spans, splits, was = self._presence(), self._spans(), self._splits(), self._was()
        groups = self.chosen.group.cells if self.chosen.group else [""] * len(self.rows)
        for row, (path, place) in enumerate(zip(self.paths, self.places, strict=True)):
            yield Statement(
                path, (), presence[row], spans[row], groups[row] or None, splits[row], place, was[row]
            )

    def _seconds(self, annotation: Annotation, video: Path) -> tuple[float, float] | None:
        if not (annotation.span and annotation.in_frames):
            return annotation.span
        if video not in self.frame_rates:
            self.frame_rates[video] = label_studio.frame_rate(video)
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
        meaning = {cell: label_studio.annotations(cell) for cell in structured}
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
            advice = "Write 1, 0 or ?, or name the columns that hold tags with --tag-column"
            self._refuse(column, lambda cell: cell in column.odd_values, f"neither yes nor no. {advice}")
        return {cell: verdict(cell) for cell in {"", *column.values}}

    def _presence(self) -> list[bool | None]:
        """A blank is what the column does not spell out: no among yeses, yes among noes, else unknown."""
        if (column := self.chosen.presence) is None:
            return [True] * len(self.rows)
        verdicts = self._verdicts(column)
        stated = {verdicts[cell] for cell in column.values}
        verdicts[""] = None if {True, False} <= stated else True not in stated
        return [verdicts[cell] for cell in column.cells]

    def _was(self) -> list[Any]:
        """In the review's answers, what the person's own labels said at the time."""
        column = next((column for column in self.free if column.heading == "was"), None)
        if column is None or self.chosen.presence is None:
            return [None] * len(self.rows)
        meaning = {cell: verdict(cell) for cell in column.values} | {UNKNOWN: UNKNOWN}
        return list(map(meaning.get, column.cells))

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
        """Raise for the first cell that `is_wrong`."""
        if wrong := set(filter(is_wrong, column.values)):
            row, cell = next((row, cell) for row, cell in enumerate(column.cells) if cell in wrong)
            raise VidtagError(f"{self.places[row]} has {quoted(cell)} under {column.title}, {reason}.")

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
        """The table's shape, and the use that is made of each column."""
        chosen, folder = self.chosen, self.layout.folder_column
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
        parts = [self._shape()]
        for use, columns in uses.items():
            if titles := [column.title for column in columns if column]:
                parts.append(f"{use} {some(titles, 8)}")
        if self.frame_rates:
            parts.append("frames counted at each video's own rate")
        return "; ".join(parts) + "."

    def _shape(self) -> str:
        sheet = self.layout.sheet
        if sheet.program:
            shape = f"{sheet.program}'s events"
        elif self.is_own:
            shape = "vidtag's own results"
        elif self.chosen.marks:
            shape = "a column per tag"
        elif self.chosen.presence or len(set(self.paths)) < len(self.paths):
            shape = "a row per tag"
        else:
            shape = "a row per video"
        notes = [
            sheet.name and f"sheet {quoted(sheet.name)}",
            None if self.layout.header else "no header",
            sheet.separator and f"{SEPARATORS[sheet.separator]}-separated",
        ]
        return f"{shape} ({', '.join(filter(None, notes))})" if any(notes) else shape
