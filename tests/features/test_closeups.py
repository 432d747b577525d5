"""Finding a small subject before a steady camera, and cropping it."""

from dataclasses import replace

import cv2
import films
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vidtag.bags import Bag, Timeline
from vidtag.features import closeups
from vidtag.features.closeups import Subject, closeups_track, crops, find_subjects

SIZE = (320, 240)


def scene(index, place=None, radius=12, *, size=SIZE, noise=3.0, drift=0.0, contrast=70, clock=False, pan=0):
    """A grey view with sensor noise, and perhaps a pale disc at `place`."""
    texture = np.random.default_rng(0).normal(90, 25, (12, 32))
    picture = cv2.resize(texture, (2 * size[0], size[1]))[:, pan * index :][:, : size[0]].copy()
    if place:
        picture += cv2.circle(np.zeros_like(picture), place, radius, contrast, -1)
    picture = picture * (1 + drift * index) + np.random.default_rng(index).normal(0, noise, picture.shape)
    picture = picture.clip(0, 255).astype(np.uint8)
    if clock:
        cv2.putText(picture, f"21:07:{11 * index:02}", (200, size[1] - 4), 0, 0.5, 255, 2)
    return picture


class Recorder:
    """Stands in for the encoder."""

    def __init__(self):
        self.crops = []

    def embed_picture(self, picture):
        self.crops.append(picture)
        return np.ones(4)


def track_of(path, frames, rate, keyframes=None, **facts):
    films.write(path, (np.dstack([frame] * 3) for frame in frames), rate=rate, options={"g": "10"})
    duration, (height, width) = len(frames) / rate, frames[0].shape
    times, edges = keyframes or ([0.0], [0.0, duration])
    timeline = Timeline(np.array(times), np.c_[edges[:-1], edges[1:]], np.arange(len(times)))
    bag = Bag("ok", duration=duration, width=width, height=height, keyframes=timeline, steady=True)
    recorder = Recorder()
    return closeups_track(path, replace(bag, **facts), recorder, lambda: None), recorder.crops


@given(
    radius=st.integers(3, 25),
    row=st.integers(50, 190),
    contrast=st.sampled_from([-50, 40, 120]),
    noise=st.floats(0, 6),
    drift=st.floats(-0.03, 0.03),
    visible=st.sets(st.integers(0, 7), min_size=1),
)
def test_a_subject_is_found_in_the_frames_that_show_it(radius, row, contrast, noise, drift, visible):
    places = [(30 + 36 * i, row) if i in visible else None for i in range(8)]
    look = {"noise": noise, "drift": drift, "contrast": contrast, "clock": True}
    subjects = find_subjects([scene(i, place, radius, **look) for i, place in enumerate(places)])
    for place, subject in zip(places, subjects, strict=True):
        assert (subject is None) == (place is None)
        if subject:
            assert np.array([subject.x, subject.y]) * SIZE[1] == pytest.approx(place, abs=6)
            assert subject.size * SIZE[1] == pytest.approx(2 * radius + 6, abs=10)


def test_restless_leaves_are_no_subject_and_hide_none():
    def frame(index):
        picture = scene(index, (60, 150) if index == 3 else None, 6).astype(float)
        picture[40:130, 180:] += cv2.resize(np.random.default_rng(index).normal(0, 12, (45, 70)), (140, 90))
        return picture.clip(0, 255).astype(np.uint8)

    subjects = find_subjects([frame(index) for index in range(8)])
    assert [index for index, subject in enumerate(subjects) if subject] == [3]
    assert subjects[3].x * SIZE[1] == pytest.approx(60, abs=6)


def test_a_speck_that_sways_with_the_camera_is_no_subject_and_a_visitor_keeps_its_place():
    road = cv2.circle(scene(0, size=(340, 240), noise=0) // 4 + 60, (100, 100), 2, 255, -1)
    road[20::40, 20::40] = 255
    frames = [road[:, sway : sway + 320].copy() for sway in (0, 6, 12, 3, 9, 15, 5, 18)]
    cv2.circle(frames[7], (240, 160), 6, 0, -1)
    *others, visitor = find_subjects(frames)
    assert not any(others)
    assert visitor.x * SIZE[1] == pytest.approx(240, abs=4)


@pytest.mark.parametrize("look", [{"radius": 70}, {"pan": 40}], ids=["large subject", "moving camera"])
def test_nothing_is_cropped_from_a_picture_that_changes_widely(look):
    assert not any(find_subjects([scene(i, (80 + 25 * i, 120), **look) for i in range(8)]))


def test_a_bright_foot_is_not_cropped_apart_from_its_faint_walker():
    def frame(index):
        picture = scene(index, (40 + 30 * index, 190), 5, noise=12, contrast=120)
        picture[70:185, 32 + 30 * index : 48 + 30 * index] += 12
        return picture

    assert not any(find_subjects([frame(index) for index in range(8)]))


@given(st.integers(1, 300), st.integers(1, 300), st.floats(0, 1), st.floats(0, 1), st.floats(0, 0.4))
def test_a_crop_is_a_square_that_holds_the_subject(height, width, across, down, size):
    picture, short = np.zeros((height, width), bool), min(height, width)
    row, column = int(down * (height - 1)), int(across * (width - 1))
    picture[row, column] = True
    squares = list(crops(picture, Subject(1, (column + 0.5) / short, (row + 0.5) / short, size)))
    assert all(square.shape[0] == square.shape[1] and square.any() for square in squares)
    assert len(squares[0]) >= min(short, 96)


@pytest.mark.parametrize(("pixels", "sides"), [(5, [96, 48]), (30, [96, 60]), (60, [120])])
def test_a_tiny_subject_is_cropped_twice(pixels, sides):
    assert [len(each) for each in crops(np.zeros((300, 400)), Subject(1, 0.5, 0.5, pixels / 300))] == sides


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
    monkeypatch.delattr(closeups, "play")
    frames = [scene(i, (30 + 36 * i, 120)) for i in range(8)]
    assert track_of(tmp_path / "other.mp4", frames, 2, **facts) == (None, [])
