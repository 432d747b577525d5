import csv
import io
import json
import subprocess
import sys
import weakref
from dataclasses import asdict
from datetime import datetime
from xml.etree import ElementTree

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tagged_videos import AWKWARD, AWKWARD_NAMES, AWKWARD_TAGS, changed, failed, labelled, tagged, written

from vidtag import export
from vidtag.cells import restore, split_tags
from vidtag.labels import read_labels
from vidtag.results import Segment
from vidtag.text import clock, printable

VIDEOS = [
    tagged("a.mp4", {"cat": 0.6, "dog": 0.93}),
    tagged("b.mp4", {"cat": 0.31, "dog": 0.1}, status="partial"),
    failed("c.mp4"),
]


def rows(text):
    return list(csv.reader(io.StringIO(text, newline="")))


@pytest.mark.parametrize(("time", "text"), [(0, "0:00.0"), (59.96, "1:00.0"), (3723.44, "1:02:03.4")])
def test_clock(time, text):
    assert clock(time) == text


def test_printable_spells_out_what_a_terminal_would_act_on():
    assert printable("é\x1b[2J\n\udce9\u202e猫") == r"é\x1b[2J\n\xe9\u202e猫"


@given(st.text(st.characters()))
def test_printable_text_is_one_line_of_legal_xml(text):
    element = ElementTree.Element("a")
    element.text = f"[{printable(text)}]"
    assert ElementTree.fromstring(ElementTree.tostring(element)).text.splitlines() == [element.text]


def test_importing_loads_no_writer():
    code = "import sys, vidtag.export; print({'numpy', 'lxml', 'jinja2', 'av'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize("format", [format for format in export.FORMATS if format != "xlsx"])
def test_each_video_is_flushed_and_let_go(format, tmp_path):
    path, bags, sizes = tmp_path / "out", [], []

    def videos():
        for number in range(6):
            video = tagged(f"{number}.mp4", {"cat": 0.9})
            bags.append(weakref.ref(video.bag))
            yield video
            sizes.append(path.stat().st_size)
            assert sum(bag() is not None for bag in bags) <= 2

    with path.open("w", encoding="utf-8", newline="") as out:
        export.write(format, videos(), out, export.Context(["cat"], [0.5], tmp_path))
    assert len(set(sizes)) == 6


def test_table():
    assert written("table", VIDEOS).splitlines() == [
        "a.mp4  (0:06.0)",
        "  dog  0.93  0:02.0-0:04.0",
        "  cat  0.60  0:02.0-0:04.0",
        "b.mp4  (0:06.0)",
        "  PARTLY READ: damaged after 0:06",
        "  no tags (closest: cat 0.31, needs 0.50)",
        "c.mp4",
        "  ERROR: not a video",
    ]


def test_table_keeps_its_lines_whatever_the_names():
    lines = written("table", AWKWARD, AWKWARD_TAGS).splitlines()
    assert len(lines) == len(AWKWARD) * (1 + len(AWKWARD_TAGS))
    assert all(line.isprintable() for line in lines)


def test_csv():
    assert written("csv", VIDEOS).splitlines() == [
        "file,tags,status,message,cat,dog",
        "a.mp4,dog;cat,ok,,0.6000,0.9300",
        "b.mp4,,partial,damaged after 0:06,0.3100,0.1000",
        "c.mp4,,error,not a video,,",
    ]


def test_csv_holds_no_formula_and_gives_its_text_back():
    header, *body = table = rows(written("csv", AWKWARD, AWKWARD_TAGS))
    assert not any(cell.startswith(tuple("=+-@")) for row in table for cell in row)
    assert [restore(cell) for cell in header[4:]] == AWKWARD_TAGS
    assert [restore(row[0]) for row in body] == AWKWARD_NAMES
    assert split_tags(restore(body[0][1])) == AWKWARD_TAGS


@pytest.mark.parametrize("tags", [["a,b"], ["a;b"], ["a|b"], ["'=x"], ["file", "tags"], AWKWARD_TAGS])
def test_csv_trains_as_it_is(tags, tmp_path):
    for name in AWKWARD_NAMES:
        (tmp_path / name).touch()
    videos = [tagged(name, dict.fromkeys(tags, 0.9)) for name in AWKWARD_NAMES]
    (tmp_path / "out.csv").write_bytes(written("csv", [*videos, failed("c.mp4")], tags).encode())
    labels = read_labels(tmp_path, tmp_path / "out.csv")
    assert {video.path.name: list(video.tags) for video in labels.videos} == dict.fromkeys(
        AWKWARD_NAMES, tags
    )


