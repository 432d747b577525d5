"""The fitted forms of the kernel methods: the support vector machines, KRM and KDE."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from vidtag.scoring.distances import squared_distances, thin
from vidtag.scoring.scorer import PoolingScorer, sigmoid

Pooling = Literal["mean", "set", "graph"]


@dataclass(frozen=True, eq=False)
class Kernel:
    """Between frames, the mean of `octaves` Gaussians exp(-‖x - y‖² / w) with w = width, width / 2, ..."""

    width: float
    octaves: int

    def pieces(self, rows: np.ndarray, columns: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        """The kernel's matrix, some rows at a time."""
        for part, distances in squared_distances(rows, columns):
            # The cap keeps the narrowest Gaussian clear of subnormal numbers, which are slow.
            gaussian = np.exp(-np.minimum(distances / self.width, 80 / 2 ** (self.octaves - 1)))
            total = gaussian.copy()
            for _ in range(self.octaves - 1):
                gaussian *= gaussian
                total += gaussian
            total /= self.octaves
            yield part, total

    def frame_weights(self, bag: np.ndarray, pooling: Pooling) -> np.ndarray:
        """The weights w that make wᵀ K w' the kernel between two bags.

        `mean` is the plain mean. `set` is scaled so that a bag's kernel with itself is 1. `graph` is too, and
        weights a frame by one over the number of frames that are more like it than the bag's are on average.
        """
        weights = np.full(len(bag), 1 / len(bag), np.float32)
        if pooling == "mean" or len(bag) == 1:
            return weights
        similarity = np.concatenate([piece for _, piece in self.pieces(bag, bag)])
        if pooling == "graph":
            usual = similarity[~np.eye(len(bag), dtype=bool)].mean()
            weights = 1 / np.maximum(1, (similarity > usual - 1e-5).sum(axis=1, dtype=np.float32))
        return weights / np.sqrt(weights @ similarity @ weights)


@dataclass(frozen=True, eq=False)
class KernelScorer(PoolingScorer):
    """A keyframe x scores Σ coefficient_i K(x, frame_i) + bias; a video pools the sum over its keyframes."""

    frames: np.ndarray
    """(N, d) frames of the support bags."""
    coefficients: np.ndarray
    """(N, tags)"""
    bias: np.ndarray
    kernel: Kernel
    pooling: Pooling
    pooled_frames: int
    """A longer video is judged by this many evenly spaced keyframes. Each still gets its own score."""

    def instances(self, x: np.ndarray) -> np.ndarray:
        sums = [piece @ self.coefficients for _, piece in self.kernel.pieces(x, self.frames)]
        return np.concatenate(sums) + self.bias

    def pool(self, bag: np.ndarray, scores: np.ndarray) -> np.ndarray:
        weights = self.kernel.frame_weights(thin(bag, self.pooled_frames), self.pooling)
        return weights @ (thin(scores, self.pooled_frames) - self.bias) + self.bias


@dataclass(frozen=True, eq=False)
class DensityScorer(PoolingScorer):
    """A keyframe scores log (p1 / p0). A video scores the log odds of its keyframes' mean probability."""

    frames: np.ndarray
    """(N, d) training frames."""
    relevant: np.ndarray
    """(N, tags) weights of the frames in p1."""
    background: np.ndarray
    """(N, tags) weights of the frames in p0. A frame has a weight in both or in neither."""
    widths: np.ndarray
    """(tags,) of the Gaussian kernel, in squared distance."""

    def instances(self, x: np.ndarray) -> np.ndarray:
        scores = np.empty((len(x), len(self.widths)), np.float32)
        for part, distances in squared_distances(x, self.frames):
            for width in np.unique(self.widths).tolist():
                kernel, tags = relative_gaussian(distances, width), self.widths == width
                ratios = (kernel @ self.relevant[:, tags]) / (kernel @ self.background[:, tags])
                scores[part, tags] = np.log(ratios)
        return scores

    def pool(self, bag: np.ndarray, scores: np.ndarray) -> np.ndarray:
        probability = sigmoid(scores.astype(float)).mean(axis=0)
        return np.log(probability / (1 - probability))


def relative_gaussian(distances: np.ndarray, width: float) -> np.ndarray:
    """exp(-distance / width), with each row scaled so that its largest value is 1. Ratios are unchanged."""
    exponents = distances.min(axis=1, keepdims=True) - distances
    exponents /= width
    # Lower exponents would lead to subnormal numbers, which are slow.
    return np.exp(np.maximum(exponents, -40, out=exponents), out=exponents)
