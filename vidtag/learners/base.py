"""What every learner shares: input checks, scaling, the name prior, calibration and thresholds."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import average_precision_score
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import ThreadpoolController

from vidtag.learners import cross_fitting
from vidtag.learners.assembly import assemble
from vidtag.learners.checks import check_bags, check_columns, check_groups, check_labels, check_seed
from vidtag.learners.cross_fitting import Fold, Scores, Trainer
from vidtag.learners.folds import TrainingSet, make_folds, testable
from vidtag.learners.naming import fit_names
from vidtag.learners.preparation import fit_standardiser, within_budget
from vidtag.learners.scaling import embedding_columns, mean_embeddings, scalings
from vidtag.learners.twins import join_twins
from vidtag.scoring import NamePrior, Scorer
from vidtag.scoring.scorer import TrackScorer, Transform
from vidtag.scoring.view import Scaling, View

log = logging.getLogger(__name__)

MIN_EXAMPLES = 2
"""With fewer, none of a tag's examples can be held out while another is learned from."""
N_FOLDS = 5

THREADS = ThreadpoolController()
"""Linear algebra rounds differently on several threads, so the shared steps of a fit run on one."""


class Learner(ClassifierMixin, BaseEstimator, ABC):
    """Bags are lists of (n_i, d) arrays; Y is (bags, tags) of 0 and 1, or (bags,) for one tag.

    Attributes:
        predictor_: All that is needed to score a bag.
        thresholds_: (tags,) the probability from which each tag is chosen.
        held_out_proba_: (bags, tags) probabilities from scorers and a calibration that saw nothing of the
            bag's group. A row is NaN where the learner sampled the bag out, or nothing could be held out.
    """

    random_state: int

    budget: ClassVar[tuple[int, int] | None] = None
    """The most videos and frames to train on, for a method whose cost grows faster than its input."""

    def settings(self) -> np.ndarray:
        """Check the parameters, and list the settings to choose from, a row each. The first is preferred."""
        return np.zeros(1)

    def _expansion(self, bags: list[np.ndarray], embedding: bool) -> Transform | None:
        """What the scaled instances go through before the method sees them."""
        return None

    @abstractmethod
    def _trainer(self, data: cross_fitting.TrainingSet) -> Trainer:
        """How to train on any part of the scaled `data`. Work that needs no labels is done here, once."""

    def cross_fit(
        self,
        bags: Sequence[np.ndarray],
        Y: np.ndarray,
        groups: np.ndarray,
        folds: Sequence[Fold],
        *,
        embedding: bool = False,
    ) -> tuple[TrackScorer, list[Scores]]:
        """The method's own scorer for one track, and each bag's scores when it is held out.

        Args:
            bags: (n_i, d) each, unscaled.
            Y: (bags, tags) 1, 0, or NaN for unknown. A tag without both a 1 and a 0 scores a constant 0.
            groups: (bags,) integers, equal for related bags.
            folds: Numbers of the bags to train on and to test. Settings are chosen on them too.
            embedding: The vectors have unit length, and are scaled as a whole, not column by column.

        Returns:
            The scorer, and for each bag its (tags,) score and those of its instances, (n_i, tags). These come
            from a scorer and settings that no label of the bag's fold went into, and are on the scale of the
            final scorer. They are NaN where the fold could not learn the tag, or the bag was sampled out.
        """
        settings, seed = self.settings(), check_seed(self.random_state)
        with THREADS.limit(limits=1):
            data = cross_fitting.TrainingSet(list(bags), np.asarray(Y, float), np.asarray(groups))
            transforms: tuple[Transform, ...] = (fit_standardiser(data.bags, embedding),)
            scaled = [transforms[0].apply(bag) for bag in data.bags]
            if expansion := self._expansion(scaled, embedding):
                transforms += (expansion,)
                scaled = np.split(expansion.apply(np.concatenate(scaled)), np.cumsum(data.sizes)[:-1])
            kept, sample = np.arange(len(scaled)), cross_fitting.TrainingSet(scaled, data.Y, data.groups)
            if self.budget:
                kept, sample = within_budget(sample, *self.budget, seed)
            among = [
                (np.isin(kept, rows).nonzero()[0], np.isin(kept, test).nonzero()[0]) for rows, test in folds
            ]
            scorer, choice, tested = cross_fitting.cross_fit(
                self._trainer(sample),
                settings,
                sample,
                [scaled[row] for row in kept],
                [fold for fold in among if all(map(len, fold))],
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
        prior: NamePrior | None = None,
    ) -> Self:
        """Learn the tags.

        Args:
            groups: (bags,) equal for bags that must not be tested against each other.
            blocks: The columns of each feature, from `vidtag.features.blocks`. Colour and texture are then
                learned apart from each encoder, and each tag weighs the results in its own way.
            prior: What the tags' names say, from `vidtag.names.name_prior`.
        """
        arrays = check_bags(bags)
        labels = check_labels(Y, len(arrays))
        check_columns(arrays[0].shape[1], labels.shape[1], blocks, prior)
        related = check_groups(groups, len(arrays))
        embedding = embedding_columns(blocks, arrays[0].shape[1])
        with THREADS.limit(limits=1):
            views = scalings(arrays, blocks, prior)
            if embedding:
                related = join_twins(mean_embeddings(arrays, embedding), labels, related)

        data = self._split(arrays, labels, related)
        validated = testable(labels, data.folds).any()
        if not validated:
            log.warning("No tag can be tested: that takes videos with it, and without it, from two groups.")
            data = self._split(arrays, labels, np.arange(len(arrays)))
        evidence = [self._fit_view(scaling, data) for scaling in views]
        with THREADS.limit(limits=1):
            if prior:
                evidence.append(fit_names(prior, data))
            self.predictor_, held_out = assemble(evidence, data, embedding)

        self.held_out_proba_ = held_out if validated else np.full_like(held_out, np.nan)
        self.thresholds_ = self.predictor_.thresholds
        self.n_features_in_ = arrays[0].shape[1]
        self.classes_ = [np.array([0, 1])] * labels.shape[1]
        self._one_dimensional = np.ndim(Y) == 1
        return self

    def _fit_view(self, scaling: Scaling, data: TrainingSet) -> tuple[Scorer, np.ndarray]:
        with THREADS.limit(limits=1):
            bags = [scaling.apply(bag) for bag in data.bags]
        scorer, held = self.cross_fit(bags, data.Y, data.groups, data.folds, embedding=bags[0].shape[1] > 256)
        scores = np.array([video for video, _ in held])
        if not scaling.factor.any():  # all videos are the same here, so scores differ by fold alone
            scores = np.zeros(data.Y.shape)
        elif not testable(data.Y, data.folds).any():  # one example a tag
            scores = np.array([scorer.score(bag)[0] for bag in bags])
        return View(scaling, scorer), scores

    def _split(self, bags: list[np.ndarray], Y: np.ndarray, groups: np.ndarray) -> TrainingSet:
        return TrainingSet(bags, Y, groups, make_folds(Y, groups, N_FOLDS, check_seed(self.random_state)))

    def predict_proba(self, bags: Sequence[ArrayLike]) -> np.ndarray:
        """(bags, tags) probabilities."""
        probabilities = [self.predictor_.predict(bag)[0] for bag in self._checked(bags)]
        return np.reshape(probabilities, (-1, len(self.thresholds_)))

    def predict_keyframe_proba(self, bags: Sequence[ArrayLike]) -> list[np.ndarray]:
        """(n_i, tags) probabilities for each bag."""
        return [self.predictor_.predict(bag)[1] for bag in self._checked(bags)]

    def predict(self, bags: Sequence[ArrayLike]) -> np.ndarray:
        """0 or 1, in the shape of the Y that `fit` was given."""
        chosen = (self.predict_proba(bags) >= self.thresholds_).astype(int)
        return chosen[:, 0] if self._one_dimensional else chosen

    def score(self, bags: Sequence[ArrayLike], Y: ArrayLike) -> float:
        """Mean average precision over the tags that occur in Y; NaN if none does."""
        probabilities = self.predict_proba(bags)
        labels = check_labels(Y, *probabilities.shape)
        present = labels.any(axis=0)
        return float(
            average_precision_score(labels[:, present], probabilities[:, present])
            if present.any()
            else np.nan
        )

    def _checked(self, bags: Sequence[ArrayLike]) -> list[np.ndarray]:
        check_is_fitted(self)
        return check_bags(bags, self.n_features_in_)
