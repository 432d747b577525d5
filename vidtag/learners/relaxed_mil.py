"""Relaxed multiple-instance learning (Ulges, Schulze and Breuel)."""

import numpy as np

from vidtag.learners.base import Learner
from vidtag.learners.folds import TrainingSet
from vidtag.scoring.network import NetworkScorer


class RelaxedMIL(Learner):
    def __init__(self, alpha: float | None = None, random_state: int = 0) -> None:
        self.alpha = alpha
        self.random_state = random_state

    def _fit(self, data: TrainingSet) -> tuple[NetworkScorer, np.ndarray]:
        means = np.array([bag.mean(axis=0) for bag in data.bags])

        def train(rows: np.ndarray) -> np.ndarray:
            X, Y = means[rows], data.Y[rows]
            return np.linalg.solve(X.T @ X + np.eye(X.shape[1]), X.T @ (Y - Y.mean(axis=0)))

        held = np.full(data.Y.shape, np.nan)
        for rows, test in data.folds:
            held[test] = means[test] @ train(rows)
        return NetworkScorer(train(np.arange(len(means))), np.zeros(data.Y.shape[1])), held
