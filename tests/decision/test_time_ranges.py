"""Where a chosen tag's ranges begin and end, and the empty scene of a fixed camera."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_up_videos import bag_of, dataset_of, timeline
from scipy.special import expit

from vidtag.bags import Bag, Timeline, Track
from vidtag.decision.moments import moments_of
from vidtag.decision.scene import empty_scene, moments_at_rest
from vidtag.jobs.train import fit
from vidtag.results import ScoresOverTime
from vidtag.segments import added_up, tags_and_segments


def ranges(curve, at_rest="", said=()):
    """`at_rest` has a dot for each second at rest."""
    moments, resting = timeline(len(curve)), np.array([each == "." for each in at_rest.ljust(len(curve))])
    over_time = ScoresOverTime(["a"], moments.spans, moments.times, np.array(curve)[:, None])
    _, segments = tags_and_segments({"a": 0.9}, ["a"], over_time, {"a": 0.5}, added_up(said), None, resting)
    return [(each.start, each.end) for each in segments]


@pytest.mark.parametrize(
    ("curve", "expected"),
    [
        ([0.8, 0.999, 0.8, 0.99], [(0, 4)]),
        ([0.2, 0.9, 0.01, 0.4], [(0, 2)]),
        ([0.1, 0.9, 0.2, 0.6], [(1, 4)]),
        ([0.01, 0.3, 0.01, 0.02], [(1, 2)]),
    ],
)
def test_a_range_runs_through_dips(curve, expected):
    assert ranges(curve) == expected


@pytest.mark.parametrize(
    ("log_odds", "at_rest", "expected"),
    [
        pytest.param([2, 6, 2, 5], ". . ", [(1, 2), (3, 4)], id="the scene resembles the examples"),
        pytest.param([-5, 9, -4, 1, -1, 11], ". ... ", [(1, 2), (5, 6)], id="its light changes"),
        pytest.param([2, 6, 6, 2, 6], ". .. ", [(1, 3), (4, 5)], id="a visitor stands still"),
        pytest.param([-6, 14, 14, -6, 1, -6], ".  . .", [(1, 3), (4, 5)], id="a faint visitor"),
        pytest.param(
            [-9, *[2, 6] * 20], "." + ". " * 20, [(k, k + 1) for k in range(2, 41, 2)], id="one dark frame"
        ),
        pytest.param([2, 3, 2, 3], ". . ", [(0, 4)], id="a speaker pauses"),
        pytest.param([2, 6, 2, 6], " . .", [(0, 4)], id="what moves is less like the tag"),
        pytest.param([2, 2, 2, 2, 2, 6], "...   ", [(0, 6)], id="most of what moves scores low"),
        pytest.param([2, 2, 2, 6, 6, 6], ".     ", [(0, 6)], id="most of what scores low moves"),
        pytest.param([2, 6, 2, 6], "....", [(0, 4)], id="nothing moves"),
    ],
)
def test_ranges_leave_out_an_empty_scene_and_nothing_else(log_odds, at_rest, expected):
    assert ranges(expit(np.float32(log_odds)), at_rest) == expected


def test_a_moment_of_no_length_does_not_count():
    curve, at_rest = expit([-9, 2, 6, 9]), np.array([True, True, False, False])
    assert empty_scene(curve, np.array([0.0, 1, 1, 0]), at_rest, 5) == curve[1]


def test_a_denied_range_does_not_shift_what_is_at_rest():
    said = {"tags": [], "group": None, "complete": False, "ranges": [["a", 0.2, 0.4, False]]}
    assert ranges(expit([2, 6, 2, 5]), ". . ", [said]) == [(1, 2), (3, 4)]


@given(seed=st.integers(0, 10**6), count=st.integers(2, 12))
def test_the_scene_is_the_same_in_any_order_and_however_moments_are_divided(seed, count):
    rng = np.random.default_rng(seed)
    at_rest, seconds = rng.random(count) < 0.6, rng.random(count) * (rng.random(count) < 0.9)
    curve = expit(rng.normal(0, 2, count) + 4 * ~at_rest)
    parts = rng.integers(1, 4, count)
    rows = rng.permutation(np.arange(count).repeat(parts))
    whole = empty_scene(curve, seconds, at_rest, 5)
    assert empty_scene(curve[rows], (seconds / parts)[rows], at_rest[rows], 5) == whole
    assert whole == -1 or whole in curve[at_rest]


def test_a_small_subject_moves_and_so_does_all_before_an_unsteady_camera():
    sighting = Track(np.ones((1, 4)), Timeline(np.array([2.2]), np.array([[2.0, 2.5]]), np.zeros(1, int)))
    at_rest = np.array([True, False, True])
    bag = Bag("ok", keyframes=timeline(3), tracks={"closeups": sighting}, steady=True, at_rest=at_rest)
    moments = moments_of([bag.keyframes, sighting.timeline])
    assert moments_at_rest(bag, moments, ["closeups"]).tolist() == [True, False, False, True]
    assert moments_at_rest(bag, moments, []).tolist() == [True, False, True, True]
    assert not moments_at_rest(replace(bag, steady=False), moments, []).any()


def test_a_model_that_never_saw_the_scene_empty_finds_the_visits():
    rng = np.random.default_rng(0)
    model = fit(dataset_of(rng, [(shows * 3, shows) for shows in (["a"], ["b"]) for _ in range(6)]))
    bag = bag_of(rng, ["a"] * 4, "new")
    bag.tracks["moments"].vectors[::2, 4:] += 2

    def found(**facts):
        segments = model.tag_bag(Path("v.mp4"), replace(bag, **facts)).result.segments
        return [(each.start, each.end) for each in segments if each.tag == "a"]

    assert found() == [(0, 4)]
    assert found(steady=True, at_rest=np.array([True, False] * 2)) == [(1, 2), (3, 4)]
