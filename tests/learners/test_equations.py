"""Each method, by the name that users give it, against a slow and literal version of its equations."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist, pdist
from scipy.special import expit, logit
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.svm import SVC

from vidtag.learners import MC2B, SML, RelaxedMIL, create, mc2b, relaxed_mil, sml
from vidtag.learners.cross_fitting import TrainingSet
from vidtag.learners.ridge import DECAYS
from vidtag.learners.ridge import Ridge as BagRidge
from vidtag.scoring.networks import NetworkScorer, top_mean

seeds = st.integers(0, 2**32 - 1)


def videos(seed, count=14, width=5):
    """Two tags, each shown by the first frame of its videos. Frames repeat, as in real videos."""
    rng = np.random.default_rng(seed)
    Y = np.column_stack([np.arange(count) % 2 == 0, np.arange(count) % 3 == 0]).astype(float)
    bags = [rng.standard_normal((rng.integers(1, 4), width)) for _ in Y]
    for bag, tags in zip(bags, Y, strict=True):
        bag[0, :2] += 2.5 * tags
    repeated = [np.vstack([bag, bag[-1] + rng.normal(0, 0.05, (rng.integers(3), width))]) for bag in bags]
    return repeated, Y


def scaled(bags, queries):
    """Both, at a mean of 0 and a total variance of 1 over the training videos."""
    mean = np.mean([bag.mean(axis=0) for bag in bags], axis=0)
    size = np.sqrt(np.mean([((bag - mean) ** 2).sum(axis=1).mean() for bag in bags]))
    return ([(bag - mean) / size for bag in some] for some in (bags, queries))


def fitted(learner, bags, Y):
    """Without folds, a learner takes its first setting."""
    learner = create(learner) if isinstance(learner, str) else learner
    return learner.cross_fit(bags, Y, np.arange(len(bags)), [], embedding=True)[0]


def video_scores(learner, tag=0):
    scorer = fitted(learner, BAGS, Y)
    return [scorer.score(bag)[0][tag] for bag in QUERIES]


def top(scores, alpha):
    return np.argsort(scores)[-max(1, math.ceil(round(alpha * len(scores), 6))) :]


BAGS, Y = videos(0)
QUERIES = videos(1, 8)[0]
X, Q = scaled(BAGS, QUERIES)
FRAMES, OWNER = np.concatenate(X), np.repeat(np.arange(len(X)), [len(bag) for bag in X])
TAGGED = Y[:, 0] == 1
UNIT = np.median(pdist(FRAMES, "sqeuclidean"))


@given(st.lists(st.floats(-100, 100), min_size=1, max_size=40), st.integers(0, 20))
def test_a_video_scores_the_mean_of_its_best_fraction_rounded_up(scores, twentieths):
    scores, alpha = np.array(scores), twentieths / 20
    found = top_mean(scores[:, None], np.array([alpha]))
    assert found == pytest.approx(scores[top(scores, alpha)].mean(), abs=1e-9)


def contrast(bag, known):
    """Each frame's mean best cosine in the other tagged videos, less that in the untagged ones."""
    tagged, untagged = (
        np.mean(
            [
                1 - cdist(bag, other, "cosine").min(axis=1)
                for other, y in known
                if y == label and other is not bag
            ],
            0,
        )
        for label in (1, 0)
    )
    return tagged - untagged


