"""M-C2B, KRM and the SVMs against slow, literal versions of their definitions."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.metrics import roc_auc_score
from sklearn.svm import SVC

from vidtag.errors import VidtagError
from vidtag.learners import edges, krm, minmax
from vidtag.learners.budget import thin_bags, within_budget
from vidtag.learners.folds import TrainingSet, make_folds
from vidtag.learners.krm import KRM
from vidtag.learners.mc2b import MC2B
from vidtag.learners.selection import best_setting
from vidtag.learners.svm import MIMLSVM, FrameSVM, MiGraph
from vidtag.scoring import distances
from vidtag.scoring.class_to_bag import FLOOR, project
from vidtag.scoring.kernel import frame_weights

seeds = st.integers(0, 2**32 - 1)
families = pytest.mark.parametrize("learner", [MC2B(), KRM(), MIMLSVM(), MiGraph(), FrameSVM()], ids=repr)


def training_set(seed, videos=24, features=6, signal=1.5):
    """Two tags. The first frame of a tagged video shows the tag; two videos make a group."""
    rng = np.random.default_rng(seed)
    Y = np.column_stack([np.arange(videos) % 2 == 0, np.arange(videos) % 3 == 0])
    bags = [rng.standard_normal((rng.integers(1, 6), features), np.float32) / features**0.5 for _ in Y]
    for bag, tags in zip(bags, Y, strict=True):
        bag[0, :2] += signal * tags
    groups = np.arange(videos) // 2
    return TrainingSet(bags, Y, groups, make_folds(Y, groups, 3, 0))


def link(data, towards):
    sizes = [len(bag) for bag in data.bags]
    sources = np.flatnonzero(np.repeat(data.Y[:, 1], sizes))
    layout = np.concatenate(data.bags), np.cumsum([0, *sizes]), np.repeat(data.groups, sizes)
    return edges.link(*layout, sources, np.flatnonzero(towards), np.random.default_rng(0))


@given(seeds, st.booleans())
def test_the_edge_scatter_equals_that_of_the_explicit_matrix(seed, within):
    data = training_set(seed)
    towards = data.Y[:, 1] == within
    explicit = np.array(
        [
            frame - data.bags[b][cdist([frame], data.bags[b]).argmin()]
            for a in np.flatnonzero(data.Y[:, 1])
            for b in np.flatnonzero(towards & (data.groups != data.groups[a]))
            for frame in data.bags[a]
        ]
    )
    U = np.random.default_rng(seed).standard_normal((6, 4))
    lengths = np.linalg.norm(explicit @ U, axis=1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(edges, "BLOCK", 50)
        found = minmax.moments(link(data, towards), U, 1e-9)
    assert found.length == pytest.approx(lengths.mean(), rel=1e-4)
    np.testing.assert_allclose(found.scatter, explicit.T / lengths @ explicit / len(explicit), atol=1e-5)


def test_edges_are_sampled_past_their_limit(monkeypatch):
    monkeypatch.setattr(edges, "MAX_EDGES", 100)
    data = training_set(0, videos=60)
    assert 50 < len(link(data, ~data.Y[:, 1])) <= 100


@pytest.mark.parametrize("learner", [MC2B(), MC2B(None), MC2B(None, squared=True)], ids=repr)
def test_class_to_bag_scores_follow_the_definition(learner):
    data, query = training_set(0), training_set(1).bags[0]
    scorer, _ = learner._fit(data)
    for tag, tagged in enumerate(data.Y.T):
        means = []
        for side in (~tagged, tagged):
            by_video = []
            for bag in data.subset(np.flatnonzero(side)).bags:
                frames, asked = (project(each, scorer.limits, scorer.basis) for each in (bag, query))
                rows = frames - asked[cdist(frames, asked).argmin(axis=1)]
                lengths = np.linalg.norm(rows @ scorer.metrics[tag], axis=1)
                by_video.append(np.mean(lengths ** (1 + learner.squared)))
            means.append(np.mean(by_video) + FLOOR)
        assert scorer.score(query)[0][tag] == pytest.approx(np.log(means[0] / means[1]), abs=1e-4)


def test_class_to_bag_axes_are_whitened_halfway_and_far_frames_lie_on_a_sphere():
    frames = np.random.default_rng(0).standard_normal((4000, 2)) * [9, 1]
    limits, basis = MC2B()._axes(frames)
    spread = (frames @ basis).std(axis=0)
    assert (spread[0] / spread[1], spread @ spread) == pytest.approx((3, 1), rel=0.07)
    lengths = np.linalg.norm(project(np.array([[0, 0], [20, 15]]), limits, basis), axis=1)
    assert lengths == pytest.approx([0, 1], abs=0.01)


@pytest.mark.parametrize(("solver", "gain"), [("eigen", 0.02), ("algorithm1", 0.05), ("proximal", 0.01)])
def test_a_learned_metric_ignores_loud_noise_that_misleads_c2b(solver, gain):
    data = training_set(0, videos=90, signal=0)
    for bag, tags in zip(data.bags, data.Y, strict=True):
        bag[:, :2] += 0.7 * tags
        bag[:, 4:] *= 20
    learned, plain = (roc_auc_score(data.Y, MC2B(choice)._fit(data)[1]) for choice in (solver, None))
    assert learned > plain + gain


def test_a_tag_with_two_examples_keeps_the_metric_that_its_folds_were_scored_with():
    data = training_set(0)
    data.Y[4:, 1] = False
    learned, plain = MC2B()._fit(data)[0].metrics
    assert learned.shape[1] < 6
    np.testing.assert_array_equal(plain, np.eye(6))


def test_krm_follows_its_equations_and_finds_the_relevant_frames():
    data = training_set(0, signal=3)
    frames, sizes = np.concatenate(data.bags)[:60], [len(bag) for bag in data.bags]
    groups, tagged = np.repeat(data.groups, sizes)[:60], np.repeat(data.Y[:, 0], sizes)[:60]
    K = np.exp(-cdist(frames, frames, "sqeuclidean")) * (groups[:, None] != groups)
    beta, smoothing = 0.4 * tagged, krm.SMOOTHING / len(frames)
    for _ in range(krm.STEPS):
        p1, p0 = (K @ (weights / weights.sum() + smoothing) for weights in (beta, 1 - beta))
        beta = tagged * 0.4 * p1 / (0.4 * p1 + 0.6 * p0)
    relevant, _ = krm.estimate(krm.neighbour_graphs(frames, groups, [1.0])[0], tagged[:, None], (0.4,))
    np.testing.assert_allclose(relevant[:, 0], beta / beta.sum() + smoothing, atol=1e-5)
    assert roc_auc_score(frames[tagged, 0] > 1.5, relevant[tagged, 0]) > 0.95


def test_mimlsvm_is_an_svm_on_the_normalised_mean_kernel():
    data = training_set(0)
    scorer, _ = MIMLSVM(C=10)._fit(data)
    bags = [np.clip(bag, -scorer.limits, scorer.limits) for bag in data.bags]
    widths = scorer.width / 2 ** np.arange(5)
    K = np.array(
        [[np.exp(-cdist(a, b, "sqeuclidean")[..., None] / widths).mean() for a in bags] for b in bags]
    )
    K /= np.sqrt(np.outer(K.diagonal(), K.diagonal()))
    expected = SVC(C=10, kernel="precomputed", class_weight="balanced").fit(K, data.Y[:, 1])
    np.testing.assert_allclose(
        [scorer.score(bag)[0][1] for bag in data.bags], expected.decision_function(K), atol=0.01
    )


def test_migraph_gives_repeats_of_a_frame_the_weight_of_one():
    weights = frame_weights(np.float32([[0, 0], [0, 0], [0, 0], [5, 5]]), "graph", 1.0)
    assert weights[:3].sum() == pytest.approx(weights[3])


@families
def test_a_keyframe_scores_as_a_video_of_its_own(learner):
    scorer, _ = learner._fit(training_set(0))
    bag = np.concatenate(training_set(1).bags[:3])
    np.testing.assert_allclose(scorer.score(bag)[1], [scorer.score(x[None])[0] for x in bag], atol=2e-3)


@families
def test_held_out_scores_of_noise_are_at_chance(learner):
    data = training_set(0, videos=150, features=100, signal=0)
    assert 0.35 < roc_auc_score(data.Y, learner._fit(data)[1]) < 0.65


@families
def test_a_long_video_is_scored_in_pieces(learner, monkeypatch):
    monkeypatch.setattr(distances, "PIECE", 50_000)
    scorer, _ = learner._fit(training_set(0, videos=200))
    bag = np.random.default_rng(0).standard_normal((20_000, 6), np.float32)
    tracemalloc.start()
    video, keyframes = scorer.score(bag)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 15e6
    assert np.isfinite(video).all()
    np.testing.assert_allclose(keyframes[-3:], scorer.score(bag[-3:])[1], atol=2e-3)


@families
def test_a_wild_frame_gives_finite_scores(learner):
    scorer, _ = learner._fit(training_set(0))
    assert all(np.isfinite(scores).all() for scores in scorer.score(np.full((2, 6), 1e30, np.float32)))


@families
def test_identical_frames_and_tags_with_nothing_to_learn_give_finite_scores(learner):
    Y, groups = np.array([[1, 1, 0], [0, 1, 0]] * 3, bool), np.arange(6)
    bags = [np.zeros((2, 3), np.float32)] * 6
    scorer, held_out = learner._fit(TrainingSet(bags, Y, groups, make_folds(Y, groups, 3, 0)))
    assert all(np.isfinite(scores).all() for scores in scorer.score(np.ones((2, 3), np.float32)))
    assert np.isnan(held_out[:, 1:]).all()


@given(st.lists(st.integers(1, 50), min_size=1, max_size=12), st.integers(1, 300))
def test_thinning_spends_the_budget_on_the_shortest_bags_first(sizes, budget):
    thinned = thin_bags([np.arange(size) for size in sizes], budget, np.random.default_rng(0))
    most = max(m for m in range(1, 51) if m == 1 or np.minimum(sizes, m).sum() <= budget)
    assert [len(set(bag)) for bag in thinned] == np.minimum(sizes, most).tolist()


def test_a_sample_keeps_rare_tags_and_says_that_it_is_one(caplog):
    data = training_set(0, videos=600)
    data.Y[9:, 1] = False
    with caplog.at_level("INFO"):
        kept, sample = within_budget(data, 100, 200, seed=0)
    assert (len(kept), sample.Y[:, 1].sum()) == (100, 3)
    assert sum(map(len, sample.bags)) <= 200
    assert all(not set(sample.groups[train]) & set(sample.groups[test]) for train, test in sample.folds)
    assert "100 of 600 videos" in caplog.text


@given(seeds)
def test_the_best_setting_has_the_highest_auc(seed):
    Y, scores = training_set(0).Y, np.random.default_rng(seed).random((4, 24, 2))
    areas = [roc_auc_score(Y[1:], setting[1:]) for setting in scores]
    scores[:, 0] = np.nan
    assert areas[best_setting(Y, scores)] == pytest.approx(max(areas))


@pytest.mark.parametrize(
    ("learner", "message"),
    [
        (MC2B("newton"), "solver is 'newton'"),
        (MC2B(dimensions=0), "dimensions is 0"),
        (MC2B(dimensions=1.5), "dimensions is 1.5"),
        (KRM(alpha=0), "alpha is 0"),
        (KRM(alpha="auto"), "alpha is 'auto'"),
        (MiGraph(C=-1), "C is -1"),
    ],
)
def test_bad_settings_are_named(learner, message):
    data = training_set(0)
    with pytest.raises(VidtagError, match=message):
        learner.fit(data.bags, data.Y)
