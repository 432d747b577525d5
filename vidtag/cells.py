"""Text in spreadsheet cells: kept from running as a formula, and several tags to a cell.

vidtag writes a cell as `protect(join_tags(tags))` and reads any cell as `split_tags(restore(cell))`.
`export/templates/labels.js` writes cells the same way in the browser.
"""

import re
from collections.abc import Iterable, Iterator

SEPARATORS = ";|,"
"""Strongest first. Only the strongest in a cell separates, so `Smith, Jo; cat` is two tags."""

# Leading apostrophes are guarded too: otherwise `'=x` could not be told from a guarded `=x`.
_FORMULA = re.compile(r"[' \n]*[=+\-@\t\r]")
_NEEDS_QUOTES = re.compile(r'[;|,\r\n]|\A["\s]|\s\Z|\A\Z')


def protect(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def restore(cell: str) -> str:
    """Undo `protect`. Other apostrophes stay, as in `'tis`."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell, 1) else cell


def quote(text: str) -> str:
    """Put text in double quotes, doubling those inside it."""
    return '"' + text.replace('"', '""') + '"'


def join_tags(tags: Iterable[str]) -> str:
    """Join tags with `;`, quoting those that would not come back whole: `cat;"a,b"`."""
    return ";".join(quote(tag) if _NEEDS_QUOTES.search(tag) else tag for tag in tags)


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
