"""Run the task in processes on this machine, so that a crash costs one video and nothing more."""

import atexit
import faulthandler
import os
import signal
import threading
import time
from collections import defaultdict
from concurrent.futures.process import BrokenProcessPool
from importlib import import_module
from pathlib import Path
from typing import Protocol

import loky

from vidtag.bags import Bag
from vidtag.extraction.identity import content_digest
from vidtag.extraction.settings import Recipe

CRASHED = Bag("error", "the decoder crashed or hung on this file")
_IDLE_SECONDS = 120
_SLOW_TO_HASH_BYTES = 50 << 20

# Kept between calls, so that a loop over `Model.tag` loads the encoder once. A worker's environment
# decides which weights it finds, so they are kept apart by it.
_idle: defaultdict[tuple, list[loky.ProcessPoolExecutor]] = defaultdict(list)


class Workers(Protocol):
    """Its methods block, and are called from up to `capacity` threads at once."""

    capacity: int

    def digest(self, path: Path) -> str: ...
    def make_bag(self, path: Path, recipe: Recipe, videos_left: int) -> Bag: ...
    def close(self) -> None: ...


def run_task(path: Path, recipe: Recipe, threads: int) -> Bag:
    """What a worker is sent. Only there are the decoder and OpenCV imported."""
    from vidtag.extraction.task import make_bag

    return make_bag(path, recipe, threads)


class LocalWorkers:
    """One single-process pool for each job: a pool is broken by a death, and should hold only its cause.

    loky starts them without forking a threaded program and without running the caller's script again.
    """

    def __init__(self, jobs: int | None) -> None:
        self.capacity = jobs or loky.cpu_count()
        self._idle = _idle[
            tuple(sorted(item for item in os.environ.items() if item[0].startswith("VIDTAG_")))
        ]
        self._busy: set[loky.ProcessPoolExecutor] = set()
        self._lock = threading.Lock()
        self._closed = False

    def digest(self, path: Path) -> str:
        if path.stat().st_size > _SLOW_TO_HASH_BYTES:  # a worker can start up meanwhile
            with self._lock:
                if not (self._idle or self._busy or self._closed):
                    self._idle.append(_new_pool())
                    self._idle[-1].submit(_import_task)
        return content_digest(path, lambda: self._closed)

    def make_bag(self, path: Path, recipe: Recipe, videos_left: int) -> Bag:
        threads = max(1, self.capacity // videos_left)
        for _ in range(2):  # a worker can also die of something other than its video
            with self._lock:
                if self._closed:
                    break
                pool = self._idle.pop() if self._idle else _new_pool()
                self._busy.add(pool)
            try:
                bag = pool.submit(run_task, path, recipe, threads).result()
            except BrokenProcessPool:
                continue
            with self._lock:
                if not self._closed:
                    self._busy.remove(pool)
                    self._idle.append(pool)
            return bag
        return CRASHED

    def close(self) -> None:
        with self._lock:
            self._closed = True
        for pool in self._busy:
            pool.shutdown(kill_workers=True)


def _import_task() -> None:
    import_module("vidtag.extraction.task")


def _new_pool() -> loky.ProcessPoolExecutor:
    return loky.ProcessPoolExecutor(
        1,
        timeout=_IDLE_SECONDS,
        initializer=_start_worker,
        initargs=(os.getpid(),),
        env={"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"},
    )


def _start_worker(parent: int) -> None:
    def leave_with_parent() -> None:
        while os.getppid() == started_by:
            time.sleep(0.5)
        os._exit(1)

    started_by = parent if os.name == "posix" else os.getppid()  # Windows puts a launcher in between
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to handle
    if os.name == "posix":  # a worker needs no program, but importing PySceneDetect would try to run ffmpeg
        os.environ["PATH"] = os.devnull
    faulthandler.disable()
    atexit.register(os._exit, 0)  # the parent waits, and there is nothing to tidy
    threading.Thread(target=leave_with_parent, daemon=True).start()
