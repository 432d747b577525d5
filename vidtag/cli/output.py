"""Where results go, and the summary that follows them."""

import logging
import os
import sys
import time
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TextIO

from vidtag.errors import VidtagError
from vidtag.text import aligned, count, some

if TYPE_CHECKING:
    from vidtag.results import TaggedVideo

log = logging.getLogger(__name__)

_OUTCOMES = {"ok": "read", "partial": "read in part", "error": "could not be read"}
_MOST_TAGS = 40


@contextmanager
def destination(path: Path | None, inputs: Iterable[Path] = ()) -> Iterator[TextIO]:
    """Standard output, a device, or a file that appears only when complete."""
    from vidtag import files

    if path is None or str(path) == "-":
        yield sys.stdout
    elif files.is_stream(path):
        # Opened again by its name, a redirected stream would have a position of its own in the file.
        shared = [number for number in (1, 2) if os.path.samestat(path.stat(), os.fstat(number))]
        with _open(os.dup(shared[0]) if shared else path, "a") as out:
            yield out
    else:
        files.check_output(path)
        if path.exists():
            _check_not_source(path, inputs)
        with files.output(path) as draft, _open(draft, "w") as out:
            yield out
        log.info("Wrote %s.", path)


def _open(file: Path | int, mode: Literal["a", "w"]) -> TextIO:
    return open(file, mode, encoding="utf-8", errors="backslashreplace", newline="")  # noqa: PTH123


def _check_not_source(path: Path, inputs: Iterable[Path]) -> None:
    """Refuse to write over a video, a model or an input, even though a backup would be kept."""
    from vidtag.scan import VIDEO_EXTENSIONS, extension

    suffixes = {extension(path.name), extension(path.resolve().name)}
    is_input = any(each.exists() and path.samefile(each) for each in inputs)
    if is_input or suffixes & {*VIDEO_EXTENSIONS, ".vidtag"}:
        raise VidtagError(f"{str(path)!r} is a video, a model or an input. Give -o another name.")


def print_table(rows: Sequence[Sequence[str]], figures: Container[int]) -> None:
    print(*aligned(rows, figures), sep="\n")


class Tally:
    """Counts how a batch went."""

    def __init__(self) -> None:
        self._statuses: Counter[str] = Counter()
        self._tags: Counter[str] = Counter()
        self._untagged = 0
        self._started = time.monotonic()

    def add(self, status: str) -> None:
        self._statuses[status] += 1

    def watch(self, videos: Iterable[TaggedVideo], *, warn: bool = True) -> Iterator[TaggedVideo]:
        """Pass videos on, counting their tags. With `warn`, log those that could not be read."""
        for video in videos:
            result = video.result
            self.add(result.status)
            self._tags.update(result.tags)
            self._untagged += result.status != "error" and not result.tags
            if warn and result.status == "error":
                log.warning("Could not read %r: %s.", result.path, result.message)
            yield video

    def finish(self) -> int:
        """Log the summary, and return the exit status."""
        total, seconds = self._statuses.total(), time.monotonic() - self._started
        if total > 1 or self._statuses["ok"] < total:
            parts = [
                f"{self._statuses[status]:,} {outcome}"
                for status, outcome in _OUTCOMES.items()
                if self._statuses[status] or status == "ok"
            ]
            log.info("%s in %.1f s: %s.", count(total, "video"), seconds, ", ".join(parts))
        if total > 1 and (self._tags or self._untagged):
            tags = some([f"{tag} {number:,}" for tag, number in self._tags.most_common()], _MOST_TAGS)
            log.info("Videos by tag: %suntagged %s.", tags and f"{tags}; ", f"{self._untagged:,}")
        return 1 if self._statuses["error"] else 0
