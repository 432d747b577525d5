"""Pick the columns that hold tags, or say why that cannot be told."""

import re
from collections import Counter
from dataclasses import replace
from itertools import takewhile
from typing import NoReturn

from vidtag.cells import split_tags
from vidtag.errors import VidtagError
from vidtag.labels.columns import Column, first_with
from vidtag.labels.headers import TICKS, Role, key, mark, mentions_tags
from vidtag.labels.layout import Layout
from vidtag.text import quoted, some


def named_tag_columns(named: list[Column]) -> tuple[list[Column], list[Column]]:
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


def headed_tag_columns(free: list[Column], layout: Layout) -> tuple[list[Column], list[Column]]:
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
            return with_spill(lists, free), []
    if empty := first_with(text, Role.TAGS):
        return with_spill([empty], free), []
    unknown = [column for column in text if column.values and column.role is Role.UNKNOWN]
    if marks:
        doubtful = [c for c in unknown if c.has_some_marks]
        if len(marks) == 1 and len(unknown) > len(doubtful):
            _ambiguous([*unknown, *marks])
        return [], sorted(marks + doubtful, key=lambda column: column.number)
    unknown = [column for column in unknown if not _is_numbering(column)] or unknown
    if len(unknown) == 1:
        return with_spill(unknown, free), []
    if not unknown and (unnamed := [column for column in free if column.role is Role.UNNAMED]):
        return unheaded_tag_columns(unnamed, layout), []
    _ambiguous(unknown or [column for column in free if column.values])


def with_spill(lists: list[Column], free: list[Column]) -> list[Column]:
    """Tags run on into the columns without a header that follow a column of tags."""
    unnamed = {column.number: column for column in free if column.role is Role.UNNAMED}
    spill = [
        unnamed[number]
        for column in lists
        if column.heading
        for number in takewhile(unnamed.__contains__, range(column.number + 1, 2**31))
    ]
    return sorted(lists + [column for column in spill if column.values], key=lambda column: column.number)


def unheaded_tag_columns(free: list[Column], layout: Layout) -> list[Column]:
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


def check_marks(marks: list[Column]) -> None:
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
