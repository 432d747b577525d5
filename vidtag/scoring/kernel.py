"""The fitted form of the support vector machines: MIMLSVM+, miGraph and the frame-level SVM."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from vidtag.scoring.distances import squared_distances, thin

Pooling = Literal["mean", "set", "graph"]

OCTAVES = 5
POOLED_FRAMES = 1000
"""A longer video is judged by this many evenly spaced keyframes. Every keyframe still gets its own score."""


def kernel(rows: np.ndarray, columns: np.ndarray, width: float) -> Iterator[tuple[slice, np.ndarray]]:
    """The mean of Gaussians exp(-‖x - y‖² / w) with w = width, width / 2, ..., some rows at a time."""
    for part, distances in squared_distances(rows, columns):
        # The cap keeps the narrowest Gaussian clear of subnormal numbers, which are slow.
        gaussian = np.exp(-np.minimum(distances / width, 80 / 2 ** (OCTAVES - 1)))
        total = gaussian.copy()
        for _ in range(OCTAVES - 1):
            gaussian *= gaussian
            total += gaussian
        total /= OCTAVES
        yield part, total


def frame_weights(bag: np.ndarray, pooling: Pooling, width: float) -> np.ndarray:
    """The weights w that make wᵀ K w' the kernel between two bags.

    `mean` is the plain mean. `set` is scaled so that a bag's kernel with itself is 1. `graph` is too, and
    weights a frame by one over the number of frames that are nearer to it than the bag's mean distance.
    """
    weights = np.full(len(bag), 1 / len(bag), np.float32)
    if pooling == "mean" or len(bag) == 1:
        return weights
    similarity = np.concatenate([piece for _, piece in kernel(bag, bag, width)])
    if pooling == "graph":
        usual = similarity[~np.eye(len(bag), dtype=bool)].mean()
        weights = 1 / np.maximum(1, (similarity > usual - 1e-5).sum(axis=1, dtype=np.float32))
    return weights / np.sqrt(weights @ similarity @ weights)


@dataclass(frozen=True, eq=False)
class KernelScorer:
    """A keyframe x scores Σ coefficient_i K(x, frame_i) + bias; a video pools the sum over its keyframes."""

    frames: np.ndarray
    """(N, d) frames of the support bags."""
    coefficients: np.ndarray
    """(N, tags)."""
    bias: np.ndarray
    """(tags,)."""
    limits: np.ndarray
    """(d,) features are clipped to ± these."""
    width: float
    pooling: Pooling

    def score(self, bag: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        bag = np.clip(bag, -self.limits, self.limits)
        sums = np.concatenate(
            [piece @ self.coefficients for _, piece in kernel(bag, self.frames, self.width)]
        )
        weights = frame_weights(thin(bag, POOLED_FRAMES), self.pooling, self.width)
        return weights @ thin(sums, POOLED_FRAMES) + self.bias, sums + self.bias
