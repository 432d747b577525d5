"""Groups of similar videos, with names from the built-in vocabulary: a way in when there are no labels."""

import warnings
from typing import NamedTuple

import numpy as np

from vidtag.app.library import Stack

_MOST_GROUPS = 24
_SAMPLE = 2000
_NAMES = 3


class Group(NamedTuple):
    names: list[str]
    """Best first; none without an encoder that reads words."""
    keyframes: np.ndarray
    """One for each of its videos, the most typical first."""


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9)


def find_groups(stack: Stack, vocabulary: tuple[list[str], np.ndarray] | None) -> list[Group]:
    """k-means on keyframes, largest group first. A video is in each group that one of its keyframes is in."""
    from scipy.cluster.vq import kmeans2

    rng, vectors = np.random.default_rng(0), stack.looks
    sample = vectors[np.sort(rng.permutation(len(vectors))[:_SAMPLE])]
    mean = sample.mean(axis=0) * (1 - 1 / len(sample))  # leaves a lone keyframe its direction
    points = unit(sample - mean)
    size = min(round(np.sqrt(len(points) / 1.5)), _MOST_GROUPS)
    with warnings.catch_warnings(action="ignore"):  # of groups that stay empty
        centres = unit(kmeans2(points, points[_far_apart(points, size, rng)], minit="matrix")[0])
    likeness = vectors @ centres.T - mean @ centres.T
    nearest = likeness.argmax(axis=1)
    members = []
    for number in np.unique(nearest):
        inside = np.flatnonzero(nearest == number)
        ranked = inside[np.argsort(-likeness[inside, number], kind="stable")]
        members.append(ranked[np.sort(np.unique(stack.owners[ranked], return_index=True)[1])])
    members.sort(key=len, reverse=True)
    if vocabulary is None:
        return [Group([], keyframes) for keyframes in members]
    words, directions = vocabulary
    typical = np.array(
        [vectors[keyframes[: max(len(keyframes) // 2, 4)]].mean(axis=0) for keyframes in members]
    )
    return list(map(Group, _names(words, (typical - mean / 2) @ directions.T), members))


def _far_apart(points: np.ndarray, size: int, rng: np.random.Generator) -> list[int]:
    """k-means++ for unit vectors. SciPy's takes seconds on this many columns."""
    chosen, distances = [0], np.full(len(points), np.inf)
    while len(chosen) < size:
        distances = np.minimum(distances, np.maximum(1 - points @ points[chosen[-1]], 1e-9))
        chosen.append(int(rng.choice(len(points), p=distances / distances.sum())))
    return chosen


def _names(words: list[str], matches: np.ndarray) -> list[list[str]]:
    """No two groups get the same first name."""
    from scipy.optimize import linear_sum_assignment

    firsts = linear_sum_assignment(matches, maximize=True)[1]
    ranked = [
        dict.fromkeys([first, *np.argsort(-row)[:_NAMES]]) for first, row in zip(firsts, matches, strict=True)
    ]
    return [[words[column] for column in columns][:_NAMES] for columns in ranked]
