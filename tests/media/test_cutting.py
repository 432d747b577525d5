"""Clips and previews, read back with plain PyAV."""

from contextlib import nullcontext

import av
import numpy as np
import pytest
from films import write
from numbered_films import RATE, beeps_in, damage_sound, join, number_of, numbered, record

from vidtag.media.audio import read_audio
from vidtag.media.cutting import Clip, Cutter
from vidtag.media.encoding import Quality
from vidtag.media.frames import frames_at
from vidtag.media.preview import playable_type, write_preview

QUICK = Quality(preset="ultrafast")


def cut(path, *clips):
    """For each clip, its file and whether it was copied."""
    made, results = [], []

    def target(suffix):
        made.append(path.with_name(f"clip{len(made)}{suffix}"))
        return nullcontext(made[-1])

    with Cutter(path, QUICK) as cutter:
        for clip in clips:
            copied = cutter.cut(clip, target)
            results.append((made[-1], copied))
    return results


def played(path):
    """The number of each frame, and the length. The first frame is a keyframe at time zero."""
    with av.open(path) as file:
        frames = list(file.decode(video=0))
        assert frames[0].key_frame
        assert frames[0].time == pytest.approx(0, abs=0.01)
        return [number_of(frame.to_ndarray(format="rgb24")) for frame in frames], file.duration / av.time_base


@pytest.mark.parametrize(
    ("name", "codec", "sound", "suffix"),
    [
        ("a.mp4", "libx264", "aac", ".mp4"),
        ("a.mkv", "libx264", "flac", ".mp4"),
        ("a.ts", "libx264", "aac", ".mp4"),
        ("a.webm", "libvpx", "libopus", ".webm"),
    ],
)
def test_copies_from_a_keyframe_and_else_re_encodes(tmp_path, name, codec, sound, suffix):
    options = {"keyint_min": "10"}
    path = record(tmp_path / name, range(450), codec, sound=sound, beeps=[1, 2.4, 16.6], options=options)
    clips = cut(path, Clip(0.8, 1.6, 0.8), Clip(2.2, 3, 2.2), Clip(16.2, 17.2, 15.8))
    assert [(file.suffix, copied) for file, copied in clips] == [
        (suffix, True),
        (".mp4", False),
        (suffix, True),
    ]
    for (file, _), first, last, beep in zip(
        clips, [20, 55, 400], [40, 75, 430], [0.2, 0.2, 0.6], strict=True
    ):
        numbers, length = played(file)
        assert numbers == list(range(first, last))
        assert length == pytest.approx((last - first) / RATE, abs=0.05)
        assert beeps_in(read_audio(file, 8000)) == pytest.approx([beep], abs=0.025)


def test_every_frame_of_motion_jpeg_is_a_keyframe(tmp_path):
    ((file, copied),) = cut(
        record(tmp_path / "a.avi", range(50), "mjpeg", sound="pcm_s16le"), Clip(0.53, 1, 0.53)
    )
    assert (copied, file.suffix, played(file)[0]) == (True, ".mov", list(range(13, 25)))


@pytest.mark.parametrize("name", ["a.mp4", "a.ts"])
def test_a_copy_leaves_out_frames_that_need_the_group_before(tmp_path, name):
    path = record(tmp_path / name, range(60), options={"x264-params": "open-gop=1:b-adapt=0"})
    ((file, copied),) = cut(path, Clip(0.8, 1.9, 0.8))
    numbers, _ = played(file)
    assert copied
    assert numbers == list(range(20, 20 + len(numbers)))
    assert 44 <= numbers[-1] < 48


@pytest.mark.parametrize("start", [0.4, 0.6], ids=["copied", "re-encoded"])
def test_clips_are_upright(tmp_path, start):
    turned = [np.rot90(numbered(number), -1) for number in range(25)]
    options = {"g": "10", "sc_threshold": "0"}
    path = write(tmp_path / "a.mp4", turned, options=options, setup=lambda _, s: s.set_display_rotation(90))
    ((file, copied),) = cut(path, Clip(start, 1, start))
    ((_, picture),) = frames_at(file, [0])
    assert (copied, picture.shape, number_of(picture)) == (start == 0.4, (64, 192, 3), start * RATE)


