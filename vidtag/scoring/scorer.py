"""What every fitted learner provides, and the scaling that goes around each method's own scorer."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

Scores = tuple[np.ndarray, np.ndarray]
"""Of an (n, d) bag: (tags,) for the video and (n, tags) for its instances."""


def unit(vectors: np.ndarray) -> np.ndarray:
    """Each row at a length of 1. A row of zeros stays."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-6)


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -logits))


class Scorer(Protocol):
    """Uncalibrated scores: higher is more likely. An instance scores as a video that shows nothing else."""

    def score(self, bag: np.ndarray) -> Scores: ...

    def instances(self, x: np.ndarray) -> np.ndarray:
        """(n, tags) of (n, d) instances, which may come from many videos."""
        ...


class PoolingScorer(ABC):
    """A method's own scorer, on scaled instances: it scores each, and then pools those of a video."""

    @abstractmethod
    def instances(self, x: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def pool(self, bag: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """(tags,) from a bag and its instances' scores."""

    def score(self, bag: np.ndarray) -> Scores:
        scores = self.instances(bag)
        return self.pool(bag, scores), scores

    def score_all(self, bags: Sequence[np.ndarray]) -> list[Scores]:
        """`score` of each bag, in one pass over the training instances that a scorer holds."""
        ends = np.cumsum([len(bag) for bag in bags])
        pieces = np.split(self.instances(np.concatenate(bags)), ends[:-1])
        return [(self.pool(bag, scores), scores) for bag, scores in zip(bags, pieces, strict=True)]


class Transform(Protocol):
    def apply(self, x: np.ndarray) -> np.ndarray: ...


@dataclass(frozen=True, eq=False)
class Standardiser:
    """Centres and scales each column, and clips the result to ±`limits` if there are any."""

    mean: np.ndarray
    factor: np.ndarray
    limits: np.ndarray | None

    def apply(self, x: np.ndarray) -> np.ndarray:
        scaled = (x - self.mean) * self.factor
        if self.limits is not None:
            np.clip(scaled, -self.limits, self.limits, out=scaled)
        return scaled.astype(np.float32, copy=False)


@dataclass(frozen=True, eq=False)
class TrackScorer:
    """A `Scorer` of a track's raw vectors: transforms, a method's scorer, and a scale for each tag."""

    transforms: tuple[Transform, ...]
    scorer: PoolingScorer
    gain: np.ndarray
    """(tags,) 0 for a tag that could not be learned."""
    offset: np.ndarray

    def score(self, bag: np.ndarray) -> Scores:
        video, instances = self.scorer.score(self._transformed(bag))
        return self.gain * video + self.offset, self.gain * instances + self.offset

    def instances(self, x: np.ndarray) -> np.ndarray:
        return self.gain * self.scorer.instances(self._transformed(x)) + self.offset

    def _transformed(self, x: np.ndarray) -> np.ndarray:
        for transform in self.transforms:
            x = transform.apply(x)
        return x
