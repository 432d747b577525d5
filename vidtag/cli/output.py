"""Where results go, and the summary that follows them."""

import logging
import sys
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from vidtag.atomic import replacing
from vidtag.errors import VidtagError
from vidtag.export.text import printable
from vidtag.scan import VIDEO_EXTENSIONS, extension

log = logging.getLogger(__name__)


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
    path.parent.mkdir(parents=True, exist_ok=True)
    with (
        replacing(path) as draft,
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


def print_table(rows: Sequence[Sequence[str]], left: int = 0) -> None:
    """Columns of figures, aligned right; the column numbered `left` is text."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    text = left % len(widths)
    for row in cells:
        padded = (
            c.ljust(w) if i == text else c.rjust(w) for i, (c, w) in enumerate(zip(row, widths, strict=True))
        )
        print("  ".join(padded).rstrip())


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
        partial, failed = self._statuses["partial"], self._statuses["error"]
        if total > 1 or partial or failed:
            parts = [f"{self._statuses['ok']:,} read"]
            parts += [f"{partial:,} read in part"] * bool(partial) + [f"{failed:,} could not be read"] * bool(
                failed
            )
            log.info("%s video%s in %.1f s: %s.", f"{total:,}", "s" * (total > 1), seconds, ", ".join(parts))
        return 1 if failed else 0
