"""People's text: comparing it, and making it fit for a message, a line of JSON or an XML file."""

import json
import re
import unicodedata
from collections.abc import Callable, Container, Sequence
from typing import Any

# Controls, line separators, overrides of the writing direction, undecodable bytes, and non-characters.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def tag_key(tag: str) -> str:
    """Equal for spellings of one tag that differ in letter case, Unicode form or white space."""
    return " ".join(unicodedata.normalize("NFKC", tag).casefold().split())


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


def clock(seconds: float) -> str:
    """A time to the tenth of a second: `0:02.5`, `1:02:03.0`."""
    minutes, tenths = divmod(round(seconds * 10), 600)
    hours, minutes = divmod(minutes, 60)
    start = f"{hours}:{minutes:02}" if hours else str(minutes)
    return f"{start}:{tenths / 10:04.1f}"


def printable(text: str) -> str:
    r"""Text on one line, with control characters and undecodable bytes spelled out: `\n`, `\xe9`."""
    return _UNPRINTABLE.sub(lambda found: _spell(found[0]), text)


def width(text: str) -> int:
    """Terminal columns: two for a Chinese character, none for a combining accent."""
    from rich.cells import cell_len

    return cell_len(printable(text))


def aligned(rows: Sequence[Sequence[str]], figures: Container[int] = ()) -> list[str]:
    """Rows as lines of a table. The columns numbered in `figures` are aligned right."""
    widths = [max(map(width, column)) for column in zip(*rows, strict=True)]

    def padded(column: int, cell: str) -> str:
        padding = " " * (widths[column] - width(cell))
        return padding + printable(cell) if column in figures else printable(cell) + padding

    return ["  ".join(padded(column, cell) for column, cell in enumerate(row)).rstrip() for row in rows]


def json_line(value: object, *, compact: bool = False) -> str:
    """JSON without a line ending, in which letters of any script stay readable."""
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":") if compact else None)
    return _UNPRINTABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def _spell(character: str) -> str:
    if "\udc80" <= character <= "\udcff":
        return f"\\x{ord(character) - 0xDC00:02x}"
    return character.encode("unicode_escape").decode()
