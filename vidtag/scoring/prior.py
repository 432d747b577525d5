"""Evidence from the names of the tags."""

from dataclasses import dataclass

import numpy as np

from vidtag.scoring.networks import top_mean

FEW_NAMES = 4  # one picture may well show all of so few


@dataclass(frozen=True, eq=False)
class NameScorer:
    """Scores keyframes by how well their image embedding matches each tag's name."""

    columns: tuple[int, int]
    names: np.ndarray
    """(e, tags) the direction of each name among image embeddings."""
    alpha: np.ndarray
    """(tags,) a video scores the mean of this fraction of its keyframes."""

    def score(self, bag: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        keyframes = bag[:, slice(*self.columns)] @ self.names
        return top_mean(keyframes, self.alpha), keyframes


@dataclass(frozen=True, eq=False)
class NamePrior:
    """What the text encoder knows before any video is seen."""

    columns: tuple[int, int]
    """First and past-the-last column of the image embedding."""
    names: np.ndarray
    """(e, tags) the direction of each name among image embeddings."""
    concepts: np.ndarray | None = None
    """(k, e) directions of everyday concepts. Learners see differences along these enlarged."""


def without_shared(names: np.ndarray) -> np.ndarray:
    """(e, tags) directions less most of their mean: a picture that matches all names alike matches none."""
    return names - names.mean(axis=1, keepdims=True) * max(0, 1 - FEW_NAMES / names.shape[1])
