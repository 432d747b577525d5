"""How well held-out scores tell tagged videos from the others, and the choice of settings by that."""

from dataclasses import dataclass

import numpy as np

from vidtag.learners.folds import Fold

BORROWED_EXAMPLES = 10  # a tag with this many examples has as much say in its setting as all tags together
HEAD_START = 0.3  # standard errors by which another setting must beat the first
WIDEST_GAP = 10.0  # a few scores can agree by chance, so a spread is at least this part of the gap


@dataclass(frozen=True, eq=False)
class Separation:
    """Every field is (kinds of score, tags)."""

    tagged: np.ndarray
    """How many tagged videos have a score."""
    untagged: np.ndarray
    centre: np.ndarray
    """The mean score of untagged videos."""
    tagged_centre: np.ndarray
    spread: np.ndarray
    """The standard deviation within the two classes."""
    gap: np.ndarray
    """How many spreads tagged videos score higher (d′); 0 where either class is missing."""

    @property
    def noise(self) -> np.ndarray:
        """The variance that chance gives `gap`. Two examples that are scored by each other count as one."""
        counts = np.array([self.tagged, self.untagged])
        return (1 / np.maximum(counts - 1, counts / 4 + 1e-4)).sum(axis=0)

    @classmethod
    def of(cls, scores: np.ndarray, Y: np.ndarray) -> "Separation":
        """From (videos, kinds, tags) scores, in which NaN is unknown."""
        tagged, high, high_squares = _moments(scores, Y)
        untagged, low, low_squares = _moments(scores, ~Y)
        gap = np.where((tagged > 0) & (untagged > 0), high - low, 0)
        variance = (high_squares + low_squares) / np.maximum(1, tagged + untagged - 2)
        spread = np.sqrt(variance + (gap / WIDEST_GAP) ** 2)
        spread[spread <= 1e-6 * np.abs(low)] = np.inf  # constant scores, apart from rounding
        return cls(tagged, untagged, low, high, spread, gap / spread)


def _moments(scores: np.ndarray, members: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    known = members[:, None] & ~np.isnan(scores)
    count = known.sum(axis=0)
    mean = scores.sum(axis=0, where=known, dtype=float) / np.maximum(count, 1)
    return count, mean, np.square(scores - mean.astype(scores.dtype)).sum(axis=0, where=known, dtype=float)


def choose_settings(scores: np.ndarray, Y: np.ndarray, folds: list[Fold]) -> tuple[np.ndarray, np.ndarray]:
    """Each tag's best setting by (videos, settings, tags) held-out scores, and (videos, tags) scores for it.

    The best of several would look better than it is. So each fold gets the scores of the setting that the
    other folds prefer, moved to the scale of the one that is kept.
    """
    tags = np.arange(Y.shape[1])
    overall = Separation.of(scores, Y)
    best = _best(overall)
    chosen = scores[:, best, tags]
    spread = np.where(np.isinf(overall.spread), 1, overall.spread)
    for train, test in folds if scores.shape[1] > 1 else ():
        theirs = _best(Separation.of(scores[train], Y[train]))
        standard = (scores[test][:, theirs, tags] - overall.centre[theirs, tags]) / spread[theirs, tags]
        chosen[test] = standard * spread[best, tags] + overall.centre[best, tags]
    return best, chosen


def _best(separation: Separation) -> np.ndarray:
    examples = np.minimum(separation.tagged, separation.untagged)
    shared = BORROWED_EXAMPLES * separation.gap.mean(axis=1, keepdims=True)
    merit = (examples * separation.gap + shared) / (examples + BORROWED_EXAMPLES)
    merit[0] += HEAD_START / np.sqrt(examples[0] + 1)
    return merit.round(4).argmax(axis=0)
