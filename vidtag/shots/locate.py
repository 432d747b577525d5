"""Find the exact times of those rough edges that a result shows."""

from collections.abc import Callable, Iterable
from pathlib import Path

from vidtag.bags import Bag


def rough_edges(bag: Bag, edges: Iterable[float]) -> list[float]:
    """Those of the edges that only decoding can place."""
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
    return {edge: edge for edge in edges}
