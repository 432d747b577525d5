"""Finding a small subject before a steady camera."""

import cv2
import numpy as np
import pytest
from fixed_camera import SIZE, scene
from hypothesis import given
from hypothesis import strategies as st

from vidtag.features.subjects import Scene


def find_subjects(frames):
    return Scene(frames).subjects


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
            assert subject.centroid * SIZE[1] == pytest.approx(place, abs=4)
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


def test_of_two_subjects_in_a_later_frame_the_near_one_is_taken_though_it_is_fainter():
    view = Scene([scene(i) for i in range(8)])
    frame = cv2.circle(scene(8, (60, 120), 4), (260, 120), 12, 255, -1)
    near, anywhere = (view.subject_near(frame, np.array([0.3, 0.5]), distance) for distance in (0.2, 2))
    assert [near.x * SIZE[1], anywhere.x * SIZE[1]] == pytest.approx([60, 260], abs=4)
    assert view.subject_near(frame, np.array([0.65, 0.5]), 0.2) is None
    assert view.subject_near(frame[:200], np.array([0.3, 0.5]), 0.2) is None
