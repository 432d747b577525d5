"""Ridge regression on the instances of many overlapping sets of bags, as cross-validation needs it."""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np
from scipy.linalg import cho_factor, cho_solve, helmert

from vidtag.learners.cross_fitting import TrainingSet
from vidtag.scoring.distances import thin

DECAYS = 0.5 / 2 ** np.arange(5)
"""To choose from. More gains nothing even on noisy labels, and a few videos would often ask for it."""
JUDGED_BAGS = 200  # enough to choose the decay by
BLOCK = 4096  # instances copied at once
SHARED_PRODUCTS = 3000
"""The products of up to this many instances are computed once for all folds and tags."""

Targets = tuple[np.ndarray, np.ndarray]
"""Rows of instances, and their (rows, columns) targets. All other instances' targets are 0."""
Solver = Callable[[list[Targets]], tuple[np.ndarray, np.ndarray]]
"""Gives the weights and biases for all columns of the targets, side by side."""


class Ridge:
    """Ridge regressions on the instances of any of the bags. Each bag counts once, however long it is."""

    def __init__(self, data: TrainingSet) -> None:
        self.frames, self.sizes = np.concatenate(data.bags), data.sizes
        self.shares = np.repeat(1 / self.sizes, self.sizes).astype(np.float32)

    @cached_property
    def _products(self) -> np.ndarray:
        return self.frames @ self.frames.T

    @cached_property
    def _means(self) -> np.ndarray:
        return np.add.reduceat(self.frames, self.sizes.cumsum() - self.sizes) / self.sizes[:, None]

    def rows(self, bags: np.ndarray) -> np.ndarray:
        """Where the instances of these bags are in `frames`."""
        sizes = self.sizes[bags]
        return np.arange(sizes.sum()) + np.repeat(np.cumsum(self.sizes)[bags] - np.cumsum(sizes), sizes)

    def likeliest_decay(self, bags: np.ndarray, Y: np.ndarray) -> float:
        """That of greatest marginal likelihood (MacKay, 1992) for these bags' means and (bags, tags) labels.

        The decay is the labels' noise over the weights' variance, so clean labels get little.
        """
        some = thin(np.arange(len(bags)), JUDGED_BAGS)
        targets = np.nan_to_num(Y - np.nanmean(Y, axis=0))[some]
        centred = helmert(len(some))  # leaves out the direction that the bias explains
        means = centred @ self._means[bags[some]]
        variances, axes = np.linalg.eigh(means @ means.T)
        variances, squares = variances + DECAYS[:, None], (axes.T @ centred @ targets) ** 2
        misfit = np.log(1 / variances @ squares + 1e-12).mean(axis=1) + np.log(variances).mean(axis=1)
        return DECAYS[misfit.round(6).argmin()]

    def solver(self, bags: np.ndarray, decay: float) -> Solver:
        """Factorises the smaller matrix: of the instances' products, or of the columns'."""
        rows = self.rows(bags)
        decay = max(decay, 1e-5 * len(bags))  # above float32's rounding
        return (self._dual if len(rows) < self.frames.shape[1] else self._primal)(rows, decay)

    def _primal(self, rows: np.ndarray, decay: float) -> Solver:
        """w = (XᵀSX + cI)⁻¹ XᵀS t, with X centred and the instances' shares S."""
        pieces, total = np.array_split(rows, len(rows) // BLOCK + 1), self.shares[rows].sum()
        centre = np.sum([self.shares[piece] @ self.frames[piece] for piece in pieces], axis=0) / total
        scatter = np.zeros((len(centre), len(centre)), np.float32)
        for piece in pieces:
            A = (self.frames[piece] - centre) * np.sqrt(self.shares[piece, None])
            scatter += A.T @ A
        solve = _factorised(scatter, decay)

        def solver(targets: list[Targets]) -> tuple[np.ndarray, np.ndarray]:
            weighted = [(given, self.shares[given, None] * t) for given, t in targets]
            means = np.concatenate([t.sum(axis=0) for _, t in weighted]) / total
            sums = np.hstack([self.frames[given].T @ t for given, t in weighted])
            weights = solve(sums - np.outer(centre, means * total))
            return weights, means - centre @ weights

        return solver

    def _dual(self, rows: np.ndarray, decay: float) -> Solver:
        """w = Xᵀu with u = (XXᵀ + cS⁻¹)⁻¹ (t - b), where the bias b makes u sum to 0."""
        X = self.frames[rows]
        shared = len(self.frames) <= SHARED_PRODUCTS
        products = self._products[rows].take(rows, axis=1) if shared else X @ X.T
        solve = _factorised(products, decay / self.shares[rows])
        ones = solve(np.ones((len(rows), 1), np.float32))

        def spread(given: np.ndarray, t: np.ndarray) -> np.ndarray:
            column = np.zeros((len(rows), t.shape[1]), np.float32)
            column[rows.searchsorted(given)] = t
            return column

        def solver(targets: list[Targets]) -> tuple[np.ndarray, np.ndarray]:
            duals = solve(np.hstack([spread(*each) for each in targets]))
            bias = duals.sum(axis=0) / ones.sum()
            return X.T @ (duals - ones * bias), bias

        return solver


def _factorised(gram: np.ndarray, diagonal: float | np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    gram[np.diag_indices_from(gram)] += diagonal
    factor = cho_factor(gram.T, lower=True, overwrite_a=True, check_finite=False)
    return partial(cho_solve, factor, check_finite=False)
