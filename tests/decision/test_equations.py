"""The decision model's parts against slow, literal versions."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_up_videos import timeline

from vidtag.bags import Timeline, Track
from vidtag.decision import stacking
from vidtag.decision.folds import make_folds
from vidtag.decision.moments import View, excerpt, moments_of, resample
from vidtag.decision.predictor import Linear, Stack
from vidtag.decision.rivals import find_rivals

seeds = st.integers(0, 1000)


def plain_stack(tags, **parts):
    return Stack(Linear(np.ones((1, tags)), np.zeros(tags)), np.full((1, tags), -3.0), **parts)


@given(st.floats(-8, 8), st.floats(-8, 8), st.floats(0, 1))
def test_rivalry_is_the_marginal_of_two_tags_with_that_lift(first, second, lift):
    joint = {
        ys: np.exp(np.dot(ys, (first, second))) * (lift if all(ys) else 1) for ys in product((0, 1), repeat=2)
    }
    expected = np.log((joint[1, 0] + joint[1, 1]) / (joint[0, 0] + joint[0, 1]))
    stack = plain_stack(2, rivals=~np.eye(2, dtype=bool), lift=lift)
    assert stack.logits(np.array([[[first, second]]]))[0, 0] == pytest.approx(expected, abs=1e-6)


def test_a_tag_that_is_no_rival_does_not_shield_others_from_theirs():
    stack = plain_stack(3, rivals=np.array([[0, 1, 0], [1, 0, 0], [0, 0, 0]], bool), lift=0.02)
    absent, present = stack.logits(np.array([[[1.0, 3, -9]], [[1.0, 3, 9]]]))[:, 0]
    assert absent == present < -1


@given(st.floats(-8, 8), st.floats(-3, 3))
def test_doubt_scales_the_probability_by_a_bounded_amount(logit, doubt):
    stack = plain_stack(1, novelty=Linear(np.zeros((1, 1)), np.array([doubt])))
    (found,) = stack.probabilities([np.full((2, 1, 1), logit)])
    assert found == pytest.approx(
        np.exp(-np.clip(doubt, 0, stack.most_doubt)) / (1 + np.exp(-logit)), abs=1e-6
    )


@given(st.lists(st.lists(st.floats(-9, 9), min_size=2, max_size=6), min_size=1, max_size=4))
def test_pooling_is_a_power_mean_of_the_odds(videos):
    odds = [
        np.sqrt(0.8 * np.exp(2 * whole) + 0.2 * np.mean(np.exp(2 * np.array(rest))))
        for whole, *rest in videos
    ]
    found = plain_stack(1).probabilities([np.reshape(rows, (-1, 1, 1)) for rows in videos])
    np.testing.assert_allclose(found[:, 0], np.divide(odds, np.add(odds, 1)), rtol=1e-6)


@pytest.mark.parametrize("tags", [4, 101])
def test_the_gradient_is_that_of_the_objective(monkeypatch, tags):
    rng, real, checked = np.random.default_rng(0), stacking.minimize, []

    def minimize(objective, start, **options):
        point, directions = start + rng.random(len(start)) / 5, rng.normal(size=(5, len(start)))
        numeric = [(objective(point + d)[0] - objective(point - d)[0]) / 2e-4 for d in 1e-4 * directions]
        checked.append(np.allclose(directions @ objective(point)[1], numeric, rtol=0.05, atol=1))
        return real(objective, start, **options | {"options": {"maxiter": 1}})

    monkeypatch.setattr(stacking, "minimize", minimize)
    Y = np.vstack([np.eye(tags), np.eye(tags), rng.choice([0, 1, np.nan], (1, tags), p=[0.6, 0.2, 0.2])])
    evidence = [rng.normal(size=(rng.integers(2, 5), 2, tags)) for _ in Y]
    stacking.fit_stack(
        evidence,
        Y,
        np.arange(len(Y)) // 2,
        np.array([stacking.Kind.MAIN, stacking.Kind.NAME]),
        np.ones(tags, bool),
    )
    assert checked == [True]


def test_a_models_weights_are_at_the_optimum(monkeypatch):
    rng, Y, real = np.random.default_rng(0), np.eye(6).repeat(15, axis=0), stacking.minimize
    evidence = list(rng.normal(size=(90, 3, 3, 6)) + Y[:, None, None] * rng.uniform(0, 3, (3, 6)))
    kinds = np.array([stacking.Kind.MAIN, stacking.Kind.EXTRA, stacking.Kind.NAME])

    def probabilities():
        return stacking.fit_stack(evidence, Y, np.arange(90), kinds, np.ones(6, bool)).probabilities(evidence)

    found = probabilities()
    monkeypatch.setattr(stacking, "minimize", lambda *a, **k: real(*a, **k | {"options": {"ftol": 0}}))
    np.testing.assert_allclose(found, probabilities(), atol=0.005)


def test_one_scene_does_not_turn_a_tag_against_a_track_that_serves_the_others():
    """The first tag's examples have low scores. As 25 separate videos they would prove that."""
    rng, Y = np.random.default_rng(0), np.eye(4).repeat(25, axis=0)
    evidence = list((rng.normal(size=Y.shape) + Y * [-0.5, 3, 3, 3])[:, None, None].repeat(2, axis=1))
    scene, separate = (
        stacking.fit_stack(
            evidence, Y, groups, np.array([stacking.Kind.MAIN]), np.ones(4, bool)
        ).odds.weights[0]
        for groups in (np.where(Y[:, 0], -1, np.arange(100)), np.arange(100))
    )
    assert scene[0] > 0.8 * scene[1] and separate[0] < 0.5 * separate[1]


