"""Fit probabilities, competition and thresholds to held-out scores."""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize

from vidtag.learners.separation import Separation
from vidtag.learners.weighing import weigh
from vidtag.scoring.calibration import Calibration, outbidding, sigmoid

STEP = (
    0.05  # evidence is counted in bins of this many spreads, so a fit costs the same for any number of videos
)
BINS = 400  # on each side of zero
SHARED_FREEDOM = (0.5, 1.0)  # prior standard deviations of the log slope and the offset that all tags share
OWN_FREEDOM = (0.2, 0.4)  # and of each tag's departure from them
COMPETITION_CELLS = 200_000
THRESHOLD_RANGE = (0.3, 0.5)


def calibrate(scores: np.ndarray, Y: np.ndarray) -> tuple[Calibration, np.ndarray]:
    """Fit (videos, sources, tags) scores, NaN where unknown. Also returns the scores of an untagged video."""
    separation = Separation.of(scores, Y)
    standard = (scores - separation.centre.astype(np.float32)) / separation.spread.astype(np.float32)
    weights, gap = weigh(standard, Y, separation)
    evidence = np.einsum("nst,st->nt", standard, weights) - gap / 2
    slope, offset = _fit_sigmoids(evidence, Y, gap)
    weights = weights * slope / separation.spread
    bias = offset - slope * gap / 2 - (weights * separation.centre).sum(axis=0)
    return _fit_competition(
        Calibration(weights, bias, _rivals(Y)), evidence * slope + offset, Y
    ), separation.centre


def _fit_sigmoids(evidence: np.ndarray, Y: np.ndarray, gap: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Platt scaling for all tags at once, so that a tag with few examples follows the others.

    It starts from what two normal classes would give, with a gentler slope for wide gaps: real tails are long.
    """
    n_tags = Y.shape[1]
    usual_slope = 2 * np.tanh(gap / 2) + 1e-3
    usual_offset = np.log((Y.sum(axis=0) + 0.5) / ((~Y).sum(axis=0) + 0.5))
    tag, value, label, count = _count(evidence, Y)
    freedom = np.column_stack([SHARED_FREEDOM, np.tile(np.array(OWN_FREEDOM)[:, None], n_tags)])

    def unpack(parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        table = parameters.reshape(2, -1) * freedom
        log_slope, offset = table[:, :1] + table[:, 1:]
        return usual_slope * np.exp(log_slope), usual_offset + offset

    def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        slope, offset = unpack(parameters)
        scaled = slope[tag] * value
        logits = scaled + offset[tag]
        errors = count * (sigmoid(logits) - label)
        own = np.array([np.bincount(tag, errors * scaled, n_tags), np.bincount(tag, errors, n_tags)])
        gradient = (np.column_stack([own.sum(axis=1), own]) * freedom).ravel() + parameters
        return count @ (np.logaddexp(0, logits) - label * logits) + parameters @ parameters / 2, gradient

    return unpack(
        minimize(
            loss,
            np.zeros(freedom.size),
            jac=True,
            method="L-BFGS-B",
            bounds=[(-15, 15)] * freedom.size,
            options={"maxiter": 100},
        ).x
    )


def _count(evidence: np.ndarray, Y: np.ndarray) -> tuple[np.ndarray, ...]:
    """The distinct (tag, binned evidence, label) among the known cells, and how often each occurs."""
    known = ~np.isnan(evidence)
    bins = np.rint(np.clip(evidence[known] / STEP, -BINS, BINS)).astype(int) + BINS
    shape = (Y.shape[1], 2 * BINS + 1, 2)
    counts = np.bincount(np.ravel_multi_index((known.nonzero()[1], bins, Y[known].astype(int)), shape))
    cells = np.flatnonzero(counts)
    tag, bins, label = np.unravel_index(cells, shape)
    return tag, (bins - BINS) * STEP, label, counts[cells]


def _rivals(Y: np.ndarray) -> np.ndarray:
    """Pairs of tags that are together on under a third as many videos as chance would put them."""
    labels = Y.astype(np.float32)
    examples = labels.sum(axis=0)
    return 3 * len(Y) * (labels.T @ labels) < np.outer(examples, examples)


def _fit_competition(calibration: Calibration, logits: np.ndarray, Y: np.ndarray) -> Calibration:
    """Keep as much competition as makes the held-out log odds better."""
    if not calibration.rivals.any():
        return calibration
    rows = slice(None, None, -(-Y.size // COMPETITION_CELLS))
    known = ~np.isnan(logits[rows])
    outbid = outbidding(np.nan_to_num(logits[rows], nan=-30), calibration.rivals)[known]
    logits, labels = logits[rows][known], Y[rows][known]

    def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        changed = logits - parameters[0] * outbid + parameters[1]
        errors = sigmoid(changed) - labels
        value = (np.logaddexp(0, changed) - labels * changed).sum() + parameters @ parameters
        return value, np.array([-errors @ outbid, errors.sum()]) + 2 * parameters

    competition, refund = minimize(loss, np.zeros(2), jac=True, bounds=[(0, 1), (0, 1)]).x
    return replace(calibration, competition=float(competition), refund=float(refund))


def choose_thresholds(probabilities: np.ndarray) -> np.ndarray:
    """Half of each tag's best expected F1, which is where a calibrated probability should be cut for F1."""
    ranked = -np.sort(-np.nan_to_num(probabilities), axis=0)
    chosen = np.arange(1, len(ranked) + 1)[:, None]
    best_f1 = (2 * ranked.cumsum(axis=0) / (chosen + ranked.sum(axis=0))).max(axis=0)
    commonness = ranked.mean(axis=0)
    return np.clip(np.maximum(best_f1 / 2, 1.5 * commonness), *THRESHOLD_RANGE)
