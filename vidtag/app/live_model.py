"""The model, kept up to date with the answers.

Suggestions cannot wait for every tag and track to be cross-validated. So the tag that is being taught is
fitted alone, on pictures and a bounded number of examples. The whole model follows in the next pause.
"""

import logging
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from vidtag import defaults
from vidtag.app.history import Tag
from vidtag.app.labelling import Labelling, Snapshot
from vidtag.app.library import Library, Stack
from vidtag.app.model_keeper import ModelKeeper
from vidtag.app.verdicts import Verdict
from vidtag.bags import Bag
from vidtag.decision.words import query, read_names
from vidtag.errors import VidtagError
from vidtag.extraction.workers import LocalWorkers
from vidtag.features import FeatureSet
from vidtag.labels import LabelledVideo
from vidtag.model import Model

log = logging.getLogger(__name__)

Example = tuple[LabelledVideo, Bag]

_PAUSE_SECONDS = 1.0
_QUICK_EXAMPLES = 100  # videos with the tag, and as many without
_SHORTLIST = 4000
_EVEN_ODDS = 0.5


@dataclass(frozen=True, eq=False)
class Fit:
    """The whole model, and what it makes of a stack."""

    said: Snapshot = field(default_factory=Snapshot)
    stack: Stack = field(default_factory=Stack)
    model: Model | None = None
    keyframes: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))
    """(keyframes, tags)"""
    videos: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))
    """(videos, tags). In a large library a video's best keyframe stands in until its turn comes."""
    examples: Sequence[Example] = ()

    def column(self, tag: str) -> int | None:
        return self.model.tags.index(tag) if self.model and tag in self.model.thresholds else None

    def threshold(self, tag: Tag) -> float:
        return tag.threshold or (self.model.thresholds if self.model else {}).get(tag.name, _EVEN_ODDS)


def score_tag(
    tag: Tag, examples: Sequence[Example], stack: Stack, features: FeatureSet
) -> tuple[np.ndarray | None, float]:
    """Fit one tag. Gives each keyframe's probability (None with nothing to go by), and the threshold."""
    about = [(each, verdict) for each in examples if (verdict := Verdict.of(each[0], tag.name))]
    rng, sample = np.random.default_rng(0), []
    for has in (True, False):
        side = [each for each, verdict in about if bool(verdict.whole) == has]
        sample += [side[row] for row in np.sort(rng.permutation(len(side))[:_QUICK_EXAMPLES])]
    pictures = replace(features.only(stack.tracks), optional=False)
    if sample and (model := fit_tags([tag], sample, pictures)):
        rows = _shortlist(stack, [bag for video, bag in sample if tag.name in video.tags])
        scores = np.zeros(len(stack.owners))
        scores[rows] = model.score_keyframes({name: x[rows] for name, x in stack.tracks.items()})[:, 0]
        return scores, model.thresholds[tag.name]
    if words := features.words:
        return query(words, tag.description or tag.name)(stack.looks), tag.threshold or _EVEN_ODDS
    return None, _EVEN_ODDS


def _shortlist(stack: Stack, examples: Sequence[Bag]) -> np.ndarray | slice:
    """In a large library, the keyframes that are most like the examples, and as many from all over it."""
    if len(stack.owners) <= 2 * _SHORTLIST or not examples:
        return slice(None)
    spread, track = np.linspace(0, len(stack.owners) - 1, _SHORTLIST).astype(int), list(stack.tracks)[-1]
    centre = np.mean([bag.tracks[track].vectors.mean(axis=0, dtype=np.float32) for bag in examples], axis=0)
    likeness = stack.looks @ (centre - stack.looks[spread].mean(axis=0))
    return np.union1d(spread, np.argpartition(-likeness, _SHORTLIST)[:_SHORTLIST])


