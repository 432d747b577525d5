"""What every learner promises as a scikit-learn estimator."""

from functools import cache

import made_up_bags as made_up
import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.model_selection import GridSearchCV
from threadpoolctl import threadpool_limits

from vidtag.errors import VidtagError
from vidtag.learners import NAMES, create

pytestmark = [pytest.mark.parametrize("name", NAMES), pytest.mark.filterwarnings("error")]

BAGS, Y = made_up.plain(0)
NEW_BAGS, NEW_Y = made_up.plain(1, videos=120)


@cache
def fitted(name):
    return create(name).fit(BAGS, Y)


@cache
def probabilities(name):
    return fitted(name).predict_proba(NEW_BAGS)


def test_it_learns_and_its_probabilities_are_calibrated(name):
    found = probabilities(name)
    assert found.shape == NEW_Y.shape
    assert fitted(name).score(NEW_BAGS, NEW_Y) == pytest.approx(average_precision_score(NEW_Y, found))
    assert average_precision_score(NEW_Y, found) > 0.85
    assert abs(found.mean() - NEW_Y.mean()) < 0.08
    assert np.mean((found - NEW_Y) ** 2) < 0.12
    assert np.array_equal(fitted(name).predict(NEW_BAGS), found >= fitted(name).thresholds_)


def test_keyframes_that_show_a_tag_score_above_the_rest_of_its_videos(name):
    keyframes = fitted(name).predict_keyframe_proba(NEW_BAGS)
    assert [each.shape for each in keyframes] == [(len(bag), 3) for bag in NEW_BAGS]
    tagged = [each[:, 0] for each, tags in zip(keyframes, NEW_Y, strict=True) if tags[0]]
    shown = np.concatenate([np.arange(len(each)) < len(each) / 2 for each in tagged])
    assert roc_auc_score(shown, np.concatenate(tagged)) > 0.9


def test_a_clone_gives_the_same_model_on_any_number_of_threads(name):
    twin = clone(fitted(name))
    with pytest.raises(NotFittedError):
        twin.predict(NEW_BAGS)
    with threadpool_limits(2):
        twin.fit(BAGS, Y)
    np.testing.assert_array_equal(twin.predict_proba(NEW_BAGS), probabilities(name))


def test_it_scales_its_own_input_and_leaves_it_unchanged(name):
    units = 2.0 ** np.arange(-20, 20, 5)
    bags = [(bag + 100) * units for bag in BAGS]
    found = create(name).fit(bags, Y).predict_proba([(bag + 100) * units for bag in NEW_BAGS])
    assert np.abs(found - probabilities(name)).mean() < 0.02
    assert all(np.array_equal(bag, (was + 100) * units) for bag, was in zip(bags, BAGS, strict=True))


def test_the_order_of_keyframes_and_the_other_bags_do_not_matter(name):
    found = fitted(name).predict_proba([bag[::-1] for bag in NEW_BAGS[9::-1]])
    np.testing.assert_allclose(found[::-1], probabilities(name)[:10], atol=1e-3)


def test_grid_search_works(name):
    search = GridSearchCV(create(name), {"random_state": [0, 1]}, cv=2, scoring="roc_auc", refit=False)
    assert search.fit(BAGS[:40], Y[:40, :2]).best_score_ > 0.75


def test_blocks_are_learned_apart_in_any_order(name):
    rng = np.random.default_rng(0)
    training, (bags, labels) = made_up.clips(rng, 3, 5), made_up.clips(rng, 3, 10)
    for blocks in (made_up.BLOCKS, dict(reversed(made_up.BLOCKS.items()))):
        assert np.mean(create(name).fit(*training, blocks=blocks).predict(bags) == labels) > 0.9


def test_unknown_labels_count_neither_way(name):
    """Most examples of the first tag are unknown. As counter-examples they would lower its probabilities."""
    labels = Y.astype(float)
    labels[24:, 0] = np.nan
    learner, misled = (create(name).fit(BAGS, each) for each in (labels, np.nan_to_num(labels)))
    high, low = (each.predict_proba(NEW_BAGS)[NEW_Y[:, 0] == 1, 0].mean() for each in (learner, misled))
    assert high > max(0.5, low + 0.1)
    assert learner.score(BAGS, labels) > 0.9


def test_held_out_probabilities_do_not_recognise_copies(name):
    rng = np.random.default_rng(0)
    bags, labels = [rng.standard_normal((2, 30)) for _ in range(40)], rng.random((40, 3)) < 0.5
    twice = np.tile(labels, (2, 1))
    learner = create(name).fit(bags * 2, twice, groups=[f"film {index % 40}" for index in range(80)])
    assert roc_auc_score(twice, learner.held_out_proba_) < 0.65


@pytest.mark.parametrize(
    ("labels", "groups"),
    [
        ([1], None),
        ([1, 0], None),
        ([0, 0, 0], None),
        ([1, 1, 0, 0], [0, 0, 0, 0]),
        ([[1, 1], [1, 0], [1, 1], [1, 0]], None),
        ([[1, 0], [1, 1], [0, 1], [0, 0], [0, 1]], [0, 0, 1, 2, 3]),
    ],
)
def test_tiny_and_lopsided_sets_give_probabilities(name, labels, groups):
    learner = create(name).fit(BAGS[: len(labels)], labels, groups=groups)
    found = learner.predict_proba(NEW_BAGS[:5])
    assert ((found >= 0) & (found <= 1)).all()
    assert learner.predict(BAGS[: len(labels)]).shape == np.shape(labels)
    everywhere, nowhere = np.reshape(np.all(labels, axis=0), -1), np.reshape(~np.any(labels, axis=0), -1)
    assert (found[:, everywhere] > 0.5).all() and (found[:, nowhere] < 0.3).all()


def test_identical_videos_give_the_share_of_tagged_ones(name):
    learner = create(name).fit([np.ones((2, 3))] * 12, np.arange(12) < 3)
    assert learner.predict_proba([np.ones((4, 3))]) == pytest.approx(0.27, abs=0.1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"bags": None}, "bags is None"),
        ({"bags": [], "Y": []}, "for 0 bags"),
        ({"bags": [np.ones(8), *BAGS[1:]]}, r"Bag 0 has shape \(8,\)"),
        ({"bags": [np.ones((0, 8)), *BAGS[1:]]}, r"Bag 0 has shape \(0, 8\)"),
        ({"bags": [[[1], [1, 2]], *BAGS[1:]]}, "different lengths"),
        ({"bags": [*BAGS[1:], np.ones((2, 7))]}, "7 features where 8"),
        ({"bags": [*BAGS[1:], np.full((2, 8), np.nan)]}, "Bag 59 holds NaN"),
        ({"Y": Y[1:]}, "for 60 bags"),
        ({"Y": Y * 2}, "Y holds 2"),
        ({"Y": ["cat"] * 60}, "Y holds 'cat'"),
        ({"groups": [1, 2]}, r"groups has shape \(2,\)"),
        ({"blocks": {"siglip": slice(0, 768)}}, "Block 'siglip'"),
    ],
)
def test_bad_input_is_refused_with_its_cause(name, change, message):
    with pytest.raises(VidtagError, match=message):
        create(name).fit(**{"bags": BAGS, "Y": Y} | change)


def test_bags_of_another_width_are_refused(name):
    with pytest.raises(ValueError, match="9 features where 8"):
        fitted(name).predict_proba([np.ones((1, 9))])
