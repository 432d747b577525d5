"""When a small subject is looked for, and how it is cropped."""

import numpy as np
import pytest
from fixed_camera import scene, subject_tracks
from hypothesis import given
from hypothesis import strategies as st

from vidtag.features import sightings
from vidtag.features.closeups import crops
from vidtag.features.subjects import Subject


def track_of(*film, **facts):
    tracks, squares = subject_tracks(*film, names=("closeups",), **facts)
    return tracks.get("closeups"), squares


def subject_at(x, y, size):
    return Subject(1, x, y, size, np.array([x, y]), np.full(2, size / 4))


@given(st.integers(1, 300), st.integers(1, 300), st.floats(0, 1), st.floats(0, 1), st.floats(0, 0.4))
def test_a_crop_is_a_square_that_holds_the_subject(height, width, across, down, size):
    picture, short = np.zeros((height, width), bool), min(height, width)
    row, column = int(down * (height - 1)), int(across * (width - 1))
    picture[row, column] = True
    squares = list(crops(picture, subject_at((column + 0.5) / short, (row + 0.5) / short, size)))
    assert all(square.shape[0] == square.shape[1] and square.any() for square in squares)
    assert len(squares[0]) >= min(short, 96)


@pytest.mark.parametrize(("pixels", "sides"), [(5, [96, 48]), (30, [96, 60]), (60, [120])])
def test_a_tiny_subject_is_cropped_twice(pixels, sides):
    assert [len(each) for each in crops(np.zeros((300, 400)), subject_at(0.5, 0.5, pixels / 300))] == sides


def test_a_crop_has_the_sources_resolution_and_the_time_of_the_visit(tmp_path):
    places = [(200 + 150 * i, 400) if 4 <= i < 6 else None for i in range(8)]
    frames = [scene(i, place, 40, size=(1280, 720), noise=0) for i, place in enumerate(places)]
    track, squares = track_of(tmp_path / "trail.mp4", frames, 2)
    assert track.timeline.spans.tolist() == [[1.75, 2.25], [2.25, 2.75]]
    assert squares[0].shape == pytest.approx((190, 190, 3), abs=35)
    assert squares[0][80:110, 80:110].mean() > squares[0][:30].mean() + 40


def test_a_brief_visit_in_a_long_video_is_found_at_its_keyframe(tmp_path):
    frames = [scene(i, (160, 120) if 43 <= i < 46 else None) for i in range(100)]
    track, _ = track_of(tmp_path / "long.mp4", frames, 1, ([0.0, 44.0, 70.0], [0.0, 43.0, 46.0, 100.0]))
    assert (track.timeline.times.tolist(), track.timeline.spans.tolist()) == ([44], [[43, 46]])


def test_a_subject_that_never_leaves_costs_a_few_crops_a_minute(tmp_path):
    frames = [scene(i, (30 + 37 * i % 260, 60 + 23 * i % 120)) for i in range(120)]
    keyframes = np.arange(120.0).tolist(), np.arange(121.0).tolist()
    track, squares = track_of(tmp_path / "busy.mp4", frames, 1, keyframes)
    assert 10 <= len(track.vectors) <= 18 and len(squares) <= 2 * len(track.vectors)
    assert (np.diff(track.timeline.spans.ravel()) >= 0).all()
    assert set(track.timeline.rows) == set(range(len(track.vectors)))


def test_an_empty_view_has_no_track(tmp_path):
    frames = [scene(i, drift=0.02, clock=True) for i in range(8)]
    assert track_of(tmp_path / "empty.mp4", frames, 2) == (None, [])


@pytest.mark.parametrize("facts", [{"steady": False}, {"cuts": np.array([1.5, 3.0])}, {"height": 90}])
def test_other_footage_is_not_even_decoded(tmp_path, monkeypatch, facts):
    monkeypatch.delattr(sightings, "play")
    frames = [scene(i, (30 + 36 * i, 120)) for i in range(8)]
    assert track_of(tmp_path / "other.mp4", frames, 2, **facts) == (None, [])
