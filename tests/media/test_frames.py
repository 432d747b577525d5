"""Frames at given times, and bursts: the right ones, from files that can seek and files that cannot."""

import numpy as np
import pytest
from films import read, story, write
from hypothesis import given, settings
from hypothesis import strategies as st
from numbered_films import RATE, join, number_of, numbered, record

from vidtag.errors import VideoError
from vidtag.media.frames import FrameDecoder, bursts, frames_at

FRAMES = 750
OPEN_GROUPS = {"x264-params": "open-gop=1:b-adapt=0"}
KINDS = {
    "a.mp4": {},
    "open_groups.mkv": {"options": OPEN_GROUPS},
    "open_groups.ts": {"options": OPEN_GROUPS},
    "one_keyframe.mp4": {"options": {"g": "9999"}},
    "live.webm": {"codec": "libvpx", "muxer": {"live": "1"}, "options": {"cpu-used": "8"}},
    "b_frames.avi": {"codec": "mpeg4", "options": {"bf": "2"}},
    "bare.h264": {},
    "dvd.mpg": {"codec": "mpeg2video", "options": {"bf": "2"}},
}


@pytest.fixture(scope="module")
def kinds(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kinds")
    return {name: record(folder / name, range(FRAMES), **more) for name, more in KINDS.items()}


@pytest.fixture
def decoded(monkeypatch):
    """The times of the packets that were given to a decoder."""
    times, decode = [], FrameDecoder.decode
    monkeypatch.setattr(FrameDecoder, "decode", lambda *args: times.append(args[2]) or decode(*args))
    return times


def numbers(path, times):
    return [number_of(picture) for _, picture in frames_at(path, times)]


@pytest.mark.parametrize("name", KINDS)
@settings(max_examples=12)
@given(st.lists(st.tuples(st.integers(0, FRAMES + 20), st.sampled_from([0, 0.02])), min_size=1, max_size=8))
def test_gives_the_frame_that_is_on_screen(kinds, name, asked):
    times = [round(number / RATE + within, 3) for number, within in asked]
    assert numbers(kinds[name], times) == sorted(min(number, FRAMES - 1) for number, _ in asked)


@pytest.mark.parametrize("name", ["a.mp4", "open_groups.ts", "b_frames.avi"])
def test_decodes_little_on_the_way(kinds, decoded, name):
    assert numbers(kinds[name], [15, 29]) == [375, 725]
    assert len(decoded) < 50


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
def test_a_held_still_stays_on_screen_even_among_b_frames(tmp_path, name):
    path = record(tmp_path / name, [*range(23), *range(1023, 1050)], options={"x264-params": "b-adapt=0"})
    assert numbers(path, [0.84, 20, 40.9, 40.92, 41.5]) == [21, 22, 22, 1023, 1037]


def test_a_disc_holds_a_still_while_its_sound_runs_on(tmp_path):
    each_stamped = {"options": {"g": "1"}, "muxer": {"packetsize": "256"}}
    path = record(
        tmp_path / "a.mpg", [*range(10), *range(400, 410)], "mpeg2video", sound="mp2", **each_stamped
    )
    assert numbers(path, [15, 16.04]) == [9, 401]


@pytest.mark.parametrize("restart", [0, 1000], ids=["back", "forward"])
def test_joined_recordings_close_up(tmp_path, restart):
    # 48 frames, so that the packet counter of the video alone may run on by chance.
    first, second = (
        record(tmp_path / "1.ts", range(48)),
        record(tmp_path / "2.ts", range(restart, restart + 30)),
    )
    assert numbers(join(tmp_path / "a.ts", first, second), [1.88, 1.92, 2.4]) == [47, restart, restart + 12]


def test_shares_the_clock_and_the_geometry_of_keyframes(tmp_path):
    turned = [np.rot90(picture, -1) for picture in story((320, 180))]
    path = write(
        tmp_path / "a.mp4", turned, stamps=range(-10, 65), setup=lambda _, s: s.set_display_rotation(90)
    )
    cut = read(path, precise=True).cuts[0]
    (_, before), (_, after) = frames_at(path, [cut - 0.01, cut], short_side=90)
    assert before.shape == (90, 160, 3)
    assert (before.mean(axis=(0, 1)).argmax(), after.mean(axis=(0, 1)).argmax()) == (0, 2)
    assert after[10:20, 12:28].min() > 200


def test_what_is_no_video_is_an_error(tmp_path):
    (tmp_path / "a.mp4").write_text("a note")
    with pytest.raises(VideoError, match="not a video"):
        numbers(tmp_path / "a.mp4", [0])


def test_contiguous_bursts_share_their_ends(kinds):
    runs = list(bursts(kinds["a.mp4"], length=2, every=0, rate=5))
    assert [times[0] for times, _ in runs[1:]] == [times[-1] for times, _ in runs[:-1]]
    assert [number_of(frame) for _, frames in runs for frame in frames[1:]] == list(range(5, FRAMES, 5))


@pytest.mark.parametrize("name", KINDS)
def test_sparse_bursts_cover_the_video(kinds, decoded, name):
    runs = list(bursts(kinds[name], length=0.4, every=5, rate=12.5))
    assert np.diff([0, *(times[0] for times, _ in runs), FRAMES / RATE]).max() < 5.5
    for times, frames in runs[:6]:
        assert np.diff(times) == pytest.approx([0.08] * 5)
        assert [number_of(frame) for frame in frames] == (times * RATE).round().tolist()
    assert len(decoded) < FRAMES / 3 or name == "one_keyframe.mp4"


def test_bursts_are_small_grey_and_without_bars(tmp_path):
    boxed = [
        np.pad(np.kron(numbered(7) + 20, np.ones((4, 4, 1), np.uint8)), [(128, 128), (0, 0), (0, 0)])
    ] * 8
    ((_, frames),) = bursts(write(tmp_path / "a.mp4", boxed), length=1, every=0, short_side=64)
    assert frames.shape == (4, pytest.approx(31, abs=1), 96)
