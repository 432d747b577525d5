"""Find the exact times of those rough edges that a result shows."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from vidtag.bags import Bag

if TYPE_CHECKING:
    from vidtag.shots.sampler import Sample


def rough_edges(bag: Bag, edges: Iterable[float]) -> list[float]:
    """Those of the edges that only decoding can place. Asking this loads no decoder."""
    return [edge for edge in edges if ((bag.gaps[:, 0] < edge) & (edge < bag.gaps[:, 1])).any()]


def locate(
    path: Path,
    bag: Bag,
    edges: Iterable[float],
    *,
    threads: int = 1,
    heartbeat: Callable[[], None] = lambda: None,
) -> dict[float, float]:
    """The exact time of each edge between the spans of a bag's keyframes."""
    from vidtag.shots.reader import Reader

    located = {edge: edge for edge in edges}
    if rough := sorted(rough_edges(bag, located)):
        gaps = bag.gaps[np.searchsorted(bag.gaps[:, 0], rough) - 1]
        reader = Reader(path, "cuts", threads=threads, short_side=None, heartbeat=heartbeat)
        for edge, samples in zip(rough, reader.samples_in_gaps(gaps), strict=True):
            if len(samples) > 1 and (index := _edge_among(samples, edge)):
                located[edge] = round(samples[index].time, 3)
    return located


def _edge_among(samples: Sequence[Sample], rough: float) -> int | None:
    """The first sample after a cut, or else after the change from a picture at rest or to one."""
    from vidtag.shots.boundaries import find_boundaries
    from vidtag.shots.change import Looks, Sensitivity, changed_cells

    if cuts := find_boundaries(samples)[0]:
        return min(cuts, key=lambda index: abs(samples[index].time - rough))
    looks = Looks.of(*(sample.sketch for sample in samples))
    unlike_first = np.flatnonzero(changed_cells(looks[:1], looks) >= Sensitivity.cells)
    unlike_last = np.flatnonzero(changed_cells(looks[-1:], looks) >= Sensitivity.cells)
    if not (unlike_first.size and unlike_last.size):
        return None
    leaves, settles = int(unlike_first[0]), int(unlike_last[-1]) + 1
    rests = samples[leaves - 1].time - samples[0].time, samples[-1].time - samples[settles].time
    return None if max(rests) < 0.1 else leaves if rests[0] > rests[1] else settles
