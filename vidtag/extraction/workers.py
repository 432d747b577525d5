"""Decode in other processes, so that a crash or a hang costs one video and no more.

A worker is a plain subprocess that runs `serving.py`. Unlike a process pool's, it can be started from a
daemonic or forked process, and never runs the caller's script again.
"""

import atexit
import math
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
from collections import defaultdict
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, Protocol

from vidtag.errors import VideoError, VidtagError
from vidtag.extraction.serving import PRELOAD, WorkerLost, memory_limit, send
from vidtag.scan import parts
from vidtag.stamps import hash_files

CRASHED = "the decoder crashed or hung on this file"
KILLED = "the decoder crashed, probably for lack of memory"
STALL_SECONDS = 60
_INHERITED = ("VIDTAG_ENCODERS", "HF_", "PYTHON")
"""A worker is reused only while the environment variables that begin so are the same."""
_START = "import sys; sys.path[:] = sys.argv[1:]; from vidtag.extraction.serving import serve; serve()"


class Workers(Protocol):
    """Processes here or on a cluster. Many threads may call them, of which `capacity` are served at once.

    `run` takes the name of a function in `task.py`, or `module:name`, so the caller imports no decoder.
    """

    capacity: int

    def digest(self, path: Path) -> str: ...
    def run(self, function: str, path: Path, *arguments: object) -> Any: ...
    def threads(self, share: float) -> int: ...
    def close(self) -> None: ...


class LocalWorkers:
    """`Workers` on this machine, which are started when they are first needed."""

    def __init__(self, jobs: int | None) -> None:
        from loky import cpu_count  # heeds a container's quota

        self.capacity = jobs or cpu_count()
        self._slots = threading.Semaphore(self.capacity)
        self._lock = threading.Lock()
        self._busy: set[_Process] = set()
        self._closed = False
        self._idle = _reusable()

    def digest(self, path: Path) -> str:
        return hash_files(parts(path), self._check_open)

    def run(self, function: str, path: Path, *arguments: object) -> Any:
        with self._slots:
            with suppress(WorkerLost):  # a worker can also die of something other than its video
                return self._run(function, path, *arguments)
            return self._run(function, path, *arguments)

    def threads(self, share: float) -> int:
        """How many threads a video gets that is this share of the work left."""
        return max(1, math.ceil(self.capacity * share - 0.25))

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for process in self._busy:
                process.kill()

    def _run(self, *call: object) -> Any:
        with self._lock:
            self._check_open()
            process = _reuse(self._idle) or _Process()
            self._busy.add(process)
        try:
            return process.call(call)
        finally:
            with self._lock:
                self._busy.remove(process)
                self._idle.append(process)

    def _check_open(self) -> None:
        if self._closed:
            raise VideoError("interrupted")


class _Process:
    """One worker, as its parent sees it."""

    def __init__(self) -> None:
        self._replies: queue.SimpleQueue[tuple[str, Any]] = queue.SimpleQueue()
        started: Future[subprocess.Popen] = Future()
        threading.Thread(target=self._start_and_listen, args=[started], daemon=True).start()
        try:
            self._child = started.result()
        except OSError as error:
            raise VidtagError(
                f"Cannot start a worker process: {error.strerror}. Try fewer --jobs."
            ) from error

    def send(self, message: bytes) -> None:
        assert self._child.stdin
        with suppress(OSError, ValueError):  # it has died, as the next reply will say
            send(self._child.stdin, message)

    def call(self, call: object) -> Any:
        """Silence is counted in waits of a second, so time spent suspended counts as one second."""
        self.send(pickle.dumps(call))  # pickled twice, so that a failed import gets a reply
        is_watched, silence = False, 0
        while silence < STALL_SECONDS:
            try:
                kind, value = self._replies.get(timeout=1)
            except queue.Empty:
                silence += is_watched
                continue
            if kind == "watch":
                is_watched, silence = value, 0
            elif kind == "result":
                return value
            else:
                if isinstance(value, WorkerLost):
                    self.kill()
                raise value
        self.kill()
        raise WorkerLost(CRASHED)

    def is_alive(self) -> bool:
        return self._child.poll() is None

    def kill(self) -> None:
        self._child.kill()
        with suppress(subprocess.TimeoutExpired):  # it may be stuck on a disk that has gone
            self._child.wait(5)

    def _start_and_listen(self, started: Future[subprocess.Popen]) -> None:
        """Both in one thread: to Linux, the parent in `_end_with_parent` is the thread that started it."""
        try:
            child = _spawn()
        except Exception as error:
            started.set_exception(error)
            return
        started.set_result(child)
        assert child.stdout
        with suppress(OSError, EOFError, pickle.UnpicklingError), child:
            while True:
                self._replies.put(pickle.load(child.stdout))
        killed = child.wait() == -9 or memory_limit()
        self._replies.put(("error", WorkerLost(KILLED if killed else CRASHED)))


def _spawn() -> subprocess.Popen:
    """Start `serve` in a process that ignores Ctrl-C from the outset, but that Ctrl-Z stops."""
    package_folder = str(Path(__file__).parents[2])
    import_path = [*([] if package_folder in sys.path else [package_folder]), *filter(None, sys.path)]
    command = [sys.executable, "-c", _START, *import_path]
    start = partial(subprocess.Popen, command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    if sys.platform == "win32":
        return start(env=environment, creationflags=subprocess.CREATE_NEW_PROCESS_GROUP)
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])  # the child inherits this thread's
    try:
        return start(env=environment | {"PATH": os.devnull})  # or importing PySceneDetect would run ffmpeg
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


# Kept between calls, so that a loop over `Model.tag` loads the encoder once. They are listed by the process
# that started them, as a fork cannot use its parent's, and by the settings that they inherited.
_idle: defaultdict[int, defaultdict[tuple, list[_Process]]] = defaultdict(lambda: defaultdict(list))


def start_one_early() -> None:
    """Have a worker import the decoder while the caller still imports what it needs itself."""
    with suppress(VidtagError):  # if one is needed, starting it will fail again
        process = _Process()
        process.send(PRELOAD)
        _reusable().append(process)


def _reusable() -> list[_Process]:
    settings = sorted(item for item in os.environ.items() if item[0].startswith(_INHERITED))
    return _idle[os.getpid()][tuple(settings)]


def _reuse(idle: list[_Process]) -> _Process | None:
    with suppress(IndexError):  # another batch may take the last
        while True:
            if (process := idle.pop()).is_alive():
                return process
    return None


@atexit.register
def _stop_idle_workers() -> None:
    for process in chain.from_iterable(_idle[os.getpid()].values()):
        process.kill()
