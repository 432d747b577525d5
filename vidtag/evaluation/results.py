"""What an evaluation found. A figure that is not defined is NaN."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from vidtag.measures import TagFigures


@dataclass(frozen=True)
class Estimate:
    mean: float
    """Over all scored videos together, whichever fold they were in."""
    spread: float
    """Standard deviation over the folds or, for a single test set, over bootstrap samples."""


@dataclass(frozen=True)
class TagEstimate(TagFigures):
    ap_spread: float


@dataclass(frozen=True, eq=False)
class LearnerResult:
    learner: str
    measures: dict[str, Estimate]
    tags: list[TagEstimate]
    proba: np.ndarray
    """(videos, tags) in the order of `Evaluation.paths` and `Evaluation.tags`."""


@dataclass(frozen=True)
class Doubt:
    """A tag on which the learner and the labels disagree, and the keyframe that looks most like the tag."""

    tag: str
    kind: Literal["wrong", "missing"]
    """What the label would be if the learner were right."""
    probability: float
    time: float
    thumbnail: bytes


@dataclass(frozen=True)
class Suspect:
    """A video whose labels are worth a second look."""

    path: Path
    tags: list[str]
    doubts: list[Doubt]


@dataclass(frozen=True, eq=False)
class Evaluation:
    method: str
    """How the figures were obtained, in a sentence."""
    folds: int
    """1 for a single test set."""
    features: tuple[str, ...]
    tags: list[str]
    paths: list[Path]
    """The videos that were scored."""
    Y: np.ndarray
    """(videos, tags) bool: their labels."""
    results: list[LearnerResult]
    """In the order asked for."""
    best: LearnerResult
    """The one with the highest mAP."""
    suspects: list[Suspect]
    """By the best learner; most suspect first."""
    notes: list[str]
    """What was left out, and what may flatter the figures. Each was also logged as a warning."""
    failed: list[tuple[Path, str]]
    """Videos that could not be read, and why."""
