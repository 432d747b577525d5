"""What every learner shares: input checks, scaling, the name prior, calibration and thresholds."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.utils.validation import check_is_fitted

from vidtag.learners.checks import check_bags, check_groups, check_labels
from vidtag.learners.folds import TrainingSet, make_folds
from vidtag.scoring import NamePrior, Predictor, Scorer
from vidtag.scoring.predictor import sigmoid
from vidtag.scoring.view import Scaling, View

MIN_EXAMPLES = 2
N_FOLDS = 5


class Learner(BaseEstimator, ABC):
    """Bags are lists of (n_i, d) arrays; Y is (bags, tags) of 0 and 1, or (bags,) for one tag."""

    random_state: int

    @abstractmethod
    def _fit(self, data: TrainingSet) -> tuple[Scorer, np.ndarray]:
        """The scorer, and (bags, tags) scores of each bag by a scorer that saw nothing of its group.

        Held-out scores may be NaN. `fit` calls this once for each view of the features.
        """

    def fit(
        self,
        bags: Sequence[ArrayLike],
        Y: ArrayLike,
        *,
        groups: ArrayLike | None = None,
        blocks: dict[str, slice] | None = None,
        prior: NamePrior | None = None,
    ) -> Self:
        arrays = check_bags(bags)
        labels = check_labels(Y, len(arrays))
        numbers = check_groups(groups, len(arrays))
        self.n_features_in_ = arrays[0].shape[1]
        self._one_dimensional = np.ndim(Y) == 1
        frames = np.concatenate(arrays, dtype=np.float64)
        spread = frames.std(axis=0)
        factor = np.divide(
            1, spread * np.sqrt(max(1, (spread > 0).sum())), out=np.zeros_like(spread), where=spread > 0
        )
        scaling = Scaling(np.arange(len(factor)), frames.mean(axis=0), factor)
        folds = make_folds(labels, numbers, N_FOLDS, self.random_state)
        scorer, held = self._fit(TrainingSet([scaling.apply(b) for b in arrays], labels, numbers, folds))
        centre, size = np.nanmean(held, axis=0), np.nanstd(held, axis=0) + 1e-9
        weights, bias = np.zeros(labels.shape[1]), np.zeros(labels.shape[1])
        for tag in range(labels.shape[1]):
            known = ~np.isnan(held[:, tag])
            z = (held[known, tag] - centre[tag]) / size[tag]
            model = LogisticRegression(C=10).fit(np.r_[z, 0, 0][:, None], np.r_[labels[known, tag], 0, 1])
            weights[tag] = max(model.coef_[0, 0], 0.01) / size[tag]
            bias[tag] = model.intercept_[0] - weights[tag] * centre[tag]
        self.thresholds_ = np.full(labels.shape[1], 0.5)
        self.held_out_proba_ = sigmoid(held * weights + bias)
        self.predictor_ = Predictor((View(scaling, scorer),), weights[None], bias, self.thresholds_)
        return self

    def predict_proba(self, bags: Sequence[ArrayLike]) -> np.ndarray:
        """(bags, tags) probabilities."""
        check_is_fitted(self)
        return np.array([self.predictor_.predict(bag)[0] for bag in check_bags(bags, self.n_features_in_)])

    def predict_keyframe_proba(self, bags: Sequence[ArrayLike]) -> list[np.ndarray]:
        """(n_i, tags) probabilities for each bag."""
        check_is_fitted(self)
        return [self.predictor_.predict(bag)[1] for bag in check_bags(bags, self.n_features_in_)]

    def predict(self, bags: Sequence[ArrayLike]) -> np.ndarray:
        """0 or 1, in the shape of the Y that `fit` was given."""
        chosen = (self.predict_proba(bags) >= self.thresholds_).astype(int)
        return chosen[:, 0] if self._one_dimensional else chosen

    def score(self, bags: Sequence[ArrayLike], Y: ArrayLike) -> float:
        """Mean average precision over the tags."""
        return float(average_precision_score(check_labels(Y, len(bags)), self.predict_proba(bags)))
