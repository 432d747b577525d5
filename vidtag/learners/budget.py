"""Keep learners whose cost grows faster than their input within a fixed number of videos and frames."""

import logging

import numpy as np

from vidtag.learners.folds import TrainingSet
from vidtag.scoring.distances import thin

log = logging.getLogger(__name__)

KEPT_EXAMPLES = 20
"""A sample holds this many videos with each tag, and as many without it, where it has the room."""


def within_budget(data: TrainingSet, videos: int, frames: int, seed: int) -> tuple[np.ndarray, TrainingSet]:
    """Which videos are kept, and those videos with their folds. The longest lose frames first."""
    rng = np.random.default_rng(seed)
    order = rng.permutation(len(data.bags))
    sides = np.hstack([data.Y, ~data.Y])[order]
    place = np.where(sides, sides.cumsum(axis=0, dtype=np.int32), len(order)).min(axis=1)
    kept = np.sort(order[np.argsort(np.minimum(place, KEPT_EXAMPLES + 1), kind="stable")[:videos]])
    folds = [
        (np.flatnonzero(np.isin(kept, train)), np.flatnonzero(np.isin(kept, test)))
        for train, test in data.folds
    ]
    bags = thin_bags([data.bags[i] for i in kept], frames, rng)
    used, given = sum(map(len, bags)), sum(map(len, data.bags))
    if used < given:
        log.info(
            f"This learner trains on a sample: {used:,} of {given:,} keyframes, from {len(kept):,} of "
            f"{len(order):,} videos. The relaxed-mil learner is made for large collections."
        )
    return kept, TrainingSet(bags, data.Y[kept], data.groups[kept], [f for f in folds if all(map(len, f))])


def thin_bags(bags: list[np.ndarray], frames: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Shorten the longest bags until about `frames` are left in all. Each keeps at least one."""
    sizes = np.sort([len(bag) for bag in bags])
    shorter = np.cumsum(sizes) - sizes
    most = max(1, int(((frames - shorter) // np.arange(len(sizes), 0, -1)).max()))
    return [thin(bag, most, rng.random()) for bag in bags]
