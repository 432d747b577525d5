"""From the cells of the chosen columns to each row's tags."""

import ast
import warnings
from collections.abc import Sequence

from vidtag.cells import restore, split_tags
from vidtag.errors import VidtagError
from vidtag.labels.columns import Column, Columns
from vidtag.labels.headers import NO, Role, mark
from vidtag.labels.matching import looks_like_video
from vidtag.labels.sheets import Row
from vidtag.text import quoted, tag_key

_NO_TAGS = frozenset({"-", "–", "—"})
_SPREADSHEET_ERRORS = frozenset(
    {"#N/A", "#NAME?", "#REF!", "#VALUE!", "#DIV/0!", "#SPILL!", "#ERROR!", "#NV", "#WERT!", "#BEZUG!"}
)


def tags_by_row(columns: Columns, rows: Sequence[Row]) -> list[tuple[str, ...]]:
    """The tags of each of `rows`, which are the rows that `columns` was made from."""
    tags: list[list[str]] = [[] for _ in rows]
    for column in columns.lists:
        _refuse(column, column.values & _SPREADSHEET_ERRORS, rows, "a spreadsheet's error. Correct the cell")
        if column.role is not Role.TAGS:
            videos = set(filter(looks_like_video, column.values))
            _refuse(column, videos, rows, "a video and not a tag. Give each video a row of its own")
        _add(tags, column, _lists(column.values))
    for column in columns.marks:
        odd = column.odd_values - (column.values if column.is_counts else set())
        advice = "neither yes nor no. Write 1 or 0, or name the columns that hold tags with --tag-column"
        _refuse(column, odd, rows, advice)
        _add(tags, column, {value: [column.heading] for value in column.values if mark(value) not in NO})
    absent = columns.presence.cells if columns.presence else ["1"] * len(rows)
    return [() if mark(cell) in NO else tuple(found) for found, cell in zip(tags, absent, strict=True)]


def _add(tags: list[list[str]], column: Column, meaning: dict[str, list[str]]) -> None:
    for found, cell in zip(tags, column.cells, strict=True):
        if cell in meaning:
            found += meaning[cell]


def _refuse(column: Column, values: set[str], rows: Sequence[Row], reason: str) -> None:
    if values:
        row = next(row for row in rows if row.cell(column.number) in values)
        raise VidtagError(
            f"line {row.line} has {quoted(row.cell(column.number))} under {column.title}, {reason}."
        )


def _lists(cells: set[str]) -> dict[str, list[str]]:
    """`Smith, Jo` alone in a cell stays whole if another cell shows it to be one tag: `Smith, Jo; cat`."""
    cells = cells - _NO_TAGS
    is_bracketed = cells - {"[]"} and all(cell[0] + cell[-1] == "[]" for cell in cells)
    if is_bracketed and (literals := _list_literals(cells)):
        return literals
    lists = {cell: split_tags(restore(cell)) for cell in cells}
    whole = {tag_key(tag) for cell, tags in lists.items() if '"' not in cell and tags[1:] for tag in tags}
    return {
        cell: [restore(cell)] if tags[1:] and tag_key(cell) in whole else tags for cell, tags in lists.items()
    }


def _list_literals(cells: set[str]) -> dict[str, list[str]] | None:
    """`['cat', 'dog']`, as pandas writes a column of lists."""
    try:
        with warnings.catch_warnings(action="ignore"):
            lists = {cell: ast.literal_eval(cell) for cell in cells}
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        return None
    if all(isinstance(tags, list) and all(isinstance(tag, str) for tag in tags) for tags in lists.values()):
        return {cell: [tag.strip() for tag in tags] for cell, tags in lists.items()}
    return None
