"""Join fitted scorers into a predictor, using their held-out scores."""

from dataclasses import replace
from functools import partial

import numpy as np

from vidtag.learners.calibrating import calibrate, choose_thresholds
from vidtag.learners.folds import TrainingSet
from vidtag.learners.novelty import fit_familiarity
from vidtag.scoring import Predictor, Scorer
from vidtag.scoring.calibration import sigmoid
from vidtag.scoring.prior import NameScorer

MARGIN_BAGS = 60
MARGIN_QUANTILE = 0.75
UNLIKELY = -4.0  # differences among lower log odds change no decision


def assemble(
    evidence: list[tuple[Scorer, np.ndarray]], data: TrainingSet, embedding: tuple[int, int] | None
) -> tuple[Predictor, np.ndarray]:
    """The predictor, and the probabilities of each training video from a calibration that did not see it.

    Each scorer comes with its (videos, tags) held-out scores. `data` holds the bags before scaling.
    """
    sources = tuple(source for source, _ in evidence)
    scores = np.stack([held_out for _, held_out in evidence], axis=1, dtype=np.float32)
    familiarity, doubt = None, np.zeros(data.Y.shape, np.float32)
    if embedding:
        means = np.array([bag[:, slice(*embedding)].mean(axis=0, dtype=np.float32) for bag in data.bags])
        familiarity, doubt = fit_familiarity(means, data.Y, data.folds)

    fit = partial(calibrate, named=isinstance(sources[-1], NameScorer), strangers=embedding is not None)
    probabilities = np.full(data.Y.shape, np.nan)
    for train, test in data.folds:
        calibration, untagged = fit(scores[train], data.Y[train])
        logits = calibration.logits(np.where(np.isnan(scores[test]), untagged, scores[test]))
        probabilities[test] = sigmoid(logits - doubt[test])
    probabilities[np.isnan(scores).all(axis=2).any(axis=1)] = np.nan  # no learner was tested on these

    predictor = Predictor(
        sources,
        fit(scores, data.Y)[0],
        choose_thresholds(probabilities),
        float(np.median([len(bag) for bag in data.bags])),
        embedding,
        familiarity,
    )
    return replace(predictor, margin=_margin(predictor, data)), probabilities


def _margin(predictor: Predictor, data: TrainingSet) -> float:
    """By how much a part of a video tends to beat the whole, for the likeliest of the tags that it lacks."""
    rows = np.flatnonzero(~data.Y.all(axis=1))
    excess = [0.0]
    for row in rows[:: len(rows) // MARGIN_BAGS + 1]:
        whole, part, _ = predictor.logits(data.bags[row])
        tag = np.where(data.Y[row], -np.inf, part).argmax()
        excess.append(max(0, part[tag] - max(whole[tag], UNLIKELY)))
    return float(np.quantile(excess, MARGIN_QUANTILE))
