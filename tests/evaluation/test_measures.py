import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from vidtag.measures import (
    MEASURES,
    Bin,
    TagFigures,
    calibration,
    measures,
    sampled_measures,
    standard_errors,
    tag_figures,
)
from vidtag.trust import interval, trust

Y = np.array([[1, 0, 0], [0, 1, 1], [1, 1, 0]])
PROBA = np.array([[0.9, 0.2, 0.1], [0.7, 0.8, 0.3], [0.4, 0.1, 0.6]])
RANKING = ("one_error", "coverage", "ranking_loss", "average_precision")


def at_one_half(labels, proba):
    return measures(np.array(labels), np.array(proba), np.array(proba) > 0.5)


def drawn(seed, videos, tags):
    rng = np.random.default_rng(seed)
    labels, proba = rng.random((videos, tags)) < 0.5, rng.random((videos, tags)).round(1)
    return rng, labels, proba


def test_a_worked_example():
    assert at_one_half(Y, PROBA) == pytest.approx(
        {
            "mAP": (5 / 6 + 5 / 6 + 1 / 2) / 3,
            "F1": (1 / 2 + 2 / 3 + 0) / 3,
            "hamming_loss": 5 / 9,
            "one_error": 1 / 3,
            "coverage": (0 + 2 + 2) / 3,
            "ranking_loss": (0 + 1 / 2 + 1) / 3,
            "average_precision": (1 + 5 / 6 + 7 / 12) / 3,
            "calibration_error": (0.1 + 0.2 + 0.8 + 0.7 + 0.2 + 0.7 + 0.6 + 0.6) / 9,
        }
    )


def test_videos_with_no_tag_or_every_tag_do_not_flatter_the_ranking():
    more = at_one_half([*Y, [0, 0, 0], [1, 1, 1]], [*PROBA, [0.9] * 3, [0.1] * 3])
    assert [more[name] for name in RANKING] == [at_one_half(Y, PROBA)[name] for name in RANKING]
    assert more["hamming_loss"] == pytest.approx(11 / 15)


def test_a_single_tag_has_no_ranking():
    figures = at_one_half(Y[:, :1], PROBA[:, :1])
    assert all(math.isnan(figures[name]) for name in RANKING)
    assert (figures["mAP"], figures["F1"]) == pytest.approx((5 / 6, 1 / 2))


def test_a_tag_without_examples_is_left_out_of_the_means_over_tags():
    assert at_one_half([[1, 0], [0, 0]], [[0.9, 0.8], [0.1, 0.2]])["mAP"] == 1


def test_ties_count_against_the_learner():
    figures = at_one_half([[1, 0, 0]], [[0.3] * 3])
    assert [figures[name] for name in RANKING] == pytest.approx([1, 2, 1, 1 / 3])


def test_unscored_videos_are_only_counted_as_examples():
    labels, proba = np.vstack([Y, [1, 0, 0]]), np.vstack([PROBA, [np.nan] * 3])
    assert at_one_half(labels, proba) == at_one_half(Y, PROBA)
    assert tag_figures("abc", labels, proba, proba > 0.5)[0] == TagFigures(
        "a", 3, 0.5, 0.5, pytest.approx(5 / 6), 1
    )
    assert all(map(math.isnan, at_one_half(labels[3:], proba[3:]).values()))


@given(st.integers(0, 2**32 - 1), st.integers(1, 8), st.integers(1, 4))
def test_any_shape_agrees_with_scikit_learn_tag_by_tag(seed, videos, tags):
    _, labels, proba = drawn(seed, videos, tags)
    assert list(at_one_half(labels, proba)) == list(MEASURES)
    for column, figures in enumerate(tag_figures("abcd"[:tags], labels, proba, proba > 0.5)):
        truth, scores = labels[:, column], proba[:, column]
        precision = recall = ap = np.nan
        if truth.any():
            recall = metrics.recall_score(truth, scores > 0.5)
        if truth.any() and not truth.all():
            precision = metrics.precision_score(truth, scores > 0.5, zero_division=0)
            ap = metrics.average_precision_score(truth, scores)
        np.testing.assert_allclose([figures.precision, figures.recall, figures.ap], [precision, recall, ap])


@given(st.integers(0, 2**32 - 1), st.integers(1, 8), st.integers(2, 4))
def test_rankings_agree_with_scikit_learn(seed, videos, tags):
    _, labels, proba = drawn(seed, videos, tags)
    labels[:, :2] = True, False
    figures = at_one_half(labels, proba)
    assert [figures[name] for name in ("coverage", "ranking_loss", "average_precision")] == pytest.approx(
        [
            metrics.coverage_error(labels, proba) - 1,
            metrics.label_ranking_loss(labels, proba),
            metrics.label_ranking_average_precision_score(labels, proba),
        ]
    )


