"""Keep bags on disk under the video's content and the recipe.

Every entry is a file of its own that appears whole or not at all and carries a checksum, so there is
nothing to lock and nothing to repair. A small note for each video spares reading it again to hash it.
"""

import json
import logging
import os
import shutil
from dataclasses import fields
from itertools import pairwise
from pathlib import Path

import numpy as np
import safetensors.numpy
import xxhash
from platformdirs import user_cache_path

from vidtag.bags import Bag, Timeline, Track
from vidtag.extraction.settings import Recipe
from vidtag.files import replacing

log = logging.getLogger(__name__)


def folder() -> Path:
    """A folder of vidtag's own inside `VIDTAG_CACHE`, which may hold other things."""
    root = os.environ.get("VIDTAG_CACHE") or user_cache_path("vidtag", appauthor=False)
    return Path(root).expanduser() / "vidtag-bags"


def usage() -> tuple[int, int]:
    """The number of videos that have a bag, and the bytes taken."""
    files = [path for path in folder().glob("*/*") if path.is_file()]
    digests = {path.name.partition("-")[0] for path in files if path.suffix == ".bag"}
    return len(digests), sum(path.stat().st_size for path in files)


def clear() -> None:
    if folder().exists():
        shutil.rmtree(folder())


class Cache:
    """The bags of one recipe. Whatever is missing or damaged reads as None."""

    def __init__(self, recipe: Recipe) -> None:
        self._folder = str(folder())
        self._suffix = f"-{xxhash.xxh3_64_hexdigest(repr(recipe).encode())}.bag"
        self._writable = True

    def digest_of(self, stamp: str) -> str | None:
        note = self._read(stamp)
        return None if note is None else note.decode()

    def note_digest(self, stamp: str, digest: str) -> None:
        self._write(stamp, digest.encode())

    def has(self, digest: str) -> bool:
        return os.access(self._path(digest + self._suffix), os.R_OK)

    def get(self, digest: str) -> Bag | None:
        if (data := self._read(digest + self._suffix)) is None:
            return None
        arrays = safetensors.numpy.load(data)
        facts = json.loads(arrays.pop("facts").tobytes())
        jpegs = arrays.pop("thumbnails").tobytes()
        thumbnails = tuple(jpegs[start:end] for start, end in pairwise(facts.pop("offsets")))
        keyframes = Timeline(arrays["times"], arrays["spans"], arrays["rows"])
        tracks = {name: Track(arrays[name], keyframes) for name in facts.pop("tracks")}
        return Bag(**facts, keyframes=keyframes, tracks=tracks, cuts=arrays["cuts"], thumbnails=thumbnails)

    def put(self, bag: Bag) -> None:
        facts = {field.name: getattr(bag, field.name) for field in fields(bag)}
        arrays = {name: facts.pop(name) for name in list(facts) if isinstance(facts[name], np.ndarray)}
        arrays |= vars(facts.pop("keyframes")) | {name: track.vectors for name, track in bag.tracks.items()}
        facts["tracks"] = list(bag.tracks)
        facts["offsets"] = np.cumsum([0, *map(len, bag.thumbnails)]).tolist()
        arrays["thumbnails"] = np.frombuffer(b"".join(facts.pop("thumbnails")), np.uint8)
        arrays["facts"] = np.frombuffer(json.dumps(facts).encode(), np.uint8)
        self._write(bag.digest + self._suffix, safetensors.numpy.save(arrays))

    def _path(self, name: str) -> str:
        return f"{self._folder}/{name[:2]}/{name}"  # pathlib would take as long as reading the entry

    def _read(self, name: str) -> bytes | None:
        try:
            with open(self._path(name), "rb", buffering=0) as file:  # noqa: PTH123
                checksum, data = file.read(8), file.readall()
        except OSError:
            return None
        return data if checksum == _checksum(name, data) else None

    def _write(self, name: str, data: bytes) -> None:
        path = Path(self._path(name))
        try:
            for private in reversed(path.parents[:3]):
                private.mkdir(mode=0o700, parents=True, exist_ok=True)
            with replacing(path) as draft:
                draft.touch(mode=0o600)
                draft.write_bytes(_checksum(name, data) + data)
        except OSError as error:
            if self._writable:
                log.warning(
                    "Cannot write to the cache in %r: %s. Going on, but this work will not be kept. "
                    "VIDTAG_CACHE names another folder.",
                    self._folder,
                    error.strerror,
                )
            self._writable = False


def _checksum(name: str, data: bytes) -> bytes:
    return xxhash.xxh3_64_digest(data, seed=xxhash.xxh3_64_intdigest(name.encode()))
