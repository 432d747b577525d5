"""Encodings, workbooks and limits."""

import datetime
import io
import zipfile

import pytest
from tag_files import as_xlsx, labels_from, tags_of, touch

from vidtag.errors import VidtagError
from vidtag.labels import records, sheets

HEADER = ["file", "tags"]


@pytest.fixture(autouse=True)
def videos(in_empty_folder):
    touch("a.mp4", "b.mp4", "7.mp4", under="v")


@pytest.mark.parametrize("tag", ["×", "½", "À", "€5", "🐈", "✓ ok", "猫", "قط", "кот"])
def test_valid_utf8_is_never_taken_for_another_encoding(tag):
    assert labels_from(f"file,tags\na.mp4,{tag}\n").tags == [tag]


def test_windows_1252_is_read_and_shown(caplog):
    assert labels_from("file;tags\na.mp4;Möwe".encode("cp1252")).tags == ["Möwe"]
    assert "Windows-1252. Does 'Möwe' look wrong?" in caplog.text


def test_workbook_numbers_and_dates_are_text():
    rows = [HEADER, ["a.mp4", 2024.0], ["b.mp4", datetime.date(2024, 3, 1)], [7, 1.5]]
    assert tags_of(labels_from(as_xlsx(rows))) == {
        "a.mp4": {"2024"},
        "b.mp4": {"2024-03-01"},
        "7.mp4": {"1.5"},
    }


def test_a_merged_cell_speaks_for_each_of_its_rows():
    def merge(book):
        book["Sheet1"].merge_cells("B2:B3")
        book["Sheet1"].merge_cells("A4:A5")

    rows = [HEADER, ["a.mp4", "cat"], ["b.mp4"], ["7.mp4", "dog"], [None, "cow"]]
    expected = {"a.mp4": {"cat"}, "b.mp4": {"cat"}, "7.mp4": {"dog", "cow"}}
    assert tags_of(labels_from(as_xlsx(rows, change=merge))) == expected


def test_worksheets_add_up_unless_they_overlap():
    first, second = [HEADER, ["a.mp4", "cat"]], [HEADER, ["b.mp4", "dog"]]
    assert tags_of(labels_from(as_xlsx([["Read me"]], first, second))) == {"a.mp4": {"cat"}, "b.mp4": {"dog"}}
    with pytest.raises(VidtagError, match="sheets 'Sheet1' and 'Sheet2' both list"):
        labels_from(as_xlsx(first, first))
    hidden = as_xlsx(first, first, change=lambda book: setattr(book["Sheet2"], "sheet_state", "hidden"))
    assert tags_of(labels_from(hidden)) == {"a.mp4": {"cat"}}


def test_a_workbook_with_whole_lines_in_its_cells():
    assert tags_of(labels_from(as_xlsx([["file,tags"], ["a.mp4,cat;dog"]]))) == {"a.mp4": {"cat", "dog"}}


def test_formulas_that_were_never_worked_out_are_reported(caplog):
    labels_from(
        as_xlsx([HEADER, ["a.mp4", "cat"]], change=lambda book: book["Sheet1"].append(["b.mp4", "=B2"]))
    )
    assert "such as B3, have no saved result" in caplog.text


def zipped(content):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", content)
    return out.getvalue()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "old Excel file"),
        (as_xlsx([HEADER])[:900], "damaged"),
        (zipped("text"), "not an Excel workbook"),
        (bytes(range(256)), "not a table"),
        ('file,tags\na.mp4,"' + "cat\n" * 40_000, "line 2. Is a quote left open"),
    ],
    ids=["xls", "cut", "zip", "binary", "quote"],
)
def test_other_files_are_refused(content, message):
    with pytest.raises(VidtagError, match=message):
        labels_from(content)


def test_a_workbook_is_measured_before_it_is_unpacked():
    data = bytearray(zipped("text"))
    size_at = data.index(b"PK\x01\x02") + 24
    data[size_at : size_at + 4] = (2**31 - 1).to_bytes(4, "little")
    with pytest.raises(VidtagError, match="unpacks to more than"):
        labels_from(bytes(data))


@pytest.mark.parametrize(
    ("module", "limit"),
    [(sheets, "MAX_BYTES"), (sheets, "MAX_ROWS"), (sheets, "MAX_CELLS"), (records, "MAX_TAGS")],
)
def test_limits(module, limit, monkeypatch):
    monkeypatch.setattr(module, limit, 1)
    with pytest.raises(VidtagError, match="limit"):
        labels_from("file,tags\na.mp4,cat;dog\n")
