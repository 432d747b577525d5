"""Recording times, timecodes and keywords, written as cameras and programs write them."""

import struct

import pytest
from films import story, write
from hypothesis import given, settings
from hypothesis import strategies as st

from vidtag.media.metadata import Metadata, read_metadata

FRAMES = story()[:3]
ANY_TAGS = {"movflags": "use_metadata_tags"}


def tagged(path, tags, codec="libx264", frames=FRAMES, **more):
    return write(path, frames, codec, setup=lambda container, _: container.metadata.update(tags), **more)


def replace(path, old, new):
    assert old in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(old, new, 1))
    return path


def box(name, content):
    return struct.pack(">I4s", 8 + len(content), name) + content


def with_xtra(path, content):
    """The index is the file's last box, so it can grow."""
    data = path.read_bytes()
    start = data.rindex(b"moov") - 4
    path.write_bytes(data[:start] + box(b"moov", data[start + 8 :] + box(b"udta", box(b"Xtra", content))))
    return path


def xtra_entry(name, *texts):
    values = [text.encode("utf-16-le") + b"\0\0" for text in texts]
    body = struct.pack(">I", len(name)) + name + struct.pack(">I", len(values))
    body += b"".join(struct.pack(">IH", 6 + len(value), 8) + value for value in values)
    return struct.pack(">I", 4 + len(body)) + body


@pytest.mark.parametrize(
    ("name", "tags", "recorded"),
    [
        ("a.mp4", {"creation_time": "2024-05-01T22:30:00Z"}, "2024-05-01T22:30:00+00:00"),
        ("a.mkv", {"creation_time": "2024-05-01T22:30:00Z"}, "2024-05-01T22:30:00+00:00"),
        (
            "iphone.mov",
            {"date": "2025-01-01 00:00", "com.apple.quicktime.creationdate": "2024-05-01T22:30:00-0700"},
            "2024-05-01T22:30:00-07:00",
        ),
        (
            "samsung.mp4",
            {"creation_time": "2024-05-01T22:30:00Z", "com.samsung.android.utc_offset": "+0900"},
            "2024-05-02T07:30:00+09:00",
        ),
        ("archive.mkv", {"DATE_RECORDED": "1965-07-04 12:00:00.000"}, "1965-07-04T12:00:00"),
        ("trail.avi", {"date": "2021/03/04 05:06:07"}, "2021-03-04T05:06:07"),
        ("upload.mp4", {"date": "20200101"}, None),
        ("unset.mp4", {"creation_time": "1970-01-01T00:00:07Z"}, None),
        ("unset.mkv", {"DATE_RECORDED": "1904-01-01T00:00:00Z"}, None),
        ("zero.mkv", {"creation_time": "2001-01-01T00:00:00Z"}, None),
        ("zeros.avi", {"date": "0000:00:00 00:00:00"}, None),
        ("none.ts", {}, None),
    ],
)  # fmt: skip
def test_recording_time(tmp_path, name, tags, recorded):
    muxer = ANY_TAGS if any("." in tag for tag in tags) else None
    assert read_metadata(tagged(tmp_path / name, tags, muxer=muxer)).recorded == recorded


def test_android_dates_the_end_of_a_recording(tmp_path):
    tags = {"creation_time": "2024-05-01T00:00:01Z", "com.android.version": "14"}
    path = tagged(tmp_path / "a.mp4", tags, muxer=ANY_TAGS, rate=1)
    assert read_metadata(path).recorded == "2024-04-30T23:59:58+00:00"


def test_date_in_an_avi_header(tmp_path):
    path = tagged(tmp_path / "a.avi", {}, "mpeg4")
    date = b"IDIT" + struct.pack("<I", 26) + b"Mon Mar 10 15:04:43 2003\n\0"
    data = path.read_bytes()
    start = data.index(b"JUNK")
    size = int.from_bytes(data[start + 4 : start + 8], "little")
    replace(path, data[start : start + 8 + len(date)], date + b"JUNK" + struct.pack("<I", size - len(date)))
    assert read_metadata(path).recorded == "2003-03-10T15:04:43"


def test_dv_camcorder(tmp_path):
    tags = {"creation_time": "1998-12-24T18:45:10Z"}
    path = tagged(tmp_path / "a.dv", tags, "dvvideo", story((720, 576), [("red", 2)]))
    assert read_metadata(path).recorded == "1998-12-24T18:45:10"


@pytest.mark.parametrize(("zone", "offset"), [("2a", "-05:00"), ("0b", "+05:30"), ("ff", "")])
def test_avchd_camcorder(tmp_path, zone, offset):
    path = tagged(tmp_path / "a.ts", {})
    packs = bytes.fromhex(f"17ee8c60f84d11d98cd60800200c9a66 4d44504d 02 18{zone}201107 1931235901")
    start = path.read_bytes().index(b"x264 - core")
    replace(path, path.read_bytes()[start - 16 :][: len(packs)], packs)
    assert read_metadata(path).recorded == f"2011-07-31T23:59:01{offset}"


def test_timecode(tmp_path):
    found = read_metadata(tagged(tmp_path / "a.mov", {"timecode": "10:02:03:04"}))
    assert (found.timecode, found.timecode_from_rtmd, found.has_audio) == ("10:02:03:04", False, False)


def test_timecode_with_a_drop_flag_at_24_fps(tmp_path):
    path = tagged(tmp_path / "a.mov", {"timecode": "19:36:05:23"}, rate=24)
    data = bytearray(path.read_bytes())
    data[data.index(b"tmcd", data.rindex(b"stsd")) + 19] |= 1
    path.write_bytes(data)
    assert read_metadata(path).timecode == "19:36:05:23"


def test_timecode_in_sonys_metadata_track(tmp_path):
    path = tagged(tmp_path / "a.mov", {"timecode": "00:00:00:00"})
    data = bytearray(path.read_bytes())
    start = data.index(b"tmcd", data.rindex(b"stsd"))
    data[start : start + 4] = b"rtmd"
    sample = int.from_bytes(data[data.rindex(b"stco") + 12 :][:4])
    data[sample + 13 : sample + 18] = [2, 34, 28, 0, 12]
    path.write_bytes(data)
    found = read_metadata(path)
    assert (found.timecode, found.timecode_from_rtmd) == ("02:34:28:12", True)


def test_keywords_of_the_container_and_of_windows_explorer(tmp_path):
    entries = xtra_entry(b"WM/Mood", "calm") + xtra_entry(b"WM/Category", "holiday", "été, 海", "dog")
    path = with_xtra(tagged(tmp_path / "a.mp4", {"keywords": "dog,cat"}), entries)
    assert read_metadata(path).keywords == ("dog", "cat", "holiday", "été, 海")


@settings(max_examples=25)
@given(st.binary(max_size=40))
def test_a_damaged_xtra_box_costs_nothing_else(tmp_path_factory, rest):
    path = tagged(tmp_path_factory.mktemp("xtra") / "a.mp4", {"keywords": "dog"})
    assert read_metadata(with_xtra(path, b"\0\0\0\x0bWM/Category" + rest)).keywords[0] == "dog"


def test_a_file_that_is_gone_says_nothing(tmp_path):
    assert read_metadata(tmp_path / "gone.mp4") == Metadata()
