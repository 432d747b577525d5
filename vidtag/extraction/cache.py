"""Keep bags in the store under their videos' digests: keyframes, thumbnails, edges and each track apart."""

import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from itertools import accumulate, batched, pairwise
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
import xxhash

from vidtag.bags import Bag, Timeline, Track
from vidtag.extraction.settings import Recipe, Resources
from vidtag.features import FeatureSet
from vidtag.scan import parts
from vidtag.stamps import Stamp, hash_files, stamp
from vidtag.store import KEYFRAMES, Key, Store

THUMBNAILS, EDGES = "thumbnails", "edges"
_FACTS = [
    field.name
    for field in fields(Bag)
    if field.name not in ("digest", "keyframes", "tracks", "thumbnails", "located")
]
_BATCH = 2048  # videos in one transaction


@dataclass(frozen=True)
class Held:
    """What the store has of one video."""

    bag: Bag
    """With every edge that has been located."""
    missing: list[str]
    """Names of tracks, and THUMBNAILS if they were asked for."""


class Cache:
    """The bags of one recipe.

    A video's other entries begin with a hash of its keyframes' entry. They count as missing if that is
    made again and differs, as it may with another FFmpeg.
    """

    def __init__(self, recipe: Recipe, with_thumbnails: bool = False) -> None:
        self.store = Store()
        self._sampling = recipe.sampling
        self._fingerprints = {
            name: f"{fingerprint} {self._sampling}"
            for name, fingerprint in recipe.features.fingerprints.items()
        }
        self._wanted = [*self._fingerprints, *([THUMBNAILS] if with_thumbnails else [])]

    def has(self, digests: Sequence[str | None]) -> list[bool]:
        """Whether each video has all of its entries. They are not read, so one may yet be damaged."""
        names = [KEYFRAMES, *self._wanted]
        found = self.store.has([self._key(digest or "", name) for digest in digests for name in names])
        return list(map(all, batched(found, len(names), strict=True)))

    def get(self, digests: Sequence[str | None]) -> list[Held | None]:
        names = [KEYFRAMES, EDGES, *self._wanted]
        found = iter(self.store.get([self._key(digest or "", name) for digest in digests for name in names]))
        return [self._unpack(digest or "", {name: next(found) for name in names}) for digest in digests]

    def entries(self, bag: Bag, names: Iterable[str]) -> dict[Key, bytes]:
        """The named parts of a bag, for `Store.put`. A track that it lacks is kept as absent."""
        keyframes = pack_keyframes(bag)
        keyframes_hash = xxhash.xxh3_64_digest(keyframes)
        entries = {}
        for name in names:
            data = keyframes if name == KEYFRAMES else keyframes_hash + _pack_part(bag, name)
            entries[self._key(bag.digest, name)] = data
        return entries

    def _key(self, digest: str, name: str) -> Key:
        return digest, name, self._fingerprints.get(name, self._sampling)

    def _unpack(self, digest: str, entries: Mapping[str, bytes | None]) -> Held | None:
        if (packed := entries[KEYFRAMES]) is None:
            return None
        keyframes_hash = xxhash.xxh3_64_digest(packed)
        valid = {name: data[8:] for name, data in entries.items() if data and data[:8] == keyframes_hash}
        arrays = safetensors.numpy.load(packed)
        facts = json.loads(arrays.pop("facts").tobytes())
        keyframes = _pop_timeline(arrays)
        tracks = {}
        for name in self._fingerprints:
            if data := valid.get(name):
                own = safetensors.numpy.load(data)
                tracks[name] = Track(own["vectors"], _pop_timeline(own) if "times" in own else keyframes)
        bag = Bag(
            **facts,
            **arrays,  # type: ignore[arg-type]
            digest=digest,
            keyframes=keyframes,
            tracks=tracks,
            thumbnails=_unpack_thumbnails(valid[THUMBNAILS]) if THUMBNAILS in valid else (),
            located=dict(json.loads(valid[EDGES])) if EDGES in valid else {},
        )
        return Held(bag, [name for name in self._wanted if name not in valid])


