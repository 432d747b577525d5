from pathlib import Path

import pytest
from tag_files import as_xlsx

from vidtag.labels import holds_own_tags

WRITTEN = """file,tags,status,message,cat,file (score)
a.mp4,cat;file,ok,,0.9000,0.8000
b.mp4,cat,partial,cut off,0.6000,0.3000
c.mp4,,ok,,0.2000,0.1000
d.mp4,,error,no video,,
"""


def holds(content, name="out.csv"):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return holds_own_tags(Path(name))


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (WRITTEN, "out.csv"),
        (WRITTEN, "out.txt"),
        ("", "out.csv"),
        ("old", "out.csv"),
        ("File Name,Clip Directory,Keywords\r\na.mp4,/v,cat\r\n", "out.csv"),
        ("file,shot,start,end\na.mp4,1,0.0,2.0\n", "out.csv"),
        ('{"path": "a.mp4", "tags": []}\n' * 2, "out.txt"),
        ("a.mp4  (0:02.0)\n  cat  0.93  0:00.0-0:01.0, 0:01.5-0:02.0\n", "out.txt"),
        ("<!doctype html>\nfile,tags\na.mp4,cat", "out.html"),
    ],
)
def test_results_can_be_replaced(content, name):
    assert not holds(content, name)


def test_what_does_not_exist_can_be_replaced():
    assert not holds_own_tags(Path("new.csv"))


@pytest.mark.parametrize(
    ("content", "name"),
    [
        ("file,tags\na.mp4,cat\n", "tags.csv"),
        ("a;cat\nb;dog\n".encode("utf-16"), "tags.csv"),
        ("a.mp4\tcat\n", "tags.txt"),
        ("file,cat,dog\na,1,0\n", "tags.csv"),
        ("file,start,end,species\na.mp4,0,2,fox\n", "tags.csv"),
        (as_xlsx([["file", "tags"], ["a.mp4", "cat"]]), "tags.xlsx"),
        (b"\xd0\xcf\x11\xe0", "tags.xls"),
    ],
    ids=range(7),
)
def test_tag_tables_are_kept(content, name):
    assert holds(content, name)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("c.mp4,", "c.mp4,dog"),
        ("c.mp4,", "c.mp4,cat,"),
        ("c.mp4,", "c.mp4,file"),
        ("cat;file", "file"),
        ("d.mp4,", "d.mp4,cat"),
        ("0.9000", "0.9"),
        ("\n", "\r\n"),
        (",", ";"),
        ("file,tags", "\ufefffile,tags"),
    ],
)
def test_results_that_were_corrected_or_saved_again_are_kept(old, new):
    assert holds(WRITTEN.replace(old, new))
