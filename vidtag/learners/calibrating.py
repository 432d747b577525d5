"""Fit probabilities, competition and thresholds to held-out scores."""

from enum import IntEnum

import numpy as np
from scipy.optimize import minimize

from vidtag.learners.platt import fit_sigmoids
from vidtag.learners.separation import Separation
from vidtag.learners.weighing import WEAK, correlations, trusted_gaps, weigh
from vidtag.scoring.calibration import Calibration, Competition, Weighing, outbidding, sigmoid

COMPETITION_CELLS = 200_000  # videos × tags that the strength of competition is fitted to
PROVEN_GAP = 2.5  # a name that sets its videos this far apart can give the tag alone,
BEYOND_DOUBT = 3.0  # to a video that fits it this many spreads better than untagged ones do
NAME_SLOPE = 2.0
THRESHOLD_RANGE = (0.3, 0.5)


class Kind(IntEnum):
    """Where a source's scores come from."""

    PLAIN = 0  # a learner on colour and texture, or on bare arrays
    ENCODER = 1  # a learner on an encoder's features
    NAMES = 2


def calibrate(scores: np.ndarray, Y: np.ndarray, kinds: np.ndarray) -> tuple[Calibration, np.ndarray]:
    """Fit (videos, sources, tags) scores, NaN where unknown. Also returns the scores of an untagged video."""
    separation = Separation.of(scores, Y)
    standard = (scores - separation.centre.astype(np.float32)) / separation.spread.astype(np.float32)
    gaps = trusted_gaps(separation)
    if Kind.ENCODER in kinds:  # colour and texture seldom add to it, so they have to prove that they do
        unproven = gaps - np.sqrt(separation.noise) < WEAK * gaps.max(axis=0)
        gaps[unproven & (kinds == Kind.PLAIN)[:, None]] = 0
    weights, gap = weigh(gaps, correlations(standard, Y, separation))
    evidence = np.einsum("nst,st->nt", standard, weights.astype(np.float32)) - gap / 2
    slope, offset = fit_sigmoids(evidence, Y, gap)
    bias = offset - slope * gap / 2
    if Kind.ENCODER in kinds:
        learned = kinds != Kind.NAMES
        bias -= slope * _stranger_position(Y) * (weights * np.maximum(gaps, 0))[learned].sum(axis=0) / 2
    calibration = Calibration(
        _on_raw_scores(weights * slope, bias, separation),
        _fit_competition(evidence * slope + offset, Y),
        _name_alone(gaps, separation) if kinds[-1] == Kind.NAMES else None,
    )
    return calibration, separation.centre


def _on_raw_scores(weights: np.ndarray, bias: np.ndarray, separation: Separation) -> Weighing:
    weights = weights / separation.spread
    return Weighing(weights, bias - (weights * separation.centre).sum(axis=0))


def _stranger_position(Y: np.ndarray) -> np.ndarray:
    """Where a learner puts a video with none of the tags, from untagged (0) to tagged (1).

    It scores like the average training video: halfway, if there were two tags and every video had one. The
    more training videos had no tag, the better they already stand for such strangers.
    """
    return np.minimum(Y.mean(axis=0), 0.5) * Y.any(axis=1).mean() ** 4


def _name_alone(gaps: np.ndarray, separation: Separation) -> Weighing:
    """A learner that saw dogs and beaches only apart takes a dog on a beach for neither. The names do not."""
    proven = gaps[-1] > PROVEN_GAP
    weights = np.zeros_like(gaps)
    weights[-1] = NAME_SLOPE * proven
    bias = np.where(proven, -NAME_SLOPE * np.maximum(BEYOND_DOUBT, 0.55 * gaps[-1]), -700)
    return _on_raw_scores(weights, bias, separation)


def _rivals(Y: np.ndarray) -> np.ndarray:
    """(tags, tags) bool: pairs that meet under half as often as by chance.

    Two rare tags may never meet by chance too, so each pair is expected to mix as its more sociable tag does.
    """
    labels = Y.astype(np.float32)
    met, examples = labels.T @ labels, labels.sum(axis=0)
    by_chance = np.outer(examples, examples) / len(Y)
    mixing = (met.sum(axis=0) - examples + 0.1) / (by_chance.sum(axis=0) - by_chance.diagonal() + 0.1)
    return (met + 2 * np.maximum.outer(mixing, mixing) < (by_chance + 2) / 2) & ~np.eye(len(met), dtype=bool)


def _fit_competition(logits: np.ndarray, Y: np.ndarray) -> Competition | None:
    """As much competition between rivals as makes the held-out log odds better."""
    rivals = _rivals(Y)
    if not rivals.any():
        return None
    rows = slice(None, None, -(-Y.size // COMPETITION_CELLS))
    known = ~np.isnan(logits[rows])
    outbid = outbidding(np.nan_to_num(logits[rows], nan=-30), rivals)[known]
    logits, labels = logits[rows][known], Y[rows][known]

    def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        changed = logits - parameters[0] * outbid + parameters[1]
        errors = sigmoid(changed) - labels
        value = (np.logaddexp(0, changed) - labels * changed).sum() + parameters @ parameters
        return value, np.array([-errors @ outbid, errors.sum()]) + 2 * parameters

    strength, refund = minimize(loss, np.zeros(2), jac=True, bounds=[(0, 1), (0, 1)]).x.tolist()
    return Competition(rivals, strength, refund) if strength else None


def choose_thresholds(probabilities: np.ndarray) -> np.ndarray:
    """Half of each tag's best expected F1: where a calibrated probability should be cut for the best F1.

    The floor, and the lead over the tag's mean probability, keep a tag that was not learned off every video.
    """
    ranked = -np.sort(-np.nan_to_num(probabilities), axis=0)
    chosen = np.arange(1, len(ranked) + 1)[:, None]
    best_f1 = (2 * ranked.cumsum(axis=0) / (chosen + ranked.sum(axis=0))).max(axis=0)
    mean = ranked.sum(axis=0) / np.maximum(1, np.isfinite(probabilities).sum(axis=0))
    return np.clip(np.maximum(best_f1 / 2, 1.5 * mean), *THRESHOLD_RANGE)
