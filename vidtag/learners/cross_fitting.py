"""The one fold loop: choose each tag's setting by nested cross-validation, and score held-out bags."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import combinations

import numpy as np

from vidtag.decision.folds import Fold, learnable
from vidtag.scoring.scorer import PoolingScorer, Scores

Trainer = Callable[[np.ndarray, np.ndarray, np.ndarray], PoolingScorer]
"""From the numbers of some bags, their (bags, columns) labels and each column's setting, to a scorer."""

MOST_CHOICES = 5
"""More folds share their choices, because the cost of choosing grows with the square of their number."""
PRIOR_EXAMPLES = 10
"""A tag with this many examples has as much say in its setting as all tags together."""
STANDARD_ERRORS = 1.0
"""By which another setting must beat the first: the one-standard-error rule."""
MOST_D_PRIME = 10.0
"""A few scores can agree by chance."""


@dataclass(frozen=True, eq=False)
class TrainingSet:
    bags: list[np.ndarray]
    """(n_i, d) each."""
    Y: np.ndarray
    """(bags, tags) 1, 0, or NaN for unknown."""
    groups: np.ndarray
    """(bags,) integers, equal for bags that say nothing new about each other."""

    @property
    def sizes(self) -> np.ndarray:
        return np.array([len(bag) for bag in self.bags])

    def subset(self, rows: np.ndarray) -> TrainingSet:
        return TrainingSet([self.bags[i] for i in rows], self.Y[rows], self.groups[rows])


@dataclass(frozen=True, eq=False)
class Choice:
    """For each tag, a setting's number, and the map that puts its scores on the first setting's scale."""

    settings: np.ndarray
    gain: np.ndarray
    offset: np.ndarray


def cross_fit(
    train: Trainer, settings: np.ndarray, sample: TrainingSet, bags: list[np.ndarray], folds: Sequence[Fold]
) -> tuple[PoolingScorer, Choice, list[Scores | None]]:
    """The scorer of the whole sample, its choice, and the scores of each of `bags` that a fold tests.

    `bags` are the sample's, with any instances that it left out.
    """

    def fit(rows: np.ndarray, inner: np.ndarray) -> tuple[PoolingScorer, Choice]:
        Y = sample.Y[rows]
        choice = choose(inner[rows], Y)
        scorer = train(rows, Y, settings[choice.settings])
        return scorer, Choice(choice.settings, choice.gain * learnable(Y), choice.offset * learnable(Y))

    inner = inner_scores(train, settings, sample, folds)
    held_out: list[Scores | None] = [None] * len(bags)
    for number, (rows, test) in enumerate(folds):
        scorer, choice = fit(rows, inner[number % len(inner)])
        gain = np.where(learnable(sample.Y[rows]), choice.gain, np.nan)
        for row, (video, instances) in zip(test, scorer.score_all([bags[i] for i in test]), strict=True):
            held_out[row] = gain * video + choice.offset, gain * instances + choice.offset
    return *fit(np.arange(len(bags)), _mean(inner, ~np.isnan(inner))), held_out


def inner_scores(
    train: Trainer, settings: np.ndarray, data: TrainingSet, folds: Sequence[Fold]
) -> np.ndarray:
    """(folds, bags, settings, tags): for each fold, cross-validated scores within its training part.

    A scorer trained without folds k and l scores l for the choice of k, and k for that of l. The other folds'
    ordinary held-out scores would not do: their scorers have seen the labels of k.
    """
    merged = [
        (reduce(np.intersect1d, (rows for rows, _ in some)), np.concatenate([test for _, test in some]))
        for some in (folds[first::MOST_CHOICES] for first in range(min(len(folds), MOST_CHOICES)))
    ]
    n_bags, n_tags = data.Y.shape
    scores = np.full((max(1, len(merged)), n_bags, len(settings), n_tags), np.nan, np.float32)
    for one, other in combinations(range(len(merged) if len(settings) > 1 else 0), 2):
        rows = np.intersect1d(merged[one][0], merged[other][0])
        learned = learnable(data.Y[rows])
        if not learned.any():
            continue
        Y = data.Y[rows][:, learned]
        scorer = train(rows, np.tile(Y, len(settings)), settings.repeat(Y.shape[1], axis=0))
        for chooser, tested in ((one, other), (other, one)):
            test = np.intersect1d(merged[chooser][0], merged[tested][1])
            if len(test):
                videos = np.array([video for video, _ in scorer.score_all([data.bags[i] for i in test])])
                cells = np.ix_(test, np.arange(len(settings)), learned)
                scores[chooser][cells] = videos.reshape(len(test), len(settings), -1)
    return scores


def choose(scores: np.ndarray, Y: np.ndarray) -> Choice:
    """By (bags, settings, tags) held-out scores: the setting that sets each tag's videos furthest apart.

    The measure is d′, the gap between the two classes' means in their standard deviation. A tag with few
    examples leans on the mean over all tags.
    """
    scored = ~np.isnan(scores)
    sides = [scored & (Y[:, None] == label) for label in (1, 0)]
    (high, low), counts = [_mean(scores, side) for side in sides], [side.sum(axis=0) for side in sides]
    examples = np.minimum(*counts)
    variance = _mean((scores - np.where(sides[0], high, low)) ** 2, sides[0] | sides[1])
    spread = np.sqrt(variance + ((high - low) / MOST_D_PRIME) ** 2)
    d_prime = np.divide(
        high - low, spread, out=np.zeros(spread.shape), where=(examples > 0) & (spread > 1e-6)
    )
    shared = d_prime.sum(axis=1, keepdims=True) / max(1, np.count_nonzero(examples[0]))
    merit = (examples * d_prime + PRIOR_EXAMPLES * shared) / (examples + PRIOR_EXAMPLES)
    merit[0] += STANDARD_ERRORS / np.sqrt(examples[0] + 1)

    centre = _mean(scores, scored)
    size = np.sqrt(_mean((scores - centre) ** 2, scored))
    merit[1:][~(np.minimum(size[1:], size[0]) > 1e-6)] = -np.inf  # no scale is known for these
    best, tags = merit.round(4).argmax(axis=0), np.arange(Y.shape[1])
    gain = np.divide(size[0], size[best, tags], out=np.ones(len(tags)), where=best > 0)
    return Choice(best, gain, np.where(best > 0, centre[0] - gain * centre[best, tags], 0))


def _mean(values: np.ndarray, members: np.ndarray) -> np.ndarray:
    """Over the first axis; NaN where there is no member."""
    count = members.sum(axis=0)
    return values.sum(axis=0, where=members, dtype=float) / np.where(count, count, np.nan)