def pack_keyframes(bag: Bag) -> bytes:
    """A bag's facts and keyframes. Equal bytes mean that tracks made for one bag fit the other."""
    facts = {name: getattr(bag, name) for name in _FACTS}
    arrays = {name: facts.pop(name) for name in _FACTS if isinstance(facts[name], np.ndarray)}
    arrays["facts"] = np.frombuffer(json.dumps(facts, default=np.generic.item).encode(), np.uint8)
    return _pack_arrays(arrays | vars(bag.keyframes))


def _pack_part(bag: Bag, name: str) -> bytes:
    if name == EDGES:
        return json.dumps(list(bag.located.items())).encode()
    if name == THUMBNAILS:
        offsets = np.array([0, *accumulate(map(len, bag.thumbnails))])
        return _pack_arrays({"offsets": offsets, "jpegs": np.frombuffer(b"".join(bag.thumbnails), np.uint8)})
    if (track := bag.tracks.get(name)) is None:
        return b""
    own_timeline = {} if track.timeline is bag.keyframes else vars(track.timeline)
    return _pack_arrays({"vectors": track.vectors, **own_timeline})


def _pack_arrays(arrays: Mapping[str, np.ndarray]) -> bytes:
    return safetensors.numpy.save({name: np.ascontiguousarray(array) for name, array in arrays.items()})


def _pop_timeline(arrays: dict[str, Any]) -> Timeline:
    return Timeline(arrays.pop("times"), arrays.pop("spans"), arrays.pop("rows"))


def _unpack_thumbnails(data: bytes) -> tuple[bytes, ...]:
    arrays = safetensors.numpy.load(data)
    return tuple(arrays["jpegs"][start:end].tobytes() for start, end in pairwise(arrays["offsets"]))


def stamp_of(path: Path) -> Stamp | None:
    """The stamp of a video's files, or None if they cannot be reached."""
    try:
        return stamp(parts(path))
    except OSError:
        return None


def remembered_digests(store: Store, stamps: Sequence[Stamp | None]) -> list[str | None]:
    """The digests of the files that have not changed since they were hashed, and None for the rest."""
    keys = [each.key for each in stamps if each]
    found = iter(store.get(keys) if keys else ())
    return [digest.decode() if each and (digest := next(found)) else None for each in stamps]


def digests(paths: Sequence[Path], resources: Resources) -> list[str | None]:
    """Each video's `Bag.digest`, without decoding it; None if it cannot be read."""
    store, stamps = Store(), [stamp_of(path) for path in paths]
    known = remembered_digests(store, stamps if resources.cache else [None] * len(paths))
    notes = {}
    for index, (path, before) in enumerate(zip(paths, stamps, strict=True)):
        if before and not known[index] and path.is_file():
            with suppress(OSError):
                settled = before.is_settled()
                known[index] = digest = hash_files(parts(path))
                if settled and stamp_of(path) == before:
                    notes[before.key] = digest.encode()
    if resources.cache:
        store.put(notes)
    return known


def stored(paths: Sequence[Path], features: FeatureSet) -> list[Bag | None]:
    """The bags that can be had without opening a video, and None for the rest."""
    cache, bags = Cache(Recipe(features)), []
    for batch in batched(paths, _BATCH, strict=False):
        stamps = list(map(stamp_of, batch))
        found = cache.get(remembered_digests(cache.store, stamps))
        bags += [held.bag if held and not held.missing else None for held in found]
    return [replace(bag, located={}) if bag and bag.located else bag for bag in bags]


def thumbnails(digest: str) -> tuple[bytes, ...]:
    """A JPEG for each keyframe of a video that was read with features; nothing if the store has none."""
    (held,) = Cache(Recipe(FeatureSet()), with_thumbnails=True).get([digest])
    return held.bag.thumbnails if held else ()
