"""Complete one video's bag: take what the store has, have a worker make the rest, and store that."""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from dataclasses import replace
from pathlib import Path

from vidtag.bags import Bag
from vidtag.errors import VideoError, VidtagError
from vidtag.extraction.cache import (
    EDGES,
    THUMBNAILS,
    Cache,
    Held,
    pack_keyframes,
    remembered_digests,
    stamp_of,
)
from vidtag.extraction.settings import Recipe, Resources
from vidtag.extraction.workers import LocalWorkers, Workers
from vidtag.scan import parts
from vidtag.shots.locate import rough_edges
from vidtag.stamps import Stamp, stamp
from vidtag.store import KEYFRAMES, Key

Edges = Callable[[Bag], Iterable[float]]
Outcome = tuple[Stamp | None, Bag]
"""A bag, after the state of the file that it was made from."""

_SLOW_TO_HASH_BYTES = 50 << 20


class BagMaker:
    """`make` blocks, and is called from several threads once `start` has been."""

    workers: Workers

    def __init__(self, recipe: Recipe, cache: Cache | None, thumbnails: bool, edges: Edges | None) -> None:
        self._recipe, self._cache, self._thumbnails, self._edges = recipe, cache, thumbnails, edges
        self._edges_lock, self._preparing = threading.Lock(), threading.Lock()
        self._unavailable: set[str] = set()

    def start(self, resources: Resources, encoders_needed: bool) -> Workers:
        if encoders_needed:
            self._recipe.features.prepare(lambda: False)
        if resources.cluster:
            from vidtag.extraction.cluster import ClusterWorkers

            self.workers = ClusterWorkers(resources.cluster)
        else:
            self.workers = LocalWorkers(resources.jobs)
        return self.workers

    def without_work(self, held: Held) -> Bag | None:
        """The finished bag, if the store has all that it needs."""
        if held.missing:
            return None
        asked, unlocated = self._edges_of(held.bag)
        return None if unlocated else self._finished(held.bag, asked)

    def make(self, path: Path, share: float) -> Outcome:
        """`share` is this video's part of the work that is left."""
        before = None
        try:
            before = stamp(parts(path))
            if path.is_dir():
                return before, _folder_error(path)
            if not path.is_file():
                raise VideoError("not a regular file")
            return before, self._complete(path, before, self.workers.threads(share))
        except OSError as error:
            return before, Bag("error", f"cannot read the file: {error.strerror}")
        except VidtagError as error:
            # A file that has gone since is no fault of a cluster's.
            if isinstance(error, VideoError) or stamp_of(path) != before:
                return before, Bag("error", str(error))
            raise

    def _complete(self, path: Path, before: Stamp, threads: int) -> Bag:
        settled = before.is_settled()
        remembered = remembered_digests(self._cache.store, [before])[0] if self._cache else None
        notes: dict[Key, bytes] = {}
        if not remembered and self._is_large_and_new(before):
            hashing: Future[str] = Future()
            threading.Thread(
                target=settle, args=(hashing, lambda: self.workers.digest(path)), daemon=True
            ).start()
            bag, made = self._fill(path, None, threads)
            digest = hashing.result()
        else:
            digest = remembered or self.workers.digest(path)
            bag, made = self._fill(path, self._cache.get([digest])[0] if self._cache else None, threads)
        bag = replace(bag, digest=digest)
        if settled and not remembered:
            notes[before.key] = digest.encode()
        if made and before.size > _SLOW_TO_HASH_BYTES:
            notes[_size_key(before)] = b""
        self._keep(path, before, bag, made, notes)

        asked, unlocated = self._edges_of(bag)
        if unlocated:
            located = self.workers.run("locate_edges", path, _bare(bag), unlocated, threads)
            bag = replace(bag, located={**bag.located, **located})
            self._keep(path, before, bag, [EDGES], {})
        return self._finished(bag, asked)

    def _is_large_and_new(self, before: Stamp) -> bool:
        """No stored video has this size, so it is no copy of one, and decoding need not wait for the hash."""
        is_large = before.size > _SLOW_TO_HASH_BYTES
        return is_large and not (self._cache and self._cache.store.get([_size_key(before)])[0] is not None)

    def _fill(self, path: Path, held: Held | None, threads: int) -> tuple[Bag, list[str]]:
        """The bag with all of its tracks, and the names of the parts that had to be made."""
        recipe = self._recipe_for(path, held.missing if held else self._recipe.features.names)
        names = list(recipe.features.names)
        if held is None:
            return self.workers.run("make_bag", path, recipe, threads), [KEYFRAMES, THUMBNAILS, *names]
        if not names and THUMBNAILS not in held.missing:
            return held.bag, []
        known = None if THUMBNAILS in held.missing else _bare(held.bag)
        fresh = self.workers.run("make_bag", path, recipe, threads, known)
        if pack_keyframes(fresh) != pack_keyframes(held.bag):
            return self._fill(path, None, threads)
        tracks = {**held.bag.tracks, **fresh.tracks}
        bag = replace(
            fresh,
            tracks={name: tracks[name] for name in self._recipe.features.names if name in tracks},
            thumbnails=fresh.thumbnails or held.bag.thumbnails,
            located=held.bag.located,
        )
        return bag, names if known else [THUMBNAILS, *names]

    def _recipe_for(self, path: Path, names: Iterable[str]) -> Recipe:
        """Fetch the encoders that this video needs, and from then on leave out any that cannot be had."""
        with self._preparing:
            wanted = self._recipe.features.only(set(names) - self._unavailable)
            features = wanted.prepare(lambda: self.workers.run("has_sound", path))
            self._unavailable |= set(wanted.names) - set(features.names)
        return replace(self._recipe, features=features)

    def _keep(self, path: Path, before: Stamp, bag: Bag, names: list[str], notes: dict[Key, bytes]) -> None:
        """A file that was written meanwhile no longer has this digest."""
        if self._cache and stamp_of(path) == before:
            self._cache.store.put(self._cache.entries(bag, names) | notes)

    def _edges_of(self, bag: Bag) -> tuple[list[float], list[float]]:
        """The edges that are asked for, and those of them that a worker has yet to locate."""
        if not self._edges:
            return [], []
        with self._edges_lock:
            asked = sorted(set(map(float, self._edges(replace(bag, located={})))))
        return asked, [edge for edge in rough_edges(bag, asked) if edge not in bag.located]

    def _finished(self, bag: Bag, asked: list[float]) -> Bag:
        """With no more than was asked for, so that a result never depends on what was stored before."""
        if asked or bag.located or (bag.thumbnails and not self._thumbnails):
            located = {edge: bag.located.get(edge, edge) for edge in asked}
            return replace(bag, located=located, thumbnails=bag.thumbnails if self._thumbnails else ())
        return bag


def settle[T](future: Future[T], work: Callable[[], T]) -> None:
    """As an executor does, whose threads would keep the program from ending."""
    try:
        future.set_result(work())
    except BaseException as error:
        future.set_exception(error)


def _bare(bag: Bag) -> Bag:
    return replace(bag, tracks={}, thumbnails=(), located={})


def _size_key(before: Stamp) -> Key:
    return str(before.size), "size", ""


def _folder_error(path: Path) -> Bag:
    try:
        os.scandir(path).close()
    except OSError as error:
        return Bag("error", f"cannot read the folder: {error.strerror}")
    return Bag("error", "a folder, not a video")
