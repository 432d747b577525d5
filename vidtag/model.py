"""A trained model, and tagging with it."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from numbers import Real
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from vidtag import defaults, format1, model_file, scoring
from vidtag import features as feature_table
from vidtag.bags import Bag
from vidtag.cells import split_tags
from vidtag.decision import words
from vidtag.decision.moments import View, moment_at, moments_of
from vidtag.decision.predictor import Linear, Predictor, Source, Stack
from vidtag.errors import VidtagError
from vidtag.extraction import ResourceOptions, Resources, extract
from vidtag.results import ScoresOverTime, TaggedVideo, TagResult
from vidtag.scan import Paths, find_videos
from vidtag.scoring import storage
from vidtag.segments import Said, labels_of, rounded, tags_and_segments
from vidtag.text import quoted, some, tag_key

MAX_WORDS = 10_000
BLANK_WORDS = {
    *("blank", "blanks", "empty", "empties", "nothing", "none", "no tag", "no tags", "untagged"),
    *("no animal", "no animals", "false trigger", "false triggers"),
    *("leer", "nichts", "vide", "rien", "vacío", "vacio", "nada", "vazio", "vuoto", "leeg"),
}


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


@dataclass(frozen=True, eq=False)
class HeldOut:
    """The cross-validated probabilities of the training examples: whole videos, and labelled time ranges."""

    probabilities: np.ndarray
    """(examples, tags), NaN where nothing could be held out."""
    labels: np.ndarray
    """(examples, tags) 1, 0 or NaN."""
    videos: np.ndarray
    """(examples,) the number of the training video that each comes from."""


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
        return map(self.tag_bag, paths, bags)

    def tag_bag(self, path: Path, bag: Bag) -> TaggedVideo:
        if bag.status == "error":
            failure = TagResult(str(path), bag.status, bag.message, None, {}, [], [])
            return TaggedVideo(failure, bag, np.empty((0, 0)))
        found = self.predict(bag)
        said = self.trained_on.get(bag.digest) or self.held_back.get(bag.digest)
        scores = dict(zip(self.tags, map(rounded, found.scores.tolist()), strict=True))
        guesses = [self.tags[column] for column in np.flatnonzero(found.chosen)]
        tags, segments = tags_and_segments(
            scores, guesses, found.over_time, self.thresholds, said, self.blank, bag.steady
        )
        source: Any = "label" if said else "model"
        result = TagResult(
            str(path),
            bag.status,
            bag.message,
            bag.duration,
            scores,
            tags,
            segments,
            source,
            bag.recorded,
            found.over_time,
        )
        return TaggedVideo(result, bag, found.keyframes, labels_of(said, self.tags, tags))

    def predict(self, bag: Bag) -> Prediction:
        if isinstance(self.predictor, Predictor):
            scores, grid, moments = self.predictor.predict(bag.tracks, bag.keyframes)
        else:
            scores, keyframes = self.predictor.predict({name: t.vectors for name, t in bag.tracks.items()})
            grid, moments = moments_of([bag.keyframes]), keyframes[bag.keyframes.rows]
        chosen = scores >= np.fromiter(self.thresholds.values(), float, len(scores))
        scores, moments = self._with_blank(scores), self._with_blank(moments)
        chosen = np.append(chosen, not chosen.any()) if self.blank else chosen
        spans = grid.spans
        if bag.located:
            spans = np.array([bag.located.get(edge, edge) for edge in spans.ravel().tolist()])
            spans = np.maximum.accumulate(spans).reshape(-1, 2)
        keyframes = moments[moment_at(grid.spans[:, 0], bag.keyframes.times)]
        return Prediction(scores, chosen, keyframes, ScoresOverTime(self.tags, spans, grid.times, moments))

    def score_keyframes(self, vectors: Mapping[str, np.ndarray]) -> np.ndarray:
        """(n, tags) probabilities of any videos' stacked keyframes, from each track's (n, d) vectors."""
        return self._with_blank(self.predictor.instances(vectors))

    def feature_set(self, weights: Path | None = None) -> feature_table.FeatureSet:
        """The features that describe new videos as the training videos were described."""
        return feature_table.restore(
            dict(zip(self.features, self.fingerprint.split("+"), strict=True)), weights
        )

    def with_thresholds(
        self, threshold: float | Mapping[str, float] | None = None, *, recall: float | None = None
    ) -> "Model":
        """A copy with a `threshold` for all tags or some, or with those that reach a `recall`."""
        thresholds = self.thresholds | ({} if recall is None else self._thresholds_for(recall))
        spelled = {tag_key(tag): tag for tag in self.tags if tag != self.blank}
        every = dict.fromkeys(spelled, threshold) if threshold is not None else {}
        for tag, value in (threshold if isinstance(threshold, Mapping) else every).items():
            if self.blank and tag_key(tag) == tag_key(self.blank):
                raise VidtagError(f"{quoted(tag)} has no threshold: it is given when no other tag is.")
            if tag_key(tag) not in spelled:
                raise VidtagError(f"There is no tag {quoted(tag)} among {some(self.tags, 20, quoted)}.")
            if not (isinstance(value, Real) and 0 <= float(value) <= 1):
                raise VidtagError(f"A threshold is a number from 0 to 1, not {value!r}.")
            thresholds[spelled[tag_key(tag)]] = float(value)
        return replace(self, thresholds=thresholds)

    def save(self, path: str | os.PathLike = defaults.MODEL) -> None:
        """Write the model, creating its folder. A model already there is kept as `NAME.bak`."""
        facts = {each.name: getattr(self, each.name) for each in fields(self) if each.name != "unread"}
        facts["numbers"], arrays = storage.flatten((facts.pop("predictor"), facts.pop("held_out")), _CLASSES)
        model_file.write(Path(path), facts, arrays)

    def _with_blank(self, scores: np.ndarray) -> np.ndarray:
        return np.concatenate([scores, 1 - scores.max(-1, keepdims=True)], -1) if self.blank else scores

    def _shown_edges(self, bag: Bag) -> list[float]:
        segments = self.tag_bag(Path(), bag).result.segments if len(bag.gaps) else []
        return [edge for segment in segments for edge in (segment.start, segment.end)]

    def _thresholds_for(self, recall: float) -> dict[str, float]:
        """A new example is below the k-th lowest of n held out k times in n + 1. Untested tags borrow."""
        if not (isinstance(recall, Real) and 0 < recall <= 1):
            raise VidtagError(f"The recall is a number above 0 and up to 1, such as 0.95, not {recall!r}.")
        held, tags = self.held_out, [tag for tag in self.tags if tag != self.blank]
        found = np.where(held.labels == 1, held.probabilities, np.nan).T if held else np.empty((0, 0))
        examples = [np.sort(row[~np.isnan(row)]) for row in found[: len(tags)]]
        if not sum(map(len, examples)):
            raise VidtagError(
                "A recall needs the held-out scores of a model trained on two or more examples a tag, "
                "and this one has none. Train it (again), or give a threshold."
            )
        everyone = np.sort(np.concatenate(examples))
        thresholds = {}
        for tag, own in zip(tags, examples, strict=True):
            scores = own if len(own) else everyone
            rank = (1 - recall) * (len(scores) + 1)
            # Too few examples to promise so much: go below the lowest of them.
            thresholds[tag] = float(
                scores[min(int(rank), len(scores)) - 1] if rank >= 1 else scores[0] * rank
            )
        return thresholds


_CLASSES = (
    *scoring.CLASSES,
    *(format1.Format1Predictor, HeldOut, Linear, Predictor, Source, Stack, View),
    *(words.ExampleScorer, words.NameScorer),
)


def load(path: str | os.PathLike = defaults.MODEL) -> Model:
    """Read a model file. This runs no code from it."""
    version, facts, arrays = model_file.read(Path(path))
    if version == 1:
        facts["predictor"] = format1.restore(facts, arrays)
        facts["thresholds"] = dict(zip(facts["tags"], facts["predictor"].thresholds.tolist(), strict=True))
    else:
        facts["predictor"], facts["held_out"] = storage.restore(facts.pop("numbers"), arrays, _CLASSES)
    return Model(**facts | {"features": tuple(facts["features"])})


def from_words(
    tags: str | Sequence[str] | None = None,
    *,
    descriptions: Mapping[str, str] | None = None,
    weights: str | os.PathLike | None = None,
) -> Model:
    """A model that needs no training: it scores any words, by default a vocabulary of everyday concepts."""
    given = words.everyday_words() if tags is None else split_tags(tags) if isinstance(tags, str) else tags
    spellings: dict[str, str] = {}
    for word in filter(None, map(str.strip, given)):
        spellings.setdefault(tag_key(word), word)
    if not 0 < len(spellings) <= MAX_WORDS:
        raise VidtagError(
            f'Give from 1 to {MAX_WORDS:,} tags, as in "dog,beach,night", not {len(spellings):,}.'
        )
    described = {}
    for tag, text in (descriptions or {}).items():
        if tag_key(tag) not in spellings:
            raise VidtagError(f"{quoted(tag)} is described, but is not among the tags.")
        described[spellings[tag_key(tag)]] = text
    blanks = [tag for tag in spellings.values() if is_blank_word(tag) and tag not in described]
    blank = blanks[0] if blanks and len(spellings) > 1 else None
    names = [tag for tag in spellings.values() if tag != blank]
    features = feature_table.for_words(weights)
    assert features.words
    directions = words.read_names(features.words, [described.get(tag, tag) for tag in names])
    predictor = words.untrained(directions, View(features.word_tracks[:1], *features.word_tracks[1:]))
    names += [blank] if blank else []
    fingerprint = "+".join(features.fingerprints.values())
    thresholds = dict.fromkeys(names, 0.5)
    return Model(
        names, features.names, fingerprint, "tag names", predictor, thresholds, blank, descriptions=described
    )


def is_blank_word(tag: str) -> bool:
    return tag_key(tag.replace("_", " ").replace("-", " ")) in BLANK_WORDS
