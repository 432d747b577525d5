"""End a worker process whose decoder hangs. Whoever started the worker starts another."""

import faulthandler
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

STALL_SECONDS = 60.0

_lock = threading.Lock()
_last_beats: dict[object, float] = {}  # a cluster's worker may run several videos at once
_silence = os.open(os.devnull, os.O_WRONLY)


@contextmanager
def watched() -> Iterator[Callable[[], None]]:
    """Yield a heartbeat. The process exits if the block goes `STALL_SECONDS` without calling it."""
    task = object()

    def heartbeat() -> None:
        if (now := time.monotonic()) - _last_beats.get(task, -STALL_SECONDS) > STALL_SECONDS / 10:
            with _lock:
                _last_beats[task] = now
                _arm()

    heartbeat()
    try:
        yield heartbeat
    finally:
        with _lock:
            _last_beats.pop(task, None)
            _arm()


def _arm() -> None:
    """faulthandler's timer is a native thread, so it fires even if the hung call holds the interpreter."""
    if _last_beats:
        left = min(_last_beats.values()) + STALL_SECONDS - time.monotonic()
        faulthandler.dump_traceback_later(max(left, 0.01), file=_silence, exit=True)
    else:
        faulthandler.cancel_dump_traceback_later()
