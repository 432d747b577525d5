"""Bags as a method takes them: scaled, and within the number of videos and frames that it can afford."""

import logging
from collections.abc import Sequence

import numpy as np

from vidtag.learners.cross_fitting import TrainingSet
from vidtag.scoring.distances import squared_distances, thin
from vidtag.scoring.scorer import Standardiser

log = logging.getLogger(__name__)

CLIP = 3.0
"""In standard deviations. One wild feature would otherwise put a frame far from every other."""
KEPT_EXAMPLES = 20
"""A sample holds this many videos with each tag, and as many without it, where it has the room."""


def fit_standardiser(bags: Sequence[np.ndarray], embedding: bool) -> Standardiser:
    """To a mean of 0 and a total variance of 1, with every bag counting once.

    An embedding is scaled as a whole. Other columns have units of their own, so each gets the same variance.
    """
    origin = bags[0][0].astype(float)  # makes a constant column's variance exactly zero
    first, second = np.zeros((2, len(origin)))
    for bag in bags:
        offsets = bag - origin
        first += offsets.sum(axis=0) / len(bag)
        second += np.einsum("ij,ij->j", offsets, offsets) / len(bag)
    mean = first / len(bags)
    variance = np.maximum(0, second / len(bags) - mean**2)
    if embedding:
        whole = np.full(len(mean), (variance.sum() or np.inf) ** -0.5, np.float32)
        return Standardiser((origin + mean).astype(np.float32), whole, None)
    varying = int(np.count_nonzero(variance)) or 1
    factor = np.where(variance > 0, variance * varying, np.inf) ** -0.5
    return Standardiser(origin + mean, factor, np.full(len(mean), CLIP / np.sqrt(varying), np.float32))


def sample_of(data: TrainingSet, videos: int, frames: int, seed: int) -> tuple[np.ndarray, TrainingSet]:
    """Which videos are kept, and those videos. Rare tags are kept first; the longest videos lose frames."""
    rng = np.random.default_rng(seed)
    order = rng.permutation(len(data.bags))
    sides = np.hstack([data.Y == 1, data.Y == 0])[order]
    place = np.where(sides, np.minimum(sides.cumsum(axis=0), KEPT_EXAMPLES + 1), KEPT_EXAMPLES + 2).min(
        axis=1
    )
    kept = np.sort(order[np.argsort(place, kind="stable")[:videos]])
    sample = TrainingSet(thin_bags(data.subset(kept).bags, frames, rng), data.Y[kept], data.groups[kept])
    return kept, sample


def within_budget(data: TrainingSet, videos: int, frames: int, seed: int) -> tuple[np.ndarray, TrainingSet]:
    """`sample_of`, and a word to the user if that is not everything."""
    kept, sample = sample_of(data, videos, frames, seed)
    used, given = sample.sizes.sum(), data.sizes.sum()
    if used < given:
        log.info(
            f"This learner trains on a sample: {used:,} of {given:,} keyframes, from {len(kept):,} of "
            f"{len(data.bags):,} videos. The relaxed-mil learner is made for large collections."
        )
    return kept, sample


def thin_bags(bags: list[np.ndarray], frames: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Shorten the longest bags until about `frames` are left in all. Each keeps at least one."""
    sizes = np.sort([len(bag) for bag in bags])
    shorter = np.cumsum(sizes) - sizes
    most = max(1, int(((frames - shorter) // np.arange(len(sizes), 0, -1)).max()))
    return [thin(bag, most, rng.random()) for bag in bags]


def typical_squared_distance(frames: np.ndarray) -> float:
    """The median over pairs of frames that differ: the unit of kernel widths."""
    some = thin(frames, 1000)
    distances = np.concatenate([piece for _, piece in squared_distances(some, some)])
    apart = distances[distances > 1e-5]
    return float(np.median(apart)) if len(apart) else 1.0
