"""What every learner shares: input checks, scaling, the name prior, calibration and thresholds."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.metrics import average_precision_score
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import threadpool_limits

from vidtag.features import CLASSIC
from vidtag.learners.assembly import assemble
from vidtag.learners.checks import check_bags, check_groups, check_labels
from vidtag.learners.folds import TrainingSet, make_folds, testable
from vidtag.learners.naming import fit_names
from vidtag.learners.scaling import scalings
from vidtag.scoring import NamePrior, Scorer
from vidtag.scoring.view import View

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
        given = check_groups(groups, len(arrays))
        data = TrainingSet(arrays, labels, given, make_folds(labels, given, N_FOLDS, self.random_state))
        validated = testable(labels, data.folds).any()
        if not validated:
            apart = np.arange(len(arrays))
            data = TrainingSet(arrays, labels, apart, make_folds(labels, apart, N_FOLDS, self.random_state))
        with threadpool_limits(1):
            views = scalings(arrays, blocks, prior)
        sources, scores = [], []
        for scaling in views:
            scorer, held_out = self._fit(replace(data, bags=[scaling.apply(bag) for bag in arrays]))
            sources.append(View(scaling, scorer))
            scores.append(held_out)
        missing = np.isnan(scores).all(axis=(0, 2))
        encoders = [
            block.indices(arrays[0].shape[1])[:2]
            for name, block in (blocks or {}).items()
            if name not in CLASSIC
        ]
        with threadpool_limits(1):
            if prior:
                names, held_out = fit_names(prior, data)
                sources.append(names)
                scores.append(held_out)
            stacked = np.stack(scores, axis=1, dtype=np.float32)
            self.stacked_ = stacked
            self.predictor_, self.held_out_proba_ = assemble(
                sources, stacked, data, encoders[0] if encoders else None
            )
        self.held_out_proba_[missing | (not validated)] = np.nan
        self.thresholds_ = self.predictor_.thresholds
        self.n_features_in_ = arrays[0].shape[1]
        self._one_dimensional = np.ndim(Y) == 1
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
