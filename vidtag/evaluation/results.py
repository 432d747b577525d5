"""What an evaluation found, and how that follows from the predictions. An undefined figure is NaN."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from vidtag.jobs.dataset import Examples
from vidtag.measures import TagFigures, measures, standard_errors, tag_figures
from vidtag.model import Model
from vidtag.text import tag_key
from vidtag.trust import interval

_CRITICAL_KEYFRAMES = 6


@dataclass(frozen=True)
class Estimate:
    mean: float
    """Over all scored videos together, whichever fold they were in."""
    spread: float
    """Its standard error."""


@dataclass(frozen=True)
class TagEstimate(TagFigures):
    ap_spread: float
    ap_low: float
    """With `ap_high`, a 95% interval."""
    ap_high: float


@dataclass(frozen=True)
class Keyframe:
    """The keyframe of a video that looks most like a tag."""

    path: Path
    time: float
    probability: float
    thumbnail: bytes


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
    """The videos that were scored. One with time ranges is listed once for each of its stretches."""
    Y: np.ndarray
    """(videos, tags) bool: their labels."""
    known: np.ndarray
    """(videos, tags) bool: where there is a label. Other pairs count in no figure."""
    results: list[LearnerResult]
    """In the order asked for."""
    best: LearnerResult
    """The one with the highest mAP."""
    suspects: list[Suspect]
    """By the best learner; most suspect first."""
    critical: dict[str, list[Keyframe]]
    """For each tag, the keyframes that the best learner scores highest, each from another of its examples."""
    is_saved_model: bool
    """If so, those examples are among the scored videos; otherwise they are training videos."""
    notes: list[str]
    """What was left out, and what may flatter the figures. Each was also logged as a warning."""
    failed: list[tuple[Path, str]]
    """Videos that could not be read, and why."""


class Predictions:
    """What models say about examples. Each array is (examples, tags); NaN where no model has scored one."""

    def __init__(self, dataset: Examples) -> None:
        self.dataset = dataset
        self.proba, self.peak = np.full((2, *dataset.Y.shape), np.nan)
        self.chosen = np.zeros(dataset.Y.shape, bool)
        self.keyframe = np.zeros(dataset.Y.shape, int)
        """The keyframe that looks most like the tag. `peak` is its probability."""

    def add(self, model: Model, rows: Iterable[int]) -> Predictions:
        """Take the model's own scores, never the labels that it remembers."""
        column_of = {tag_key(tag): column for column, tag in enumerate(model.tags)}
        ours = [column for column, tag in enumerate(self.dataset.tags) if tag_key(tag) in column_of]
        theirs = [column_of[tag_key(self.dataset.tags[column])] for column in ours]
        for row in rows:
            prediction = model.predict(self.dataset.bags[row])
            self.proba[row, ours] = prediction.scores[theirs]
            self.chosen[row, ours] = prediction.chosen[theirs]
            self.keyframe[row, ours] = prediction.keyframes.argmax(axis=0)[theirs]
            self.peak[row, ours] = prediction.keyframes.max(axis=0)[theirs]
        return self

    def result(self, learner: str, rows: np.ndarray, columns: np.ndarray, seed: int) -> LearnerResult:
        """AP is taken over all folds at once: in a fold with one example, even guessing scores well."""
        dataset, block = self.dataset, np.ix_(rows, columns)
        Y, proba, chosen, known = (
            each[block] for each in (dataset.Y, self.proba, self.chosen, dataset.known)
        )
        errors, ap_errors = standard_errors(Y, proba, chosen, known, dataset.groups[rows], seed)
        by_tag = tag_figures([dataset.tags[column] for column in columns], Y, proba, chosen, known)
        tags = []
        for figures, error in zip(by_tag, ap_errors, strict=True):
            low, high = interval(figures.ap, figures.examples)
            tags.append(TagEstimate(**vars(figures), ap_spread=error, ap_low=low, ap_high=high))
        means = measures(Y, proba, chosen, known)
        return LearnerResult(
            learner, {name: Estimate(means[name], errors[name]) for name in means}, tags, proba
        )

    def suspects(self, columns: np.ndarray) -> list[Suspect]:
        """Videos with a label that was both decided against and thought less likely than not.

        The least likely set of such labels comes first, so a tag swapped for another outranks one slip.
        """
        dataset = self.dataset
        likelihood = np.where(dataset.Y, self.proba, 1 - self.proba)
        doubted = dataset.known & (self.chosen != dataset.Y) & (likelihood < 0.5)
        doubted &= np.isin(np.arange(len(dataset.tags)), columns)
        order = np.argsort(np.prod(likelihood, axis=1, where=doubted), kind="stable")
        listed: dict[Path, Suspect] = {}
        for row in order[doubted[order].any(axis=1)]:
            video = dataset.videos[row]
            doubts = listed.setdefault(video.path, Suspect(video.path, list(video.tags), [])).doubts
            for column in sorted(np.flatnonzero(doubted[row]).tolist(), key=likelihood[row].__getitem__):
                tag, keyframe = dataset.tags[column], self._keyframe(row, column)
                kind: Literal["wrong", "missing"] = "wrong" if dataset.Y[row, column] else "missing"
                if not any((each.tag, each.kind) == (tag, kind) for each in doubts):
                    probability = float(self.proba[row, column])
                    doubts.append(Doubt(tag, kind, probability, keyframe.time, keyframe.thumbnail))
        return list(listed.values())

    def critical(self, column: int) -> list[Keyframe]:
        """What has been learned of a tag, as Figure 2 of the relaxed-MIL paper shows it."""
        examples = np.flatnonzero(self.dataset.Y[:, column] & ~np.isnan(self.peak[:, column]))
        best = examples[np.argsort(-self.peak[examples, column], kind="stable")]
        return [self._keyframe(row, column) for row in best[:_CRITICAL_KEYFRAMES]]

    def _keyframe(self, row: int, column: int) -> Keyframe:
        bag, number = self.dataset.bags[row], self.keyframe[row, column]
        time, probability = float(bag.keyframes.times[number]), float(self.peak[row, column])
        return Keyframe(self.dataset.videos[row].path, time, probability, bag.thumbnails[number])
