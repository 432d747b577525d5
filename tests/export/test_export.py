import csv
import io
import json
import os
import subprocess
import sys
import weakref
from dataclasses import asdict, replace
from fractions import Fraction
from urllib.parse import unquote_to_bytes
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tagged_videos import AWKWARD_NAMES, AWKWARD_TAGS, failed, tagged, write_clip, written

from vidtag import export
from vidtag.cells import restore, split_tags
from vidtag.export.fcpxml import exact_rate, timecode_frames
from vidtag.labels import read_labels
from vidtag.results import Segment
from vidtag.text import clock, printable

VIDEOS = [
    tagged("a.mp4", {"cat": 0.6, "dog": 0.93}),
    tagged("b.mp4", {"cat": 0.31, "dog": 0.1}, status="partial"),
    failed("c.mp4"),
]
AWKWARD = [tagged(name, dict.fromkeys(AWKWARD_TAGS, 0.9)) for name in AWKWARD_NAMES]


def rows(text):
    return list(csv.reader(io.StringIO(text, newline="")))


def seconds(element, name):
    return Fraction(element.get(name).removesuffix("s"))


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


@pytest.mark.parametrize("format", export.FORMATS)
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


def test_jsonl():
    videos = VIDEOS + AWKWARD
    text = written("jsonl", videos)
    assert [json.loads(line) for line in text.splitlines()] == [asdict(video.result) for video in videos]
    assert "猫" in text


def test_resolve(tmp_path):
    videos = [tagged(tmp_path / "-a.mp4", {"a,b": 0.9, "cat": 0.8}), tagged(tmp_path / "b", {"=A1": 0.9})]
    assert written("resolve", videos + VIDEOS[1:]) == (
        f'File Name,Clip Directory,Keywords\r\n-a.mp4,{tmp_path},"a，b,cat"\r\nb,{tmp_path},\'=A1\r\n'
    )


def test_resolve_has_a_row_a_video_whatever_the_names():
    assert [len(row) for row in rows(written("resolve", AWKWARD))] == [3] * (1 + len(AWKWARD))


def test_fcpxml_points_at_each_file_whatever_its_name():
    root = ElementTree.fromstring(written("fcpxml", [*AWKWARD, failed("c.mp4")]))
    assets = {asset.get("id"): asset.find("media-rep").get("src") for asset in root.iter("asset")}
    clips = list(root.iter("asset-clip"))
    names = [os.fsdecode(unquote_to_bytes(assets[clip.get("ref")].rpartition("/")[2])) for clip in clips]
    assert names == AWKWARD_NAMES
    assert [keyword.get("value") for keyword in clips[0]] == [tag.replace(",", "，") for tag in AWKWARD_TAGS]


@given(st.sampled_from([0, 0.2, 3, 23.976, 29.83, 29.97, 60]), st.floats(0, 6), st.floats(0, 6))
def test_fcpxml_ranges_are_whole_frames_inside_the_clip(rate, one, other):
    video = tagged("a.mp4", {"cat": 0.9}, frame_rate=rate)
    segment = Segment("cat", min(one, other), max(one, other), 0.9, one)
    video = replace(video, result=replace(video.result, segments=[segment]))
    root = ElementTree.fromstring(written("fcpxml", [video]))
    frame = seconds(root.find(".//format"), "frameDuration")
    start, length = (seconds(root.find(".//keyword"), name) for name in ("start", "duration"))
    assert start % frame == length % frame == 0
    assert 0 <= start < start + length <= seconds(root.find(".//asset-clip"), "duration")
    assert abs(start - segment.start) <= 1.5 * frame


def test_fcpxml_counts_from_the_cameras_timecode(tmp_path):
    path = write_clip(tmp_path / "a.mov", timecode="01:00:00:00")
    root = ElementTree.fromstring(written("fcpxml", [tagged(path, {"cat": 0.9})]))
    assert [seconds(root.find(f".//{name}"), "start") for name in ("asset", "keyword")] == [3600, 3602]


def test_frame_rates_and_drop_frame_timecode():
    ntsc = Fraction(30000, 1001)
    assert [exact_rate(rate) for rate in (29.97, 30.001, 12.5)] == [ntsc, 30, Fraction(25, 2)]
    assert [timecode_frames(code, ntsc) for code in ("00:01:00;02", "01:00:00;00")] == [1800, 107892]
