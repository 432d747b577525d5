"""Make the tags' names a source of evidence beside the learner."""

import numpy as np

from vidtag.learners.folds import TrainingSet
from vidtag.learners.separation import choose_settings
from vidtag.scoring.prior import NamePrior, NameScorer, without_shared

ALPHAS = np.array([1.0, 0.25, 0.0])


def fit_names(prior: NamePrior, data: TrainingSet) -> tuple[NameScorer, np.ndarray]:
    """The scorer for the names, and its (videos, tags) scores.

    Each tag chooses only over how many keyframes to average, and whether to discount what all names share.
    """
    n_tags = data.Y.shape[1]
    names = np.tile(np.hstack([without_shared(prior.names), prior.names]), len(ALPHAS))
    alpha = np.repeat(ALPHAS, 2 * n_tags)
    every = NameScorer(prior.columns, names, alpha)
    scores = np.array([every.score(bag)[0].reshape(-1, n_tags) for bag in data.bags], np.float32)
    best, chosen = choose_settings(scores, data.Y, data.folds)
    kept = best * n_tags + np.arange(n_tags)
    return NameScorer(prior.columns, names.take(kept, axis=1), alpha[kept]), chosen
