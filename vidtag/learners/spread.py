"""How far frames lie apart, for the learners that work with distances."""

import numpy as np

from vidtag.scoring.distances import squared_distances, thin


def feature_limits(frames: np.ndarray) -> np.ndarray:
    """Where to clip each feature: three standard deviations, its own or the usual one if that is larger.

    One wild feature would otherwise put a frame far from every other.
    """
    variance = frames.var(axis=0)
    return 3 * np.sqrt(np.maximum(variance, variance.mean()))


def typical_squared_distance(frames: np.ndarray) -> float:
    """The median over pairs of frames that differ: the unit of kernel widths."""
    some = thin(frames, 1000)
    distances = np.concatenate([piece for _, piece in squared_distances(some, some)])
    apart = distances[distances > 1e-5]
    return float(np.median(apart)) if len(apart) else 1.0
