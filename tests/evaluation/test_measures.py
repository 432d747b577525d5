import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from vidtag.measures import MEASURES, TagFigures, measures, tag_figures

Y = np.array([[1, 0, 0], [0, 1, 1], [1, 1, 0]])
PROBA = np.array([[0.9, 0.2, 0.1], [0.7, 0.8, 0.3], [0.4, 0.1, 0.6]])
RANKING = ("one_error", "coverage", "ranking_loss", "average_precision")


def at_one_half(labels, proba):
    return measures(np.array(labels), np.array(proba), np.array(proba) > 0.5)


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
        "a", 3, 0.5, 0.5, pytest.approx(5 / 6)
    )
    assert all(map(math.isnan, at_one_half(labels[3:], proba[3:]).values()))


@given(st.integers(0, 2**32 - 1), st.integers(1, 8), st.integers(1, 4))
def test_any_shape_agrees_with_scikit_learn_tag_by_tag(seed, videos, tags):
    rng = np.random.default_rng(seed)
    labels, proba = rng.random((videos, tags)) < 0.4, rng.random((videos, tags)).round(1)
    assert list(at_one_half(labels, proba)) == list(MEASURES)
    for column, figures in enumerate(tag_figures("abcd"[:tags], labels, proba, proba > 0.5)):
        expected = [np.nan, np.nan]
        if labels[:, column].any():
            pair = labels[:, column], proba[:, column] > 0.5
            expected = [metrics.precision_score(*pair, zero_division=0), metrics.recall_score(*pair)]
        np.testing.assert_allclose([figures.precision, figures.recall], expected)
