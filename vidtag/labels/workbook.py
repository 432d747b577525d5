"""The cells of an .xlsx file, as the text that a person sees in them."""

import datetime
import io
import logging
import re
import warnings
import zipfile
from typing import Any

import openpyxl
from openpyxl.utils import range_boundaries

from vidtag.errors import VidtagError
from vidtag.labels.sheets import MAX_BYTES, MAX_CELLS, SAVE_AS

log = logging.getLogger(__name__)

_EXCEL_ROWS = 2**20
_MERGED = re.compile(rb'<(?:\w+:)?mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')
_FORMULA_WITHOUT_RESULT = re.compile(rb'<c r="(\w+)"(?: s="\d+")?><f>[^<]*+</f>(?:<v ?/>|<v></v>)?</c>')

Records = list[tuple[int, list[str]]]


def worksheets(data: bytes) -> list[tuple[str, Records]]:
    """The name and the numbered rows of each visible worksheet."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive, warnings.catch_warnings(action="ignore"):
            if sum(part.file_size for part in archive.infolist()) > MAX_BYTES:
                raise VidtagError(f"it unpacks to more than {MAX_BYTES >> 20} MB, the limit. Save it as CSV.")
            book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True, keep_links=False)
            visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            return [(sheet.title, _records(sheet)) for sheet in visible]
    except VidtagError:
        raise
    except Exception as error:  # A damaged workbook can fail anywhere in zipfile, XML or openpyxl.
        raise VidtagError(f"it is damaged or is not an Excel workbook. {SAVE_AS}") from error


def _records(sheet: Any) -> Records:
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
    _fill_merged(rows, [span.decode() for span in _MERGED.findall(xml)])
    return sorted(rows.items())


def _fill_merged(rows: dict[int, list[str]], spans: list[str]) -> None:
    """A cell merged down over several rows speaks for each of them."""
    filled_to: dict[int, int] = {}
    for column, top, _, bottom in sorted(map(range_boundaries, spans)):
        if top > filled_to.get(column, 0) and any(value := rows.get(top, [])[column - 1 : column]):
            filled_to[column] = bottom
            line = top + 1
            while line <= bottom and (cells := rows.get(line)):
                cells.extend([""] * (column - len(cells)))
                cells[column - 1 : column] = value
                line += 1


def _text(value: object) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        return f"{value:.15g}"
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return str(value).replace("_x000D_", "\r")
