"""From a file, a dict or a DataFrame to rows of text.

A text file is split at every separator in it. `layout` then chooses the right one.
"""

import csv
import datetime
import functools
import io
import logging
import os
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from vidtag.cells import join_tags, protect
from vidtag.errors import VidtagError
from vidtag.labels.values import UNKNOWN

log = logging.getLogger(__name__)

MAX_BYTES = 256 * 2**20
MAX_ROWS = 1_000_000
MAX_CELLS = 50_000_000

SEPARATORS = {",": "comma", ";": "semicolon", "\t": "tab", "|": "bar"}
SAVE_AS = "Save it as .xlsx or as CSV in UTF-8."

_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_EXCEL_ROWS = 2**20
_INVISIBLE = "\ufeff\u200b\u200e\u200f\u2060\u202a\u202c\x1a"
_MERGED = re.compile(rb'<(?:\w+:)?mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')
_FORMULA_WITHOUT_RESULT = re.compile(rb'<c r="(\w+)"(?: s="\d+")?><f>[^<]*+</f>(?:<v ?/>|<v></v>)?</c>')

Records = Iterable[tuple[int, list[str]]]
"""Each row's line number and its cells, untrimmed."""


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
    program: str | None = None
    """The program whose export it was made from."""


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = None if path.stat().st_size > MAX_BYTES else file.read(MAX_BYTES + 1)
    except OSError as error:
        raise VidtagError(f"{str(error.strerror).lower()}.") from error
    if data is None or len(data) > MAX_BYTES:
        raise VidtagError(f"it is larger than {MAX_BYTES >> 20} MB, the limit for a tag file.")
    return data


def file_sheets(data: bytes) -> Iterator[Sheet]:
    """Every visible worksheet of a workbook, or a text file under every separator that occurs in it."""
    if data.startswith(_OLD_EXCEL):
        raise VidtagError(f"it is an old Excel file, or has a password. {SAVE_AS}")
    for sheet in _worksheets(data) if data.startswith(_ZIP) else _split(*_decode(data)):
        yield sheet
        # A spreadsheet that expected another separator has put each whole line into one cell.
        is_one_column = not any(any(row.cells[1:]) for row in sheet.rows)
        lines = [row.cells[0] for row in sheet.rows]
        if is_one_column and any(not sheet.separator or sheet.separator in line for line in lines):
            yield from _split("\n".join(lines), sheet.is_windows_1252, sheet.name)


def dict_sheet(tags_by_path: Mapping[Any, Any]) -> Sheet:
    return values_sheet([("file", "tags"), *tags_by_path.items()])


def frame_sheet(frame: Any) -> Sheet:
    """A DataFrame of pandas or Polars. Among ones and zeros, a missing value is unknown."""
    columns = [[name, *frame[name]] for name in frame.columns]
    if not all(isinstance(label, int) for label in getattr(frame, "index", [])):
        columns.insert(0, [frame.index.name, *frame.index])
    numeric = [column for column in columns if not any(isinstance(value, str) for value in column[1:])]
    marks = [column for column in numeric if set(map(_text, column[1:])) <= {"", "0", "1", "TRUE", "FALSE"}]
    if any(_text(value) in ("0", "FALSE") for column in marks for value in column[1:]):
        for column in marks:
            if any(cells := list(map(_text, column[1:]))):
                column[1:] = [cell or UNKNOWN for cell in cells]
    return values_sheet(zip(*columns, strict=True))


def values_sheet(rows: Iterable[Iterable[Any]]) -> Sheet:
    """Rows of Python values, the header first."""
    return _sheet(enumerate([_text(value) for value in row] for row in rows))


def _text(value: Any) -> str:
    """A value as the text that a person would see in a cell."""
    if isinstance(value, str):
        return value.replace("_x000D_", "\r")
    if isinstance(value, os.PathLike):
        return protect(os.fsdecode(value))
    if isinstance(value, Iterable) and not isinstance(value, Mapping):
        return protect(join_tags(filter(None, map(_text, value))))
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    text = f"{value:.15g}" if isinstance(value, float) else str(value)
    return {"True": "TRUE", "False": "FALSE", "None": "", "nan": "", "<NA>": "", "NaT": ""}.get(text, text)


