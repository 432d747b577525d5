"""What tagging says about a video. Times are seconds from the first displayed frame."""

from dataclasses import InitVar, dataclass, field
from typing import Literal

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


@dataclass(frozen=True, eq=False)
class ScoresOverTime:
    """A probability for each tag in each of m moments: the stretches in which no evidence changes."""

    tags: list[str]
    spans: np.ndarray
    """(m, 2) start and end. They tile the video."""
    times: np.ndarray
    """(m,) the instant that shows each moment best."""
    scores: np.ndarray
    """(m, tags)"""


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
    """The person's own labels, or else the tags above their thresholds; most probable first."""
    segments: list[Segment]
    """Time ranges of `tags`, by start."""
    source: Literal["label", "model"] = "model"
    """"label" if the person tagged this video. `tags` may then hold some that `scores` lacks."""
    recorded: str | None = None
    """When recording began, in ISO 8601, if the file says."""
    over_time: InitVar[ScoresOverTime | None] = None
    """An attribute but not a field, so that `dataclasses.asdict` gives plain data."""

    def __post_init__(self, over_time: ScoresOverTime | None) -> None:
        object.__setattr__(self, "over_time", over_time)


@dataclass(frozen=True, eq=False)
class TaggedVideo:
    """A result with the evidence behind it, for the outputs that show pictures or need the frame rate."""

    result: TagResult
    bag: Bag
    keyframe_scores: np.ndarray
    """(keyframes, tags) probabilities, in the order of `result.scores`."""
    labels: dict[str, bool] = field(default_factory=dict)
    """The tags that the person gave this video (True) or rejected (False). The others are guesses."""
