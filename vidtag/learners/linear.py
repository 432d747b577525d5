"""Relaxed MIL with a linear scorer, solved in closed form.

Least squares with weight decay gives w = (S + cI)⁻¹ (μ+ - μ-): S is the scatter of all keyframes, μ+ the
mean of the critical keyframes of tagged videos, μ- the mean of untagged videos. S serves every tag and
every round, so a tag costs only a pass over its own videos. Each video counts once, however long it is.
"""

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from vidtag.scoring.network import LinearScorer, critical_counts

ROUNDS = 3
OWN_SHARE = 0.1  # a video's say in which of its own keyframes are critical


def train_linear(bags: list[np.ndarray], Y: np.ndarray, alpha: np.ndarray, decay: float) -> LinearScorer:
    """Fit column j of Y with the critical fraction `alpha[j]`."""
    sizes = np.array([len(bag) for bag in bags])
    centre = np.mean([bag.mean(axis=0) for bag in bags], axis=0)
    root, whitened = _whiten(bags, centre, np.repeat(sizes**-0.5, sizes), decay)
    bags = np.split(whitened, np.cumsum(sizes)[:-1])

    # Centred, all videos sum to zero, so the untagged ones sum to minus the tagged ones.
    tagged = np.maximum(Y.sum(axis=0), 1).astype(np.float32)[:, None]
    untagged = np.maximum((~Y).sum(axis=0), 1).astype(np.float32)[:, None]
    columns = [np.flatnonzero(row) for row in Y]
    means = [np.tile(bag.mean(axis=0), (len(own), 1)) for bag, own in zip(bags, columns, strict=True)]
    direction = np.zeros((Y.shape[1], len(centre)), np.float32)
    for mean, own in zip(means, columns, strict=True):
        direction[own] += mean * (1 / tagged[own] + 1 / untagged[own])

    # A video would confirm whichever keyframes it chose before, so the other videos choose for it.
    for _ in range(ROUNDS if (alpha < 1).any() else 0):
        for bag, mean, own in zip(bags, means, columns, strict=True):
            if len(bag) > 1:
                others = direction[own] - (1 - OWN_SHARE) * mean / tagged[own]
                ranks = np.argsort(-others @ bag.T, axis=1, kind="stable").argsort(axis=1)
                counts = critical_counts(alpha[own], len(bag))[:, None]
                chosen = ((ranks < counts) / counts).astype(np.float32) @ bag
                direction[own] += (chosen - mean) / tagged[own]
                mean[:] = chosen

    weights = solve_triangular(root, direction.T * len(bags), lower=True, trans="T", check_finite=False)
    return LinearScorer(weights, -centre @ weights, alpha)


def _whiten(
    bags: list[np.ndarray], centre: np.ndarray, shares: np.ndarray, decay: float
) -> tuple[np.ndarray, np.ndarray]:
    """The Cholesky factor L of S + cI, and all keyframes as L⁻¹ (x - centre)."""
    frames = np.concatenate(bags)
    frames -= centre
    frames *= shares[:, None]
    scatter = frames.T @ frames
    scatter[np.diag_indices_from(scatter)] += decay + 1e-5 * scatter.trace()  # above float32's rounding
    frames /= shares[:, None]
    root = cholesky(scatter.T, lower=True, overwrite_a=True, check_finite=False)
    return root, solve_triangular(root, frames.T, lower=True, overwrite_b=True, check_finite=False).T
