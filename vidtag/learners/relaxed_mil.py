"""Relaxed multiple-instance learning (Ulges, Schulze and Breuel)."""

from dataclasses import replace
from numbers import Integral, Real

import numpy as np

from vidtag.learners.backprop import train_network
from vidtag.learners.base import THREADS, Learner
from vidtag.learners.checks import InputError
from vidtag.learners.folds import TrainingSet
from vidtag.learners.linear import train_linear
from vidtag.learners.radial import radial_units
from vidtag.learners.selection import learnable
from vidtag.learners.separation import choose_settings
from vidtag.scoring import Scorer
from vidtag.scoring.radial import RadialScorer

ALPHAS = (1.0, 0.5, 0.25, 0.1, 0.0)
NARROW = 256  # with no more features than this, tags are seldom linearly separable


class RelaxedMIL(Learner):
    """Trains on, and averages, the fraction α of a video's keyframes that score highest (section 4.2).

    Args:
        alpha: The critical fraction. None chooses it for each tag by grouped cross-validation; 0 is strict
            MIL (one keyframe a video) and 1 is supervised learning (all of them).
        hidden_units: The size of each tag's network; the paper's has 5. 0 is a linear scorer, solved in
            closed form. None is too, but puts radial basis units before it if there are few features.
        loss: What a network minimises: the paper's "squared" error, or the "log" loss.
        weight_decay: How strongly weights are pulled to zero.
    """

    def __init__(
        self,
        alpha: float | None = None,
        hidden_units: int | None = None,
        loss: str = "squared",
        weight_decay: float = 0.5,
        random_state: int = 0,
    ) -> None:
        self.alpha = alpha
        self.hidden_units = hidden_units
        self.loss = loss
        self.weight_decay = weight_decay
        self.random_state = random_state

    def _fit(self, data: TrainingSet) -> tuple[Scorer, np.ndarray]:
        self._check_settings()
        with THREADS.limit(limits=1):
            if self.hidden_units is not None or data.bags[0].shape[1] > NARROW:
                return self._cross_validate(data)
            units = radial_units(data.bags, self.random_state)
            scorer, held_out = self._cross_validate(replace(data, bags=[units.apply(b) for b in data.bags]))
            return RadialScorer(units, scorer), held_out

    def _cross_validate(self, data: TrainingSet) -> tuple[Scorer, np.ndarray]:
        alphas = np.array(ALPHAS if self.alpha is None else [self.alpha], float)
        n_bags, n_tags = data.Y.shape
        held = np.full((n_bags, len(alphas), n_tags), np.nan, np.float32)
        for train, test in data.folds:
            part = data.subset(train)
            scorer = self._train(part.bags, np.tile(part.Y, len(alphas)), np.repeat(alphas, n_tags))
            unlearned = np.where(learnable(part.Y), 0, np.nan)
            for index in test:
                held[index] = scorer.score(data.bags[index])[0].reshape(len(alphas), n_tags) + unlearned
        best, chosen = choose_settings(held, data.Y, data.folds)
        return self._train(data.bags, data.Y, alphas[best]), chosen

    def _train(self, bags: list[np.ndarray], Y: np.ndarray, alpha: np.ndarray) -> Scorer:
        if not self.hidden_units:
            return train_linear(bags, Y, alpha, self.weight_decay)
        squared = self.loss == "squared"
        return train_network(
            bags,
            Y,
            alpha,
            self.weight_decay,
            units=self.hidden_units,
            squared=squared,
            seed=self.random_state,
        )

    def _check_settings(self) -> None:
        if not (self.alpha is None or (isinstance(self.alpha, Real) and 0 <= self.alpha <= 1)):
            raise InputError(f"alpha is {self.alpha!r}. Give a fraction from 0 to 1, or None to choose one.")
        if not (
            self.hidden_units is None or (isinstance(self.hidden_units, Integral) and self.hidden_units >= 0)
        ):
            raise InputError(f"hidden_units is {self.hidden_units!r}. Give a whole number, or None.")
        if self.loss not in (("squared", "log") if self.hidden_units else ("squared",)):
            raise InputError(f"loss is {self.loss!r}. Give 'squared', or 'log' together with hidden_units.")
        if not (isinstance(self.weight_decay, Real) and 0 < self.weight_decay < np.inf):
            raise InputError(f"weight_decay is {self.weight_decay!r}. Give a number above 0.")
