"""The geometry of the report's plots. Both axes run from 0 to 1."""

from dataclasses import dataclass

import numpy as np
from sklearn.metrics import precision_recall_curve

CALIBRATION_BINS = 10


@dataclass(frozen=True)
class Bin:
    """The (video, tag) pairs that were given about the same probability."""

    predicted: float
    observed: float
    pairs: int


def precision_recall(labels: np.ndarray, scores: np.ndarray) -> list[tuple[float, float]]:
    """Corners (recall, precision) of the staircase whose area is the AP, thinned to what a plot can show."""
    precision, recall, _ = precision_recall_curve(labels, scores)
    # Thresholds rise along these arrays; a step is where the next threshold loses an example.
    steps = np.flatnonzero(np.diff(recall.round(2)))[::-1]
    ends = recall[steps].tolist()
    return [
        (x, height)
        for start, end, height in zip([0.0, *ends], ends, precision[steps].tolist(), strict=False)
        for x in (start, end)
    ]


def calibration(Y: np.ndarray, proba: np.ndarray) -> list[Bin]:
    """Bins of equal width over all tags together; empty ones are left out."""
    index = np.minimum((proba * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
    members = (index == number for number in np.unique(index))
    return [Bin(float(proba[pairs].mean()), float(Y[pairs].mean()), int(pairs.sum())) for pairs in members]
