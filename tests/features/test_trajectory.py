"""Following a small subject, and describing how it moves."""

import cv2
import numpy as np
import pytest
from fixed_camera import SIZE, scene, subject_tracks
from hypothesis import given
from hypothesis import strategies as st

from vidtag.features import trajectory
from vidtag.features.subjects import Subject
from vidtag.features.trajectory import describe_trajectory

EXTENT, SPEED, RELATIVE_SPEED, VERTICAL, SWERVE, FLUTTER, RESHAPING, ASPECT = range(8)


def seen(velocity, size=0.05, steps=6):
    times = np.arange(steps) / 10
    return [(t, Subject(100, 0, 0, size, 0.5 + t * np.array(velocity), np.full(2, size / 4))) for t in times]


def described(path, frames, rate):
    return np.median(subject_tracks(path, frames, rate)[0]["trajectory"].vectors.astype(float), axis=0)


@given(across=st.floats(0.05, 0.5), down=st.floats(-0.5, 0.5), nearer=st.floats(1, 5))
def test_only_size_and_speed_change_with_distance_and_nothing_with_the_way_round(across, down, nearer):
    far = [(t, subject._replace(centroid=subject.centroid + t**2)) for t, subject in seen([across, down])]
    near = [
        (t, Subject(900, 0, 0, nearer * subject.size, -nearer * subject.centroid, nearer * subject.spread))
        for t, subject in far
    ]
    expected = np.log(nearer) * np.isin(range(8), [EXTENT, SPEED])
    np.testing.assert_allclose(describe_trajectory(near) - describe_trajectory(far), expected, atol=0.05)


@given(step=st.integers(0, 5), place=st.tuples(st.floats(0, 1), st.floats(0, 1)))
def test_one_step_that_took_something_else_changes_nothing(step, place):
    clean, strayed = seen([0.2, 0.1]), seen([0.2, 0.1])
    strayed[step] = clean[step][0], Subject(900, 0, 0, 0.2, np.array(place), np.array([0.1, 0.01]))
    np.testing.assert_allclose(describe_trajectory(strayed), describe_trajectory(clean), atol=1e-6)


@pytest.mark.parametrize("phase", [0, 1])
def test_repeated_frames_are_no_standstill(phase):
    smooth = seen([0.2, 0.1], steps=7)
    halved = [(t, smooth[(step + phase) // 2 * 2][1]) for step, (t, _) in enumerate(smooth[:6])]
    assert describe_trajectory(halved)[SPEED] == pytest.approx(describe_trajectory(smooth)[SPEED], abs=0.1)


def test_a_still_subject_has_finite_values_and_two_places_have_none():
    assert np.isfinite(describe_trajectory(seen([0, 0]))).all()
    assert describe_trajectory(seen([0.1, 0], steps=2)) is None


@pytest.mark.parametrize("rate", [5, 10, 30])
@pytest.mark.parametrize(("across", "down"), [(60, 0), (20, 30)])
def test_speed_and_direction_are_measured_at_any_frame_rate(tmp_path, rate, across, down):
    frames = [scene(i, (40 + across * i // rate, 60 + down * i // rate), 5) for i in range(3 * rate)]
    values, speed = described(tmp_path / "flight.mp4", frames, rate), np.hypot(across, down)
    assert np.exp(values[SPEED]) * SIZE[1] == pytest.approx(speed, rel=0.15)
    assert values[VERTICAL] == pytest.approx(down / speed, abs=0.1)


def test_flapping_and_swerving_are_told_from_gliding(tmp_path):
    def flight(wings=0, zigzag=0):
        places = [(40 + 7 * i, 120 + zigzag * [0, 1, 0, -1, -1][i % 5]) for i in range(30)]
        return [
            cv2.ellipse(scene(i), at, (9, 3 + wings * (i % 2)), 0, 0, 360, 220, -1)
            for i, at in enumerate(places)
        ]

    gliding, flapping, swerving = (
        described(tmp_path / "flight.mp4", flight(**how), 10) for how in ({}, {"wings": 5}, {"zigzag": 6})
    )
    assert gliding[ASPECT] > 0.5
    assert (flapping - gliding)[[FLUTTER, RESHAPING]].min() > 1.5 > (swerving - gliding)[RESHAPING]
    assert (swerving - gliding)[SWERVE] > 1.5


def test_the_cameras_sway_is_not_the_subjects_speed(tmp_path):
    road = scene(0, size=(380, 240), noise=0) // 4 + 60
    road[20::40, 20::40] = 255
    walks = [cv2.circle(road.copy(), (80 + 4 * i, 120), 6, 0, -1) for i in range(30)]
    swayed = [frame[:, 2 * abs(i % 16 - 8) :][:, :320] for i, frame in enumerate(walks)]
    vectors = subject_tracks(tmp_path / "sway.mp4", swayed, 10)[0]["trajectory"].vectors
    assert np.exp(vectors[:, SPEED].astype(float)) * SIZE[1] == pytest.approx(40, rel=0.15)


def test_a_subject_is_not_mixed_up_with_a_clearer_one_that_appears(tmp_path):
    frames = [scene(i, (30 + 3 * i, 60), 5) for i in range(40)]
    for frame in (frames[i] for i in range(40) if i % 5 in (1, 2, 3)):
        cv2.circle(frame, (280, 190), 14, 255, -1)
    assert np.exp(described(tmp_path / "two.mp4", frames, 10)[SPEED]) * SIZE[1] == pytest.approx(30, rel=0.15)


def test_it_stands_for_the_visit_and_needs_no_encoder(tmp_path):
    frames = [scene(i, (10 * i - 100, 120) if 15 <= i < 30 else None, 6) for i in range(40)]
    both, _ = subject_tracks(tmp_path / "visit.mp4", frames, 10)
    alone, squares = subject_tracks(tmp_path / "visit.mp4", frames, 10, names=("trajectory",))
    assert (list(alone), squares) == (["trajectory"], [])
    np.testing.assert_array_equal(alone["trajectory"].vectors, both["trajectory"].vectors)
    assert alone["trajectory"].timeline.spans[[0, -1], [0, 1]].tolist() == [1.25, 2.75]


def test_a_subject_that_one_frame_shows_has_a_closeup_and_no_trajectory(tmp_path):
    frames = [scene(i, (160, 120) if i == 3 else None) for i in range(8)]
    assert list(subject_tracks(tmp_path / "once.mp4", frames, 2)[0]) == ["closeups"]


def test_an_empty_view_is_read_only_once(tmp_path, monkeypatch):
    monkeypatch.delattr(trajectory, "play")
    assert subject_tracks(tmp_path / "empty.mp4", [scene(i) for i in range(8)], 2) == ({}, [])
