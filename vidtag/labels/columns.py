"""A table's columns, and what their cells look like."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from vidtag.cells import split_tags
from vidtag.labels.headers import NO, YES, Role, mark, role_of
from vidtag.text import tag_key

_NUMBER_OR_DATE = re.compile(r"[-+]?\d[\d.,:/ T-]*(?:[eE][-+]?\d+|%)?")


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


def first_with(columns: list[Column], role: Role) -> Column | None:
    return next((column for column in columns if column.role is role), None)
