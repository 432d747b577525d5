"""Sound comes out on the picture's clock, whatever the file does to it."""

import numpy as np
import pytest
from numbered_films import beeps_in, damage_sound, join, record

from vidtag.media.audio import has_audio, read_audio


def beeps(path):
    return beeps_in(read_audio(path, 8000))


@pytest.mark.parametrize(
    ("name", "codec", "sound"),
    [
        ("a.mp4", "libx264", "aac"),
        ("a.ts", "libx264", "ac3"),
        ("a.mpg", "mpeg2video", "mp2"),
        ("a.avi", "mjpeg", "pcm_s16le"),
        ("a.webm", "libvpx", "libopus"),
    ],
)
def test_blocks_follow_one_another_at_the_right_level(tmp_path, name, codec, sound):
    path = record(tmp_path / name, range(300), codec, sound=sound, beeps=[1, 11])
    blocks = list(read_audio(path, 8000))
    (first, samples), (second, rest) = blocks
    assert has_audio(path)
    assert (samples.dtype, samples.ndim) == (np.float32, 1)
    assert second == pytest.approx(first + len(samples) / 8000, abs=0.001)
    assert second + len(rest) / 8000 == pytest.approx(12, abs=0.05)
    assert samples.max() == pytest.approx(0.5, abs=0.1)
    assert beeps_in(blocks) == pytest.approx([1, 11], abs=0.02)


@pytest.mark.parametrize(("name", "first"), [("late.ts", 2500), ("trimmed.mp4", -25), ("late.mkv", 100)])
def test_time_starts_at_the_first_picture(tmp_path, name, first):
    zero = max(0, first) / 25
    path = record(tmp_path / name, range(first, first + 75), sound="aac", beeps=[zero - 0.6, zero + 1])
    assert beeps(path) == pytest.approx([1], abs=0.02)


@pytest.mark.parametrize("restart", [0, 1000], ids=["back", "forward"])
def test_follows_the_picture_through_resets_of_the_clock(tmp_path, restart):
    first = record(tmp_path / "1.ts", range(50), sound="aac", beeps=[1.6])
    second = record(tmp_path / "2.ts", range(restart, restart + 50), sound="aac", beeps=[restart / 25 + 0.2])
    assert beeps(join(tmp_path / "a.ts", first, second, first)) == pytest.approx([1.6, 2.2, 5.6], abs=0.1)


def test_runs_on_under_a_held_still(tmp_path):
    path = record(tmp_path / "a.ts", [*range(10), *range(400, 425)], sound="mp2", beeps=[8, 16.4])
    assert beeps(path) == pytest.approx([8, 16.4], abs=0.02)


def test_damage_leaves_a_gap_and_shifts_nothing(tmp_path):
    path = record(tmp_path / "a.mp4", range(75), sound="aac", beeps=[0.4, 2.4])
    damage_sound(path, slice(50, 90))
    assert beeps(path) == pytest.approx([0.4, 2.4], abs=0.02)


def test_a_silent_film_and_a_missing_file_have_none(tmp_path):
    for path in (record(tmp_path / "a.mp4", range(5)), tmp_path / "gone.mp4"):
        assert (has_audio(path), list(read_audio(path, 8000))) == (False, [])
