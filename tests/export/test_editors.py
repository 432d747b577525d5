import csv
import os
import struct
from fractions import Fraction
from urllib.parse import unquote_to_bytes
from xml.etree import ElementTree

import av
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from tagged_videos import AWKWARD, AWKWARD_NAMES, AWKWARD_TAGS, changed, failed, tagged, write_clip, written

from vidtag.export.timecode import Timecode, exact_rate
from vidtag.results import Segment

NTSC = Fraction(30000, 1001)


def seconds(element, name):
    return Fraction(element.get(name).removesuffix("s"))


def starts(path, rate):
    """Where Final Cut and Resolve are told that a clip starts."""
    videos = [tagged(path, {"cat": 0.9}, frame_rate=rate)]
    asset = ElementTree.fromstring(written("fcpxml", videos)).find(".//asset")
    return seconds(asset, "start"), next(csv.DictReader(written("resolve", videos).splitlines()))["Start TC"]


def test_resolve(tmp_path):
    videos = [tagged(tmp_path / "-a.mp4", {"a,b": 0.9, "cat": 0.8}), tagged(tmp_path / "b", {"=A1": 0.9})]
    assert written("resolve", [*videos, tagged("c.mp4", {"cat": 0.1}), failed("d.mp4")]) == (
        "File Name,Clip Directory,Keywords,Start TC,End TC\r\n"
        f'-a.mp4,{tmp_path},"a，b,cat",00:00:00:00,00:00:06:00\r\n'
        f"b,{tmp_path},'=A1,00:00:00:00,00:00:06:00\r\n"
    )


def test_resolve_has_a_row_a_video_whatever_the_names():
    rows = csv.reader(written("resolve", AWKWARD).splitlines())
    assert [len(row) for row in rows] == [5] * (1 + len(AWKWARD))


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
    video = changed(video, segments=[segment])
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


def test_a_cameras_drop_flag_at_24_frames_is_ignored(tmp_path):
    path = write_clip(tmp_path / "a.mov", rate=24, timecode="19:30:00:12")
    content = bytearray(path.read_bytes())
    entry = content.rindex(b"tmcd", 0, content.index(b"stts", content.index(b"gmhd")))
    content[entry + 19] |= 1
    path.write_bytes(content)
    assert starts(path, 24) == (19.5 * 3600 + 0.5, "19:30:00:12")


def test_sonys_timecode_is_for_resolve_only(tmp_path):
    path = write_clip(tmp_path / "a.mov", timecode="01:00:00:00")
    sample = struct.pack(">I", 3600 * 25)
    head, _, tail = path.read_bytes().replace(b"tmcd", b"rtmd").partition(sample)
    path.write_bytes(head + sample + tail[:9] + bytes([7, 8, 9, 0, 10]) + tail[14:])
    assert starts(path, 25) == (0, "07:08:09:10")


def test_resolves_end_is_exclusive_and_skips_dropped_numbers(tmp_path):
    path = write_clip(tmp_path / "a.mov", rate=NTSC, timecode="01:00:58;00")
    row = written("resolve", [tagged(path, {"cat": 0.9}, frame_rate=29.97)]).splitlines()[1]
    assert row.endswith(",01:00:58;00,01:01:04;02")


def test_premiere_gets_a_marker_for_each_range_counted_from_the_clips_start(tmp_path):
    path = write_clip(tmp_path / "a b.mov", rate=NTSC, timecode="01:00:00;00")
    videos = [tagged(path, {"a,b": 0.9}, frame_rate=29.97), failed("c.mp4"), *AWKWARD]
    root = ElementTree.fromstring(written("premiere", videos))
    clip, *others = root.findall("bin/children/clip")
    file = clip.find("media/video/track/clipitem/file")
    assert file.findtext("pathurl") == f"file://localhost{tmp_path}/a%20b.mov"
    timing = [file.findtext(name) for name in ("rate/timebase", "rate/ntsc", "duration")]
    assert timing == ["30", "TRUE", "180"]
    assert [each.text for each in file.find("timecode")[1:]] == ["01:00:00;00", "107892", "DF"]
    assert [each.text for each in clip.find("marker")] == ["a,b", "score 0.90", "60", "120"]
    assert clip.find("media/audio") is None
    markers = [[name.text for name in each.findall("marker/name")] for each in others]
    assert markers == [AWKWARD_TAGS] * len(AWKWARD)


def test_premiere_gets_the_sound(tmp_path):
    with av.open(tmp_path / "a.mov", "w") as file:
        picture = file.add_stream("mpeg4", rate=25, width=32, height=32)
        sound = file.add_stream("pcm_s16le", rate=44100, layout="stereo")
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 4000), np.int16), "s16", "stereo")
        silence.sample_rate = 44100
        file.mux([*picture.encode(av.VideoFrame(32, 32)), *picture.encode(), *sound.encode(silence)])
    root = ElementTree.fromstring(written("premiere", [tagged(tmp_path / "a.mov", {"cat": 0.9})]))
    assert root.findtext(".//file/media/audio/samplecharacteristics/samplerate") == "44100"
    tracks = root.findall(".//audio/track/clipitem/sourcetrack/trackindex")
    assert [each.text for each in tracks] == ["1", "2"]


def test_frame_rates_and_drop_frame_timecode():
    assert [exact_rate(rate) for rate in (29.97, 30.001, 12.5)] == [NTSC, 30, Fraction(25, 2)]
    assert [Timecode.parse(code, NTSC).frame for code in ("00:01:00;02", "01:00:00;00")] == [1800, 107892]
    assert Timecode.parse("01:00:00;00", Fraction(24)).frame == 86400
    assert str(Timecode.parse("23:59:59:24", Fraction(25)) + 1) == "00:00:00:00"


@given(st.sampled_from([(25, 0), (30, 0), (30, 2), (60, 4)]), st.integers(0, 1400), st.integers(-6, 6))
def test_a_timecode_reads_back_on_both_sides_of_every_minute(counting, minute, offset):
    timebase, dropped = counting
    frame = max(0, minute * 60 * timebase - dropped * (minute - minute // 10) + offset)
    text = str(Timecode(frame, timebase, dropped))
    assert Timecode.parse(text, Fraction(timebase)).frame == frame
    assert not (text[4] != "0" and text[6:8] == "00" and int(text[9:]) < dropped)
