"""Folds, pooling, the two trainers of relaxed MIL, calibration and storage, each against its definition."""

import math
import subprocess
import sys

import made_up_bags as made_up
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from vidtag.errors import VidtagError
from vidtag.learners import RelaxedMIL, create
from vidtag.learners.backprop import gradients
from vidtag.learners.folds import make_folds
from vidtag.learners.linear import train_linear
from vidtag.learners.platt import fit_sigmoids
from vidtag.learners.scaling import scalings
from vidtag.learners.separation import Separation, choose_settings
from vidtag.scoring import NamePrior, storage
from vidtag.scoring.calibration import Competition, sigmoid
from vidtag.scoring.network import NetworkScorer, top_mean

seeds = st.integers(0, 2**32 - 1)


@given(seeds, st.integers(2, 40), st.integers(2, 6))
def test_folds_test_each_bag_once_and_keep_groups_whole(seed, count, n_folds):
    rng = np.random.default_rng(seed)
    groups = np.r_[0, 1, rng.integers(0, count, count)]
    folds = make_folds(rng.random((len(groups), 3)) < 0.3, groups, n_folds, seed)
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(len(groups)))
    for train, test in folds:
        assert len(train) and len(test) and len(train) + len(test) == len(groups)
        assert not set(groups[train]) & set(groups[test])


@given(seeds, st.lists(st.integers(1, 12), min_size=2, max_size=6))
def test_folds_spread_each_tags_examples_evenly(seed, examples):
    Y = np.eye(len(examples), dtype=bool).repeat(examples, axis=0)
    counts = [Y[test].sum(axis=0) for _, test in make_folds(Y, np.arange(len(Y)), 5, seed)]
    assert np.ptp(counts, axis=0).max() <= 1


@given(st.lists(st.floats(-100, 100), min_size=1, max_size=40), st.integers(0, 20))
def test_top_mean_averages_the_best_fraction_rounded_up(scores, twentieths):
    best = sorted(scores)[-max(1, math.ceil(twentieths * len(scores) / 20)) :]
    found = top_mean(np.array(scores)[:, None], np.array([twentieths / 20]))
    assert found == pytest.approx(np.mean(best), abs=1e-9)


@given(seeds)
def test_the_supervised_linear_scorer_is_ridge_regression_with_equal_videos(seed):
    bags, Y = made_up.plain(seed, videos=30)
    tagged, sizes = np.r_[True, False, Y[2:, 0] > 0], [len(bag) for bag in bags]
    X = np.concatenate(bags) - np.mean([bag.mean(axis=0) for bag in bags], axis=0)
    weighted = X.T / np.repeat(sizes, sizes)
    expected = np.linalg.solve(weighted @ X + 2 * np.eye(8), weighted @ np.repeat(tagged, sizes))
    scorer = train_linear([bag.astype(np.float32) for bag in bags], tagged[:, None], np.ones(1), decay=2)
    np.testing.assert_allclose(scorer.weights[:, 0] * tagged.var(), expected, atol=1e-3)


@pytest.mark.parametrize("squared", [True, False])
def test_backpropagation_follows_the_papers_energy(squared):
    rng = np.random.default_rng(0)
    bags, Y = made_up.plain(0, videos=6, signal=1)
    parameters = [rng.normal(0, 0.5, shape) for shape in ((8, 4, 3), (4, 3), (4, 3), 3)]
    network = NetworkScorer(*parameters, alpha=np.array([0, 0.5, 1]))

    def energy():
        total = 0
        for bag, tags in zip(bags, Y, strict=True):
            for outputs, tag, alpha in zip(
                sigmoid(network.score(bag)[1]).T, tags, network.alpha, strict=True
            ):
                errors = np.abs(np.sort(outputs)[-max(1, math.ceil(alpha * len(bag))) :] - tag)
                total += np.mean(errors**2 if squared else -np.log(1 - errors))
        return total

    for parameter, slope in zip(
        parameters, gradients(network, bags, Y, np.ones(Y.shape), squared), strict=True
    ):
        step, before = rng.normal(0, 1e-7, parameter.shape), energy()
        parameter += step
        assert energy() - before == pytest.approx((slope * step).sum(), rel=1e-3)


