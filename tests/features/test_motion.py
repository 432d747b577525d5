"""Generated videos in which the camera and a subject move in known ways."""

from functools import cache

import cv2
import films
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from vidtag.bags import Bag
from vidtag.features import motion
from vidtag.features.motion import describe_window, motion_track

TIMES = np.arange(21) / 10
SIZE = (128, 96)


@cache
def texture(seed):
    rng = np.random.default_rng(seed)
    layers = [
        cv2.resize(rng.normal(0, 28, (n, n)), (400, 400), interpolation=cv2.INTER_CUBIC) for n in (20, 70)
    ]
    return np.clip(120 + sum(layers), 0, 255).astype(np.uint8)


def film(camera="still", subject="none", seed=0, times=TIMES, light=1.0):
    """Grey frames. The seed chooses the scene, the speeds, the side, and where the subject starts."""
    rng = np.random.default_rng(seed)
    speed, side, start = rng.uniform(12, 24), rng.choice([-1, 1]), rng.uniform(-12, 12, 2)
    frames = []
    for t in times:
        moves = {"pan": (side * speed * t, 0), "tilt": (0, side * speed * t), "shaky": rng.normal(0, 1.5, 2)}
        shift, scale = np.array(moves.get(camera, (0, 0))), 1 + (camera == "zoom") * speed * t / 100
        view = np.c_[scale * np.eye(2), np.array(SIZE) / 2 - scale * (200 + shift)]
        frame = cv2.warpAffine(texture(seed), view, SIZE)
        if subject != "none":
            hertz = {"walks": 1.9, "runs": 2.9}.get(subject, 0)
            rise = {"rises": -speed * (t - 1), "sinks": speed * (t - 1)}.get(subject, 0)
            place = start + np.array([50, 28 + rise + 2 * np.sin(2 * np.pi * hertz * t)]) - shift / 4
            move = np.c_[np.eye(2), place]
            cover = cv2.warpAffine(np.ones((40, 26)), move, SIZE)
            frame = frame * (1 - cover) + cv2.warpAffine(
                texture(seed + 99)[:40, :26].astype(float), move, SIZE
            )
        frames.append(np.clip(light * frame + rng.normal(0, 0.7, frame.shape), 0, 255).astype(np.uint8))
    return np.stack(frames)


def vector(frames, times=TIMES):
    return np.concatenate([*describe_window(times, frames).values()])


def accuracy(examples, unseen):
    """Of a linear learner. Each is a list of (label, frames)."""
    learner = make_pipeline(StandardScaler(), RidgeClassifier(10))
    learner.fit([vector(frames) for _, frames in examples], [label for label, _ in examples])
    return learner.score([vector(frames) for _, frames in unseen], [label for label, _ in unseen])


@pytest.mark.parametrize("subject", ["none", "rises"])
@pytest.mark.parametrize(("column", "camera"), list(enumerate(["pan", "tilt", "zoom", "shaky"])))
def test_each_movement_of_the_camera_has_its_own_value(column, camera, subject):
    values = describe_window(TIMES, film(camera, subject))["camera"] ** 2
    assert values[column] > 0.08
    assert values[column] > 5 * np.delete(values, column).max()


def test_a_subject_is_not_taken_for_the_camera():
    assert (describe_window(TIMES, film("still", "rises"))["camera"] ** 2).max() < 0.01


def test_pan_and_shaky_are_learned_from_five_examples_whatever_else_moves():
    subjects = ["none", "rises", "runs", "sinks"]
    made = [
        (camera, film(camera, subjects[seed % 4], seed))
        for seed in range(9)
        for camera in ("still", "pan", "shaky")
    ]
    assert accuracy(made[:15], made[15:]) == 1


def test_actions_are_learned_whatever_the_camera_and_the_light():
    made = [
        (action, film(["still", "pan"][seed % 2], action, seed, light=[1, 0.5, 0.15][seed % 3]))
        for seed in range(8)
        for action in ("rises", "sinks", "walks", "runs")
    ]
    assert accuracy(made[:20], made[20:]) == 1


@pytest.mark.parametrize("rate", [7.5, 10, 12.5])
def test_a_cadence_is_the_same_at_any_frame_rate(rate):
    times = np.arange(0, 3, 1 / rate)
    for subject, band in (("walks", 2), ("runs", 3)):
        assert describe_window(times, film("still", subject, times=times))["cadence"].argmax() == band


def test_cuts_are_no_movement():
    slides = np.concatenate([film(seed=seed, times=TIMES[:7]) for seed in range(3)])
    groups = describe_window(TIMES, slides)
    assert (groups["camera"] ** 2).max() < 0.005
    assert groups["flow histogram"].max() < 0.02


@given(
    st.tuples(st.integers(4, 9), st.integers(1, 100), st.integers(1, 400)),
    st.sampled_from([0, 1, 255]),
    st.sampled_from([0.01, 0.1, 1, 40]),
)
def test_any_frames_give_finite_values(shape, contrast, step):
    scene = np.tile(texture(0), 2)[: shape[1]] / 255 * contrast
    frames = np.stack([scene[:, 2 * index :][:, : shape[2]] for index in range(shape[0])]).astype(np.uint8)
    values = vector(frames, step * np.arange(shape[0])).astype(np.float16)
    assert values.shape == (65,)
    assert np.isfinite(values).all()


def track_of(path, frames, **options):
    films.write(path, np.repeat(frames[..., None], 3, axis=3), rate=10, **options)
    return motion_track(path, Bag("ok", duration=len(frames) / 10, width=SIZE[0], height=SIZE[1]))


def test_windows_tile_the_video_and_say_when_it_pans(tmp_path):
    times = np.clip(np.arange(90) / 10, 3, 6) - 3
    track = track_of(tmp_path / "a.mp4", film("pan", times=times))
    np.testing.assert_allclose(track.timeline.spans, [[0, 3], [3, 6], [6, 9]])
    assert (track.vectors[:, 0] > 0.2).tolist() == [False, True, False]


def test_a_long_large_video_is_sampled(tmp_path, monkeypatch):
    monkeypatch.setattr(motion, "DECODED_PIXEL_SECONDS", 1)
    track = track_of(tmp_path / "a.mp4", np.repeat(film(times=[0]), 360, axis=0), options={"g": "20"})
    assert 3 <= len(track.vectors) <= 4
    spans = track.timeline.spans
    assert [*spans[:, 0], 36] == [0, *spans[:, 1]]


def test_a_video_of_one_picture_has_no_motion(tmp_path):
    assert track_of(tmp_path / "a.mp4", film(times=[0])) is None