@given(seeds, st.sampled_from([1, 0.5, 0.1]), st.sampled_from([4, 80]), st.booleans())
def test_linear_relaxed_mil_is_ridge_regression_on_the_critical_frames(seed, alpha, width, shared):
    """With 80 columns the dual form is used."""
    (bags, Y), queries = videos(seed, width=width), videos(1, 3, width)[0]
    Y[seed % 5 :: 5, 1] = np.nan
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("vidtag.learners.ridge.SHARED_PRODUCTS", 1000 * shared)
        patch.setattr("vidtag.learners.ridge.BLOCK", 10)
        scorer = fitted(RelaxedMIL(alpha, weight_decay=0.5), bags, Y)
    bags, asked = scaled(bags, queries)
    for tag, labels in enumerate(Y.T):
        known = [(bag, y) for bag, y in zip(bags, labels, strict=True) if not np.isnan(y)]
        frames = np.concatenate([bag for bag, _ in known])
        shares = [1 / len(bag) for bag, _ in known for _ in bag]
        targets = [y * (i in top(contrast(bag, known), alpha)) for bag, y in known for i in range(len(bag))]
        ridge = Ridge(0.5).fit(frames, targets, shares)
        for query, bag in zip(queries, asked, strict=True):
            (video, instances), expected = scorer.score(query), ridge.predict(bag)
            np.testing.assert_allclose(instances[:, tag], expected, atol=1e-3)
            assert video[tag] == pytest.approx(expected[top(expected, alpha)].mean(), abs=1e-3)


def test_supervised_takes_every_frame_and_relaxed_mil_offers_the_papers_fractions():
    expected = Ridge(0.5).fit(FRAMES, TAGGED[OWNER], 1 / np.bincount(OWNER)[OWNER])
    supervised = create("supervised").set_params(weight_decay=0.5)
    np.testing.assert_allclose(video_scores(supervised), [expected.predict(q).mean() for q in Q], atol=1e-4)
    assert sorted(create("relaxed-mil").settings()) == [0.1, 0.25, 0.5, 0.75, 0.9, 1]


@given(seeds)
def test_the_weight_decay_is_the_likeliest_ratio_of_noise_to_weights(seed):
    """One instance a bag, and targets that follow the model that ridge regression assumes."""
    rng = np.random.default_rng(seed)
    decay, x = rng.choice(DECAYS), rng.normal(0, 0.2, (60, 25))
    targets = 3 + x @ rng.normal(size=(25, 300)) + rng.normal(0, decay**0.5, (60, 300))
    solver = BagRidge(TrainingSet(list(x[:, None]), targets, np.arange(60)))
    assert solver.likeliest_decay(np.arange(60), targets) == decay


def test_radial_units_give_a_gaussian_kernel_plus_a_linear_one():
    units = relaxed_mil.radial_units([bag.astype(np.float32) for bag in X], 0)
    expected = 1.5**2 * np.exp(-1.5 * cdist(Q[0], FRAMES, "sqeuclidean")) + 0.35**2 * Q[0] @ FRAMES.T
    np.testing.assert_allclose(units.apply(Q[0]) @ units.apply(FRAMES).T, expected, atol=0.03)


def energy(logits, Y, alphas, squared=True):
    """Section 4.2, with each video counting once."""
    total = 0
    for scores, tags in zip(logits, Y, strict=True):
        for outputs, tag, alpha in zip(expit(scores).T, tags, alphas, strict=True):
            errors = np.abs(outputs[top(outputs, alpha)] - tag)
            total += np.mean(errors**2 if squared else -np.log(1 - errors))
    return total


@pytest.mark.parametrize("squared", [True, False])
def test_backpropagation_gives_the_gradient_of_the_papers_energy(squared):
    rng = np.random.default_rng(0)
    parameters = [rng.normal(0, 0.5, shape) for shape in ((5, 4, 2), (4, 2), (4, 2), 2)]
    network = NetworkScorer(*parameters, alpha=np.array([0, 0.5]))
    slopes = relaxed_mil.gradients(network, X, Y, np.ones(Y.shape), squared)
    for parameter, slope in zip(parameters, slopes, strict=True):
        step, before = (
            rng.normal(0, 1e-7, parameter.shape),
            energy(map(network.instances, X), Y, [0, 0.5], squared),
        )
        parameter += step
        after = energy(map(network.instances, X), Y, [0, 0.5], squared)
        assert after - before == pytest.approx((slope * step).sum(), rel=1e-3)


def one_frame_in_eight():
    rng = np.random.default_rng(0)
    bags, Y = rng.standard_normal((40, 8, 3)), np.arange(40)[:, None] % 2.0
    bags[:, 0, 0] += 6 * Y[:, 0]
    return list(bags), Y


def test_a_network_minimises_the_energy_of_its_own_alpha():
    bags, Y = one_frame_in_eight()
    scorers = [fitted(RelaxedMIL(alpha, hidden_units=5), bags, Y) for alpha in (0.125, 1)]
    own, other = (energy(map(scorer.instances, bags), Y, [0.125]) for scorer in scorers)
    assert own < other / 5


def test_strict_mil_is_mil_bpnet():
    """Section 4.1: the best frame alone counts, in training and in scoring, with and without the tag."""
    bags, Y = one_frame_in_eight()
    scorer = fitted("strict-mil", bags, Y)
    assert scorer.scorer.hidden_weights.shape == (3, 5, 1)
    assert all(video == instances.max() for video, instances in map(scorer.score, bags))
    assert energy(map(scorer.instances, bags), Y, [0]) < 0.02 * len(bags)


def class_to_bag(frames, bag, U, power):
    """Eq. 3, as a mean."""
    edges = [x - bag[np.linalg.norm(bag - x, axis=1).argmin()] for x in frames]
    return np.mean([np.linalg.norm(edge @ U) ** power for edge in edges])


def trace_ratio_step(A, B, rank=None):
    lengths = [np.linalg.norm(M, axis=1) for M in (A, B)]
    within, between = (np.mean([np.outer(e, e) / np.linalg.norm(e) for e in M], axis=0) for M in (A, B))
    values, vectors = np.linalg.eigh(within - lengths[0].mean() / lengths[1].mean() * between)
    return vectors[:, :rank] if rank else vectors[:, values < 0]


@pytest.mark.parametrize(
    ("learner", "learned", "rank", "power", "contrast"),
    [
        ("c2b", False, None, 1, True),
        ("s-c2b", False, None, 2, True),
        ("mc2b", True, None, 1, True),
        (MC2B(rank=4), True, 4, 1, True),
        (MC2B(contrast=False), True, None, 1, False),
    ],
    ids=str,
)
def test_class_to_bag_distances(learner, learned, rank, power, contrast):
    _, lengths, axes = np.linalg.svd(FRAMES, full_matrices=False)
    basis = axes.T / np.sqrt(lengths + lengths[0] / 100)
    basis /= np.sqrt(((FRAMES @ basis) ** 2).sum(axis=1).mean())

    def project(bag):
        return np.array([x / np.sqrt(x @ x + 0.25) for x in bag @ basis])

    bags = list(map(project, X))
    inside, outside = np.flatnonzero(TAGGED), np.flatnonzero(~TAGGED)
    A, B = (
        [x - bags[j][cdist([x], bags[j]).argmin()] for i in inside for x in bags[i] for j in side if j != i]
        for side in (inside, outside)
    )
    U = trace_ratio_step(A, B, rank) if learned else np.eye(5)
    near, far = (
        np.array([np.mean([class_to_bag(bags[i], project(q), U, power) for i in side]) for q in Q])
        for side in (inside, outside)
    )
    expected = np.log((far + 1e-4) / (near + 1e-4)) if contrast else -near
    np.testing.assert_allclose(video_scores(learner), expected, atol=1e-3)


@given(seeds, st.sampled_from([None, 1, 3]))
def test_the_eigen_step_weighs_the_two_scatters_by_their_ratio(seed, rank):
    rng = np.random.default_rng(seed)
    A, B = rng.standard_normal((2, 30, 5)) * rng.uniform(0.2, 2, (2, 1, 5))
    U, expected = mc2b.eigen_step(np.split(A, 3), [4 * B], 1e-9, rank), trace_ratio_step(A, 4 * B, rank)
    np.testing.assert_allclose(U @ U.T, expected @ expected.T, atol=1e-6)


