"""Evidence from the names of the tags."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class NamePrior:
    """Scores keyframes by how well their image embedding matches each tag's name."""

    start: int
    stop: int
    names: np.ndarray

    def score(self, bag: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        keyframes = bag[:, self.start : self.stop] @ self.names.T
        return keyframes.mean(axis=0), keyframes
