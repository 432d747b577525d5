"""The videos under review, read in the background, with their keyframes stacked for scoring all at once."""

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from vidtag.app.answer_table import real_path
from vidtag.bags import Bag
from vidtag.decision.moments import moment_at
from vidtag.errors import VidtagError
from vidtag.extraction.batch import extract
from vidtag.extraction.cache import stamp_of, stored
from vidtag.extraction.settings import Resources
from vidtag.features import FeatureSet
from vidtag.scan import find_videos

log = logging.getLogger(__name__)

_BATCH = 1024
_PUBLISH_SECONDS = 0.5


@dataclass(frozen=True, eq=False)
class Video:
    """One content. Copies of a file are one video."""

    number: int
    bag: Bag
    paths: list[Path]
    """As the person spelled them."""
    real_paths: list[Path]


@dataclass(frozen=True, eq=False)
class Stack:
    """The videos that had been read at one time. Keyframes are numbered through all of them."""

    videos: Sequence[Video] = ()
    offsets: np.ndarray = field(default_factory=lambda: np.zeros(1, int))
    """(videos + 1,) the number of each video's first keyframe."""
    tracks: Mapping[str, np.ndarray] = field(default_factory=dict)
    """(keyframes, d) of the encoder that reads words or, without one, of each picture feature."""

    @cached_property
    def owners(self) -> np.ndarray:
        """(keyframes,) the number of each one's video."""
        return np.repeat(np.arange(len(self.videos)), np.diff(self.offsets))

    @cached_property
    def by_digest(self) -> dict[str, Video]:
        return {video.bag.digest: video for video in self.videos}

    @cached_property
    def by_path(self) -> dict[Path, Video]:
        return {path: video for video in self.videos for path in video.real_paths}

    @property
    def main_track(self) -> str:
        """The one by which pictures count as alike."""
        return list(self.tracks)[-1]

    @property
    def vectors(self) -> np.ndarray:
        return self.tracks[self.main_track]

    def keyframes(self, video: Video) -> slice:
        return slice(self.offsets[video.number], self.offsets[video.number + 1])

    def keyframe_at(self, video: Video, seconds: float) -> int:
        timeline = video.bag.keyframes
        span = moment_at(timeline.spans[:, 0], np.array(seconds))
        return int(self.offsets[video.number] + timeline.rows[span])


class Stacker:
    """Adds videos to a stack in constant time each. Stacks made earlier stay as they were."""

    def __init__(self, features: FeatureSet) -> None:
        self.names = [features.words.name] if features.words else features.keyframe_names
        self._videos: dict[str, Video] = {}
        self._offsets = [0]
        self._buffers = {name: np.empty((0, 0), np.float32) for name in self.names}

    def add(self, path: Path, bag: Bag) -> None:
        """A video that is there already gains the path, and the bag's further tracks."""
        if known := self._videos.get(bag.digest):
            if path not in known.paths:
                known = replace(
                    known, paths=[*known.paths, path], real_paths=[*known.real_paths, real_path(path)]
                )
            fits = np.array_equal(bag.keyframes.times, known.bag.keyframes.times)
            self._videos[bag.digest] = replace(known, bag=bag) if fits else known
            return
        start, end = self._offsets[-1], self._offsets[-1] + len(bag.keyframes.times)
        for name, buffer in self._buffers.items():
            vectors = bag.tracks[name].vectors
            if end > len(buffer):
                self._buffers[name] = np.empty((max(4 * end, 4096), vectors.shape[1]), np.float32)
                self._buffers[name][:start] = buffer[:start] if start else 0
            self._buffers[name][start:end] = vectors
        self._videos[bag.digest] = Video(len(self._videos), bag, [path], [real_path(path)])
        self._offsets.append(end)

    def stack(self) -> Stack:
        tracks = {name: buffer[: self._offsets[-1]] for name, buffer in self._buffers.items()}
        return Stack(list(self._videos.values()), np.array(self._offsets), tracks)


