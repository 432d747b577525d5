"""A trained model, and tagging with it."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from vidtag import defaults, model_file
from vidtag import features as feature_table
from vidtag.bags import Bag
from vidtag.cells import split_tags
from vidtag.errors import VidtagError
from vidtag.extraction import ResourceOptions, Resources, extract
from vidtag.results import ScoresOverTime, TaggedVideo, TagResult
from vidtag.scan import find_videos
from vidtag.scoring import Predictor, storage
from vidtag.segments import find_segments, rounded
from vidtag.text import tag_key

MAX_WORDS = 10_000


@dataclass(frozen=True, eq=False)
class Prediction:
    scores: np.ndarray
    """(tags,) probabilities."""
    chosen: np.ndarray
    """(tags,) bool."""
    keyframes: np.ndarray
    """(keyframes, tags) probabilities."""


@dataclass(frozen=True, eq=False)
class Model:
    """Tags, how to score them, and every setting that shaped the features they were learned from."""

    tags: list[str]
    features: tuple[str, ...]
    fingerprint: str = field(repr=False)
    """Identifies the feature code and the encoder's weights."""
    learner: str
    predictor: Predictor = field(repr=False)
    seed: int = 0
    figures: list[dict[str, Any]] = field(default_factory=list, repr=False)
    """For each tag: its `examples`, and its cross-validated `precision`, `recall` and `ap` (or None)."""
    trained_on: dict[str, dict[str, Any]] = field(default_factory=dict, repr=False)
    """By the digest of each training video: all of its `tags`, and a number for its `group` (or None)."""
    unread: list[str] = field(default_factory=list, repr=False)
    """Training videos that could not be read. Not saved."""

    def tag(self, path: str | os.PathLike, **options: Unpack[ResourceOptions]) -> TagResult:
        """Tag one video. A file that cannot be read gives a result whose status is "error"."""
        (video,) = self.tag_videos([Path(path)], Resources(**options))
        return video.result

    def tag_all(self, *paths: str | os.PathLike, **options: Unpack[ResourceOptions]) -> Iterator[TagResult]:
        """Tag videos and folders on all cores, and yield the results in order."""
        found = find_videos(paths)
        return (video.result for video in self.tag_videos(found, Resources(**options)))

    def tag_videos(
        self, paths: Sequence[Path], resources: Resources, *, thumbnails: bool = False
    ) -> Iterator[TaggedVideo]:
        bags = extract(paths, self.feature_set(resources.weights), resources, thumbnails=thumbnails)
        return map(self.tag_bag, paths, bags)

    def tag_bag(self, path: Path, bag: Bag) -> TaggedVideo:
        if bag.status == "error":
            failure = TagResult(str(path), bag.status, bag.message, None, {}, [], [])
            return TaggedVideo(failure, bag, np.empty((0, 0)))
        prediction = self.predict(bag)
        scores, keyframe_scores = prediction.scores, prediction.keyframes
        spans, rows = bag.keyframes.spans, bag.keyframes.rows
        relevant = self.predictor.relevant(keyframe_scores)
        chosen = sorted(np.flatnonzero(scores >= self.predictor.thresholds), key=lambda i: -scores[i])
        segments = [
            segment
            for i in chosen
            for segment in find_segments(self.tags[i], bag, keyframe_scores[:, i], relevant[:, i])
        ]
        result = TagResult(
            str(path),
            bag.status,
            bag.message,
            bag.duration,
            dict(zip(self.tags, map(rounded, scores.tolist()), strict=True)),
            [self.tags[i] for i in chosen],
            sorted(segments, key=lambda segment: segment.start),
            recorded=bag.recorded,
            over_time=ScoresOverTime(self.tags, spans, bag.keyframes.times[rows], keyframe_scores[rows]),
        )
        return TaggedVideo(result, bag, keyframe_scores)

    def feature_set(self, weights: Path | None = None) -> feature_table.FeatureSet:
        """The features that describe new videos as the training videos were described."""
        fingerprints = dict(zip(self.features, self.fingerprint.split("+"), strict=True))
        return feature_table.restore(fingerprints, weights)

    @property
    def thresholds(self) -> dict[str, float]:
        return dict(zip(self.tags, self.predictor.thresholds.tolist(), strict=True))

    def predict(self, bag: Bag) -> "Prediction":
        """What the model makes of a bag, whatever the person said of it."""
        joined = np.hstack([bag.tracks[name].vectors for name in self.features])
        scores, keyframes = self.predictor.predict(joined)
        return Prediction(scores, scores >= self.predictor.thresholds, keyframes)

    def save(self, path: str | os.PathLike = defaults.MODEL) -> None:
        """Write the model, creating its folder. A model already there is kept as `NAME.bak`."""
        facts = {each.name: getattr(self, each.name) for each in fields(self) if each.name != "unread"}
        facts["predictor"], arrays = storage.flatten(self.predictor)
        model_file.write(Path(path), facts, arrays)


def load(path: str | os.PathLike = defaults.MODEL) -> Model:
    """Read a model file. This runs no code from it."""
    facts, arrays = model_file.read(Path(path))
    facts["predictor"] = storage.restore(facts["predictor"], arrays)
    facts["features"] = feature_table.parse("+".join(facts["features"]))
    return Model(**facts)


def from_words(tags: str | Sequence[str] | None = None, *, weights: str | os.PathLike | None = None) -> Model:
    """A model that needs no training: it scores any words, by default a vocabulary of everyday concepts."""
    from vidtag import names

    given = names.vocabulary() if tags is None else split_tags(tags) if isinstance(tags, str) else tags
    spellings: dict[str, str] = {}
    for word in filter(None, map(str.strip, given)):
        spellings.setdefault(tag_key(word), word)
    if not 0 < len(spellings) <= MAX_WORDS:
        raise VidtagError(
            f'Give from 1 to {MAX_WORDS:,} tags, as in "dog,beach,night", not {len(spellings):,}.'
        )
    words, features = list(spellings.values()), feature_table.parse(defaults.FEATURES)
    folder = None if weights is None else Path(weights)
    feature_table.prepare(features, folder)
    predictor = names.zero_shot(words, feature_table.blocks(features)["siglip"], folder)
    return Model(words, features, feature_table.fingerprint(features), "tag names", predictor)
