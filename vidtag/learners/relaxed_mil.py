"""Relaxed multiple-instance learning (Ulges, Schulze and Breuel), with a linear scorer or their network."""

from dataclasses import replace
from functools import cached_property, partial
from numbers import Integral, Real

import numpy as np
from scipy.linalg import cholesky, inv
from sklearn.preprocessing import normalize

from vidtag.decision.folds import learnable
from vidtag.learners.base import Learner
from vidtag.learners.checks import check_setting
from vidtag.learners.cross_fitting import Trainer, TrainingSet
from vidtag.learners.preparation import sample_of
from vidtag.learners.ridge import DECAYS, Ridge, Targets
from vidtag.scoring.distances import PIECE, same_columns
from vidtag.scoring.networks import LinearScorer, NetworkScorer, RadialUnits, critical_counts, gaussians
from vidtag.scoring.scorer import sigmoid

ALPHAS = (1.0, 0.9, 0.75, 0.5, 0.25, 0.1)
"""The paper's."""

MATCHED_VIDEOS, MATCHED_FRAMES = 400, 8000  # the sample that `Matches` compares every instance with

RADIAL_UNITS = 384  # with as many columns as this, the units gain nothing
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
            a linear scorer, solved in closed form. None is too, behind radial basis units if there are
            fewer than 384 features and they are not vidtag's own.
        loss: What a network minimises: the paper's "squared" error, or the "log" loss.
        weight_decay: How strongly weights are pulled to zero. None is 0.5 for a network, and for the linear
            scorer as much less as the labels allow.
    """

    def __init__(
        self,
        alpha: float | None = None,
        hidden_units: int | None = None,
        loss: str = "squared",
        weight_decay: float | None = None,
        random_state: int = 0,
    ) -> None:
        self.alpha = alpha
        self.hidden_units = hidden_units
        self.loss = loss
        self.weight_decay = weight_decay
        self.random_state = random_state

    def settings(self) -> np.ndarray:
        alpha, units, decay = self.alpha, self.hidden_units, self.weight_decay
        fraction = alpha is None or (isinstance(alpha, Real) and 0 <= alpha <= 1)
        check_setting("alpha", alpha, fraction, "a fraction from 0 to 1, or None to have it chosen")
        whole = units is None or (isinstance(units, Integral) and units >= 0)
        check_setting("hidden_units", units, whole, "a whole number, or None")
        losses = ("squared", "log") if units else ("squared",)
        check_setting("loss", self.loss, self.loss in losses, "'squared', or 'log' with hidden_units")
        positive = decay is None or (isinstance(decay, Real) and 0 < decay < np.inf)
        check_setting("weight_decay", decay, positive, "a number above 0, or None to have it chosen")
        return np.array(ALPHAS if alpha is None else [alpha], float)

    def _expansion(self, bags: list[np.ndarray], linear: bool) -> RadialUnits | None:
        linear = linear or self.hidden_units is not None or bags[0].shape[1] >= RADIAL_UNITS
        return None if linear else radial_units(bags, self.random_state)

    def _trainer(self, data: TrainingSet) -> Trainer:
        if not self.hidden_units:
            ridge = Ridge(data)
            matches = Matches(data, ridge.frames, self.random_state)
            return partial(train_linear, ridge, matches, self.weight_decay)
        settings = (
            self.weight_decay or DECAYS[0],
            self.hidden_units,
            self.loss == "squared",
            self.random_state,
        )
        return lambda rows, Y, alpha: train_network(replace(data.subset(rows), Y=Y), alpha, *settings)


def critical(scores: np.ndarray, sizes: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """The sets S_α: whether each of the stacked instances is in the top `alpha[j]` of its bag in column j."""
    owner = np.repeat(np.arange(len(sizes)), sizes)
    order = np.argsort(owner[:, None] * (float(np.ptp(scores)) + 1) - scores, axis=0)  # by bag, best first
    places = np.arange(len(owner)) - (np.cumsum(sizes) - sizes)[owner]
    chosen = np.empty(scores.shape, bool)
    np.put_along_axis(chosen, order, places[:, None] < critical_counts(alpha, sizes[:, None])[owner], axis=0)
    return chosen


class Matches:
    """Ranks a tagged video's instances by whether they come back in the tag's other videos, and only there.

    An instance's match with a video is its highest cosine with any of that video's instances. So, unlike
    a regression on all instances, this is not drowned by the parts of a long video that do not show the tag.
    """

    def __init__(self, data: TrainingSet, frames: np.ndarray, seed: int) -> None:
        self.data, self.frames = data, frames
        self.kept, self.sample = sample_of(data, MATCHED_VIDEOS, MATCHED_FRAMES, seed)
        self.unrelated = data.groups[:, None] != self.sample.groups

    @cached_property
    def _matches(self) -> np.ndarray:
        """(instances, videos of the sample), and 0 within a group."""
        others, sizes = normalize(np.concatenate(self.sample.bags)), self.sample.sizes
        pieces = np.array_split(self.frames, len(self.frames) * len(others) // PIECE + 1)
        starts = sizes.cumsum() - sizes
        matches = [np.maximum.reduceat(normalize(x) @ others.T, starts, axis=1) for x in pieces]
        return np.concatenate(matches) * self.unrelated.repeat(self.data.sizes, axis=0)

    def contrast(self, bags: np.ndarray, Y: np.ndarray) -> np.ndarray:
        """(instances, columns): the mean match with the tagged of `bags`, less that with the untagged."""
        labels = np.full((len(self.data.bags), Y.shape[1]), np.nan)
        labels[bags] = Y
        sides = np.hstack([labels[self.kept] == 1, labels[self.kept] == 0], dtype=np.float32)
        means = self._matches @ sides / np.maximum(self.unrelated @ sides, 1).repeat(self.data.sizes, axis=0)
        return np.subtract(*np.hsplit(means, 2))


def train_linear(
    ridge: Ridge, matches: Matches, decay: float | None, bags: np.ndarray, Y: np.ndarray, alpha: np.ndarray
) -> LinearScorer:
    """For column j of Y, minimise Σ_bags mean_x (w·x + b - t(x))² + decay ‖w‖².

    The target t is 1 for the fraction `alpha[j]` of a tagged bag's instances that `matches` ranks highest,
    and 0 for all others. As only t depends on the tag and α, tags known for the same bags share a solver.
    """
    weights = np.zeros((ridge.frames.shape[1], len(alpha)), np.float32)
    bias = np.zeros(len(alpha), np.float32)
    tags = [own for own in same_columns(Y) if learnable(Y[:, own[:1]])]
    if not tags:
        return LinearScorer(weights, bias, alpha)
    labels = Y[:, [own[0] for own in tags]]
    decay = decay or ridge.likeliest_decay(bags, labels)
    ranks = matches.contrast(bags, labels) if alpha.min() < 1 else None

    def targets(tag: int) -> Targets:
        tagged, alphas = bags[labels[:, tag] == 1], alpha[tags[tag]]
        rows = ridge.rows(tagged)
        scores = np.zeros((len(rows), 1)) if ranks is None else ranks[rows, tag, None]
        return rows, critical(scores.repeat(len(alphas), axis=1), ridge.sizes[tagged], alphas)

    for same in same_columns(np.isnan(labels)):
        solve = ridge.solver(bags[~np.isnan(labels[:, same[0]])], decay)
        columns = np.concatenate([tags[tag] for tag in same])
        weights[:, columns], bias[columns] = solve(list(map(targets, same)))
    return LinearScorer(weights, bias, alpha)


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
