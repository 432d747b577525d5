"""Join fitted scorers into a predictor, using their held-out scores."""

from dataclasses import replace

import numpy as np

from vidtag.learners.calibrating import calibrate, choose_thresholds
from vidtag.learners.folds import TrainingSet
from vidtag.learners.novelty import fit_familiarity
from vidtag.learners.separation import choose_settings
from vidtag.scoring import NamePrior, Predictor, Scorer
from vidtag.scoring.calibration import sigmoid
from vidtag.scoring.prior import NameScorer

NAME_ALPHAS = np.array([1.0, 0.25, 0.0])
MARGIN_BAGS = 100
MARGIN_QUANTILE = 0.9


def fit_names(prior: NamePrior, data: TrainingSet) -> tuple[NameScorer, np.ndarray]:
    """The scorer for the tags' names and its scores. It learns only over how many keyframes to average."""
    n_tags = data.Y.shape[1]
    every = NameScorer(prior.columns, np.tile(prior.names, len(NAME_ALPHAS)), np.repeat(NAME_ALPHAS, n_tags))
    scores = np.array([every.score(bag)[0].reshape(-1, n_tags) for bag in data.bags], np.float32)
    best, chosen = choose_settings(scores, data.Y, data.folds)
    return NameScorer(prior.columns, prior.names, NAME_ALPHAS[best]), chosen


def assemble(
    sources: list[Scorer], scores: np.ndarray, data: TrainingSet, embedding: tuple[int, int] | None
) -> tuple[Predictor, np.ndarray]:
    """The predictor, and the probabilities of each training video from a calibration that did not see it.

    `scores` is (videos, sources, tags), held out, and `data` holds the bags before scaling.
    """
    familiarity, doubt = None, np.zeros(1)
    if embedding:
        means = np.array([bag[:, slice(*embedding)].mean(axis=0, dtype=np.float32) for bag in data.bags])
        familiarity, doubt = fit_familiarity(means, data.Y, data.folds)

    logits = np.full(data.Y.shape, np.nan)
    for train, test in data.folds:
        calibration, blank = calibrate(scores[train], data.Y[train])
        logits[test] = calibration.logits(np.where(np.isnan(scores[test]), blank, scores[test]))
    probabilities = sigmoid(np.nan_to_num(logits) - doubt)
    probabilities[np.isnan(logits)] = np.nan

    predictor = Predictor(
        tuple(sources),
        calibrate(scores, data.Y)[0],
        choose_thresholds(probabilities),
        embedding,
        familiarity,
        float(np.median([len(bag) for bag in data.bags])),
    )
    return replace(predictor, margin=_margin(predictor, data)), probabilities


def _margin(predictor: Predictor, data: TrainingSet) -> float:
    """By how much the best part of an untagged video beats the whole, in all but the rarest cases."""
    excess = [np.zeros(1)]
    for index in range(0, len(data.bags), -(-len(data.bags) // MARGIN_BAGS)):
        whole, part, _ = predictor.logits(data.bags[index])
        excess.append((part - whole)[~data.Y[index]])
    return max(0.0, float(np.quantile(np.concatenate(excess), MARGIN_QUANTILE)))
