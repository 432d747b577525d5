"""The model, kept up to date with the answers by a thread that fits it whenever the person pauses."""

import logging
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from vidtag.app.fitting import EVEN_ODDS, Example, fit_tags, for_training, score_tag
from vidtag.app.history import Tag
from vidtag.app.labelling import Labelling
from vidtag.app.library import Library, Stack, Video
from vidtag.app.model_keeper import ModelKeeper
from vidtag.app.verdicts import Snapshot
from vidtag.bags import Bag
from vidtag.decision.words import read_names
from vidtag.errors import VidtagError
from vidtag.extraction.workers import LocalWorkers
from vidtag.labels import LabelledVideo
from vidtag.model import Model

log = logging.getLogger(__name__)

_PAUSE_SECONDS = 1.0
_EXAMPLES_WITHOUT_WORKER = 200
_FIRST_SCORES_SECONDS = 0.3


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
        return tag.threshold or (self.model.thresholds if self.model else {}).get(tag.name, EVEN_ODDS)

    def best_keyframe(self, video: Video, column: int) -> int:
        """Its number in the stack."""
        keyframes = self.stack.keyframes(video)
        return int(keyframes.start + self.keyframes[keyframes, column].argmax())


class LiveModel:
    def __init__(self, labelling: Labelling, library: Library, keeper: ModelKeeper) -> None:
        self.fit = Fit()
        self.fits = 0
        """Counts the times that scores have changed."""
        self.problem: str | None = None
        self._labelling, self._library, self._keeper = labelling, library, keeper
        self._inherited: list[Example] = []
        self._finished: tuple[Snapshot, Stack] | None = None
        """What the last update was made from. None while videos are still being scored."""
        self._changed, self._last_change = threading.Event(), 0.0
        self._quick: tuple[object, tuple[np.ndarray | None, float]] = None, (None, EVEN_ODDS)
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
            self._last_change = 0  # someone is waiting, so the fit need not wait for a pause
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
                examples = for_training(self._examples(said, stack))
                self._quick = key, score_tag(tag, examples, stack, self._library.features)
            return self._quick[1]

    def close(self) -> None:
        """Give the last answers some seconds to reach the saved model."""
        if self._labelling.said.tags and not self._library.lacks_labelled:
            self.current(patience=20)
        with self._saving:
            self._closed = True

    def _examples(self, said: Snapshot, stack: Stack) -> list[Example]:
        own = []
        for path, video in said.videos.items():
            here = stack.by_path.get(path)
            if bag := here.bag if here else self._library.elsewhere.get(path):
                own.append((video, bag))
        answered = {bag.digest: video for video, bag in own}
        # An answer given here replaces what the first model held about that video and tag.
        inherited = [(_without(video, answered.get(bag.digest)), bag) for video, bag in self._inherited]
        return own + inherited

    def _run(self) -> None:
        took = 0.0
        while not self._closed:
            # While videos are being read, fit now and then, and leave most of the time to reading.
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
        has_all_labelled, stack = not library.lacks_labelled, library.stack
        if has_all_labelled:
            labelled = {bag.digest for _, bag in self._examples(self._labelling.said, stack)}
            bags = {digest: video.bag for digest, video in stack.by_digest.items()}
            self._inherited = self._keeper.inherited(labelled, bags, library.features)
        said, model = self._labelling.said, last.model
        examples = self._examples(said, stack)
        if model is None or said is not last.said or [bag for _, bag in examples] != self._fitted_bags:
            model = self._fit_all(list(said.tags.values()), examples) if said.tags and stack.videos else None
            self._fitted_bags = [bag for _, bag in examples]
        try:
            is_final = has_all_labelled and not self._changed.is_set()
            if model and is_final and model is not self._keeper.saved:
                with self._saving:
                    self._keeper.save(model)
        finally:
            if self._score(Fit(said, stack, model, examples=for_training(examples))):
                self._finished = said, stack

    def _fit_all(self, tags: list[Tag], examples: list[Example]) -> Model | None:
        """A long fit runs in a worker, where it cannot hold up the server's threads."""
        features, like = self._library.features, self._keeper.found
        if len(examples) <= _EXAMPLES_WITHOUT_WORKER:
            return fit_tags(tags, examples, features, like)
        if features.words:  # the store then has their vectors, and the worker need not load the text encoder
            read_names(features.words, [tag.description or tag.name for tag in tags])
        arguments: Any = tags, examples, features, like  # `run` is typed for tasks that take a path first
        return self._worker.run(f"{fit_tags.__module__}:fit_tags", *arguments)

    def _score(self, new: Fit) -> bool:
        """Publish the fit. Returns whether every video got its score before something changed again."""
        model, stack, last, done = new.model, new.stack, self.fit, 0
        if model is None:
            self._finished = None
            self._publish(new)
            return True
        if model is last.model and stack is last.stack and self._finished:
            return True
        keyframes = model.score_keyframes(stack.tracks)
        new = replace(new, keyframes=keyframes, videos=np.maximum.reduceat(keyframes, stack.offsets[:-1]))
        has_only_grown = list(stack.videos[: len(last.stack.videos)]) == list(last.stack.videos)
        if model is last.model and has_only_grown and self._finished and self._finished[1] is last.stack:
            done = len(last.videos)
            new.videos[:done], new.keyframes[: len(last.keyframes)] = last.videos, last.keyframes
        self._finished, deadline = None, time.monotonic() + _FIRST_SCORES_SECONDS
        for video in stack.videos[done:]:
            if self.fit is not new and time.monotonic() > deadline:
                self._publish(new)
            if self.fit is new and self._changed.is_set():
                return False
            found = model.predict(video.bag)
            new.videos[video.number], new.keyframes[stack.keyframes(video)] = found.scores, found.keyframes
        self._publish(new)
        return True

    def _publish(self, fit: Fit) -> None:
        self.fit = fit
        self.fits += 1


def _without(video: LabelledVideo, answers: LabelledVideo | None) -> LabelledVideo:
    """The video's labels, less those of the tags that `answers` speaks of."""
    if answers is None:
        return video
    said = {tag for tag in (*video.tags, *video.denied) if answers.has(tag) is not None}
    tags, ranges = (t for t in video.tags if t not in said), (r for r in video.ranges if r.tag not in said)
    return replace(video, tags=tuple(tags), denied=video.denied - said, ranges=tuple(ranges))
