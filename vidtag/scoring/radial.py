"""A layer of radial basis units, through which a linear scorer can draw curved boundaries."""

from dataclasses import dataclass

import numpy as np

from vidtag.scoring.distances import squared_distances
from vidtag.scoring.scorer import Scorer

SHARPNESS = 1.5  # the keyframes' total variance is 1
GAIN = 1.5  # the length of the units' output
DIRECT = 0.35  # and of the features themselves, which pass too


def gaussians(frames: np.ndarray, centres: np.ndarray) -> np.ndarray:
    distances = np.concatenate([piece for _, piece in squared_distances(frames, centres)])
    return np.exp(-np.minimum(SHARPNESS * distances, 30))  # subnormal numbers are slow


@dataclass(frozen=True, eq=False)
class RadialUnits:
    """Nyström features: their dot products approximate a Gaussian kernel plus a linear one."""

    centres: np.ndarray
    mixing: np.ndarray

    def apply(self, bag: np.ndarray) -> np.ndarray:
        return np.hstack([GAIN * gaussians(bag, self.centres) @ self.mixing, DIRECT * bag])


@dataclass(frozen=True, eq=False)
class RadialScorer:
    units: RadialUnits
    scorer: Scorer

    def score(self, bag: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.scorer.score(self.units.apply(bag))
