"""Cross-validation folds that keep groups whole and spread each tag's examples."""

from collections.abc import Callable, Sequence

import numpy as np

N_FOLDS = 5

Fold = tuple[np.ndarray, np.ndarray]
"""The rows to train on, and those to test."""


def make_folds(Y: np.ndarray, groups: np.ndarray, n_folds: int, seed: int) -> list[Fold]:
    """Iterative stratification over groups. In `Y`, (videos, tags), only a 1 or True is an example.

    Groups with the rarest tags are placed first, each in the fold that has least of its tags. Fewer groups
    than `n_folds` give fewer folds, and one group gives none.
    """
    names, group_of = np.unique(groups, return_inverse=True)
    n_folds, tagged = min(n_folds, len(names)), Y == 1
    if n_folds < 2:
        return []
    counts = np.zeros((len(names), Y.shape[1] + 1), np.float32)
    np.add.at(counts, group_of, np.column_stack([tagged, ~tagged.any(axis=1)]))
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


def weights_of(groups: np.ndarray) -> np.ndarray:
    """(videos, 1) what each video counts for: a group of n related ones counts as √n."""
    _, group_of, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    return sizes[group_of, None] ** -0.5


def held_out[T](
    folds: Sequence[Fold], predict: Callable[[np.ndarray, np.ndarray], Sequence[T] | np.ndarray]
) -> dict[int, T]:
    """What `predict(train, test)` says of each row when it is among those tested."""
    return {
        row: result
        for train, test in folds
        for row, result in zip(test.tolist(), predict(train, test), strict=True)
    }


def among(rows: np.ndarray, folds: Sequence[Fold]) -> list[Fold]:
    """The folds of these `rows` alone, by their places among them. A fold with an empty side goes."""
    parts = ((np.isin(rows, train).nonzero()[0], np.isin(rows, test).nonzero()[0]) for train, test in folds)
    return [(train, test) for train, test in parts if len(train) and len(test)]


def tested_pairs(Y: np.ndarray, folds: Sequence[Fold]) -> np.ndarray:
    """(videos, tags) bool: whether the video's fold trains on both an example and a counter-example."""
    tested = np.zeros(Y.shape, bool)
    for train, test in folds:
        tested[test] = learnable(Y[train])
    return tested


def learnable(Y: np.ndarray) -> np.ndarray:
    """(tags,) bool: those with an example and a counter-example."""
    return (Y == 1).any(axis=0) & (Y == 0).any(axis=0)
