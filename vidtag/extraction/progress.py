"""Show how many videos of a batch have been read."""

import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

log = logging.getLogger(__name__)

_LOG_SECONDS = 30


class Progress:
    """A terminal gets a live bar. A log gets a line every half minute."""

    def __init__(self, total: int, shown: bool) -> None:
        self._shown, self._total, self._done = shown, total, 0
        self._logged = time.monotonic()
        self._bar = None
        if shown and sys.stderr and sys.stderr.isatty():
            from tqdm import tqdm

            self._bar = tqdm(desc="Reading", total=total, unit="video", leave=False, smoothing=0.02)

    def add(self) -> None:
        """One more video has to be read."""
        self._total += 1

    @contextmanager
    def waiting(self) -> Iterator[None]:
        """Around the wait for one video."""
        if self._bar is not None:
            self._bar.total = self._total
            self._bar.refresh()
        yield
        self._done += 1
        if self._bar is not None:
            self._bar.update()
            self._bar.clear()  # the caller may print
        elif self._shown and time.monotonic() - self._logged > _LOG_SECONDS:
            self._logged = time.monotonic()
            log.info("Read %d of %d videos.", self._done, self._total)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