def test_tags_are_rivals_only_where_both_were_known():
    n = np.nan
    rivals, lift = find_rivals(np.array([[1, 0, n, 1], [0, 1, n, 0], [n, n, 1, n]] * 6))
    assert rivals[0].tolist() == [False, True, False, False] and lift < 0.2


def test_a_tag_across_the_others_is_no_rival_of_the_few_that_it_missed():
    Y = np.eye(8).repeat(6, axis=0)
    across, broader = np.isin(np.arange(48), range(0, 36, 6)), Y[:, :2].any(axis=1)
    assert not find_rivals(np.column_stack([Y, across]))[0][-1].any()
    assert find_rivals(np.column_stack([Y, broader]))[0][-1].tolist() == [False] * 2 + [True] * 6 + [False]


@given(seeds)
def test_resampling_averages_whatever_covers_a_moment(seed):
    rng = np.random.default_rng(seed)
    starts = np.sort(rng.integers(0, 8, 4)).astype(float)
    spans = np.column_stack([starts, starts + rng.integers(1, 4, 4)])
    windows, values = Timeline(starts + 0.5, spans, np.arange(4)), rng.normal(size=(4, 2))
    grid = moments_of([timeline(4, 2.5), windows])
    assert np.array_equal(grid.spans[1:, 0], grid.spans[:-1, 1])
    for time, found in zip(grid.times, resample(values, windows, grid), strict=True):
        covering = values[(spans[:, 0] <= time) & (time < spans[:, 1])]
        np.testing.assert_allclose(found, covering.mean(axis=0) if len(covering) else np.nan, atol=1e-5)


@pytest.mark.parametrize(
    ("start", "end", "rows"), [(0, 4, [0, 1]), (1.5, 5.5, [1, 2]), (2.5, 2.6, [1]), (5, 5, [2])]
)
def test_an_excerpt_holds_the_instances_of_its_time(start, end, rows):
    tracks = {
        "a": Track(np.arange(4)[:, None], timeline(4, 2)),
        "b": Track(np.zeros((1, 1)), timeline(1, 0.1)),
    }
    part = excerpt(tracks, start, end)
    assert part["a"].vectors.ravel().tolist() == rows and ("b" in part) == (start == 0)


def test_closeups_count_only_while_they_last():
    crop = Track(np.array([[0.0, 1.0]]), Timeline(np.array([1.5]), np.array([[1.0, 2.0]]), np.array([0])))
    seen = View(("a",), "b").of({"a": Track(np.array([[1.0, 0.0]]), timeline(1, 3)), "b": crop})
    assert seen.timeline.spans.tolist() == [[0, 1], [1, 2], [2, 3]]
    assert (seen.vectors[:, 1] > 0.5).tolist() == [False, True, False]


@given(seeds, st.integers(2, 6))
def test_folds_test_each_video_once_and_keep_groups_whole(seed, count):
    rng = np.random.default_rng(seed)
    groups = rng.integers(0, 12, 30)
    folds = make_folds(rng.choice([0, 1, np.nan], (30, 3)), groups, count, seed)
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(30))
    assert not any(set(groups[train]) & set(groups[test]) for train, test in folds)


def test_folds_spread_each_tags_examples():
    Y = np.eye(4).repeat(5, axis=0)
    assert all((Y[test].sum(axis=0) == 1).all() for _, test in make_folds(Y, np.arange(20), 5, 3))
