"""Text in spreadsheet cells: kept from running as a formula, and several tags to a cell.

vidtag writes a cell as `protect(join_tags(tags))` and reads any cell as `split_tags(restore(cell))`.
"""

import re
from collections.abc import Iterable, Iterator

SEPARATORS = ";|,"
"""Strongest first. Only the strongest in a cell separates, so `Smith, Jo; cat` is two tags."""

STRUCTURED = re.compile(r"""c?[\[({]\s*[\[{]*\s*["']|[\[{][^\]}]*(?:\Z|,[^\]}]*[\]}]\Z)""")
"""Matches a cell that holds a program's list or record, or the start of one, and not a person's tags."""

# Leading apostrophes are guarded too: otherwise `'=x` could not be told from a guarded `=x`.
_FORMULA = re.compile(r"[' \n]*[=+\-@\t\r]")
_NEEDS_QUOTES = re.compile(r'[;|,\r\n]|\A["\s]|\s\Z|\A\??\Z|\A(?:' + STRUCTURED.pattern + ")")
# The bytes of a file name that are not UTF-8 are written `\udce9`, as in JSON.
_ESCAPE = re.compile(r"\\u(dc[89a-f][0-9a-f]|005c)")
_NEEDS_ESCAPE = re.compile(rf"[\udc80-\udcff]|(?={_ESCAPE.pattern})\\")
# Some spreadsheets also start a new cell at a semicolon or a tab.
_NEEDS_CSV_QUOTES = re.compile(r'[",\r\n]|[;\t] *[=+\-@]')


def protect(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run, and escape what UTF-8 cannot hold."""
    text = _NEEDS_ESCAPE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
    return f"'{text}" if _FORMULA.match(text) else text


def restore(cell: str) -> str:
    """Undo `protect`. Other apostrophes stay, as in `'tis`."""
    text = cell[1:] if cell.startswith("'") and _FORMULA.match(cell, 1) else cell
    return _ESCAPE.sub(lambda found: chr(int(found[1], 16)), text)


def csv_line(cells: Iterable[str]) -> str:
    """One CSV row, without its line ending. Unlike `csv.writer`, this also quotes `cat;=SUM(A1)`."""
    return ",".join(_quote(cell) if _NEEDS_CSV_QUOTES.search(cell) else cell for cell in cells)


def join_tags(tags: Iterable[str]) -> str:
    """Join tags with `;`, quoting those that would not come back whole: `cat;"a,b"`."""
    return ";".join(_quote(tag) if _NEEDS_QUOTES.search(tag) else tag for tag in tags)


def split_tags(cell: str) -> list[str]:
    """Undo `join_tags`, and split a person's `cat; dog`, `cat|dog`, `cat, dog` or one tag a line."""
    found = {item["end"] for item in _items(cell, SEPARATORS)}
    separator = next((mark for mark in SEPARATORS if mark in found), SEPARATORS)
    tags = []
    for item in _items(cell, separator):
        if item["quoted"] is not None:
            tags.append(item["quoted"].replace('""', '"'))
        elif tag := item["plain"].strip():
            tags.append(tag)
    return tags


def _items(cell: str, separators: str) -> Iterator[re.Match[str]]:
    """Quotes count only around a whole item, so `12" vinyl` is plain text."""
    ends = rf"{separators}\r\n"
    item = rf'\s*+(?:"(?P<quoted>(?:[^"]|"")*+)"[ \t]*+|(?P<plain>[^{ends}]*+))(?P<end>[{ends}]|\Z)'
    return re.finditer(item, cell)


def _quote(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'
