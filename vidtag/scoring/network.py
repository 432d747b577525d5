"""The fitted forms of relaxed MIL: score each keyframe, then average the best fraction α of them."""

from dataclasses import dataclass

import numpy as np


def critical_counts(alpha: np.ndarray, n: int | np.ndarray) -> np.ndarray:
    """How many of n keyframes the fraction α is: rounded up, and at least one."""
    return np.maximum(1, np.ceil(alpha * n - 1e-6)).astype(int)


def top_mean(scores: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """The mean of the highest fraction `alpha[j]` of each column j."""
    counts = critical_counts(alpha, len(scores))
    sums = np.cumsum(np.sort(scores, axis=0)[::-1], axis=0)
    return sums[counts - 1, np.arange(len(counts))] / counts


@dataclass(frozen=True, eq=False)
class LinearScorer:
    weights: np.ndarray
    """(d, tags)"""
    bias: np.ndarray
    alpha: np.ndarray

    def score(self, bag: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        keyframes = bag @ self.weights + self.bias
        return top_mean(keyframes, self.alpha), keyframes


@dataclass(frozen=True, eq=False)
class NetworkScorer:
    """One network for each tag, with one layer of tanh units."""

    hidden_weights: np.ndarray
    """(d, units, tags)"""
    hidden_bias: np.ndarray
    """(units, tags)"""
    weights: np.ndarray
    """(units, tags)"""
    bias: np.ndarray
    alpha: np.ndarray

    def forward(self, bag: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The hidden units (n, units, tags) and the logits (n, tags)."""
        hidden = np.tanh(np.tensordot(bag, self.hidden_weights, 1) + self.hidden_bias)
        return hidden, np.einsum("nut,ut->nt", hidden, self.weights) + self.bias

    def score(self, bag: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        keyframes = self.forward(bag)[1]
        return top_mean(keyframes, self.alpha), keyframes