def test_each_tag_gets_its_own_alpha():
    rng = np.random.default_rng(0)
    Y = rng.random((200, 2)) < 0.4
    bags = rng.standard_normal((200, 20, 6))
    bags[:, :, 0] += 0.5 * Y[:, :1]
    bags[:, 0, 1] += 5 * Y[:, 1]
    everywhere, once = RelaxedMIL(hidden_units=0).fit(bags, Y).predictor_.sources[0].scorer.alpha
    assert everywhere >= 0.5 and once <= 0.1


def test_choosing_among_useless_settings_does_not_make_them_look_useful():
    rng = np.random.default_rng(0)
    scores, Y = rng.standard_normal((40, 8, 200)), rng.random((40, 200)) < 0.4
    best, chosen = choose_settings(scores, Y, make_folds(Y, np.arange(40), 5, 0))
    assert Separation.of(scores, Y).gap[best, range(200)].mean() > 0.3
    assert abs(Separation.of(chosen[:, None], Y).gap.mean()) < 0.1


def test_many_examples_overrule_the_shared_calibration():
    rng = np.random.default_rng(0)
    evidence, slope, offset = rng.normal(0, 1.5, (20_000, 2)), np.array([0.8, 2.5]), np.array([-2, 0.5])
    Y = rng.random(evidence.shape) < sigmoid(evidence * slope + offset)
    np.testing.assert_allclose(fit_sigmoids(evidence, Y, np.full(2, 2.0)), [slope, offset], atol=0.1)


@given(arrays(float, (1, 4), elements=st.floats(-50, 50)), st.floats(0.01, 10))
def test_more_evidence_for_a_tag_raises_it_and_none_of_its_rivals(logits, more):
    listed, implied = Competition(~np.eye(4, dtype=bool), 1), Competition(None, 1)
    change = listed.apply(logits + more * np.eye(4)[0]) - listed.apply(logits)
    assert change[0, 0] > 0 and (change[0, 1:] < 1e-5).all()
    np.testing.assert_allclose(implied.apply(logits), listed.apply(logits), atol=1e-5)


def test_each_view_has_unit_variance_and_classic_blocks_share_theirs():
    rng = np.random.default_rng(0)
    bags = list(rng.normal(5, [1, 2, 50, 0, 3, 3, 1], (40, 2, 7)))
    blocks = {"moments": slice(0, 2), "tamura": slice(2, 4), "siglip": slice(4, 7)}
    prior = NamePrior((4, 7), np.ones((3, 1)), concepts=np.eye(3)[:1])
    classic, siglip = (view.apply(np.concatenate(bags)).var(axis=0) for view in scalings(bags, blocks, prior))
    assert [classic[:2].sum(), classic[2:].sum(), siglip.sum()] == pytest.approx([0.5, 0.5, 1], abs=1e-5)
    assert siglip[0] > 4 * siglip[1]


@pytest.mark.parametrize(
    "setting",
    [
        {"alpha": 1.5},
        {"alpha": "all"},
        {"hidden_units": -1},
        {"loss": "log"},
        {"weight_decay": 0},
        {"random_state": -1},
    ],
)
def test_a_bad_setting_is_quoted(setting):
    with pytest.raises(VidtagError, match=f"is {next(iter(setting.values()))!r}"):
        RelaxedMIL(**setting).fit(*made_up.plain(0))


def test_an_unknown_learner_is_refused_with_the_choices():
    with pytest.raises(VidtagError, match=r"'forest'.*relaxed-mil"):
        create("forest")


@pytest.mark.parametrize(
    "description",
    [{"class": "Popen", "fields": {}}, {"class": "Predictor", "fields": {}}, {"array": "missing"}, [], None],
)
def test_storage_builds_nothing_but_predictors(description):
    with pytest.raises(VidtagError, match="damaged"):
        storage.restore(description, {})


def test_scoring_needs_neither_scikit_learn_nor_scipy():
    code = "import sys, vidtag.names, vidtag.scoring.storage; print(*{'scipy', 'sklearn'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []
