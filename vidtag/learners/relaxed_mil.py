"""Relaxed multiple-instance learning (Ulges, Schulze and Breuel), with a linear scorer or their network."""

from dataclasses import replace
from itertools import pairwise
from numbers import Integral, Real

import numpy as np
from scipy.linalg import cho_factor, cho_solve, cholesky, inv

from vidtag.learners.base import Learner
from vidtag.learners.checks import check_setting
from vidtag.learners.cross_fitting import Trainer, TrainingSet, learnable
from vidtag.scoring.distances import same_columns
from vidtag.scoring.networks import LinearScorer, NetworkScorer, RadialUnits, critical_counts, gaussians
from vidtag.scoring.scorer import PoolingScorer, sigmoid

ALPHAS = (1.0, 0.9, 0.75, 0.5, 0.25, 0.1)
"""The paper's."""

ROUNDS = 3
PARTS = 4
OWN_SHARE = 0.1

RADIAL_UNITS = 384
SHARPNESS = 1.5  # the instances' total variance is 1
RADIAL_LENGTH, DIRECT_LENGTH = 1.5, 0.35  # of the units' output, and of the columns, which pass too

BATCH_BAGS = 32
BATCH_KEYFRAMES = 64  # a longer bag is sampled anew at each step
MIN_STEPS = 250
MIN_EPOCHS = 10
WARM_UP = 0.15  # share of the steps that use every keyframe, whatever α is
RATE = 0.1
NETWORK_DECAY = 0.06  # makes one `weight_decay` suit both the networks and the linear scorer


class RelaxedMIL(Learner):
    """Trains on, and averages, the fraction α of a video's keyframes that score highest (section 4.2).

    Args:
        alpha: The critical fraction. None chooses it for each tag by grouped cross-validation; 0 is one
            keyframe a video, and 1 is supervised learning (all of them).
        hidden_units: The size of each tag's network; the paper's has 5, and with `alpha=0` is MIL-BPNET. 0 is
            a linear scorer, solved in closed form. None is too, behind radial basis units unless the
            features are an embedding.
        loss: What a network minimises: the paper's "squared" error, or the "log" loss.
        weight_decay: How strongly weights are pulled to zero.
    """

    def __init__(
        self,
        alpha: float | None = None,
        hidden_units: int | None = None,
        loss: str = "squared",
        weight_decay: float = 0.5,
        random_state: int = 0,
    ) -> None:
        self.alpha = alpha
        self.hidden_units = hidden_units
        self.loss = loss
        self.weight_decay = weight_decay
        self.random_state = random_state

    def _settings(self) -> np.ndarray:
        alpha, units, decay = self.alpha, self.hidden_units, self.weight_decay
        fraction = alpha is None or (isinstance(alpha, Real) and 0 <= alpha <= 1)
        check_setting("alpha", alpha, fraction, "a fraction from 0 to 1, or None to have it chosen")
        whole = units is None or (isinstance(units, Integral) and units >= 0)
        check_setting("hidden_units", units, whole, "a whole number, or None")
        losses = ("squared", "log") if units else ("squared",)
        check_setting(
            "loss", self.loss, self.loss in losses, "'squared', or 'log' together with hidden_units"
        )
        check_setting(
            "weight_decay", decay, isinstance(decay, Real) and 0 < decay < np.inf, "a number above 0"
        )
        return np.array(ALPHAS if alpha is None else [alpha], float)

    def _expansion(self, bags: list[np.ndarray], embedding: bool) -> RadialUnits | None:
        return None if embedding or self.hidden_units is not None else radial_units(bags, self.random_state)

    def _trainer(self, data: TrainingSet) -> Trainer:
        def train(rows: np.ndarray, Y: np.ndarray, alpha: np.ndarray) -> PoolingScorer:
            part, decay = replace(data.subset(rows), Y=Y), self.weight_decay
            if not self.hidden_units:
                return train_linear(part, alpha, decay)
            squared = self.loss == "squared"
            return train_network(part, alpha, decay, self.hidden_units, squared, self.random_state)

        return train


def critical(scores: np.ndarray, sizes: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """The sets S_α: whether each of the stacked instances is in the top `alpha[j]` of its bag in column j."""
    owner = np.repeat(np.arange(len(sizes)), sizes)
    order = np.argsort(owner[:, None] * (float(np.ptp(scores)) + 1) - scores, axis=0)  # by bag, best first
    places = np.arange(len(owner)) - (np.cumsum(sizes) - sizes)[owner]
    chosen = np.empty(scores.shape, bool)
    np.put_along_axis(chosen, order, places[:, None] < critical_counts(alpha, sizes[:, None])[owner], axis=0)
    return chosen


def train_linear(data: TrainingSet, alpha: np.ndarray, decay: float) -> LinearScorer:
    """For column j of Y, minimise Σ_bags mean_x (w·x + b - t(x))² + decay ‖w‖².

    The target t is 1 for the critical fraction `alpha[j]` of a tagged bag's instances, and 0 for all others.
    Only t depends on the tag and on α, so tags that are known for the same bags share one factorisation.
    """
    weights = np.zeros((data.bags[0].shape[1], len(alpha)), np.float32)
    bias = np.zeros(len(alpha), np.float32)
    known, learned = ~np.isnan(data.Y), np.flatnonzero(learnable(data.Y))
    for columns in (learned[same] for same in same_columns(known[:, learned])):
        part = data.subset(np.flatnonzero(known[:, columns[0]]))
        sizes, tagged = part.sizes, part.Y[:, columns] == 1
        frames, shares = np.concatenate(part.bags), np.repeat(1 / sizes, sizes).astype(np.float32)
        centre = shares @ frames / len(sizes)
        frames -= centre
        candidates = np.flatnonzero(np.repeat(tagged.any(axis=1), sizes))
        influence = ridge_influence(frames, shares, candidates, decay)
        for same in same_columns(tagged):
            own, bags = columns[same], np.flatnonzero(tagged[:, same[0]])
            parts = np.unique(part.groups[bags], return_inverse=True)[1] % PARTS
            bags, parts = bags[np.argsort(parts, kind="stable")], np.sort(parts)
            rows = _instance_rows(sizes, bags)
            pulls = influence[candidates.searchsorted(rows)]
            targets = _targets(frames[rows], pulls, sizes[bags], parts, alpha[own])
            weights[:, own] = pulls.T @ targets
            bias[own] = shares[rows] @ targets / len(sizes) - centre @ weights[:, own]
    return LinearScorer(weights, bias, alpha)


def _instance_rows(sizes: np.ndarray, bags: np.ndarray) -> np.ndarray:
    """Where the instances of `bags` are in the stack of all bags' instances."""
    shifts = np.cumsum(sizes)[bags] - np.cumsum(sizes[bags])
    return np.arange(sizes[bags].sum()) + np.repeat(shifts, sizes[bags])


def ridge_influence(centred: np.ndarray, shares: np.ndarray, rows: np.ndarray, decay: float) -> np.ndarray:
    """(rows, d): what a target of 1 at each of `rows` adds to the weights of a weighted ridge regression.

    These are rows of A (AᵀA + cI)⁻¹, which equals (AAᵀ + cI)⁻¹ A; the smaller matrix is factorised.
    """
    roots = np.sqrt(shares)[:, None]
    A = centred * roots
    dual = len(A) < A.shape[1]
    gram = A @ A.T if dual else A.T @ A
    gram[np.diag_indices_from(gram)] += max(decay, 1e-5 * gram.trace())  # above float32's rounding
    factor = cho_factor(gram.T, lower=True, overwrite_a=True, check_finite=False)
    given = np.eye(len(A), dtype=A.dtype)[rows] if dual else A[rows]
    solved = cho_solve(factor, given.T, overwrite_b=True, check_finite=False).T
    return roots[rows] * (solved @ A if dual else solved)


def _targets(
    frames: np.ndarray, influence: np.ndarray, sizes: np.ndarray, parts: np.ndarray, alpha: np.ndarray
) -> np.ndarray:
    """(frames, α) the critical instances of the tagged bags: start with all, then rank and refit in turn.

    With more columns than bags, a video would confirm whichever instances it chose before. So the videos are
    in `parts`, and a part's own targets have only `OWN_SHARE` of their weight when its instances are ranked.
    """
    targets = np.ones((len(frames), len(alpha)), np.float32)
    if (critical_counts(alpha, sizes.max()) == sizes.max()).all():
        return targets
    pieces = [slice(*ends) for ends in pairwise([0, *np.cumsum(np.bincount(parts, sizes)).astype(int)])]
    for _ in range(ROUNDS):
        pulls = [influence[piece].T @ targets[piece] for piece in pieces]
        total = sum(pulls)
        scores = [frames[p] @ (total - (1 - OWN_SHARE) * own) for p, own in zip(pieces, pulls, strict=True)]
        targets[:] = critical(np.concatenate(scores), sizes, alpha)
    return targets


def radial_units(bags: list[np.ndarray], seed: int) -> RadialUnits:
    """Units centred on instances. Each video is as likely to give one, however long it is."""
    sizes = np.array([len(bag) for bag in bags])
    chances = np.repeat(1 / (sizes * len(bags)), sizes)
    count = min(RADIAL_UNITS, len(chances))
    centres = np.concatenate(bags)[np.random.default_rng(seed).choice(len(chances), count, False, chances)]
    kernel = gaussians(centres.astype(float), centres.astype(float), SHARPNESS) + 1e-3 * np.eye(count)
    mixing = (RADIAL_LENGTH * inv(cholesky(kernel))).astype(np.float32, order="C")
    return RadialUnits(centres, mixing, SHARPNESS, DIRECT_LENGTH)


def train_network(
    data: TrainingSet, alpha: np.ndarray, decay: float, units: int, squared: bool, seed: int
) -> NetworkScorer:
    """Fit column j of Y with the critical fraction `alpha[j]`, by Adam on batches of bags."""
    rng, bags = np.random.default_rng(seed), data.bags

    def start(spread: float, *shape: int) -> np.ndarray:
        return np.repeat(spread * rng.standard_normal((*shape, 1), np.float32), len(alpha), axis=-1)

    def sample(bag: np.ndarray) -> np.ndarray:
        return bag if len(bag) <= BATCH_KEYFRAMES else bag[rng.choice(len(bag), BATCH_KEYFRAMES, False)]

    parameters = start(3, bags[0].shape[1], units), start(1, units), start(0.3, units), start(0)
    network = NetworkScorer(*parameters, alpha)
    warming = replace(network, alpha=np.ones(len(alpha)))
    pulls = (decay * NETWORK_DECAY / len(bags), 0) * 2  # weights decay, biases do not
    moments = [(np.zeros_like(parameter), np.zeros_like(parameter)) for parameter in parameters]
    tagged, untagged = data.Y == 1, data.Y == 0
    balance = sum(side * (len(bags) + 1) / (2 * side.sum(axis=0) + 1) for side in (tagged, untagged))

    steps = max(MIN_STEPS, MIN_EPOCHS * len(bags) // BATCH_BAGS)
    for step in range(1, steps + 1):
        rows = rng.choice(len(bags), min(BATCH_BAGS, len(bags)), replace=False)
        batch = [sample(bags[row]) for row in rows]
        current = warming if step < WARM_UP * steps else network
        slopes = gradients(current, batch, tagged[rows], np.asarray(balance)[rows] / len(rows), squared)
        rate = RATE * min(1, 2 * (1 - step / steps)) * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step)
        for parameter, slope, pull, (first, second) in zip(parameters, slopes, pulls, moments, strict=True):
            slope += pull * parameter
            first += 0.1 * (slope - first)
            second += 0.01 * (slope**2 - second)
            parameter -= rate * first / (np.sqrt(second) + 1e-8)
    return network


def gradients(
    network: NetworkScorer, bags: list[np.ndarray], Y: np.ndarray, weights: np.ndarray, squared: bool
) -> list[np.ndarray]:
    """Gradients of the energy of section 4.2: the sum of `weights` times each bag's mean critical loss."""
    frames, sizes = np.concatenate(bags), np.array([len(bag) for bag in bags])
    hidden, logits = network.forward(frames)
    output = sigmoid(logits)
    slope = (output - Y.repeat(sizes, axis=0)) * (2 * output * (1 - output) if squared else 1)
    slope *= critical(logits, sizes, network.alpha)
    slope *= (weights / critical_counts(network.alpha, sizes[:, None])).repeat(sizes, axis=0)
    hidden_slope = (1 - hidden**2) * network.weights * slope[:, None]
    return [
        np.tensordot(frames, hidden_slope, (0, 0)),
        hidden_slope.sum(axis=0),
        np.einsum("nut,nt->ut", hidden, slope),
        slope.sum(axis=0),
    ]