@pytest.mark.parametrize(("name", "alpha"), [("krm", 0.5), ("kde", 1)])
def test_kernel_densities_and_their_relevance_weights(name, alpha):
    def densities(x, allowed=True):
        K = np.exp(-cdist(x, FRAMES, "sqeuclidean") / (0.1 * UNIT)) * allowed
        return (K @ (weights / weights.sum() + 0.01 / len(FRAMES)) for weights in (beta, 1 - beta))

    beta = alpha * TAGGED[OWNER]
    for _ in range(5):
        p1, p0 = densities(FRAMES, OWNER[:, None] != OWNER)
        beta = TAGGED[OWNER] * alpha * p1 / (alpha * p1 + (1 - alpha) * p0)
    expected = [logit(np.mean(p1 / (p1 + p0))) for p1, p0 in map(densities, Q)]
    np.testing.assert_allclose(video_scores(name), expected, atol=2e-3)


def frame_kernel(a, b):
    return np.mean([np.exp(-cdist(a, b, "sqeuclidean") / (2 * UNIT / 2**k)) for k in range(5)], axis=0)


def graph_weights(bag):
    """One over the size of each frame's clique."""
    K = frame_kernel(bag, bag)
    return (
        1 / (K[~np.eye(len(bag), dtype=bool)].mean() - 1e-9 < K).sum(axis=1) if len(bag) > 1 else np.ones(1)
    )


@pytest.mark.parametrize(
    ("name", "weights"), [("mimlsvm+", lambda bag: np.ones(len(bag))), ("migraph", graph_weights)]
)
def test_svms_on_a_kernel_between_bags(name, weights):
    def product(a, b):
        return weights(a) @ frame_kernel(a, b) @ weights(b)

    def gram(bags):
        return [[product(a, b) / np.sqrt(product(a, a) * product(b, b)) for b in X] for a in bags]

    machine = SVC(C=10, kernel="precomputed", class_weight="balanced").fit(gram(X), Y[:, 1])
    np.testing.assert_allclose(video_scores(name, tag=1), machine.decision_function(gram(Q)), atol=3e-3)


def test_the_frame_svm_gives_each_frame_its_videos_tags():
    machine = SVC(C=1, kernel=frame_kernel, class_weight="balanced").fit(FRAMES, Y[OWNER, 1])
    expected = [machine.decision_function(q).mean() for q in Q]
    np.testing.assert_allclose(video_scores("svm", tag=1), expected, atol=3e-3)


def test_sml_lets_the_nearest_frames_in_its_embedding_vote():
    V = fitted(SML(2), BAGS, Y).scorer.basis
    np.testing.assert_allclose(V.T @ V, np.eye(2), atol=1e-5)
    votes = KNeighborsRegressor(9).fit(FRAMES @ V, TAGGED[OWNER])
    np.testing.assert_allclose(video_scores(SML(2)), [votes.predict(q @ V).mean() for q in Q], atol=1e-5)
    assert isinstance(create("sml"), SML)


def test_sml_pairs_neighbours_by_their_nearness_and_others_only_if_their_labels_differ():
    edges = sml.weighted_edges(FRAMES, Y[OWNER], np.random.default_rng(0))
    local = [x - FRAMES[j] for x in FRAMES for j in cdist([x], FRAMES)[0].argsort()[1:6]]
    sigma = np.abs(local).sum(axis=1).mean()
    np.testing.assert_allclose(edges[: len(local)], [e * np.exp(-np.abs(e).sum() / sigma) for e in local])
    differing = (FRAMES[:, None] - FRAMES)[(Y[OWNER, None] != Y[OWNER]).any(axis=2)]
    assert len(edges) > 1.5 * len(local)
    assert cdist(edges[len(local) :], differing).min(axis=1).max() < 1e-9


@given(seeds)
def test_each_direction_of_sml_is_a_fixed_point_for_what_the_others_leave(seed):
    edges = np.random.default_rng(seed).standard_t(3, (40, 4))
    for v in sml.widest_directions(edges, 3).T:
        pulled = sum(np.sign(v @ e) * e for e in edges)
        np.testing.assert_allclose(v, pulled / np.linalg.norm(pulled), atol=1e-9)
        edges = edges - np.outer(edges @ v, v)
