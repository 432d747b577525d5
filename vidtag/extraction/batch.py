"""The one way that training, tagging, evaluation and search get their bags."""

import stat
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from vidtag.bags import Bag
from vidtag.errors import VideoError
from vidtag.extraction.cache import Cache
from vidtag.extraction.identity import content_digest, is_settled, stamp
from vidtag.extraction.settings import Recipe, Resources
from vidtag.features import FeatureSet

if TYPE_CHECKING:
    from vidtag.extraction.workers import Workers

_AHEAD = 256  # results that may wait for a slow video before them


def extract(
    paths: Sequence[Path],
    features: FeatureSet,
    resources: Resources = Resources(),  # noqa: B008
    *,
    precise: bool = False,
    large_pictures: bool = False,
    thumbnails: bool = False,
    edges: Callable[[Bag], Iterable[float]] | None = None,
) -> Iterator[Bag]:
    """A bag for each path, in order and as soon as it is ready. An unreadable file gets an error bag."""
    recipe = Recipe(features.names, "+".join(features.fingerprints.values()), precise, large_pictures)
    cache = Cache(recipe) if resources.cache else None
    known = [_cached_digest(path, cache) if cache else None for path in paths]
    unread = deque(path for path, digest in zip(paths, known, strict=True) if digest is None)
    with ExitStack() as stack:
        reading = None
        for path, digest in zip(paths, known, strict=True):
            if digest and cache and (bag := cache.get(digest)):
                yield bag
                continue
            reading = reading or _Reading(unread, recipe, cache, resources, stack)
            yield reading.again(path) if digest else reading.next()


def digests(paths: Sequence[Path], resources: Resources) -> list[str | None]:
    """Each file's `Bag.digest`, without decoding it; None if it cannot be read."""
    return [content_digest(path, lambda: False) if path.is_file() else None for path in paths]


def _cached_digest(path: Path, cache: Cache) -> str | None:
    with suppress(OSError):
        digest = cache.digest_of(stamp(path, path.stat()))
        if digest and cache.has(digest):
            return digest
    return None


class _Reading:
    """Works through the videos that are not in the cache, ahead of whoever takes the results."""

    def __init__(
        self, paths: deque[Path], recipe: Recipe, cache: Cache | None, resources: Resources, stack: ExitStack
    ) -> None:
        self._paths, self._recipe, self._cache = paths, recipe, cache
        self._workers = _start_workers(resources)
        self._drivers = ThreadPoolExecutor(self._workers.capacity)
        stack.callback(self._drivers.shutdown, wait=False, cancel_futures=True)
        stack.callback(self._workers.close)
        self._started: deque[Future[Bag]] = deque()
        total = len(paths)
        self._fill()

        from tqdm import tqdm

        # A terminal gets a live bar. A log gets a line every half minute.
        self._live = sys.stderr.isatty()
        pause = 0.2 if self._live else 30
        self._bar = stack.enter_context(
            tqdm(
                desc="Reading",
                total=total,
                unit="video",
                disable=not resources.progress,
                leave=False,
                smoothing=0.02,
                mininterval=pause,
                delay=0 if self._live else pause,
            )
        )

    def next(self) -> Bag:
        self._fill()
        if self._live:
            self._bar.refresh()
        bag = self._started.popleft().result()
        self._bar.update()
        if self._live:
            self._bar.clear()  # the caller may print
        return bag

    def again(self, path: Path) -> Bag:
        """The bag of a video whose cache entry turned out to be damaged."""
        return self._read(path.absolute(), self._workers.capacity)

    def _fill(self) -> None:
        while self._paths and len(self._started) < _AHEAD + self._workers.capacity:
            left = len(self._paths)
            self._started.append(self._drivers.submit(self._read, self._paths.popleft().absolute(), left))

    def _read(self, path: Path, videos_left: int) -> Bag:
        try:
            status = path.stat()
            if not stat.S_ISREG(status.st_mode):
                raise VideoError("a folder, not a video" if path.is_dir() else "not a regular file")
            before, settled = stamp(path, status), is_settled(status)
            digest = (self._cache and self._cache.digest_of(before)) or self._workers.digest(path)
            bag = self._cache.get(digest) if self._cache else None
            made = bag or replace(self._workers.make_bag(path, self._recipe, videos_left), digest=digest)
            # Errors may pass, and a file that is still being written no longer has this digest.
            if self._cache and made.status != "error" and stamp(path, path.stat()) == before:
                if not bag:
                    self._cache.put(made)
                if settled:
                    self._cache.note_digest(before, digest)
            return made
        except OSError as error:
            return Bag("error", f"cannot read the file: {error.strerror}")
        except VideoError as error:
            return Bag("error", str(error))


def _start_workers(resources: Resources) -> "Workers":
    if resources.cluster:
        from vidtag.extraction.cluster import ClusterWorkers

        return ClusterWorkers(resources.cluster)
    from vidtag.extraction.workers import LocalWorkers

    return LocalWorkers(resources.jobs)
