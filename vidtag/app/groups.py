"""Groups of similar videos, with names from the built-in vocabulary: a way in when there are no labels."""

from typing import NamedTuple

import numpy as np

from vidtag.app.library import Stack
from vidtag.scoring.scorer import unit

_MOST_GROUPS = 24
_SAMPLE = 2000
_ITERATIONS = 12
_NAMES = 3


class Group(NamedTuple):
    names: list[str]
    """Best first; none without an encoder that reads words."""
    keyframes: np.ndarray
    """The most typical of each of its videos, and then the rest."""


def find_groups(stack: Stack, vocabulary: tuple[list[str], np.ndarray] | None) -> list[Group]:
    """k-means on keyframes. Groups that fill whole videos come before those of stray frames."""
    rng, vectors = np.random.default_rng(0), stack.vectors
    sample = vectors[np.sort(rng.permutation(len(vectors))[:_SAMPLE])]
    mean = sample.mean(axis=0) * (1 - 1 / len(sample))  # leaves a lone keyframe its direction
    points = unit(sample - mean)
    size = min(round(np.sqrt(len(points) / 1.5)), _MOST_GROUPS)
    centres = _spherical_k_means(points, size, rng)
    likeness = vectors @ centres.T - mean @ centres.T
    nearest = likeness.argmax(axis=1)
    members = []
    for number in np.unique(nearest):
        inside = np.flatnonzero(nearest == number)
        ranked = inside[np.argsort(-likeness[inside, number], kind="stable")]
        firsts = np.sort(np.unique(stack.owners[ranked], return_index=True)[1])
        members.append(np.append(ranked[firsts], np.delete(ranked, firsts)))
    sizes = np.diff(stack.offsets)
    members.sort(
        key=lambda rows: -np.sum((np.bincount(stack.owners[rows], minlength=len(sizes)) / sizes) ** 2)
    )
    if vocabulary is None:
        return [Group([], keyframes) for keyframes in members]
    words, directions = vocabulary
    typical = np.array([vectors[rows[:_SAMPLE]].mean(axis=0) for rows in members])
    return list(map(Group, _names(words, (typical - mean / 2) @ directions.T), members, strict=True))


def _spherical_k_means(points: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """Unit centres, started by k-means++. Importing scikit-learn's would hold up the first page."""
    centres, distances = points[:1], np.full(len(points), np.inf)
    while len(centres) < size:
        distances = np.minimum(distances, np.maximum(1 - points @ centres[-1], 1e-9))
        centres = np.vstack([centres, points[rng.choice(len(points), p=distances / distances.sum())]])
    for _ in range(_ITERATIONS):
        centres = unit(np.eye(size, dtype=np.float32)[(points @ centres.T).argmax(axis=1)].T @ points)
    return centres


def _names(words: list[str], matches: np.ndarray) -> list[list[str]]:
    """No two groups get the same first name: it goes to the one that matches it best."""
    names: dict[int, list[str]] = {}
    for group in np.argsort(-matches.max(axis=1)):
        taken = {first for first, *_ in names.values()}
        names[group] = [words[n] for n in np.argsort(-matches[group]) if words[n] not in taken][:_NAMES]
    return [names[group] for group in range(len(matches))]
