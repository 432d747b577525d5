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
    emphasis: np.ndarray | None = None
    """(k, columns) E: a row x becomes x + x Eᵀ E."""

    def apply(self, bag: np.ndarray) -> np.ndarray:
        scaled = ((bag.take(self.columns, axis=1) - self.mean) * self.factor).astype(np.float32)
        if self.emphasis is not None:
            scaled += (scaled @ self.emphasis.T) @ self.emphasis
        return scaled


@dataclass(frozen=True, eq=False)
class View:
    scaling: Scaling
    scorer: Scorer

    def score(self, bag: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.scorer.score(self.scaling.apply(bag))
