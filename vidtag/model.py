"""A trained model, and tagging with it."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from vidtag import defaults, format1, model_file, scoring, thresholds
from vidtag import features as feature_table
from vidtag.bags import Bag
from vidtag.cells import split_tags
from vidtag.decision import words
from vidtag.decision.moments import View, moment_at, moments_of
from vidtag.decision.predictor import Linear, Predictor, Source, Stack
from vidtag.decision.scene import moments_at_rest
from vidtag.errors import VidtagError
from vidtag.extraction.batch import extract
from vidtag.extraction.settings import ResourceOptions, Resources
from vidtag.results import ScoresOverTime, TaggedVideo, TagResult
from vidtag.scan import Paths, find_videos
from vidtag.scoring import storage
from vidtag.segments import Said, added_up, labels_of, rounded, tags_and_segments
from vidtag.tag_names import blank_tags, described_tags
from vidtag.text import quoted, tag_key
from vidtag.thresholds import HeldOut

MAX_WORDS = 10_000


@dataclass(frozen=True, eq=False)
class Prediction:
    """What the model makes of a video, whatever the person said of it."""

    scores: np.ndarray
    """(tags,) probabilities."""
    chosen: np.ndarray
    """(tags,) bool."""
    keyframes: np.ndarray
    """(keyframes, tags) probabilities."""
    over_time: ScoresOverTime
    at_rest: np.ndarray
    """(moments,) bool."""


@dataclass(frozen=True, eq=False)
class Model:
    """Tags, how to score them, and every setting that shaped the features they were learned from."""

    tags: list[str]
    features: tuple[str, ...]
    fingerprint: str = field(repr=False)
    """Identifies the feature code and the encoders' weights."""
    learner: str
    predictor: Predictor | format1.Format1Predictor = field(repr=False)
    thresholds: dict[str, float] = field(repr=False)
    """The probability from which each tag is chosen."""
    blank: str | None = None
    """The last of `tags`, if that stands for none of the others."""
    seed: int = 0
    figures: list[dict[str, Any]] = field(default_factory=list, repr=False)
    """For each tag: `examples`, `counter_examples`, and cross-validated `precision`, `recall` and `ap`."""
    relies_on: dict[str, list[str]] = field(default_factory=dict, repr=False)
    """What tells each tag's videos from the others, most first: names of features, or "name"."""
    descriptions: dict[str, str] = field(default_factory=dict, repr=False)
    held_out: HeldOut | None = field(default=None, repr=False)
    trained_on: dict[str, Said] = field(default_factory=dict, repr=False)
    """What the person said of each training video, by its digest."""
    held_back: dict[str, Said] = field(default_factory=dict, repr=False)
    """The same for the videos of a test split."""
    unread: list[str] = field(default_factory=list, repr=False)
    """Training videos that could not be read. Not saved."""

    def tag(self, path: str | os.PathLike, **options: Unpack[ResourceOptions]) -> TagResult:
        """Tag one video. A file that cannot be read gives a result whose status is "error"."""
        if not isinstance(path, str | os.PathLike):
            raise VidtagError(f"`tag` takes one path, not {quoted(path)}. For several, use `tag_all`.")
        (video,) = self.tag_videos([Path(path)], Resources(**options))
        return video.result

    def tag_all(self, *paths: Paths, **options: Unpack[ResourceOptions]) -> Iterator[TagResult]:
        """Tag videos and folders on all cores, and yield the results in order."""
        return (video.result for video in self.tag_videos(find_videos(paths), Resources(**options)))

    def tag_videos(
        self, paths: Sequence[Path], resources: Resources, *, thumbnails: bool = False
    ) -> Iterator[TaggedVideo]:
        features = self.feature_set(resources.weights)
        bags = extract(paths, features, resources, thumbnails=thumbnails, edges=self._shown_edges)
        return map(self.tag_bag, paths, bags, strict=True)

    def tag_bag(self, path: Path, bag: Bag) -> TaggedVideo:
        if bag.status == "error":
            failure = TagResult(str(path), bag.status, bag.message, None, {}, [], [])
            return TaggedVideo(failure, bag, np.empty((0, 0)))
        found = self.predict(bag)
        said = added_up(each[bag.digest] for each in (self.trained_on, self.held_back) if bag.digest in each)
        scores = dict(zip(self.tags, map(rounded, found.scores.tolist()), strict=True))
        guesses = [self.tags[column] for column in np.flatnonzero(found.chosen)]
        tags, segments = tags_and_segments(
            scores, guesses, found.over_time, self.thresholds, said, self.blank, found.at_rest
        )
        labels = labels_of(said, self.tags, tags)
        result = TagResult(
            path=str(path),
            status=bag.status,
            message=bag.message,
            duration=bag.duration,
            scores=scores,
            tags=tags,
            segments=segments,
            source="label" if labels else "model",
            recorded=bag.recorded,
            over_time=found.over_time,
        )
        return TaggedVideo(result, bag, found.keyframes, labels)

    def predict(self, bag: Bag) -> Prediction:
        if isinstance(self.predictor, Predictor):
            scores, grid, moments = self.predictor.predict(bag.tracks, bag.keyframes)
        else:
            scores, keyframes = self.predictor.predict({name: t.vectors for name, t in bag.tracks.items()})
            grid, moments = moments_of([bag.keyframes]), keyframes[bag.keyframes.rows]
        scores, moments = (thresholds.with_blank(each, self.blank) for each in (scores, moments))
        chosen = thresholds.chosen(scores, self.thresholds, self.blank)
        spans = grid.spans
        if bag.located:
            spans = np.array([bag.located.get(edge, edge) for edge in spans.ravel().tolist()])
            spans = np.maximum.accumulate(spans).reshape(-1, 2)
        keyframes = moments[moment_at(grid.spans[:, 0], bag.keyframes.times)]
        over_time = ScoresOverTime(self.tags, spans, grid.times, moments)
        return Prediction(scores, chosen, keyframes, over_time, moments_at_rest(bag, grid, self.features))

    def score_keyframes(self, vectors: Mapping[str, np.ndarray]) -> np.ndarray:
        """(n, tags) probabilities of any videos' stacked keyframes, from each track's (n, d) vectors."""
        return thresholds.with_blank(self.predictor.instances(vectors), self.blank)

    def feature_set(self, weights: Path | None = None) -> feature_table.FeatureSet:
        """The features that describe new videos as the training videos were described."""
        return feature_table.restore(
            dict(zip(self.features, self.fingerprint.split("+"), strict=True)), weights
        )

    def with_thresholds(
        self, threshold: float | Mapping[str, float] | None = None, *, recall: float | None = None
    ) -> Model:
        """A copy with a `threshold` for all tags or some, or with those that reach a `recall`."""
        tags, changed = [tag for tag in self.tags if tag != self.blank], dict(self.thresholds)
        if recall is not None:
            changed |= thresholds.for_recall(recall, tags, self.held_out)
        if threshold is not None:
            changed |= thresholds.given(threshold, tags, self.blank)
        return replace(self, thresholds=thresholds.completed(changed, self.blank))

    def save(self, path: str | os.PathLike = defaults.MODEL) -> None:
        """Write the model, creating its folder. A model already there is kept as `NAME.bak`."""
        facts = {each.name: getattr(self, each.name) for each in fields(self) if each.name != "unread"}
        facts["numbers"], arrays = storage.flatten((facts.pop("predictor"), facts.pop("held_out")), _CLASSES)
        model_file.write(Path(path), facts, arrays)

    def _shown_edges(self, bag: Bag) -> list[float]:
        segments = self.tag_bag(Path(), bag).result.segments if len(bag.gaps) else []
        return [edge for segment in segments for edge in (segment.start, segment.end)]


