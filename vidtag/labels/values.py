"""What a single cell says: yes, no, unknown, or a time."""

import re

from vidtag.text import tag_key

TICKS = frozenset("✓✔☑☒✅√")
YES = TICKS.union(
    "1x×+*ytj",
    ["yes", "true", "ja", "wahr", "oui", "vrai", "si", "sí", "sì", "sim", "waar"],
    ["verdadero", "verdadeiro", "vero"],
)
NO = frozenset("☐✗✘❌-–—0nf").union(
    ["", "no", "false", "nein", "falsch", "non", "faux", "não", "falso", "nee", "onwaar"]
)
UNKNOWN = "?"
MISSING = frozenset({UNKNOWN, "na", "n/a", "nan"})
"""As R and pandas write it. Only among marks or times: a tag may be called NA."""

_TIME = re.compile(
    r"(?:0 days )?"  # as pandas writes a duration
    r"(?:(?:(?P<hours>\d{1,4}):)?(?P<minutes>\d{1,5}):)?"
    r"(?P<seconds>(?:\d{1,9}(?:[.,]\d*)?|\.\d+)(?:[eE][-+]?0?\d)?) ?s?"
)


def mark(cell: str) -> str:
    """A cell as `YES` and `NO` spell it: `1,00` is `1`."""
    text = tag_key(cell).removesuffix("\ufe0f")
    number = re.fullmatch(r"\+?0*([01])(?:[.,]0*)?(?:e\+?0+)?", text)
    return number[1] if number else text


def verdict(cell: str) -> bool | None:
    """Whether a cell says yes; None for `?`."""
    return None if mark(cell) in MISSING else mark(cell) not in NO


def seconds(cell: str) -> float | None:
    """The time in a cell such as `6.3`, `1:02` or `1:02:03.5`; None if it holds none."""
    if not (found := _TIME.fullmatch(tag_key(cell))):
        return None
    whole = 3600 * int(found["hours"] or 0) + 60 * int(found["minutes"] or 0)
    return round(whole + float(found["seconds"].replace(",", ".")), 6)
