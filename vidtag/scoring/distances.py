"""Distances between frames, and the fitted forms of the methods that rank by them: M-C2B and SML."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from vidtag.scoring.scorer import PoolingScorer

PIECE = 1 << 19
"""Most distances held at once."""


def squared_lengths(rows: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", rows, rows)


def squared_distances(rows: np.ndarray, columns: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
    """Some of the rows at a time, with their squared distance to every one of `columns`."""
    lengths = squared_lengths(columns)
    step = max(64, PIECE // len(columns))
    for start in range(0, len(rows), step):
        part = slice(start, start + step)
        distances = (-2 * rows[part]) @ columns.T
        distances += lengths
        distances += squared_lengths(rows[part])[:, None]
        yield part, np.maximum(distances, 0, out=distances)


def nearest(frames: np.ndarray, bag: np.ndarray) -> np.ndarray:
    """For each of `frames`, the index of the nearest frame of `bag`."""
    return np.concatenate([distances.argmin(axis=1) for _, distances in squared_distances(frames, bag)])


def thin(bag: np.ndarray, most: int, offset: float = 0.5) -> np.ndarray:
    """At most that many frames, evenly spaced. `offset`, from 0 to below 1, says where the first is."""
    if len(bag) <= most:
        return bag
    return bag[((np.arange(most) + offset) * len(bag) / most).astype(int)]


def same_columns(matrix: np.ndarray) -> list[np.ndarray]:
    """The numbers of the columns, in sets of equal ones."""
    sets: dict[bytes, list[int]] = {}
    for number, column in enumerate(matrix.T):
        sets.setdefault(column.tobytes(), []).append(number)
    return [np.array(numbers) for numbers in sets.values()]


def project(x: np.ndarray, basis: np.ndarray, radius: float) -> np.ndarray:
    """Frames in the coordinates of `basis`. Those well beyond `radius` come to lie on the unit sphere.

    In many dimensions, a frame that is closer to the centre than the others would be near every class.
    """
    projected = x @ basis
    return projected / np.sqrt(squared_lengths(projected) + radius**2)[:, None]


@dataclass(frozen=True, eq=False)
class ClassToBagScorer(PoolingScorer):
    """Scores a bag Q by log D-(Q) - log D+(Q), or by -D+(Q) alone, for each tag.

    D+ is the mean of ‖(x - nearest frame of Q to x) U‖ over frames x of videos with the tag, and D- is the
    same over frames of videos without it.
    """

    basis: np.ndarray
    """(d, k) for `project`. Everything below is in its coordinates."""
    radius: float
    frames: np.ndarray
    """(N, k) training frames."""
    shares: np.ndarray
    """(N,) their weights in the means: each video counts once, however long it is."""
    inside: tuple[np.ndarray, ...]
    """For each tag, the numbers of the frames that D+ averages over."""
    outside: tuple[np.ndarray, ...]
    """The same for D-. With none, the score is -D+."""
    metrics: tuple[np.ndarray, ...]
    """U for each tag: (k, r)."""
    squared: bool
    floor: float
    """Added to mean distances before their logarithm."""

    def instances(self, x: np.ndarray) -> np.ndarray:
        projected = project(x, self.basis, self.radius)
        scores = np.zeros((len(x), len(self.metrics)))
        for tag, metric, rows in self._classes():
            for part, squares in squared_distances(projected @ metric, self.frames[rows] @ metric):
                scores[part, tag] = self._from_distances(squares, rows, len(self.inside[tag]))
        return scores

    def pool(self, bag: np.ndarray, scores: np.ndarray) -> np.ndarray:
        projected = project(bag, self.basis, self.radius)
        edges = self.frames - projected[nearest(self.frames, projected)]
        video = np.zeros(len(self.metrics))
        for tag, metric, rows in self._classes():
            squares = squared_lengths(edges.take(rows, axis=0) @ metric)
            video[tag] = self._from_distances(squares, rows, len(self.inside[tag]))
        return video

    def _classes(self) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """Each tag that has examples, its metric, and its frames: first those inside, then those outside."""
        for tag, (inside, outside) in enumerate(zip(self.inside, self.outside, strict=True)):
            if len(inside):
                yield tag, self.metrics[tag], np.concatenate([inside, outside])

    def _from_distances(self, squares: np.ndarray, rows: np.ndarray, n_inside: int) -> np.ndarray:
        distances, shares = squares if self.squared else np.sqrt(squares), self.shares[rows]
        near = distances[..., :n_inside] @ shares[:n_inside] / shares[:n_inside].sum()
        if n_inside == len(rows):
            return -near
        far = distances[..., n_inside:] @ shares[n_inside:] / shares[n_inside:].sum()
        return np.log((far + self.floor) / (near + self.floor))


@dataclass(frozen=True, eq=False)
class NeighbourScorer(PoolingScorer):
    """A keyframe scores the share of its nearest training frames that have the tag; a video, their mean."""

    basis: np.ndarray
    """(d, k)"""
    frames: np.ndarray
    """(N, k) training frames, in the coordinates of `basis`."""
    labels: np.ndarray
    """(N, tags) 1 or 0, or NaN where a frame is no neighbour for that tag."""
    neighbours: int

    def instances(self, x: np.ndarray) -> np.ndarray:
        projected, known = x @ self.basis, ~np.isnan(self.labels)
        scores = np.zeros((len(x), known.shape[1]))
        for tags in same_columns(known):
            rows = known[:, tags[0]]
            labels, count = self.labels[np.ix_(rows, tags)], min(self.neighbours, rows.sum())
            for part, distances in squared_distances(projected, self.frames[rows]) if count else ():
                closest = distances.argpartition(count - 1, axis=1)[:, :count]
                scores[part, tags] = labels[closest].mean(axis=1)
        return scores

    def pool(self, bag: np.ndarray, scores: np.ndarray) -> np.ndarray:
        return scores.mean(axis=0)
