"""Which columns of a table hold the tags, the groups and the split."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import takewhile, zip_longest
from typing import NoReturn

from vidtag.cells import restore, split_tags
from vidtag.errors import VidtagError
from vidtag.labels.headers import NO, TICKS, YES, Role, key, mark, mentions_tags, role_of
from vidtag.labels.layout import Layout
from vidtag.labels.records import SPLIT_NAMES, tag_key
from vidtag.labels.sheets import Row
from vidtag.wording import quoted, some

_NUMBER_OR_DATE = re.compile(r"[-+]?\d[\d.,:/ T-]*(?:[eE][-+]?\d+|%)?")
_ADDED = (Role.GROUP, Role.SITE, Role.SPLIT)  # What a person may add among the scores of vidtag's CSV.
_SCORE = re.compile(r"0|1|[01][.,]\d+|[\d.,]+(?:[eE]-\d+|%)")


@dataclass(frozen=True)
class ColumnOptions:
    """Columns that the user has named."""

    file: str | None = None
    tags: tuple[str, ...] = ()
    group: str | None = None


@dataclass(frozen=True, eq=False)
class Column:
    """One column, with its cells in the rows that name a video."""

    number: int
    heading: str
    title: str
    cells: Sequence[str]
    is_counts: bool = False
    """Any number above 0 says yes."""

    @cached_property
    def role(self) -> Role:
        return role_of(self.heading)

    @cached_property
    def values(self) -> set[str]:
        return set(self.cells) - {""}

    @cached_property
    def odd_values(self) -> set[str]:
        """The values that say neither yes nor no. The column's own header says yes."""
        marks = {tag_key(self.heading), *YES, *NO}
        return {value for value in self.values if mark(value) not in marks}

    @property
    def is_marks(self) -> bool:
        return bool(self.values) and not self.odd_values

    @property
    def has_some_marks(self) -> bool:
        return any(mark(value) in YES or mark(value) == "0" for value in self.values)

    @property
    def is_numbers(self) -> bool:
        return all(map(_NUMBER_OR_DATE.fullmatch, self.values))

    @cached_property
    def tags(self) -> set[str]:
        return {tag_key(tag) for value in self.values for tag in split_tags(value)}


@dataclass(frozen=True)
class Columns:
    """What each column of a table is for."""

    lists: list[Column]
    """Cells hold tags."""
    marks: list[Column]
    """The header is a tag, and cells say whether it applies."""
    group: Column | None
    split: Column | None
    presence: Column | None
    """In a table with a row per tag, cells say whether that tag applies."""
    unused: list[Column]


def status_column(layout: Layout) -> int | None:
    """Where the status is, if this is vidtag's own CSV."""
    names = [key(cell) for cell in layout.header.cells] if layout.header else []
    if "tags" not in names or "status" not in names:
        return None
    column = names.index("status")
    statuses = {row.cell(column).lower() for row in layout.rows}
    is_ours = "ok" in statuses and statuses <= {"ok", "partial", "error", ""}
    return column if "message" in names or is_ours else None


def choose_columns(layout: Layout, rows: Sequence[Row], options: ColumnOptions) -> Columns:
    """Judge the columns by their headers and their cells in `rows`."""
    cells = zip_longest(*(row.cells for row in rows), [""] * layout.width, fillvalue="")
    every = [Column(i, restore(layout.heading(i)), layout.title(i), c[:-1]) for i, c in enumerate(cells)]
    named = [every[i] for i in dict.fromkeys(layout.column(name, "--tag-column") for name in options.tags)]
    group = None if options.group is None else every[layout.column(options.group, "--group-column")]
    if layout.file_column in {column.number for column in named}:
        raise VidtagError(f"--tag-column names {layout.title(layout.file_column)}, which holds the videos.")
    taken = {layout.file_column, *(column.number for column in [*named, group] if column)}
    free = [column for column in every if column.number not in taken]
    if is_own := status_column(layout) is not None:
        named = named or [next(column for column in every if key(column.heading) == "tags")]
        free = [c for c in free if c.role in _ADDED and not all(map(_SCORE.fullmatch, c.values))]

    # With a column per tag, `group` or `site` above ones and zeros is a tag like the others.
    has_list = is_own or any(column.role is Role.TAGS and column.odd_values for column in [*named, *free])
    is_wide = not has_list and sum(column.is_marks for column in [*named, *free]) > 1
    about = [column for column in free if column.values and not (is_wide and column.is_marks)]
    group = group or _first(about, Role.GROUP) or _first(about, Role.SITE)
    is_spare = sum(bool(column.values) for column in [*named, *free] if column is not group) > 1
    split = next((column for column in about if _is_split(column, is_spare=is_spare)), None)
    free = [column for column in free if column is not group and column is not split]
    # A second column of names is not tags, but `cat.mp4,cat` may well be.
    others = [
        column for column in free if not (column.heading and column.number in layout.other_name_columns)
    ]
    others = others if any(column.values for column in others) else free
    if named:
        lists, marks = _named_tag_columns(named)
        lists = _with_spill(lists, others if layout.header else [])
    elif layout.header:
        lists, marks = _headed_tag_columns(others, layout)
    else:
        lists, marks = _unheaded_tag_columns(free, layout), []
    _check_marks(marks)
    used = {column.number for column in [*lists, *marks]}
    presence = _first([c for c in free if lists and c.is_marks and c.number not in used], Role.PRESENCE)
    unused = [c for c in free if c.values and c.number not in used and c is not presence]
    return Columns(lists, marks, group, split, presence, unused)


