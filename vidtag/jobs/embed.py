"""Videos as arrays, for a program of the user's own."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

import numpy as np

from vidtag.bags import Bag, Status
from vidtag.extraction.batch import extract
from vidtag.extraction.settings import ResourceOptions, Resources
from vidtag.features import choose
from vidtag.scan import Paths, find_videos


@dataclass(frozen=True, eq=False)
class TimedVectors:
    """One track of a video: n vectors, which stand for m spans of time. Times are in seconds."""

    vectors: np.ndarray
    """(n, d) float32."""
    times: np.ndarray
    """(n,) when each was taken."""
    spans: np.ndarray
    """(m, 2) start and end. A picture that comes back has one vector and several spans."""
    rows: np.ndarray
    """(m,) the vector that stands for each span."""


@dataclass(frozen=True, eq=False)
class Embedding:
    """One video's tracks, by the name of their feature. After an error there are none."""

    path: str
    status: Status
    message: str | None
    duration: float | None
    tracks: dict[str, TimedVectors]
    """A video may lack one: a silent film has no `sound`."""


def embed(
    *paths: Paths, features: str | None = None, **options: Unpack[ResourceOptions]
) -> Iterator[Embedding]:
    """Describe videos and folders on all cores, and yield the results in order."""
    found, resources = find_videos(paths), Resources(**options)
    return map(_embedding, found, extract(found, choose(features, resources.weights), resources), strict=True)


def _embedding(path: Path, bag: Bag) -> Embedding:
    tracks = {
        name: TimedVectors(track.vectors.astype(np.float32), **vars(track.timeline))
        for name, track in bag.tracks.items()
    }
    duration = None if bag.status == "error" else bag.duration
    return Embedding(str(path), bag.status, bag.message, duration, tracks)
