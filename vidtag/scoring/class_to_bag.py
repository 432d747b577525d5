"""The fitted form of M-C2B, C2B and S-C2B."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from vidtag.scoring.distances import nearest, squared_distances, squared_lengths

FLOOR = 1e-4
"""Added to mean distances before their logarithm. The frames' total variance is about 1."""
RADIUS = 0.5


def project(bag: np.ndarray, limits: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Frames in the coordinates of `basis`. Those well beyond `RADIUS` come to lie on the unit sphere.

    In many dimensions, a frame that is closer to the centre than the others would be near every class.
    """
    projected = np.clip(bag, -limits, limits) @ basis
    return projected / np.sqrt(squared_lengths(projected) + RADIUS**2)[:, None]


@dataclass(frozen=True, eq=False)
class ClassToBagScorer:
    """Scores a bag Q by log D-(Q) - log D+(Q), for each tag.

    D+ is the mean of ‖(x - nearest frame of Q to x) U‖ over frames x of videos with the tag, and D- is the
    same over frames of videos without it. A keyframe is scored as a bag of its own.
    """

    limits: np.ndarray
    """(d,) features are clipped to ± these."""
    basis: np.ndarray
    """(d, k) for `project`. Everything below is in its coordinates."""
    frames: np.ndarray
    """(N, k) training frames."""
    shares: np.ndarray
    """(N,) their weights in the means: each video counts once, however long it is."""
    inside: tuple[np.ndarray, ...]
    """For each tag, the numbers of the frames that D+ averages over."""
    outside: tuple[np.ndarray, ...]
    """The same for D-."""
    metrics: tuple[np.ndarray, ...]
    """U for each tag: (k, r)."""
    squared: bool

    def score(self, bag: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        projected = project(bag, self.limits, self.basis)
        keyframes = np.zeros((len(bag), len(self.metrics)))
        for tag, metric, rows, n_inside in self._sides():
            for part, distances in squared_distances(projected @ metric, self.frames[rows] @ metric):
                keyframes[part, tag] = self._contrast(distances, rows, n_inside)
        return self.score_video(bag), keyframes

    def score_video(self, bag: np.ndarray) -> np.ndarray:
        projected = project(bag, self.limits, self.basis)
        edges = self.frames - projected[nearest(self.frames, projected)]
        scores = np.zeros(len(self.metrics))
        for tag, metric, rows, n_inside in self._sides():
            scores[tag] = self._contrast(squared_lengths(edges.take(rows, axis=0) @ metric), rows, n_inside)
        return scores

    def _sides(self) -> Iterator[tuple[int, np.ndarray, np.ndarray, int]]:
        """Each tag that has frames on both sides: its metric, those frames, and how many are inside."""
        for tag, (inside, outside) in enumerate(zip(self.inside, self.outside, strict=True)):
            if len(inside) and len(outside):
                yield tag, self.metrics[tag], np.concatenate([inside, outside]), len(inside)

    def _contrast(self, squares: np.ndarray, rows: np.ndarray, n_inside: int) -> np.ndarray:
        distances = squares if self.squared else np.sqrt(squares)
        shares = self.shares[rows]
        near, far = (
            distances[..., side] @ shares[side] / shares[side].sum()
            for side in (slice(n_inside), slice(n_inside, None))
        )
        return np.log((far + FLOOR) / (near + FLOOR))