@given(st.integers(0, 2**32 - 1), st.integers(1, 8), st.integers(1, 4))
def test_an_unknown_pair_counts_in_no_figure(seed, videos, tags):
    rng, labels, proba = drawn(seed, videos, tags)
    known = rng.random(labels.shape) < 0.7
    other_labels, other_proba = labels ^ ~known, np.where(known, proba, 1 - proba)

    def figures(*arrays):
        by_tag = tag_figures("abcd"[:tags], *arrays)
        return [
            *measures(*arrays).values(),
            *(value for each in by_tag for value in [*vars(each).values()][1:]),
        ]

    expected = figures(labels, proba, proba > 0.5, known)
    np.testing.assert_allclose(figures(other_labels, other_proba, other_proba > 0.5, known), expected)
    np.testing.assert_allclose(figures(np.where(known, labels, np.nan), proba, proba > 0.5), expected)


@given(st.integers(0, 2**32 - 1), st.integers(1, 7), st.integers(1, 3))
def test_samples_measured_together_agree_with_each_alone(seed, videos, tags):
    rng, labels, proba = drawn(seed, videos, tags)
    counts = rng.integers(3, size=(3, videos))
    together, _ = sampled_measures(labels, proba, proba > 0.5, None, counts)
    for sample, row in enumerate(counts):
        alone = at_one_half(*(np.repeat(array, row, axis=0) for array in (labels, proba)))
        np.testing.assert_allclose([together[name][sample] for name in alone], [*alone.values()], atol=1e-9)


def test_copies_in_one_group_add_no_certainty():
    _, labels, proba = drawn(0, 30, 2)
    labels, proba = np.repeat(labels, 9, axis=0), np.repeat(proba, 9, axis=0)
    grouped, apart = (
        standard_errors(labels, proba, proba > 0.5, np.ones_like(labels), np.arange(270) // size, 0)[0]["F1"]
        for size in (9, 1)
    )
    assert grouped == pytest.approx(3 * apart, rel=0.2)


def test_eight_examples_without_a_mistake_leave_doubt():
    labels = np.arange(24)[:, None] < 8
    by_measure, (ap,) = standard_errors(labels, 1.0 * labels, labels, np.ones_like(labels), np.arange(24), 0)
    assert by_measure["mAP"] == ap == pytest.approx(0.1)
    assert interval(1, 8) == pytest.approx((0.676, 1), abs=1e-3)


@pytest.mark.parametrize("separation", [1, 2, 3])
def test_the_interval_holds_the_true_ap_of_a_tag_with_eight_examples(separation):
    def aps(videos, draws):
        labels = np.tile(np.arange(videos)[:, None] % 6 == 0, draws)
        scores = np.random.default_rng(0).normal(separation * labels)
        return [each.ap for each in tag_figures(["tag"] * draws, labels, scores, labels)]

    (true,) = aps(60_000, 1)
    assert np.mean([low <= true <= high for low, high in (interval(ap, 8) for ap in aps(48, 300))]) > 0.93


def test_calibration_bins():
    labels, proba = np.array([[0, 1, 1], [0, 1, 1]]), np.array([[0.0, 1.0, 0.5], [0.9, 0.95, 0.5]])
    assert calibration(labels, proba, proba != 0.5) == [Bin(0, 0, 1), pytest.approx((0.95, 2 / 3, 3))]


@pytest.mark.parametrize(
    ("figures", "level", "advice"),
    [
        ((40, 200, 0.9, 0.9, 0.95), "good", ""),
        ((3, 200, 1, 1, 1), "fair", "Add examples."),
        ((40, 200, 0.95, 0.5, 0.9), "fair", "lower threshold"),
        ((40, 200, 0.3, 0.6, 0.4), "poor", "missing labels"),
        ((95, 5, 0.95, 1, 0.95), "poor", "do not have it"),
        ((2, 200, 1, 1, 1), "untested", "Add examples."),
        ((9, 200, None, None, None), "untested", "Add examples."),
    ],
)
def test_trust(figures, level, advice):
    assert trust(*figures).level == level
    assert advice in trust(*figures).advice


def test_trust_is_told_in_counts():
    assert trust(8, 40, 6 / 7, 6 / 8, 0.9).sentence == "Found 6 of 8 examples, with 1 false alarm."
    assert trust(8, 40, 0, 0, 0.2).sentence == "Found 0 of 8 examples."
