"""Where results go, and the summary that follows them."""

import logging
import sys
import time
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from vidtag.errors import VidtagError
from vidtag.files import replacing
from vidtag.scan import VIDEO_EXTENSIONS, extension
from vidtag.text import aligned, count

log = logging.getLogger(__name__)

_OUTCOMES = {"ok": "read", "partial": "read in part", "error": "could not be read"}


@contextmanager
def destination(path: Path | None, inputs: Iterable[Path] = ()) -> Iterator[TextIO]:
    """Standard output, or a file that appears only when complete and never replaces the user's own work."""
    if path is None:
        yield sys.stdout
        return
    if path.is_file():
        _check_replaceable(path, inputs)
    elif path.exists():  # a device or a pipe
        with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as out:
            yield out
        return
    # A small correction to vidtag's own CSV cannot always be told, hence the backup.
    path.parent.mkdir(parents=True, exist_ok=True)
    with (
        replacing(path, backup=extension(path.name) == ".csv") as draft,
        draft.open("w", encoding="utf-8", errors="backslashreplace", newline="") as out,
    ):
        yield out
    log.info("Wrote %s.", path)


def _check_replaceable(path: Path, inputs: Iterable[Path]) -> None:
    from vidtag.labels import holds_own_tags

    suffixes = {extension(path.name), extension(path.resolve().name)}
    if suffixes & {*VIDEO_EXTENSIONS, ".vidtag"} or any(
        each.exists() and path.samefile(each) for each in inputs
    ):
        raise VidtagError(f"{str(path)!r} is a video, a model or an input. Give -o another name.")
    if holds_own_tags(path):
        raise VidtagError(f"{str(path)!r} holds tags of your own, which would be lost. Give -o another name.")


def print_table(rows: Sequence[Sequence[str]], figures: Container[int]) -> None:
    print(*aligned(rows, figures), sep="\n")


class Tally:
    """Counts how a batch went."""

    def __init__(self) -> None:
        self._statuses: Counter[str] = Counter()
        self._started = time.monotonic()

    def add(self, status: str) -> None:
        self._statuses[status] += 1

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
        return 1 if self._statuses["error"] else 0