@pytest.mark.parametrize("start", [0.4, 0.6], ids=["copied", "re-encoded"])
def test_a_held_still_lasts_to_the_end_of_its_clip(tmp_path, start):
    path = record(tmp_path / "a.mp4", [*range(20), *range(500, 510)], options={"bf": "0"})
    numbers, length = played(cut(path, Clip(start, 12, start))[0][0])
    assert (numbers[-1], length) == (19, pytest.approx(12 - start, abs=0.05))
    if start == 0.6:
        assert numbers.count(19) > 10  # once a second, so that players can seek within it


def test_a_gap_in_the_sound_is_filled_with_silence(tmp_path):
    path = record(tmp_path / "a.mp4", range(75), sound="aac", beeps=[0.4, 2.4])
    damage_sound(path, slice(50, 90))
    ((file, _),) = cut(path, Clip(0.2, 3, 0.2))
    assert beeps_in(read_audio(file, 8000)) == pytest.approx([0.2, 2.2], abs=0.025)


def test_re_encodes_what_the_container_refuses(tmp_path, monkeypatch):
    def refused(*_):
        raise ValueError("not in this container")

    monkeypatch.setattr(Cutter, "_packets_until", refused)
    ((file, copied),) = cut(
        record(tmp_path / "a.mp4", range(30), sound="aac", beeps=[0.6]), Clip(0.4, 1, 0.4)
    )
    assert (copied, played(file)[0]) == (False, list(range(10, 25)))
    assert beeps_in(read_audio(file, 8000)) == pytest.approx([0.2], abs=0.025)


@pytest.mark.parametrize(
    ("name", "first", "more", "media_type"),
    [
        ("a.mp4", 0, {"sound": "aac"}, "video/mp4"),
        ("a.webm", 0, {"codec": "libvpx", "sound": "libopus"}, "video/webm"),
        ("a.mov", 0, {"sound": "pcm_s16le"}, None),
        ("a.mkv", 0, {}, None),
        ("a.avi", 0, {"codec": "mjpeg", "sound": "pcm_s16le"}, None),
        ("old.mp4", 0, {"codec": "mpeg4"}, None),
        ("live.webm", 0, {"codec": "libvpx", "muxer": {"live": "1"}}, None),
        ("late.mp4", 50, {}, None),
        ("late.ts", 50, {"codec": "mpeg2video", "sound": "ac3"}, None),
    ],
)
def test_what_a_browser_cannot_play_gets_a_preview_that_it_can(tmp_path, name, first, more, media_type):
    path = record(tmp_path / name, range(first, first + 30), beeps=[first / RATE + 0.6], **more)
    assert playable_type(path) == media_type
    write_preview(path, preview := tmp_path / "preview.tmp")
    assert playable_type(preview) == "video/mp4"
    assert played(preview)[0] == list(range(first, first + 30))
    assert beeps_in(read_audio(preview, 8000)) == pytest.approx([0.6] * ("sound" in more), abs=0.025)
    assert preview.read_bytes().index(b"moov") < preview.read_bytes().index(b"mdat")


def test_a_file_that_is_cut_off_needs_a_preview(tmp_path):
    path = record(tmp_path / "a.mp4", range(30), muxer={"movflags": "faststart"})
    path.write_bytes(path.read_bytes()[:-100])
    assert playable_type(path) is None


def test_a_preview_of_joined_recordings_runs_straight_on(tmp_path):
    part = record(tmp_path / "1.ts", range(30), sound="aac", beeps=[0.6])
    write_preview(join(tmp_path / "a.ts", part, part), tmp_path / "preview.mp4")
    assert played(tmp_path / "preview.mp4") == ([*range(30), *range(30)], pytest.approx(2.4, abs=0.1))
    assert beeps_in(read_audio(tmp_path / "preview.mp4", 8000)) == pytest.approx([0.6, 1.8], abs=0.1)
