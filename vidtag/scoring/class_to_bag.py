"""The fitted form of M-C2B, C2B and S-C2B."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from vidtag.scoring.distances import nearest, squared_distances, squared_lengths

FLOOR = 1e-4
"""Added to mean distances before their logarithm. The frames' total variance is about 1."""


@dataclass(frozen=True, eq=False)
class ClassToBagScorer:
    """Scores a bag Q by log D-(Q) - log D+(Q), for each tag.

    D+ is the mean of ‖(x - nearest frame of Q to x) U‖ over frames x of videos with the tag, and D- is the
    same over frames of videos without it. A keyframe is scored as a bag of its own.
    """

    limits: np.ndarray
    """(d,) features are clipped to ± these."""
    basis: np.ndarray
    """(d, k) principal axes. Everything below is in their coordinates."""
    frames: np.ndarray
    """(N, k) training frames."""
    inside: tuple[np.ndarray, ...]
    """For each tag, the numbers of the frames that D+ averages over."""
    outside: tuple[np.ndarray, ...]
    """The same for D-."""
    metrics: tuple[np.ndarray, ...]
    """U for each tag: (k, r)."""
    squared: bool

    def score(self, bag: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        projected = np.clip(bag, -self.limits, self.limits) @ self.basis
        keyframes = np.zeros((len(bag), len(self.metrics)))
        for tag, metric, rows, n_inside in self._sides():
            for part, distances in squared_distances(projected @ metric, self.frames[rows] @ metric):
                keyframes[part, tag] = self._contrast(distances, n_inside)
        return self.score_video(bag), keyframes

    def score_video(self, bag: np.ndarray) -> np.ndarray:
        projected = np.clip(bag, -self.limits, self.limits) @ self.basis
        edges = self.frames - projected[nearest(self.frames, projected)]
        scores = np.zeros(len(self.metrics))
        for tag, metric, rows, n_inside in self._sides():
            scores[tag] = self._contrast(squared_lengths(edges.take(rows, axis=0) @ metric), n_inside)
        return scores

    def _sides(self) -> Iterator[tuple[int, np.ndarray, np.ndarray, int]]:
        """Each tag that has frames on both sides: its metric, those frames, and how many are inside."""
        for tag, (inside, outside) in enumerate(zip(self.inside, self.outside, strict=True)):
            if len(inside) and len(outside):
                yield tag, self.metrics[tag], np.concatenate([inside, outside]), len(inside)

    def _contrast(self, squares: np.ndarray, n_inside: int) -> np.ndarray:
        distances = squares if self.squared else np.sqrt(squares)
        near, far = distances[..., :n_inside].mean(axis=-1), distances[..., n_inside:].mean(axis=-1)
        return np.log((far + FLOOR) / (near + FLOOR))
