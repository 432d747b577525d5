"""What tagging says about a video. Times are seconds from the first displayed frame."""

from dataclasses import dataclass

import numpy as np

from vidtag.bags import Bag, Status


@dataclass(frozen=True)
class Segment:
    """A stretch of time in which a chosen tag is seen, and its best moment."""

    tag: str
    start: float
    end: float
    score: float
    best_time: float


@dataclass(frozen=True)
class TagResult:
    """One video's tags. After an error, `duration` is None and the rest is empty."""

    path: str
    status: Status
    message: str | None
    duration: float | None
    scores: dict[str, float]
    """A probability for every tag of the model, in the model's order."""
    tags: list[str]
    """The tags above their own thresholds, most probable first."""
    segments: list[Segment]
    """Time ranges of the chosen tags, by start."""


@dataclass(frozen=True, eq=False)
class TaggedVideo:
    """A result with the evidence behind it, for the outputs that show pictures or need the frame rate."""

    result: TagResult
    bag: Bag
    keyframe_scores: np.ndarray
    """(keyframes, tags) probabilities, in the order of `result.scores`."""
