"""The fitted form of KRM and KDE."""

from dataclasses import dataclass

import numpy as np

from vidtag.scoring.calibration import sigmoid
from vidtag.scoring.distances import squared_distances


def gaussian(distances: np.ndarray, width: float) -> np.ndarray:
    """exp(-distance / width), with each row scaled so that its largest value is 1. Ratios are unchanged."""
    exponents = distances.min(axis=1, keepdims=True) - distances
    exponents /= width
    # Lower exponents would lead to subnormal numbers, which are slow.
    return np.exp(np.maximum(exponents, -40, out=exponents), out=exponents)


def sum_rule(log_ratios: np.ndarray) -> np.ndarray:
    """The log odds of the mean probability over the first axis."""
    probability = sigmoid(log_ratios.astype(float)).mean(axis=0)
    return np.log(probability / (1 - probability))


@dataclass(frozen=True, eq=False)
class DensityScorer:
    """A keyframe scores log (p1 / p0), and a video joins its keyframes by the sum rule."""

    frames: np.ndarray
    """(N, d) training frames."""
    relevant: np.ndarray
    """(N, tags) weights of the frames in p1, all above 0."""
    background: np.ndarray
    """(N, tags) weights of the frames in p0, all above 0."""
    limits: np.ndarray
    """(d,) features are clipped to ± these."""
    width: float

    def score(self, bag: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        pieces = squared_distances(np.clip(bag, -self.limits, self.limits), self.frames)
        keyframes = np.concatenate([self.log_ratios(distances) for _, distances in pieces])
        return sum_rule(keyframes), keyframes

    def log_ratios(self, distances: np.ndarray) -> np.ndarray:
        """Scores of keyframes, from their squared distances to `frames`."""
        kernel = gaussian(distances, self.width)
        return np.log((kernel @ self.relevant) / (kernel @ self.background))
