"""What each column of a table is for, judged by its header and its cells."""

import functools
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NoReturn

from vidtag.cells import split_tags
from vidtag.errors import VidtagError
from vidtag.labels.headers import END, HOLD_TAGS, START, Role, header_key, mentions_tags, role_of
from vidtag.labels.records import REVIEW, SPLIT_NAMES, NoLabels
from vidtag.labels.values import MISSING, NO, TICKS, UNKNOWN, YES, mark
from vidtag.text import quoted, some, tag_key

_NUMBER_OR_DATE = re.compile(r"[-+]?\d[\d.,:/ T-]*(?:[eE][-+]?\d+|%)?")
_DATE = re.compile(r"\d+([-./])\d+\1\d+.*|(?:19|20)\d\d")
_COUNT = re.compile(r"[1-9]\d{0,2}")
_ANNOTATION = re.compile(r'[\[{].*"(?:choices|taxonomy|[a-z]*labels)":')


@dataclass(frozen=True, eq=False)
class Column:
    """One column, with its cells in the rows that name a video. `number` counts from 0."""

    number: int
    heading: str
    cells: Sequence[str]

    @property
    def title(self) -> str:
        """The column as messages name it."""
        return quoted(self.heading) if self.heading else f"column {self.number + 1}"

    @property
    def key(self) -> str:
        return header_key(self.heading)

    @property
    def role(self) -> Role:
        return role_of(self.heading)

    @functools.cached_property
    def values(self) -> set[str]:
        return set(self.cells) - {""}

    @functools.cached_property
    def odd_values(self) -> set[str]:
        """The values that say neither yes, no nor unknown. The column's own header says yes."""
        marks = {tag_key(self.heading), *YES, *NO, *(MISSING if self.has_some_marks else [UNKNOWN])}
        return {value for value in self.values if mark(value) not in marks}

    @property
    def is_marks(self) -> bool:
        return bool(self.values) and not self.odd_values

    @property
    def has_some_marks(self) -> bool:
        return any(mark(value) in YES or mark(value) == "0" for value in self.values)

    @property
    def is_numbering(self) -> bool:
        return len(self.values) == len(self.cells) and all(map(_NUMBER_OR_DATE.fullmatch, self.values))

    @functools.cached_property
    def tags(self) -> set[str]:
        return {tag_key(tag) for value in self.values for tag in split_tags(value)}


@dataclass
class Columns:
    """The columns in use."""

    lists: list[Column] = field(default_factory=list)
    """Cells hold tags."""
    marks: list[Column] = field(default_factory=list)
    """The header is a tag, and cells say whether it applies."""
    are_counts: bool = False
    """In `marks`, any number above 0 says yes."""
    group: Column | None = None
    split: Column | None = None
    presence: Column | None = None
    """Cells say whether the row's tags apply."""
    start: Column | None = None
    end: Column | None = None


def choose_columns(
    free: list[Column], named: list[Column], group: Column | None, file_column: int, namesakes: frozenset[int]
) -> Columns:
    """Find uses for the `free` columns, beside those of tags that the user has `named`, and their `group`.

    `namesakes` are the numbers of columns that name the videos a second time.
    """
    chosen = _other_than_tags(free, named, group)
    taken = (chosen.group, chosen.split, chosen.start, chosen.end, chosen.presence)
    free = [column for column in free if column not in taken]
    # A second column of names is not tags, but `cat.mp4,cat` may well be.
    others = [column for column in free if not (column.heading and column.number in namesakes)]
    if any(column.values for column in others):
        free = others

    if named:
        chosen.marks, chosen.are_counts = _marks_among(named)
        chosen.lists = _with_overflow([column for column in named if column not in chosen.marks], free)
    else:
        chosen.lists, chosen.marks = _tag_columns(free, file_column)
    used = {mark(value) for column in chosen.marks for value in column.values}
    if "x" in used and used & TICKS:
        raise VidtagError("it has both ticks and 'x', which may mean yes or no. Write 1 and 0.")
    return chosen


def _other_than_tags(free: list[Column], named: list[Column], group: Column | None) -> Columns:
    """The columns of groups, splits, times and presence."""
    roles = {column.role for column in named + free}
    filled = [column for column in named + free if column.values]
    lists_tags = {Role.TAGS, Role.PRESENCE} <= roles or any(
        c.role is Role.TAGS and c.odd_values for c in filled
    )
    if not lists_tags and sum(column.is_marks for column in filled) > 1:
        # With a column per tag, `group`, `start` or `present` above ones and zeros is a tag like the others.
        free = [column for column in free if not column.is_marks]

    def first(fits: Callable[[Column], object]) -> Column | None:
        return next(filter(fits, free), None)

    group = group or first(lambda column: column.role is Role.GROUP and column.values)
    group = group or first(lambda column: column.role is Role.SITE and column.values)
    is_spare = sum(column is not group for column in filled) > 1
    chosen = Columns(group=group, split=first(lambda column: _is_split(column, is_spare=is_spare)))
    start, end = first(lambda c: _is_time(c, START)), first(lambda c: _is_time(c, END))
    if start and end:
        chosen.start, chosen.end = start, end
    rest = [column for column in free if column not in (group, chosen.split, chosen.start, chosen.end)]
    # Unless another column can say what is present, `present` is itself the tag.
    if named or lists_tags or any(c.odd_values and c.role in (*HOLD_TAGS, Role.UNKNOWN) for c in rest):
        chosen.presence = first(lambda c: c.role is Role.PRESENCE and (c.is_marks or c.key != "value"))
    return chosen


