"""A scorer that sees some of the features, scaled as they were in training."""

from dataclasses import dataclass

import numpy as np

from vidtag.scoring.scorer import Scorer


@dataclass(frozen=True, eq=False)
class Scaling:
    """Picks columns of a bag, centres and scales them."""

    columns: np.ndarray
    mean: np.ndarray
    factor: np.ndarray

    def apply(self, bag: np.ndarray) -> np.ndarray:
        return ((bag[:, self.columns] - self.mean) * self.factor).astype(np.float32, order="C")


@dataclass(frozen=True, eq=False)
class View:
    scaling: Scaling
    scorer: Scorer

    def score(self, bag: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.scorer.score(self.scaling.apply(bag))