def fit_tags(
    tags: Sequence[Tag], examples: Sequence[Example], features: FeatureSet, like: Model | None = None
) -> Model | None:
    """None while there are too few answers. `like` is a model whose learner and other settings are kept."""
    from vidtag.jobs import dataset, train  # scikit-learn takes a second to import, which no page should wait

    train.log.setLevel(logging.ERROR)  # it would say the same after every answer
    names = [tag.name for tag in tags]
    described = {tag.name: tag.description for tag in tags if tag.description and features.words}
    learner = like.learner if like and like.learner in defaults.LEARNERS else defaults.LEARNER
    blank = like.blank if like and like.blank in names else None
    training, test = _for_training(examples), [each for each in examples if each[0].split == "test"]
    try:
        data = dataset.assemble(
            [video for video, _ in training], [bag for _, bag in training], names, features
        )
        model = train.fit(data, learner, like.seed if like else 0, blank=blank, descriptions=described)
    except VidtagError:
        return None
    held_back = train.labels_by_digest(
        [v for v, _ in test], [bag.digest for _, bag in test], [None] * len(test)
    )
    own = {tag.name: tag.threshold for tag in tags if tag.threshold and tag.name in model.thresholds}
    own.pop(model.blank or "", None)
    return replace(model, held_back=held_back).with_thresholds(own)


def _for_training(examples: Sequence[Example]) -> list[Example]:
    return [each for each in examples if each[0].split != "test"]


