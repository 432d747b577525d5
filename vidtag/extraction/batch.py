"""The one way that training, tagging, evaluation and search get their bags."""

import queue
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, closing
from functools import partial
from itertools import batched
from pathlib import Path

from vidtag.bags import Bag
from vidtag.extraction.bag_maker import BagMaker, Edges, Outcome, settle
from vidtag.extraction.cache import Cache, remembered_digests, stamp_of
from vidtag.extraction.progress import Progress
from vidtag.extraction.settings import Recipe, Resources
from vidtag.features import FeatureSet
from vidtag.shots import Mode

_AHEAD = 256  # results that may wait for a slow video before them
_LOADED_AT_ONCE = 64
_STOP = -1  # in the queue, in place of a video's index


def extract(
    paths: Sequence[Path],
    features: FeatureSet,
    resources: Resources = Resources(),  # noqa: B008
    *,
    precise: bool = False,
    large_pictures: bool = False,
    thumbnails: bool = False,
    edges: Edges | None = None,
) -> Iterator[Bag]:
    """A bag for each path, in order and as soon as it is ready. An unreadable file gets an error bag.

    With no features, every cut is placed. `edges(bag)` names the rough edges whose exact times are wanted
    in `bag.located`; it may be called more than once for a bag, from any thread but never from two at once.
    """
    mode: Mode = "frames" if precise else "cover" if features.names else "cuts"
    recipe = Recipe(features, mode, large_pictures)
    return iter(_Batch([path.absolute() for path in paths], recipe, resources, thumbnails, edges))


class _Batch:
    """Takes bags from the store, and has the others made ahead of whoever takes the results."""

    def __init__(
        self, paths: list[Path], recipe: Recipe, resources: Resources, thumbnails: bool, edges: Edges | None
    ) -> None:
        self._paths, self._resources = paths, resources
        self._cache = Cache(recipe, thumbnails) if resources.cache else None
        self._maker = BagMaker(recipe, self._cache, thumbnails, edges)
        self._stack = ExitStack()
        self._progress: Progress | None = None
        self._started: dict[int, Future[Outcome]] = {}
        self._queue: queue.PriorityQueue[int] = queue.PriorityQueue()
        self._unfinished: dict[int, int] = {}  # each video's bytes

    def __iter__(self) -> Iterator[Bag]:
        self._stamps = [stamp_of(path) for path in self._paths]
        stored = self._stored_digests()
        self._unread = deque(index for index in range(len(self._paths)) if index not in stored)
        self._unfinished = {index: self._size(index) for index in self._unread}
        with self._stack:
            for chunk in batched(range(len(self._paths)), _LOADED_AT_ONCE, strict=False):
                ready = self._load({index: stored[index] for index in chunk if index in stored})
                for index in chunk:
                    if self._unread and (self._progress or index not in ready):
                        self._read_ahead()
                    outcome = (
                        (self._stamps[index], ready.pop(index)) if index in ready else self._await(index)
                    )
                    yield self._up_to_date(index, outcome)

    def _stored_digests(self) -> dict[int, str]:
        if not self._cache:
            return {}
        digests = remembered_digests(self._cache.store, self._stamps)
        whole = self._cache.has(digests)
        return {index: digest for index, digest in enumerate(digests) if digest and whole[index]}

    def _load(self, digests: dict[int, str]) -> dict[int, Bag]:
        """Return the bags that need no work, and start on those that are damaged or lack an edge."""
        found = self._cache.get(list(digests.values())) if self._cache and digests else []
        ready = {
            index: bag
            for index, held in zip(digests, found, strict=True)
            if held and (bag := self._maker.without_work(held))
        }
        self._add([index for index in digests if index not in ready])
        return ready

    def _up_to_date(self, index: int, outcome: Outcome) -> Bag:
        """A video that has changed since its bag was made is read again. A recording may go on growing."""
        made_from, bag = outcome
        if stamp_of(self._paths[index]) == made_from:
            return bag
        self._add([index])
        made_from, bag = self._await(index)
        now = stamp_of(self._paths[index])
        if now == made_from or bag.status == "error" or (now and made_from and now.size > made_from.size):
            return bag
        return Bag("error", "the file kept changing while it was read")

    def _read_ahead(self) -> None:
        self._start_workers()
        while self._unread and len(self._started) < _AHEAD + self._maker.workers.capacity:
            self._submit(self._unread.popleft())

    def _add(self, indices: list[int]) -> None:
        """Start work that was not foreseen."""
        self._unfinished.update({index: self._size(index) for index in indices})
        for index in indices:
            self._start_workers().add()
            self._submit(index)

    def _submit(self, index: int) -> None:
        self._started[index] = Future()
        self._queue.put(index)

    def _await(self, index: int) -> Outcome:
        with self._start_workers().waiting():
            outcome = self._started[index].result()
        del self._started[index]
        return outcome

    def _start_workers(self) -> Progress:
        """Only once a video needs them, since a batch from the store starts no process."""
        if self._progress is None:
            workers = self._stack.enter_context(
                closing(self._maker.start(self._resources, bool(self._unread)))
            )
            progress = Progress(len(self._unread), self._resources.progress)
            self._progress = self._stack.enter_context(closing(progress))
            # One thread more than there are workers, to hash and store meanwhile.
            for _ in range(workers.capacity + 1):
                threading.Thread(target=self._work_through_queue, daemon=True).start()
                self._stack.callback(self._queue.put, _STOP)
        return self._progress

    def _work_through_queue(self) -> None:
        while (index := self._queue.get()) != _STOP:
            settle(self._started[index], partial(self._make, index))

    def _make(self, index: int) -> Outcome:
        """A video's share of the bytes that are left is its share of the cores, so that none falls idle."""
        try:
            many = len(self._unfinished) > _AHEAD
            share = 0 if many else self._unfinished[index] / sum(self._unfinished.copy().values())
            return self._maker.make(self._paths[index], share)
        finally:
            del self._unfinished[index]

    def _size(self, index: int) -> int:
        return 1 + (stamp.size if (stamp := self._stamps[index]) else 0)
