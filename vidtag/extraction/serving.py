"""A worker's own side: answer the parent's calls, and tell it that the work goes on.

A worker reads pickled calls from its input, and ends when that closes. It sends ("watch", bool) messages
while it works, and then ("result", value) or ("error", exception).
"""

import ctypes
import os
import pickle
import queue
import re
import signal
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import IO

from vidtag.errors import VideoError, VidtagError

if sys.platform == "linux":
    import resource

OUT_OF_MEMORY = "there was not enough memory to read this file"
PRELOAD = b""
"""In place of a call, and with no reply: import what most calls need."""
_TASKS = "vidtag.extraction.task"
_IDLE_SECONDS = 120
_LARGEST_ALLOCATION = 128 << 20  # an 8K frame
_PR_SET_PDEATHSIG = 1

_parent: IO[bytes] | None = None  # outside a worker there is none, and heartbeats do nothing
_last_beat = -1.0


class WorkerLost(VideoError):
    """The worker crashed, hung or ran out of memory."""


def send(pipe: IO[bytes], message: object) -> None:
    pipe.write(pickle.dumps(message))
    pipe.flush()


def serve() -> None:
    """Answer calls until the parent has gone, or has had no work for a while."""
    global _parent
    _end_with_parent()
    nowhere = os.open(os.devnull, os.O_WRONLY)
    _parent = os.fdopen(os.dup(1), "wb")
    os.dup2(nowhere, 1)  # what a library prints must not end up among the replies
    calls: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def listen() -> None:
        with suppress(EOFError, OSError, pickle.UnpicklingError):
            while True:
                calls.put(pickle.load(sys.stdin.buffer))
        os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    with suppress(queue.Empty):
        while True:
            if (call := calls.get(timeout=_IDLE_SECONDS)) == PRELOAD:
                with suppress(Exception):  # the first call will report it
                    import_module(_TASKS)
            else:
                _tell(*_answer(call))
    os._exit(0)


def _end_with_parent() -> None:
    """Have Linux kill this process then. A decoder that hangs can keep all Python code from running."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL))


def _answer(call: bytes) -> tuple[str, object]:
    try:
        function, *arguments = pickle.loads(call)
        module, _, name = function.rpartition(":")
        return "result", getattr(import_module(module or _TASKS), name)(*arguments)
    except Exception as error:
        if isinstance(error, MemoryError) or is_short_of_memory():
            return "error", WorkerLost(OUT_OF_MEMORY)
        return "error", error if isinstance(error, VidtagError) else RuntimeError(traceback.format_exc())


def _tell(kind: str, value: object) -> None:
    if _parent:
        try:
            send(_parent, (kind, value))
        except OSError:
            os._exit(0)


def heartbeat() -> None:
    """Tell the parent that the work inside `watched` is still going on."""
    global _last_beat
    if (now := time.monotonic()) - _last_beat > 0.25:
        _last_beat = now
        _tell("watch", True)


@contextmanager
def watched() -> Iterator[None]:
    """The parent kills a worker that goes `STALL_SECONDS` in this block without a `heartbeat`."""
    global _last_beat
    heartbeat()
    try:
        yield
    finally:
        _last_beat = -1.0
        _tell("watch", False)


def is_short_of_memory() -> bool:
    """Whether this process has come so near its `ulimit -v` that an allocation may have failed."""
    if limit := memory_limit():
        peak = re.search(rb"VmPeak:\s*(\d+) kB", Path("/proc/self/status").read_bytes())
        return bool(peak and 1024 * int(peak[1]) + _LARGEST_ALLOCATION > limit)
    return False


def memory_limit() -> int:
    """The `ulimit -v` in bytes, or 0 if there is none."""
    if sys.platform != "linux":
        return 0
    return max(0, resource.getrlimit(resource.RLIMIT_AS)[0])
