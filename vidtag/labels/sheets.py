"""From a file to rows of text. Which reading is the right one is decided by whoever knows the videos."""

import csv
import functools
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from vidtag.errors import VidtagError
from vidtag.scan import extension

MAX_BYTES = 256 * 2**20
MAX_ROWS = 1_000_000
MAX_CELLS = 50_000_000

TABLE_EXTENSIONS = frozenset({".csv", ".tsv", ".xlsx", ".xlsm", ".xls", ".ods", ".numbers"})
SEPARATORS = {",": "comma", ";": "semicolon", "\t": "tab", "|": "bar"}
SAVE_AS = "Save it as .xlsx or as CSV in UTF-8."

_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_INVISIBLE = "\ufeff\u200b\u200e\u200f\u2060\u202a\u202c\x1a"


class Row(NamedTuple):
    """A row that is not blank. Its cells are trimmed; `line` is where it starts, from 1."""

    line: int
    cells: list[str]

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


@dataclass(frozen=True)
class Sheet:
    """One worksheet, or a text file split at one separator."""

    rows: list[Row]
    name: str | None = None
    separator: str | None = None
    is_windows_1252: bool = False
    fault: str | None = None
    """Why there are no rows. It matters only if no other reading of the file makes sense."""


def read_sheets(path: Path) -> Iterator[Sheet]:
    """Every visible worksheet of a workbook, or a text file under every separator that occurs in it."""
    data = _read(path)
    if data.startswith(_ZIP):
        from vidtag.labels.workbook import worksheets

        sheets: Iterable[Sheet] = (_sheet(rows, name=name) for name, rows in worksheets(data))
    else:
        sheets = _split(*_decode(data))
    for sheet in sheets:
        yield sheet
        if _has_lines_in_cells(sheet):
            text = "\n".join(row.cells[0] for row in sheet.rows)
            yield from _split(text, sheet.is_windows_1252, sheet.name)


def _has_lines_in_cells(sheet: Sheet) -> bool:
    """A spreadsheet that expected another separator puts each whole line into one cell."""
    if any(any(row.cells[1:]) for row in sheet.rows):
        return False
    return any((sheet.separator or "") in row.cells[0] for row in sheet.rows)


def _read(path: Path) -> bytes:
    try:
        too_big = path.stat().st_size > MAX_BYTES
        with path.open("rb") as file:
            data = b"" if too_big else file.read(MAX_BYTES + 1)
    except OSError as error:
        raise VidtagError(f"{str(error.strerror).lower()}.") from error
    if too_big or len(data) > MAX_BYTES:
        raise VidtagError(f"it is larger than {MAX_BYTES >> 20} MB, the limit for a tag file.")
    if data.startswith(_OLD_EXCEL):
        raise VidtagError(f"it is an old Excel file, or has a password. {SAVE_AS}")
    if extension(path.name) in (".json", ".jsonl", ".ndjson"):
        raise VidtagError(
            "it is JSON, and a tag file is a table: CSV or .xlsx. "
            "For yt-dlp's .info.json files, give only the folder of videos."
        )
    return data


def _decode(data: bytes) -> tuple[str, bool]:
    from charset_normalizer import from_bytes

    # Tables look like noise to the library's ranking, which then puts Windows-1252 above valid UTF-8.
    encodings = ["utf_8", "utf_16", "cp1252"]
    matches = from_bytes(data, cp_isolation=encodings, threshold=100, preemptive_behaviour=False)
    match = min(matches, key=lambda match: match.encoding == "cp1252", default=None)
    if match is None or "\0" in str(match):
        raise VidtagError(f"it is not a table in UTF-8, UTF-16 or Windows-1252. {SAVE_AS}")
    return str(match), match.encoding == "cp1252"


def _split(text: str, is_windows_1252: bool, name: str | None = None) -> Iterator[Sheet]:
    text = re.sub(r'\A\ufeff*("?sep=.?"?[,;\t]*(?=[\r\n]))?', "", text, count=1, flags=re.IGNORECASE)
    for separator in [mark for mark in SEPARATORS if mark in text] or [","]:
        yield _sheet(_records(text, separator), name, separator, is_windows_1252)


def _records(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    if "“" in text:  # A word processor has curled the quotes around a cell.
        curled = rf'(?<={re.escape(separator)}) *“(?=[^“”"\r\n]*{re.escape(separator)})([^“”"\r\n]*)”'
        text = re.sub(curled, r'"\1"', text)
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise _TooBig(
            f"has a cell of over {csv.field_size_limit():,} characters on line {line}. Is a quote left open?"
        ) from error


class _TooBig(Exception):
    """This reading of the file is past a limit."""


def _sheet(
    records: Iterable[tuple[int, list[str]]],
    name: str | None = None,
    separator: str | None = None,
    is_windows_1252: bool = False,
) -> Sheet:
    trim = functools.cache(_trim)  # Equal cells then share one string.
    rows: list[Row] = []
    width = 0
    try:
        for line, cells in records:
            if any(cells) and any(cells := list(map(trim, cells))):
                rows.append(Row(line, cells))
                width = max(width, len(cells))
                if len(rows) > MAX_ROWS or len(rows) * width > MAX_CELLS:
                    raise _TooBig(f"is past the limit of {MAX_ROWS:,} rows or {MAX_CELLS:,} cells.")
    except _TooBig as error:
        return Sheet([], fault=str(error))
    return Sheet(rows, name, separator, is_windows_1252)


def _trim(cell: str) -> str:
    return cell.strip().strip(_INVISIBLE).strip()