class LiveModel:
    def __init__(self, labelling: Labelling, library: Library, keeper: ModelKeeper) -> None:
        self.fit = Fit()
        self.fits = 0
        """Counts the times that scores have changed."""
        self.problem: str | None = None
        self._labelling, self._library, self._keeper = labelling, library, keeper
        self._inherited: list[Example] = []
        self._finished: tuple[Snapshot, Stack] | None = None
        self._changed, self._last_change = threading.Event(), 0.0
        self._quick: tuple[object, tuple[np.ndarray | None, float]] = None, (None, _EVEN_ODDS)
        self._quick_lock, self._saving = threading.Lock(), threading.Lock()
        self._fitted_bags: list[Bag] = []
        self._worker, self._closed = LocalWorkers(1), False

    def start(self) -> None:
        threading.Thread(target=self._run, daemon=True).start()

    def notify(self) -> None:
        """Labels or videos have changed."""
        self._last_change = time.monotonic()
        self._changed.set()

    @property
    def is_behind(self) -> bool:
        return self._finished != (self._labelling.said, self._library.stack)

    def current(self, patience: float) -> Fit:
        """The whole model once it knows every answer so far, or else the latest after `patience` seconds."""
        said, deadline = self._labelling.said, time.monotonic() + patience
        while self.fit.said.version < said.version and not self.problem and time.monotonic() < deadline:
            self._last_change = 0
            time.sleep(0.02)
        return self.fit

    def scores(self, tag: Tag, stack: Stack) -> tuple[np.ndarray | None, float]:
        """One tag's keyframe probabilities and threshold, knowing every answer so far."""
        whole, said = self.fit, self._labelling.said
        if whole.model and whole.said is said and (column := whole.column(tag.name)) is not None:
            scores = whole.keyframes if whole.stack is stack else whole.model.score_keyframes(stack.tracks)
            return scores[:, column], whole.model.thresholds[tag.name]
        with self._quick_lock:
            if self._quick[0] != (key := (tag, said.version, stack)):
                examples = _for_training(self._examples(said, stack))
                self._quick = key, score_tag(tag, examples, stack, self._library.features)
            return self._quick[1]

    def close(self) -> None:
        """Give the last answers some seconds to reach the saved model."""
        if self._labelling.said.tags and not self._library.lacks_labelled:
            self.current(patience=20)
        with self._saving:
            self._closed = True

    def _examples(self, said: Snapshot, stack: Stack) -> list[Example]:
        elsewhere = self._library.elsewhere
        bags = ((video, stack.by_path.get(path), elsewhere.get(path)) for path, video in said.videos.items())
        own = [(video, bag) for video, here, other in bags if (bag := here.bag if here else other)]
        answered = {bag.digest: video for video, bag in own}
        # An answer given here replaces what the first model held about that video and tag.
        inherited = [(_without(video, answered.get(bag.digest)), bag) for video, bag in self._inherited]
        return own + inherited

    def _run(self) -> None:
        took = 0.0
        while not self._closed:
            self._changed.wait(2 + 4 * took if self._library.is_reading else None)
            while time.monotonic() - self._last_change < _PAUSE_SECONDS and self.fit.model:
                time.sleep(0.05)
            self._changed.clear()
            said, stack, started = self._labelling.said, self._library.stack, time.monotonic()
            try:
                if not self._library.is_loading:
                    self._update()
                    self.problem = None
            except Exception as error:  # the answers matter more than the model, so the app goes on
                self.problem = f"Your answers are saved, but the model could not be updated: {error}"
                log.error("%s", self.problem, exc_info=not isinstance(error, VidtagError | OSError))
                self._finished = said, stack
            took = time.monotonic() - started

    def _update(self) -> None:
        library, last = self._library, self.fit
        is_whole, stack = not library.lacks_labelled, library.stack
        if is_whole:
            labelled = {bag.digest for _, bag in self._examples(self._labelling.said, stack)}
            bags = {digest: video.bag for digest, video in stack.by_digest.items()}
            self._inherited = self._keeper.inherited(labelled, bags, library.features)
        said, model = self._labelling.said, last.model
        examples = self._examples(said, stack)
        if model is None or said is not last.said or [bag for _, bag in examples] != self._fitted_bags:
            model = self._fit_all(list(said.tags.values()), examples) if said.tags and stack.videos else None
            self._fitted_bags = [bag for _, bag in examples]
        try:
            if model and is_whole and not self._changed.is_set() and model is not self._keeper.saved:
                with self._saving:
                    self._keeper.save(model)
        finally:
            if self._score(Fit(said, stack, model, examples=_for_training(examples))):
                self._finished = said, stack

    def _fit_all(self, tags: list[Tag], examples: list[Example]) -> Model | None:
        """A long fit runs in a worker, where it cannot hold up the server's threads."""
        features = self._library.features
        arguments: Any = tags, examples, features, self._keeper.found
        if len(examples) <= 2 * _QUICK_EXAMPLES:
            return fit_tags(*arguments)
        if features.words:  # the store then has their vectors, and the worker need not load the text encoder
            read_names(features.words, [tag.description or tag.name for tag in tags])
        return self._worker.run(f"{__name__}:fit_tags", *arguments)

    def _score(self, new: Fit) -> bool:
        """Publish the fit. Returns whether every video got its score before something changed again."""
        model, stack, last, done = new.model, new.stack, self.fit, 0
        if model and model is last.model and stack is last.stack and self._finished:
            return True
        if model:
            keyframes = model.score_keyframes(stack.tracks)
            new = replace(new, keyframes=keyframes, videos=np.maximum.reduceat(keyframes, stack.offsets[:-1]))
            has_only_grown = list(stack.videos[: len(last.stack.videos)]) == list(last.stack.videos)
            if model is last.model and has_only_grown and self._finished and self._finished[1] is last.stack:
                done = len(last.videos)
                new.videos[:done], new.keyframes[: len(last.keyframes)] = last.videos, last.keyframes
        self._finished, hurry = None, time.monotonic() + 0.3
        for video in stack.videos[done:] if model else ():
            if self.fit is not new and time.monotonic() > hurry:
                self.fit, self.fits = new, self.fits + 1
            if self.fit is new and self._changed.is_set():
                return False
            found = model.predict(video.bag)  # type: ignore[union-attr]
            new.videos[video.number], new.keyframes[stack.keyframes(video)] = found.scores, found.keyframes
        self.fit, self.fits = new, self.fits + 1
        return True


def _without(video: LabelledVideo, answers: LabelledVideo | None) -> LabelledVideo:
    if answers is None:
        return video
    said = {tag for tag in (*video.tags, *video.denied) if answers.has(tag) is not None}
    tags, ranges = (t for t in video.tags if t not in said), (r for r in video.ranges if r.tag not in said)
    return replace(video, tags=tuple(tags), denied=video.denied - said, ranges=tuple(ranges))
