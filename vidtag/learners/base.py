"""What every learner shares: the fold loop around its method, and scikit-learn's interface around that."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import ThreadpoolController

from vidtag.bags import Timeline, Track
from vidtag.decision import fitting
from vidtag.decision.folds import Fold, among
from vidtag.learners import cross_fitting
from vidtag.learners.checks import check_bags, check_blocks, check_groups, check_labels, check_seed
from vidtag.learners.cross_fitting import Trainer, TrainingSet
from vidtag.learners.preparation import fit_standardiser, within_budget
from vidtag.measures import measures
from vidtag.scoring.scorer import Scores, TrackScorer, Transform

THREADS = ThreadpoolController()
"""Linear algebra rounds differently on several threads, so a fit runs on one."""


class Learner(ClassifierMixin, BaseEstimator, ABC):
    """A method lists its `settings` and has a `_trainer`. `fit` puts the decision model around `cross_fit`.

    Bags are lists of (n_i, d) arrays. Y is (bags, tags) of 0, 1 and NaN for unknown, or (bags,) for one tag.

    Attributes:
        predictor_: All that is needed to score a bag.
        thresholds_: (tags,) the probability from which each tag is chosen.
        held_out_proba_: (bags, tags) probabilities from scorers and a calibration that saw nothing of the
            bag's group, or NaN where the other groups could not teach the tag.
    """

    random_state: int
    budget: ClassVar[tuple[int, int] | None] = None
    """The most videos and frames to train on, for a method whose cost grows faster than its input."""

    def settings(self) -> np.ndarray:
        """Check the parameters, and list the settings to choose from, a row each. The first is preferred."""
        return np.zeros(1)

    def _expansion(self, bags: list[np.ndarray], linear: bool) -> Transform | None:
        """What the scaled instances go through before the method sees them."""
        return None

    @abstractmethod
    def _trainer(self, data: TrainingSet) -> Trainer:
        """How to train on any part of the scaled `data`. Work that needs no labels is done here, once."""

    def cross_fit(
        self,
        bags: Sequence[np.ndarray],
        Y: np.ndarray,
        groups: np.ndarray,
        folds: Sequence[Fold],
        *,
        embedding: bool = False,
        linear: bool = False,
    ) -> tuple[TrackScorer, list[Scores]]:
        """The method's own scorer for one track, and each bag's scores when it is held out.

        Args:
            bags: (n_i, d) each, unscaled.
            Y: (bags, tags) 1, 0, or NaN for unknown. A tag without both a 1 and a 0 scores a constant 0.
            groups: (bags,) integers, equal for related bags.
            folds: Numbers of the bags to train on and to test. Settings are chosen on them too.
            embedding: The columns share one unit, as an embedding's do, and are scaled as a whole.
            linear: The columns are known to suit a linear scorer, as an embedding's also are.

        Returns:
            The scorer, and for each bag its (tags,) score and those of its instances, (n_i, tags). These come
            from a scorer and settings that no label of the bag's fold went into, and are on the scale of the
            final scorer. They are NaN where the fold could not learn the tag, or the bag was sampled out.
        """
        settings, seed = self.settings(), check_seed(self.random_state)
        with THREADS.limit(limits=1):
            standardiser = fit_standardiser(bags, embedding)
            labels = np.where(standardiser.factor.any(), Y, np.nan)  # identical videos teach nothing
            data = TrainingSet([standardiser.apply(bag) for bag in bags], labels, np.asarray(groups))
            transforms: tuple[Transform, ...] = (standardiser,)
            if expansion := self._expansion(data.bags, linear or embedding):
                transforms += (expansion,)
                data = replace(data, bags=list(map(expansion.apply, data.bags)))
            kept, sample = (
                within_budget(data, *self.budget, seed) if self.budget else (np.arange(len(bags)), data)
            )
            scorer, choice, tested = cross_fitting.cross_fit(
                self._trainer(sample),
                settings,
                sample,
                data.subset(kept).bags,
                among(kept, folds),
            )
        found, unknown = dict(zip(kept.tolist(), tested, strict=True)), np.full(data.Y.shape[1], np.nan)
        held_out = [
            found.get(row) or (unknown.copy(), np.tile(unknown, (size, 1)))
            for row, size in enumerate(data.sizes)
        ]
        return TrackScorer(transforms, scorer, choice.gain, choice.offset), held_out

    def fit(
        self,
        bags: Sequence[ArrayLike],
        Y: ArrayLike,
        *,
        groups: ArrayLike | None = None,
        blocks: dict[str, slice] | None = None,
    ) -> Self:
        """Learn the tags.

        Args:
            groups: (bags,) equal for bags that must not be tested against each other.
            blocks: The columns of each feature, from `vidtag.features.blocks`. Colour and texture are then
                learned apart from each encoder, and each tag weighs the results in its own way.
        """
        arrays = check_bags(bags)
        labels, related = check_labels(Y, len(arrays)), check_groups(groups, len(arrays))
        self._blocks = check_blocks(blocks, arrays[0].shape[1])
        videos = [self._tracks(bag)[0] for bag in arrays]
        fitted = fitting.fit(
            self, videos, labels, related, list(self._blocks), seed=check_seed(self.random_state)
        )
        self.predictor_, self.thresholds_ = fitted.predictor, fitted.thresholds
        self.held_out_proba_ = fitted.held_out
        self.n_features_in_ = arrays[0].shape[1]
        self.classes_ = [np.array([0, 1])] * labels.shape[1]
        self._one_dimensional = np.ndim(Y) == 1
        return self

    def predict_proba(self, bags: Sequence[ArrayLike]) -> np.ndarray:
        """(bags, tags) probabilities."""
        probabilities = [video for video, _, _ in self._predictions(bags)]
        return np.reshape(probabilities, (-1, len(self.thresholds_)))

    def predict_keyframe_proba(self, bags: Sequence[ArrayLike]) -> list[np.ndarray]:
        """(n_i, tags) probabilities for each bag."""
        return [keyframes for _, _, keyframes in self._predictions(bags)]

    def predict(self, bags: Sequence[ArrayLike]) -> np.ndarray:
        """0 or 1, in the shape of the Y that `fit` was given."""
        chosen = (self.predict_proba(bags) >= self.thresholds_).astype(int)
        return chosen[:, 0] if self._one_dimensional else chosen

    def score(self, bags: Sequence[ArrayLike], Y: ArrayLike) -> float:
        """Mean average precision over the tags that occur in Y; NaN if none does."""
        probabilities = self.predict_proba(bags)
        labels = check_labels(Y, *probabilities.shape)
        return measures(labels, probabilities, probabilities >= self.thresholds_)["mAP"]

    def _predictions(self, bags: Sequence[ArrayLike]) -> list[tuple[np.ndarray, Timeline, np.ndarray]]:
        check_is_fitted(self)
        return [self.predictor_.predict(*self._tracks(bag)) for bag in check_bags(bags, self.n_features_in_)]

    def _tracks(self, bag: np.ndarray) -> tuple[dict[str, Track], Timeline]:
        """A bare array has no times, so each instance lasts a second."""
        rows = np.arange(len(bag))
        timeline = Timeline(rows + 0.5, np.column_stack([rows, rows + 1.0]), rows)
        return {name: Track(bag[:, columns], timeline) for name, columns in self._blocks.items()}, timeline
