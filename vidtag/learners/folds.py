"""Training data and its cross-validation folds."""

from dataclasses import dataclass, field

import numpy as np

from vidtag.learners.selection import learnable

Fold = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """Checked and scaled training data, as a learner's `_fit` receives it."""

    bags: list[np.ndarray]
    """(n_i, d) float32 each. The keyframes are centred and their total variance is 1."""
    Y: np.ndarray
    """(bags, tags) bool."""
    groups: np.ndarray
    """(bags,) integers. Bags of one group are never on both sides of a fold."""
    folds: list[Fold] = field(default_factory=list)
    """Training and test indices. Neither is empty, but a training part may lack a tag, or all have it."""

    def subset(self, indices: np.ndarray) -> "TrainingSet":
        """Those bags alone, without folds."""
        return TrainingSet([self.bags[i] for i in indices], self.Y[indices], self.groups[indices])


def make_folds(Y: np.ndarray, groups: np.ndarray, n_folds: int, seed: int) -> list[Fold]:
    """Split bags so that groups stay whole and each tag's examples are spread over the folds.

    This is iterative stratification over groups: those with the rarest tags are placed first, each in the
    fold that has least of its tags. Fewer groups than `n_folds` give fewer folds, and one group gives none.
    """
    names, group_of = np.unique(groups, return_inverse=True)
    n_folds = min(n_folds, len(names))
    if n_folds < 2:
        return []
    counts = np.zeros((len(names), Y.shape[1] + 1), np.float32)
    np.add.at(counts, group_of, np.column_stack([Y, ~Y.any(axis=1)]))
    totals = counts.sum(axis=0)
    rarest = np.where(counts > 0, totals, np.inf).argmin(axis=1)
    sizes = np.bincount(group_of)
    shuffle = np.random.default_rng(seed).permutation(len(names))

    placed = np.zeros((n_folds, counts.shape[1]))
    fold_sizes = np.zeros(n_folds, int)
    fold_of = np.empty(len(names), int)
    for group in np.lexsort((shuffle, -sizes, rarest, totals[rarest])):
        tags = np.flatnonzero(counts[group])
        crowding = (placed[:, tags] / totals[tags]).sum(axis=1)
        fold = np.lexsort((fold_sizes, crowding, placed[:, rarest[group]]))[0]
        placed[fold, tags] += counts[group, tags]
        fold_sizes[fold] += sizes[group]
        fold_of[group] = fold
    tested = fold_of[group_of] == np.arange(n_folds)[:, None]
    return [(np.flatnonzero(~test), np.flatnonzero(test)) for test in tested]


def testable(Y: np.ndarray, folds: list[Fold]) -> np.ndarray:
    """(tags,) bool: whether videos with the tag, and without it, are tested after training on both kinds."""
    tested = np.zeros((2, Y.shape[1]), bool)
    for train, test in folds:
        tested |= np.array([Y[test].any(axis=0), ~Y[test].all(axis=0)]) & learnable(Y[train])
    return tested[0] & tested[1]
