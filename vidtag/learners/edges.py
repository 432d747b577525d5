"""The rows of M-C2B's matrices A and B, kept as pairs of frame numbers."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from vidtag.scoring.distances import nearest

MAX_EDGES = 40_000
MAX_TARGETS = 400
BLOCK = 4096


@dataclass(frozen=True, eq=False)
class Edges:
    """Iterating gives `frames[sources] - frames[targets]`, a block of rows at a time."""

    frames: np.ndarray
    sources: np.ndarray
    targets: np.ndarray

    def __len__(self) -> int:
        return len(self.sources)

    def __iter__(self) -> Iterator[np.ndarray]:
        for start in range(0, len(self), BLOCK):
            part = slice(start, start + BLOCK)
            yield self.frames.take(self.sources[part], axis=0) - self.frames.take(self.targets[part], axis=0)


def link(
    frames: np.ndarray,
    bounds: np.ndarray,
    groups: np.ndarray,
    sources: np.ndarray,
    bags: np.ndarray,
    rng: np.random.Generator,
) -> Edges:
    """Edges from each frame in `sources` to its nearest frame in each of `bags`, or a sample of them.

    Bag b is `frames[bounds[b] : bounds[b + 1]]`, and `groups` has each frame's group. No edge stays within a
    group: a video's distance to itself, or to its copy, says nothing about a tag.
    """
    starts, ends = [np.empty(0, int)], [np.empty(0, int)]
    bags = rng.permutation(bags)[:MAX_TARGETS]
    for bag in bags:
        first, last = bounds[bag], bounds[bag + 1]
        share = MAX_EDGES // len(bags)
        chosen = sources if len(sources) <= share else sources[rng.integers(len(sources), size=share)]
        chosen = chosen[groups[chosen] != groups[first]]
        if len(chosen):
            starts.append(chosen)
            ends.append(first + nearest(frames.take(chosen, axis=0), frames[first:last]))
    return Edges(frames, np.concatenate(starts), np.concatenate(ends))
