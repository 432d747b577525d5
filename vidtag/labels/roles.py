"""Decide what each column of a table is for: tags, groups, the split, or nothing."""

import re
from collections.abc import Sequence
from itertools import zip_longest

from vidtag.cells import restore
from vidtag.errors import VidtagError
from vidtag.labels.columns import Column, ColumnOptions, Columns, first_with
from vidtag.labels.headers import Role, key
from vidtag.labels.layout import Layout
from vidtag.labels.records import SPLIT_NAMES
from vidtag.labels.sheets import Row
from vidtag.labels.tag_columns import (
    check_marks,
    headed_tag_columns,
    named_tag_columns,
    unheaded_tag_columns,
    with_spill,
)
from vidtag.text import tag_key

_ADDED = (Role.GROUP, Role.SITE, Role.SPLIT)  # What a person may add among the scores of vidtag's CSV.
_SCORE = re.compile(r"0|1|[01][.,]\d+|[\d.,]+(?:[eE]-\d+|%)")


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
    group = group or first_with(about, Role.GROUP) or first_with(about, Role.SITE)
    is_spare = sum(bool(column.values) for column in [*named, *free] if column is not group) > 1
    split = next((column for column in about if _is_split(column, is_spare=is_spare)), None)
    free = [column for column in free if column is not group and column is not split]
    # A second column of names is not tags, but `cat.mp4,cat` may well be.
    others = [
        column for column in free if not (column.heading and column.number in layout.other_name_columns)
    ]
    others = others if any(column.values for column in others) else free
    if named:
        lists, marks = named_tag_columns(named)
        lists = with_spill(lists, others if layout.header else [])
    elif layout.header:
        lists, marks = headed_tag_columns(others, layout)
    else:
        lists, marks = unheaded_tag_columns(free, layout), []
    check_marks(marks)
    used = {column.number for column in [*lists, *marks]}
    presence = first_with([c for c in free if lists and c.is_marks and c.number not in used], Role.PRESENCE)
    unused = [c for c in free if c.values and c.number not in used and c is not presence]
    return Columns(lists, marks, group, split, presence, unused)


def _is_split(column: Column, *, is_spare: bool) -> bool:
    """Under another header than `split`, a column that is not needed for tags must name two splits."""
    parts = {SPLIT_NAMES.get(tag_key(value)) for value in column.values}
    if column.role is Role.SPLIT:
        return any(parts)
    return is_spare and column.role not in (Role.TAGS, Role.CLASS) and all(parts) and len(parts) > 1