_CLASSES = (
    *scoring.CLASSES,
    *(format1.Format1Predictor, HeldOut, Linear, Predictor, Source, Stack, View),
    *(words.ExampleScorer, words.NameScorer),
)


def load(path: str | os.PathLike = defaults.MODEL) -> Model:
    """Read a model file. This runs no code from it."""
    version, facts, arrays = model_file.read(Path(path))
    try:
        if version == 1:
            facts["predictor"] = predictor = format1.restore(facts, arrays)
            facts["thresholds"] = dict(zip(facts["tags"], predictor.thresholds.tolist(), strict=True))
        else:
            facts["predictor"], facts["held_out"] = storage.restore(facts.pop("numbers"), arrays, _CLASSES)
        facts["features"] = tuple(facts["features"])
        return Model(**facts)
    except (KeyError, TypeError, ValueError) as error:
        raise model_file.damaged(Path(path)) from error


def from_words(
    tags: str | Sequence[str] | None = None,
    *,
    descriptions: Mapping[str, str] | None = None,
    weights: str | os.PathLike | None = None,
) -> Model:
    """A model that needs no training: it scores any words, by default a vocabulary of everyday concepts."""
    given = words.everyday_words() if tags is None else split_tags(tags) if isinstance(tags, str) else tags
    spellings: dict[str, str] = {}
    for word in filter(None, (str(word).strip() for word in given)):
        spellings.setdefault(tag_key(word), word)
    if not 0 < len(names := list(spellings.values())) <= MAX_WORDS:
        raise VidtagError(f'Give from 1 to {MAX_WORDS:,} tags, as in "dog,beach,night", not {len(names):,}.')
    described = described_tags(names, descriptions)
    if strays := [tag for tag in described if tag not in names]:
        raise VidtagError(f"{quoted(strays[0])} is described, but is not among the tags.")
    blanks = blank_tags(names, described=described)
    names, blank = [tag for tag in names if tag not in blanks], next(iter(blanks), None)
    features = feature_table.for_words(weights)
    assert features.words
    directions = words.read_names(features.words, [described.get(tag, tag) for tag in names])
    return Model(
        tags=names + blanks[:1],
        features=features.names,
        fingerprint="+".join(features.fingerprints.values()),
        learner="tag names",
        predictor=words.untrained(directions, View.for_words(features)),
        thresholds=thresholds.completed(dict.fromkeys(names, 0.5), blank),
        blank=blank,
        descriptions=described,
    )
