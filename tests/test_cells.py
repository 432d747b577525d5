import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from vidtag.cells import csv_line, join_tags, protect, restore, split_tags

texts = st.text("ab;|,\"' =-\t\r\n\xa0", max_size=6) | st.text(max_size=6)


@settings(max_examples=400)
@given(st.lists(texts, max_size=4))
def test_any_tags_come_back_from_a_cell(tags):
    assert split_tags(restore(protect(join_tags(tags)))) == tags


@given(texts)
def test_a_protected_cell_is_no_formula_and_comes_back(text):
    assert not protect(text).lstrip(" \n").startswith(tuple("=+-@\t\r"))
    assert restore(protect(text)) == text


@pytest.mark.parametrize(
    ("tags", "cell"),
    [
        ([], ""),
        (["cat", "red fox"], "cat;red fox"),
        (["a,b"], '"a,b"'),
        (["a;b", "a|b", "c"], '"a;b";"a|b";c'),
        (["=SUM(A1)", "<script>", "Oma & Opa"], "'=SUM(A1);<script>;Oma & Opa"),
        (["'=x"], "''=x"),
        (["'tis", '12" vinyl'], "'tis;12\" vinyl"),
    ],
)
def test_cells_are_as_plain_as_they_can_be(tags, cell):
    assert protect(join_tags(tags)) == cell


@pytest.mark.parametrize(
    ("cell", "tags"),
    [
        ("cat, red fox", ["cat", "red fox"]),
        ("cat|dog", ["cat", "dog"]),
        (" cat ;; dog ; ", ["cat", "dog"]),
        ("Smith, Jo; cat", ["Smith, Jo", "cat"]),
        ("cat\r\ndog", ["cat", "dog"]),
        ('"a;b", cat', ["a;b", "cat"]),
        ('"Jaws" remake, 12" vinyl', ['"Jaws" remake', '12" vinyl']),
        ('"open, cat', ['"open', "cat"]),
        ("  ", []),
    ],
)
def test_peoples_cells(cell, tags):
    assert split_tags(cell) == tags


@given(st.lists(st.sampled_from(["\udce9", "\\", "udce9", "u005c", "'", "="]), max_size=5).map("".join))
def test_undecodable_bytes_come_back_through_utf8(text):
    assert restore(protect(text).encode().decode()) == text


@given(st.lists(texts, min_size=2, max_size=4))
def test_a_line_is_csv(cells):
    assert list(csv.reader(io.StringIO(csv_line(cells), newline=""))) == [cells]


def test_a_formula_after_a_semicolon_is_quoted():
    assert csv_line(["cat;dog", "cat;=1+1"]) == 'cat;dog,"cat;=1+1"'
