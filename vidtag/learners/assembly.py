"""Join fitted scorers into a predictor, using their held-out scores."""

from dataclasses import replace

import numpy as np

from vidtag.learners.calibrating import Kind, calibrate, choose_thresholds
from vidtag.learners.folds import TrainingSet
from vidtag.learners.novelty import fit_familiarity
from vidtag.learners.scaling import mean_embeddings
from vidtag.learners.selection import learnable
from vidtag.scoring import Predictor, Scorer
from vidtag.scoring.calibration import sigmoid
from vidtag.scoring.view import View

MARGIN_BAGS = 60
MARGIN_QUANTILES = (0.95, 0.75)  # without an embedding and with one, by which scenes are averaged
UNLIKELY = -4.0  # differences among lower log odds change no decision


def assemble(
    evidence: list[tuple[Scorer, np.ndarray]], data: TrainingSet, embedding: tuple[int, int] | None
) -> tuple[Predictor, np.ndarray]:
    """The predictor, and the probabilities of each training video from a calibration that did not see it.

    Each scorer comes with its (videos, tags) held-out scores. `data` holds the bags before scaling.
    """
    sources = tuple(source for source, _ in evidence)
    scores = np.stack([held_out for _, held_out in evidence], axis=1, dtype=np.float32)
    kinds = np.array([_kind(source, embedding) for source in sources])
    calibration, untagged = calibrate(scores, data.Y, kinds)

    familiarity, doubt = None, np.zeros(data.Y.shape, np.float32)
    if embedding:
        means = mean_embeddings(data.bags, embedding)
        sway = calibration.weighing.weights * np.nansum(np.abs(scores - untagged.astype(np.float32)), axis=0)
        about_look = kinds[sway.argmax(axis=0)] == Kind.PLAIN
        familiarity, doubt = fit_familiarity(means, data.Y, data.folds, exempt=about_look & learnable(data.Y))

    probabilities = np.full(data.Y.shape, np.nan)
    for train, test in data.folds:
        others, untagged = calibrate(scores[train], data.Y[train], kinds)
        logits = others.logits(np.where(np.isnan(scores[test]), untagged, scores[test]))
        probabilities[test] = sigmoid(logits - doubt[test])
    probabilities[np.any(np.isnan(scores).all(axis=2), axis=1)] = np.nan  # no learner was tested on these

    predictor = Predictor(
        sources,
        calibration,
        choose_thresholds(probabilities),
        float(np.median([len(bag) for bag in data.bags])),
        embedding,
        familiarity,
    )
    return replace(predictor, margin=_margin(predictor, data)), probabilities


def _kind(source: Scorer, embedding: tuple[int, int] | None) -> Kind:
    if not isinstance(source, View):
        return Kind.NAMES
    return Kind.ENCODER if embedding and source.scaling.columns[0] >= embedding[0] else Kind.PLAIN


def _margin(predictor: Predictor, data: TrainingSet) -> float:
    """By how much a part of a video tends to beat the whole, for the likeliest of the tags that it lacks."""
    rows = np.flatnonzero(~data.Y.all(axis=1))
    excess = [0.0]
    for row in rows[:: len(rows) // MARGIN_BAGS + 1]:
        whole, part, _ = predictor.logits(data.bags[row])
        tag = np.where(data.Y[row], -np.inf, part).argmax()
        excess.append(max(0, part[tag] - max(whole[tag], UNLIKELY)))
    return float(np.quantile(excess, MARGIN_QUANTILES[predictor.embedding is not None]))
