"""The sound track's windows and their times."""

from itertools import pairwise

import numpy as np
import pytest
import tiny_encoder
from hypothesis import given
from hypothesis import strategies as st
from sounding_films import tone, write_with_sound

from vidtag import features
from vidtag.bags import Bag
from vidtag.features import sound
from vidtag.features.sound import HOP, RATE, SHORTEST, WINDOW, windows


@pytest.fixture
def hear(monkeypatch, tmp_path):
    """Return a function from a film's samples, or None for a silent film, to its track."""
    tiny_encoder.use(monkeypatch)

    def track(samples, seconds):
        path = write_with_sound(tmp_path / "film.mkv", samples, seconds)
        return features.choose("sound").timeline_tracks(path, Bag("ok", duration=seconds)).get("sound")

    return track


@given(runs=st.lists(st.integers(1, 15 * RATE), min_size=1, max_size=3), block=st.integers(RATE, 10 * RATE))
def test_windows_cover_each_run_and_no_gap_however_it_is_split_into_blocks(runs, block):
    clocks = [np.arange(length) + 20.0 * RATE * number for number, length in enumerate(runs)]
    blocks = [(c[i] / RATE, c[i : i + block]) for c in clocks for i in range(0, len(c), block)]
    found = list(windows(blocks, 60))
    for number, clock in enumerate(clocks):
        own = [window for window in found if (window.start + 1) // 20 == number]
        assert bool(own) == (len(clock) >= SHORTEST)
        for window in own:
            first = round(window.start * RATE)
            np.testing.assert_array_equal(window.samples, first + np.arange(min(WINDOW, len(clock))))
        if own:
            assert own[0].samples[0] == clock[0]
            assert 0 <= clock[-1] - own[-1].samples[-1] < SHORTEST
            assert all(SHORTEST <= b.samples[0] - a.samples[0] <= HOP for a, b in pairwise(own))


def test_spans_tile_the_sound_and_leave_out_silence(hear):
    track = hear(np.r_[tone(440, 3.9), np.zeros(int(8.2 * RATE)), tone(3000, 3.9)], 16)
    assert track.timeline.spans.tolist() == [[0, 3], [3, 5], [11, 13], [13, 16]]
    assert track.timeline.times.tolist() == [2, 4, 12, 14]
    assert track.vectors.shape == (4, features.choose("sound").encoders["sound"].width)


def test_the_same_sound_is_nearer_than_another(hear):
    low, again, high = hear(np.r_[tone(440, 6), tone(3000, 6)], 12).vectors[[0, 1, -1]].astype(float)
    assert 10 * np.linalg.norm(low - again) < np.linalg.norm(low - high)


@pytest.mark.parametrize(
    "samples", [None, np.zeros(3 * RATE), np.full(3 * RATE, 0.2), tone(440, 3) / 10_000, tone(440, 0.2)]
)
def test_no_sound_gives_no_track_and_loads_no_encoder(hear, monkeypatch, samples):
    monkeypatch.delattr(features.Encoder, "session")
    assert hear(samples, 3) is None


def test_sound_after_the_last_picture_is_left_out(hear):
    assert hear(tone(440, 25), 3).timeline.spans.tolist() == [[0, 3]]


def test_a_gap_that_damage_leaves_gets_no_span(hear, monkeypatch):
    monkeypatch.setattr(sound, "read_audio", lambda *_: [(0.0, tone(440, 2)), (6.0, tone(440, 5))])
    assert hear(None, 11).timeline.spans.tolist() == [[0, 2], [6, 8.5], [8.5, 11]]
