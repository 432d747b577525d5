"""All that is kept of one video: the only thing that crosses from pixels and sound to learning."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

Status = Literal["ok", "partial", "error"]


@dataclass(frozen=True, eq=False)
class Timeline:
    """When n instances were taken, and the m spans of time that they stand for.

    Times are seconds from the first displayed frame. An instance stands for several spans when the same
    picture comes back. The spans of keyframes tile the video; others may overlap or leave gaps.
    """

    times: np.ndarray = field(default_factory=lambda: np.empty(0))
    """(n,) ascending."""
    spans: np.ndarray = field(default_factory=lambda: np.empty((0, 2)))
    """(m, 2) start and end, by start."""
    rows: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))
    """(m,) the instance that stands for each span."""


@dataclass(frozen=True, eq=False)
class Track:
    """One kind of evidence about a video: at least one vector, each with its place in time."""

    vectors: np.ndarray
    """(n, d) float16."""
    timeline: Timeline


@dataclass(frozen=True, eq=False)
class Bag:
    """A video's facts, and its tracks by name. An error bag has neither keyframes nor tracks."""

    status: Status
    message: str | None = None
    digest: str = ""
    """Hash of the file's content: equal for duplicate files."""
    duration: float = 0.0
    width: int = 0
    height: int = 0
    frame_rate: float = 0.0
    recorded: str | None = None
    """When recording began, in ISO 8601, if the file says."""
    keyframes: Timeline = field(default_factory=Timeline)
    """Also the timeline of every track of picture features."""
    tracks: Mapping[str, Track] = field(default_factory=dict)
    """Any may be missing: a silent video has no `sound`."""
    thumbnails: tuple[bytes, ...] = ()
    """One small JPEG for each keyframe, if they were asked for."""
    cuts: np.ndarray = field(default_factory=lambda: np.empty(0))
    """Start of every shot but the first."""
    gaps: np.ndarray = field(default_factory=lambda: np.empty((0, 2)))
    """(k, 2) stretches that were not decoded. Each holds an edge between spans, whose time is thus rough."""
    steady: bool = False
    """The camera stands still for most of the video."""
    at_rest: np.ndarray = field(default_factory=lambda: np.empty(0, bool))
    """For each span of the keyframes, whether nothing moves in most of it."""
    located: Mapping[float, float] = field(default_factory=dict)
    """From the rough time of each edge that was asked for to its exact time."""
