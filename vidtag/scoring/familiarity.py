"""Doubt a tag for pictures that are unlike all of its examples."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Familiarity:
    """A learner only tells its tags apart, so it would give an unrelated video the least unlikely one."""

    prototypes: np.ndarray
    """(e, tags) the mean embedding of each tag's videos."""
    lowest: np.ndarray
    """(tags,) the similarity to the prototype below which doubt begins."""
    slope: np.ndarray
    """(tags,) log odds lost for each unit of similarity below that."""

    def doubt(self, similarity: np.ndarray) -> np.ndarray:
        return self.slope * np.maximum(0, self.lowest - similarity)