def _first(columns: list[Column], role: Role) -> Column | None:
    return next((column for column in columns if column.role is role), None)


def _is_split(column: Column, *, is_spare: bool) -> bool:
    """Under another header than `split`, a column that is not needed for tags must name two splits."""
    parts = {SPLIT_NAMES.get(tag_key(value)) for value in column.values}
    if column.role is Role.SPLIT:
        return any(parts)
    return is_spare and column.role not in (Role.TAGS, Role.CLASS) and all(parts) and len(parts) > 1


def _named_tag_columns(named: list[Column]) -> tuple[list[Column], list[Column]]:
    """Several named columns of marks and small whole numbers are counts."""
    headed = [column for column in named if column.role not in (Role.TAGS, Role.UNNAMED)]
    if len(headed) > 1 and all(re.fullmatch(r"[1-9]\d{0,2}", v) for c in headed for v in c.odd_values):
        marks = [replace(column, is_counts=True) for column in headed]
    else:
        marks = [
            c for c in headed if c.is_marks or (c.has_some_marks and any(other.is_marks for other in headed))
        ]
    numbers = {column.number for column in marks}
    return [column for column in named if column.number not in numbers], marks


def _headed_tag_columns(free: list[Column], layout: Layout) -> tuple[list[Column], list[Column]]:
    marks = [c for c in free if c.is_marks and c.role not in (Role.BOOKKEEPING, Role.UNNAMED)]
    if len(marks) == 1 and (marks[0].role is Role.TAGS or key(marks[0].heading) in ("class", "category")):
        marks = []  # Classes numbered 0 and 1.
    numbers = {column.number for column in marks}
    text = [column for column in free if column.number not in numbers and (column.values or not marks)]
    for fits in (
        lambda c: c.role is Role.TAGS,
        lambda c: c.role is Role.CLASS,
        lambda c: c.role is Role.UNKNOWN and mentions_tags(c.heading),
    ):
        if lists := [column for column in text if fits(column) and column.values]:
            kinds = {key(column.heading).rstrip("0123456789").removesuffix("s") for column in lists}
            if len(kinds) > 1 or (len(marks) > 1 and lists[0].role is not Role.TAGS):
                _ambiguous([*lists, *marks])
            return _with_spill(lists, free), []
    if empty := _first(text, Role.TAGS):
        return _with_spill([empty], free), []
    unknown = [column for column in text if column.values and column.role is Role.UNKNOWN]
    if marks:
        doubtful = [c for c in unknown if c.has_some_marks]
        if len(marks) == 1 and len(unknown) > len(doubtful):
            _ambiguous([*unknown, *marks])
        return [], sorted(marks + doubtful, key=lambda column: column.number)
    unknown = [column for column in unknown if not _is_numbering(column)] or unknown
    if len(unknown) == 1:
        return _with_spill(unknown, free), []
    if not unknown and (unnamed := [column for column in free if column.role is Role.UNNAMED]):
        return _unheaded_tag_columns(unnamed, layout), []
    _ambiguous(unknown or [column for column in free if column.values])


def _with_spill(lists: list[Column], free: list[Column]) -> list[Column]:
    """Tags run on into the columns without a header that follow a column of tags."""
    unnamed = {column.number: column for column in free if column.role is Role.UNNAMED}
    spill = [
        unnamed[number]
        for column in lists
        if column.heading
        for number in takewhile(unnamed.__contains__, range(column.number + 1, 2**31))
    ]
    return sorted(lists + [column for column in spill if column.values], key=lambda column: column.number)


def _unheaded_tag_columns(free: list[Column], layout: Layout) -> list[Column]:
    """Without a header, several columns are all tags only if they look like one list that runs on."""
    lists = [column for column in free if column.values]
    if len(lists) > 1:  # Row numbers are not tags.
        lists = [c for c in lists if c.number > layout.file_column or not _is_numbering(c)]
    if not lists or (len(lists) > 1 and all(column.is_marks for column in lists)):
        _ambiguous(lists, "A table with a column per tag needs a header that names the tags. ")
    first, *others = lists
    columns_with = Counter(tag for column in lists for tag in column.tags)
    has_lists = any(len(split_tags(value)) > 1 for value in first.values)
    for column in others:
        if all(columns_with[tag] == 1 for tag in column.tags):
            is_full = len(column.cells) > 2 and all(column.cells)
            stands_alone = any(
                cell and not before for before, cell in zip(first.cells, column.cells, strict=True)
            )
            if is_full or stands_alone or has_lists:
                _ambiguous(lists)
    return lists


def _is_numbering(column: Column) -> bool:
    return column.is_numbers and len(column.values) == len(column.cells)


def _check_marks(marks: list[Column]) -> None:
    used = {mark(value) for column in marks for value in column.values}
    if "x" in used and used & TICKS:
        raise VidtagError("it has both ticks and 'x', which may mean yes or no. Write 1 and 0.")


def _ambiguous(columns: list[Column], advice: str = "") -> NoReturn:
    if not columns:
        raise VidtagError("it lists videos but no tags. Put the tags in a column beside the videos.")
    examples = [f"{c.title} ({quoted(next(filter(None, c.cells), ''))}, ...)" for c in columns]
    raise VidtagError(
        f"cannot tell which columns hold the tags: {some(examples, 9)}. {advice}"
        "Name each with --tag-column, by header or by number, and a column of groups with --group-column."
    )
