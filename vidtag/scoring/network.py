"""The fitted form of relaxed MIL."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class NetworkScorer:
    weights: np.ndarray
    bias: np.ndarray

    def score(self, bag: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        keyframes = bag @ self.weights + self.bias
        return keyframes.mean(axis=0), keyframes
