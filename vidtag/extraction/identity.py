"""Tell one file's content from another's, and tell cheaply when it may have changed."""

import os
import time
from collections.abc import Callable
from pathlib import Path

import xxhash

from vidtag.errors import VideoError

_SETTLED_NANOSECONDS = 2 * 10**9  # the coarsest clock of any file system in use


def content_digest(path: Path, cancelled: Callable[[], bool]) -> str:
    """A hash of every byte, so that no edit goes unnoticed."""
    digest, block = xxhash.xxh3_128(), memoryview(bytearray(1 << 19))
    with path.open("rb", buffering=0) as file:
        while count := file.readinto(block):
            if cancelled():
                raise VideoError("interrupted")
            digest.update(block[:count])
    return digest.hexdigest()


def stamp(path: Path, status: os.stat_result) -> str:
    """Changes when the file is written, even if its size and modification time are put back."""
    state = path.name, status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return xxhash.xxh3_128_hexdigest(ascii(state).encode())


def is_settled(status: os.stat_result) -> bool:
    """Whether a further write is sure to change the stamp."""
    return abs(time.time_ns() - status.st_ctime_ns) > _SETTLED_NANOSECONDS
