"""Tell whether files are the same as before: quickly by their `stat`, or surely by their bytes."""

import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

import xxhash

from vidtag.store import Key

_SETTLED_NANOSECONDS = 2 * 10**9  # the coarsest clock of any file system in use


class Stamp(NamedTuple):
    """Some files' `stat`. It changes when they are written, even if size and modification time do not."""

    state: str
    size: int
    changed_ns: int

    @property
    def key(self) -> Key:
        """Where the files' digest is remembered."""
        return xxhash.xxh3_128_hexdigest(self.state.encode()), "digest", ""

    def is_settled(self) -> bool:
        """Whether a further write is sure to change the stamp."""
        return abs(time.time_ns() - self.changed_ns) > _SETTLED_NANOSECONDS


def stamp(files: Iterable[Path]) -> Stamp:
    """Only the files' own names count, so that moving their folder changes nothing."""
    state, size, changed = "", 0, 0
    for file in files:
        s = file.stat()
        state += f"{file.name!a} {s.st_dev} {s.st_ino} {s.st_size} {s.st_mtime_ns} {s.st_ctime_ns}/"
        size, changed = size + s.st_size, max(changed, s.st_ctime_ns)
    return Stamp(state, size, changed)


def hash_files(files: Iterable[Path], on_block: Callable[[], None] = lambda: None) -> str:
    """A digest of every byte, so that no edit goes unnoticed. `on_block` may raise to give up."""
    digest, block = xxhash.xxh3_128(), memoryview(bytearray(1 << 19))
    for path in files:
        with path.open("rb", buffering=0) as file:
            while count := file.readinto(block):
                on_block()
                digest.update(block[:count])
    return digest.hexdigest()
