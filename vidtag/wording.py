"""Counts and lists, as messages give them."""

from collections.abc import Callable, Sequence
from typing import Any


def count(number: int, noun: str) -> str:
    """`1 row`, `1,200 rows`."""
    return f"{number:,} {noun}{'s' * (number != 1)}"


def quoted(text: object) -> str:
    """The user's text on one line, with its middle left out if it is very long."""
    whole = str(text)
    return repr(whole if len(whole) <= 200 else f"{whole[:100]}...{whole[-100:]}")


def some(items: Sequence[Any], most: int = 5, show: Callable[[Any], str] = str) -> str:
    """`a, b and 7 more`."""
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(map(show, items[:most])) + more