def _marks_among(named: list[Column]) -> tuple[list[Column], bool]:
    """Which of the columns that the user has named hold marks, and whether those are counts."""
    headed = [column for column in named if column.role not in (Role.TAGS, Role.UNNAMED)]
    if len(headed) > 1 and all(_COUNT.fullmatch(value) for c in headed for value in c.odd_values):
        return headed, True
    if any(column.is_marks for column in headed):
        return [column for column in headed if column.is_marks or column.has_some_marks], False
    return [], False


def _is_split(column: Column, *, is_spare: bool) -> bool:
    """Under another header than `split`, a column that is not needed for tags must name two splits."""
    parts = {SPLIT_NAMES.get(tag_key(value)) for value in column.values}
    if column.role is Role.SPLIT:
        return any(parts)
    return is_spare and column.role not in HOLD_TAGS and all(parts) and len(parts) > 1


def _is_time(column: Column, header: re.Pattern[str]) -> bool:
    """Dates under `start` and `end` are when a camera was out, or the like."""
    holds_dates = column.values and all(map(_DATE.fullmatch, column.values))
    return bool(header.fullmatch(column.key)) and not holds_dates


def _tag_columns(free: list[Column], file_column: int) -> tuple[list[Column], list[Column]]:
    """The columns of lists and of marks, by the first of these rules that finds any."""
    marks = [c for c in free if c.is_marks and c.role not in (Role.BOOKKEEPING, Role.UNNAMED)]
    if len(marks) == 1 and (marks[0].role is Role.TAGS or marks[0].key in ("class", "category")):
        marks = []  # Classes numbered 0 and 1.
    not_marks = set(free).difference(marks)
    text = [column for column in free if column.values and column in not_marks]
    unknown = [column for column in text if column.role is Role.UNKNOWN]

    # 1. Label Studio's annotations.
    if annotated := [column for column in text if any(map(_ANNOTATION.match, column.values))]:
        return [c for c in text if c in annotated or c.key in ("choice", "choices")], []
    # 2. A header that says tags, else one that says a class, else one that mentions either.
    for lists in (
        [column for column in text if column.role is Role.TAGS],
        [column for column in text if column.role is Role.CLASS],
        [column for column in unknown if mentions_tags(column.heading)],
    ):
        kinds = {column.key.rstrip("0123456789").removesuffix("s") for column in lists}
        if len(kinds) > 1 or (lists and len(marks) > 1 and lists[0].role is not Role.TAGS):
            _ambiguous([*lists, *marks])
        if lists:
            return _with_overflow(lists, free), []
    # 3. A column per tag. One with a typo among its marks is taken too, so that the typo is reported.
    if marks:
        mistyped = [column for column in unknown if column.has_some_marks]
        if len(marks) == 1 and len(unknown) > len(mistyped):
            _ambiguous([*unknown, *marks])
        return [], sorted(marks + mistyped, key=lambda column: column.number)
    # 4. A column for tags that is still empty, else the only column that could hold them.
    unknown = [column for column in unknown if not column.is_numbering] or unknown
    lists = [column for column in free if column.role is Role.TAGS][:1] or unknown
    if len(lists) == 1:
        return _with_overflow(lists, free), []
    # 5. Columns without a header.
    unnamed = [column for column in free if column.role is Role.UNNAMED]
    if unknown or not unnamed:
        _ambiguous(unknown or text)
    return _one_list([column for column in unnamed if column.values], file_column), []


def _with_overflow(lists: list[Column], free: list[Column]) -> list[Column]:
    """Tags run on into the columns without a header that follow a column of tags."""
    unnamed = {column.number: column for column in free if column.role is Role.UNNAMED}
    overflow = []
    for column in lists:
        number = column.number + 1
        while column.heading and number in unnamed:
            overflow.append(unnamed[number])
            number += 1
    return sorted(lists + [column for column in overflow if column.values], key=lambda column: column.number)


def _one_list(lists: list[Column], file_column: int) -> list[Column]:
    """Without a header, several columns are all tags only if they look like one list that runs on."""
    if len(lists) > 1:
        lists = [column for column in lists if column.number > file_column or not column.is_numbering]
    if not lists or (len(lists) > 1 and all(column.is_marks for column in lists)):
        _ambiguous(lists, "A table with a column per tag needs a header that names the tags. ")
    first, *others = lists
    columns_with = Counter(tag for column in lists for tag in column.tags)
    has_lists = any(len(split_tags(value)) > 1 for value in first.values)
    for column in others:
        if any(columns_with[tag] > 1 for tag in column.tags):
            continue  # It shares a tag with another column, so it belongs to the list.
        is_full = len(column.cells) > 2 and all(column.cells)
        stands_alone = any(cell and not left for left, cell in zip(first.cells, column.cells, strict=True))
        if is_full or stands_alone or has_lists:
            _ambiguous(lists)
    return lists


def _ambiguous(columns: list[Column], advice: str = "") -> NoReturn:
    if not columns:
        raise NoLabels(f"it lists videos but no tags. Put the tags in a column beside the videos. {REVIEW}")
    examples = [f"{c.title} ({quoted(next(filter(None, c.cells), ''))}, ...)" for c in columns]
    raise VidtagError(
        f"cannot tell which columns hold the tags: {some(examples, 9)}. {advice}"
        "Name each with --tag-column, by header or by number, and a column of groups with --group-column."
    )