class Library:
    """`labelled()` gives the real paths of labelled videos. They are read first, wherever they lie."""

    def __init__(
        self,
        paths: Sequence[Path],
        features: FeatureSet,
        resources: Resources,
        labelled: Callable[[], Collection[Path]],
        on_change: Callable[[], None],
    ) -> None:
        self.paths, self.features, self.resources = paths, features, resources
        self.stack = Stack()
        self.elsewhere: dict[Path, Bag] = {}
        """Labelled videos that are not under review. They are learned from, but never served."""
        self.unread: dict[Path, str] = {}
        self.found = self.done = 0
        # Reading has three stages, and each flag is true until its own has ended.
        self.is_loading = True  # what the store has
        self.lacks_labelled = True  # then the labelled videos
        self.is_reading = True  # then the rest
        self.problem: str | None = None
        self._labelled, self._on_change = labelled, on_change
        self._starting = threading.Lock()

    def read(self, found: Sequence[Path] | None = None) -> None:
        """Start reading, unless that is under way. Without `found`, look for new and moved videos."""
        if self._starting.acquire(blocking=False):
            threading.Thread(target=self._read, args=[found], daemon=True).start()

    def places(self) -> dict[str, list[Path]]:
        """The real paths of each digest."""
        places = defaultdict(list, {digest: [*v.real_paths] for digest, v in self.stack.by_digest.items()})
        for path, bag in self.elsewhere.items():
            places[bag.digest].append(path)
        return dict(places)

    def _read(self, found: Sequence[Path] | None) -> None:
        try:
            is_first = found is not None
            found = found or find_videos([path for path in self.paths if path.exists()])
            known = {path for video in self.stack.videos for path in video.paths}
            if is_first or set(found) != known | self.unread.keys():
                self.is_reading = self.lacks_labelled = True
                self._read_all(found)
                self.problem = None
        except Exception as error:  # the page must say why no more videos come
            self.problem = str(error)
            log.error("%s", error, exc_info=not isinstance(error, VidtagError | OSError))
        finally:
            self.is_loading = False
            self._on_change()
            self.is_reading = False
            self._starting.release()

    def _read_all(self, found: Sequence[Path]) -> None:
        """A video is shown as soon as its pictures are known, which another command may have stored."""
        stacker, shown, unread = Stacker(self.features), list[Path](), list[Path]()
        pictures = self.features.only(stacker.names)
        self.found, self.done, self.unread = len(found), 0, {}
        for start in range(0, len(found), _BATCH):
            batch = found[start : start + _BATCH]
            for path, bag in zip(batch, stored(batch, pictures), strict=True):
                if bag:
                    shown.append(path)
                    stacker.add(path, bag)
                else:
                    unread.append(path)
            if len(self.stack.videos) <= start:  # when looking again, the old stack serves meanwhile
                self.stack = stacker.stack()
        self.stack = stacker.stack()
        if pictures.names == self.features.names:  # no other track is needed
            self.done, shown = len(shown), []

        unread.sort(key=lambda path: stamp.size if (stamp := stamp_of(path)) else 0)  # small files first
        labelled, waiting = set(self._labelled()), {path: real_path(path) for path in unread + shown}
        others = labelled - self.stack.by_path.keys() - set(waiting.values())
        outside = sorted(path for path in others if path.is_file())
        bags = zip(outside, extract(outside, self.features, self.resources), strict=True)
        self.elsewhere = {path: bag for path, bag in bags if bag.status != "error"}
        self.is_loading = False
        self._extract(stacker, [path for path, real in waiting.items() if real in labelled])
        self.lacks_labelled = False
        self._extract(stacker, [path for path, real in waiting.items() if real not in labelled])

    def _extract(self, stacker: Stacker, paths: Sequence[Path]) -> None:
        self._on_change()
        published = 0.0
        for path, bag in zip(paths, extract(paths, self.features, self.resources), strict=True):
            self.done += 1
            if bag.status == "error":
                self.unread = self.unread | {path: str(bag.message)}
            else:
                stacker.add(path, bag)
            if len(self.stack.videos) < _BATCH or time.monotonic() - published > _PUBLISH_SECONDS:
                self.stack, published = stacker.stack(), time.monotonic()
        if paths:
            self.stack = stacker.stack()
