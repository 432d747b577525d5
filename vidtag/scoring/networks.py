"""The fitted forms of relaxed MIL: score each keyframe, then average the best fraction α of them."""

from dataclasses import dataclass

import numpy as np

from vidtag.scoring.distances import squared_distances
from vidtag.scoring.scorer import PoolingScorer


def critical_counts(alpha: np.ndarray, n: int | np.ndarray) -> np.ndarray:
    """How many of n keyframes the fraction α is: rounded up, and at least one."""
    return np.maximum(1, np.ceil(alpha * n - 1e-6)).astype(int)


def top_mean(scores: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """The mean of the highest fraction `alpha[j]` of each column j."""
    counts = critical_counts(alpha, len(scores))
    sums = np.sort(scores, axis=0)[::-1].cumsum(axis=0)
    return sums[counts - 1, np.arange(len(counts))] / counts


@dataclass(frozen=True, eq=False)
class LinearScorer(PoolingScorer):
    weights: np.ndarray
    """(d, tags)"""
    bias: np.ndarray
    alpha: np.ndarray

    def instances(self, x: np.ndarray) -> np.ndarray:
        return x @ self.weights + self.bias

    def pool(self, bag: np.ndarray, scores: np.ndarray) -> np.ndarray:
        return top_mean(scores, self.alpha)


@dataclass(frozen=True, eq=False)
class NetworkScorer(PoolingScorer):
    """One network for each tag, with one layer of tanh units. Its scores are logits."""

    hidden_weights: np.ndarray
    """(d, units, tags)"""
    hidden_bias: np.ndarray
    """(units, tags)"""
    weights: np.ndarray
    """(units, tags)"""
    bias: np.ndarray
    alpha: np.ndarray

    def forward(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The hidden units (n, units, tags) and the logits (n, tags)."""
        hidden = np.tanh(np.tensordot(x, self.hidden_weights, 1) + self.hidden_bias)
        return hidden, np.einsum("nut,ut->nt", hidden, self.weights) + self.bias

    def instances(self, x: np.ndarray) -> np.ndarray:
        return self.forward(x)[1]

    def pool(self, bag: np.ndarray, scores: np.ndarray) -> np.ndarray:
        return top_mean(scores, self.alpha)


@dataclass(frozen=True, eq=False)
class RadialUnits:
    """Nyström features, through which a linear scorer draws curved boundaries.

    Their dot products approximate a multiple of exp(-sharpness ‖x - y‖²), plus direct² x·y.
    """

    centres: np.ndarray
    mixing: np.ndarray
    sharpness: float
    direct: float

    def apply(self, x: np.ndarray) -> np.ndarray:
        return np.hstack([gaussians(x, self.centres, self.sharpness) @ self.mixing, self.direct * x])


def gaussians(x: np.ndarray, centres: np.ndarray, sharpness: float) -> np.ndarray:
    distances = np.concatenate([piece for _, piece in squared_distances(x, centres)])
    return np.exp(-np.minimum(sharpness * distances, 30))  # subnormal numbers are slow