def test_a_tag_cannot_take_the_name_of_a_column():
    assert written("csv", [], ["Status", "cat"]) == "file,tags,status,message,Status (score),cat\n"


def test_json_and_json_lines():
    videos = VIDEOS + AWKWARD
    expected, lines = [asdict(video.result) for video in videos], written("jsonl", videos)
    assert (
        [json.loads(line) for line in lines.splitlines()] == json.loads(written("json", videos)) == expected
    )
    assert "猫" in lines
    assert json.loads(written("json", [])) == []


@pytest.mark.parametrize("format", export.FORMATS)
def test_every_format_shows_a_label_that_the_model_lacks(format):
    output = written(format, [labelled("a.mp4", {"cat": 0.9, "dog": 0.9}, ["cat", "kitchen"])])
    if format == "xlsx":
        output = str(list(openpyxl.load_workbook(output)["Videos"].values))
    assert "kitchen" in output


def test_the_table_says_whose_tags_they_are():
    videos = [labelled("a.mp4", {"cat": 0.9}, ["cat", "den"]), labelled("b.mp4", {"cat": 0.9}, [])]
    assert written("table", videos).splitlines() == [
        "a.mp4  (0:06.0)  your labels",
        "  cat  0.90  0:02.0-0:04.0",
        "  den     -  0:00.0-0:06.0",
        "b.mp4  (0:06.0)  your labels",
        "  no tags",
    ]


VISITS = [
    changed(
        tagged("night.mp4", {"cat": 0.9, "dog": 0.1}),
        recorded="2026-05-01T23:59:57+02:00",
        segments=[Segment("cat", start, start + 1, 0.9, start + 0.5) for start in (0.0, 2.0, 4.0)],
    ),
    labelled("-b.mp4", {"cat": 0.1, "dog": 0.2}, ["=den"]),
    failed("c.mp4"),
]


def test_segments_has_a_row_for_each_visit():
    header, *body = written("segments", VISITS).splitlines()
    assert header == "file,tag,start,end,best_time,score,recorded"
    assert body[2:] == [
        "night.mp4,cat,4.0,5.0,4.5,0.9,2026-05-01T23:59:57+02:00",
        "'-b.mp4,'=den,0.0,6.0,3.0,,",
    ]


def test_xlsx_counts_each_visit_on_its_own_day():
    book = openpyxl.load_workbook(written("xlsx", VISITS))
    videos, ranges, days = (list(book[name].values) for name in ("Videos", "Time ranges", "By day"))
    recorded = datetime(2026, 5, 1, 23, 59, 57)
    assert videos[1] == ("night.mp4", "cat", "ok", None, "model", recorded, 6, 0.9, 0.1)
    assert (len(videos), len(ranges)) == (4, 5)
    assert days[1:] == [
        (datetime(2026, 5, 1), "cat", 1, 2, 2),
        (datetime(2026, 5, 2), "cat", 1, 1, 1),
        ("unknown", "=den", 1, 1, 6),
    ]


def test_xlsx_holds_no_formula_and_trains_as_it_is(tmp_path):
    names = [name for name in AWKWARD_NAMES if "\x1b" not in name]
    videos = [tagged(tmp_path / name, dict.fromkeys(AWKWARD_TAGS, 0.9)) for name in names]
    book = openpyxl.load_workbook(written("xlsx", AWKWARD, AWKWARD_TAGS))
    assert {cell.data_type for sheet in book for row in sheet for cell in row} <= {"s", "n"}
    for name in names:
        (tmp_path / name).touch()
    (tmp_path / "out.xlsx").write_bytes(written("xlsx", videos, AWKWARD_TAGS).getvalue())
    labels = read_labels(tmp_path, tmp_path / "out.xlsx")
    assert {video.path.name: list(video.tags) for video in labels.videos} == dict.fromkeys(
        names, AWKWARD_TAGS
    )


def test_a_long_video_with_many_tags_takes_little_room_and_keeps_its_peak():
    tags = [f"tag {number}" for number in range(300)]
    video = tagged("long.mp4", dict.fromkeys(tags, 0.1) | {"tag 7": 0.987}, keyframes=1800)
    text = written("html", [video], tags)
    assert len(text) - len(written("html", [], tags)) < 60_000
    assert '"name":"tag 7","levels":[987,99,' in text


def test_the_page_has_a_picture_of_each_time_range():
    visits = [Segment("cat", start, start + 2, 0.9, start + 1) for start in (2.0, 6.0, 10.0, 14.0)]
    text = written("html", [changed(tagged("a.mp4", {"cat": 0.9}, keyframes=30), segments=visits)], ["cat"])
    assert '"times":[3.0,7.0,11.0,15.0,37.0,59.0]' in text