def _sheet(
    records: Records, name: str | None = None, separator: str | None = None, is_windows_1252: bool = False
) -> Sheet:
    trim = functools.cache(lambda cell: cell.strip().strip(_INVISIBLE).strip())  # Equal cells share a string.
    rows: list[Row] = []
    width = 0
    try:
        for line, cells in records:
            if any(cells) and any(cells := list(map(trim, cells))):
                rows.append(Row(line, cells))
                width = max(width, len(cells))
                if len(rows) > MAX_ROWS or len(rows) * width > MAX_CELLS:
                    raise VidtagError(f"is past the limit of {MAX_ROWS:,} rows or {MAX_CELLS:,} cells.")
    except VidtagError as error:
        return Sheet([], fault=str(error))
    return Sheet(rows, name, separator, is_windows_1252)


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
    """A sheet for each separator in the text. Excel's `sep=;` line is dropped."""
    text = re.sub(r'\A\ufeff*("?sep=.?"?[,;\t]*(?=[\r\n]))?', "", text, count=1, flags=re.IGNORECASE)
    for separator in [mark for mark in SEPARATORS if mark in text] or [","]:
        yield _sheet(_text_records(text, separator), name, separator, is_windows_1252)


def _text_records(text: str, separator: str) -> Records:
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
        raise VidtagError(
            f"has a cell of over {csv.field_size_limit():,} characters on line {line}. Is a quote left open?"
        ) from error


def _worksheets(data: bytes) -> list[Sheet]:
    import openpyxl

    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive, warnings.catch_warnings(action="ignore"):
            if sum(part.file_size for part in archive.infolist()) > MAX_BYTES:
                raise VidtagError(f"it unpacks to more than {MAX_BYTES >> 20} MB, the limit. Save it as CSV.")
            book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True, keep_links=False)
            visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            return [_sheet(_worksheet_records(sheet), sheet.title) for sheet in visible]
    except VidtagError:
        raise
    except Exception as error:  # A damaged workbook can fail anywhere in zipfile, XML or openpyxl.
        raise VidtagError(f"it is damaged or is not an Excel workbook. {SAVE_AS}") from error


def _worksheet_records(sheet: Any) -> Records:
    sheet.reset_dimensions()  # The stated size is often wrong, in either direction.
    rows: dict[int, list[str]] = {}
    cells_left = MAX_CELLS
    for line, values in enumerate(sheet.iter_rows(values_only=True), 1):
        cells_left -= len(values)
        if cells_left < 0 or line > _EXCEL_ROWS:
            raise VidtagError(f"sheet {sheet.title!r} has more than {MAX_CELLS:,} cells, the limit.")
        if values.count(None) < len(values):
            rows[line] = ["" if value is None else _text(value) for value in values]
    # openpyxl's streaming mode shows neither merged cells nor which cells are formulas.
    with sheet._get_source() as source:
        xml = source.read()
    if formula := _FORMULA_WITHOUT_RESULT.search(xml):
        log.warning(
            "Formulas in sheet %r, such as %s, have no saved result and count as empty. "
            "To have them worked out, open the file in a spreadsheet and save it.",
            sheet.title,
            formula[1].decode(),
        )
    _fill_merged_cells(rows, xml)
    return sorted(rows.items())


def _fill_merged_cells(rows: dict[int, list[str]], xml: bytes) -> None:
    """A cell merged down over several rows applies to each of them."""
    from openpyxl.utils import range_boundaries

    filled_to: dict[int, int] = {}  # By column, so that overlapping ranges are not filled again.
    for column, top, _, bottom in sorted(range_boundaries(span.decode()) for span in _MERGED.findall(xml)):
        value = Row(top, rows.get(top, [])).cell(column - 1)
        if not value or top <= filled_to.get(column, 0):
            continue
        filled_to[column] = bottom
        for line in range(top + 1, bottom + 1):
            if not (cells := rows.get(line)):
                break
            cells.extend([""] * (column - len(cells)))
            cells[column - 1] = value
