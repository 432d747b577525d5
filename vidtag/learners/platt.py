"""Platt scaling for all tags at once, so that a tag with few examples follows the others."""

import numpy as np
from scipy.optimize import minimize

from vidtag.scoring.calibration import sigmoid

STEP = 0.05  # evidence is counted in bins this wide, so a fit costs the same for any number of videos
BINS = 400  # on each side of zero
SHARED_FREEDOM = (0.5, 1.0)  # prior standard deviations of the log slope and offset that all tags share
OWN_FREEDOM = (0.2, 0.4)  # and of each tag's departure from them


def fit_sigmoids(evidence: np.ndarray, Y: np.ndarray, gap: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each tag's slope and offset from (videos, tags) evidence to log odds. NaN is unknown.

    The two classes are expected at ±gap / 2 with spread 1. The prior is what normal classes would give
    there, with a gentler slope for wide gaps, because real scores have long tails.
    """
    n_tags = Y.shape[1]
    usual_slope = 2 * np.tanh(gap / 2) + 1e-2
    usual_offset = np.log((Y.sum(axis=0) + 0.5) / ((~Y).sum(axis=0) + 0.5))
    tag, value, label, count = _count(evidence, Y)
    freedom = np.column_stack([SHARED_FREEDOM, np.outer(OWN_FREEDOM, np.ones(n_tags))])

    def unpack(parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        table = parameters.reshape(2, -1) * freedom
        log_slope, offset = table[:, :1] + table[:, 1:]
        return usual_slope * np.exp(np.minimum(log_slope, 10)), usual_offset + offset

    def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        slope, offset = unpack(parameters)
        scaled = slope[tag] * value
        logits = scaled + offset[tag]
        errors = count * (sigmoid(logits) - label)
        own = np.array([np.bincount(tag, errors * scaled, n_tags), np.bincount(tag, errors, n_tags)])
        gradient = (np.column_stack([own.sum(axis=1), own]) * freedom).ravel() + parameters
        return count @ (np.logaddexp(0, logits) - label * logits) + parameters @ parameters / 2, gradient

    start = np.zeros(freedom.size)
    return unpack(minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 100}).x)


def _count(evidence: np.ndarray, Y: np.ndarray) -> tuple[np.ndarray, ...]:
    """The distinct (tag, binned evidence, label) among the known cells, and how often each occurs."""
    known = ~np.isnan(evidence)
    bins = np.rint(np.clip(evidence[known] / STEP, -BINS, BINS)).astype(int) + BINS
    shape = (Y.shape[1], 2 * BINS + 1, 2)
    counts = np.bincount(np.ravel_multi_index((known.nonzero()[1], bins, Y[known].astype(int)), shape))
    cells = np.flatnonzero(counts)
    tag, bins, label = np.unravel_index(cells, shape)
    return tag, (bins - BINS) * STEP, label, counts[cells]
