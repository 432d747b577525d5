"""Distances between frames, in pieces of bounded size."""

from collections.abc import Iterator

import numpy as np

PIECE = 1 << 21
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
