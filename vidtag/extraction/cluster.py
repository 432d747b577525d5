"""Run the task on an existing Dask cluster whose workers see the same files."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import vidtag
from vidtag.errors import VideoError, VidtagError
from vidtag.extraction.workers import KILLED, LocalWorkers
from vidtag.scan import parts
from vidtag.shots import KEYFRAME_VERSION
from vidtag.stamps import hash_files

CONNECT_SECONDS = 10
NO_WORKERS_SECONDS = 30


class ClusterWorkers:
    """The `Workers` of a Dask scheduler. Each decodes in a process of its own, as a local run does."""

    def __init__(self, address: str) -> None:
        try:
            import distributed
        except ImportError as error:
            raise VidtagError(
                'A cluster needs the extra "cluster": in the checkout, run pip install ".[cluster]".'
            ) from error
        logging.getLogger("distributed").setLevel(logging.CRITICAL)
        self._dask, self._address = distributed, address
        try:
            distributed.comm.get_address_host_port(address)  # a Client takes long to refuse nonsense
            self._client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, NotImplementedError) as error:
            raise VidtagError(
                f"No Dask scheduler answers at {address!r}. Check the address, as in tcp://host:8786."
            ) from error
        try:
            self._await_workers()
            self._check_versions()
        except BaseException:
            self.close()
            raise
        self.capacity = 2 * sum(self._client.nthreads().values())

    def digest(self, path: Path) -> str:
        return self._call(_digest, path, path.stat().st_size)

    def run(self, function: str, path: Path, *arguments: object) -> Any:
        return self._call(_run, (vidtag.__version__, KEYFRAME_VERSION), function, path, *arguments)

    def threads(self, share: float) -> int:
        return 1

    def close(self) -> None:
        self._client.close()

    def _call(self, function: Callable, *arguments: object) -> Any:
        for _ in range(2):  # a worker can also die of something other than its video
            try:
                future = self._client.submit(function, *arguments, pure=False)
                while not future.done():
                    try:
                        future.exception(timeout=NO_WORKERS_SECONDS)
                    except TimeoutError:
                        self._await_workers()
                return future.result()
            except self._dask.KilledWorker:
                continue
            except VidtagError, PermissionError, FileNotFoundError:
                raise
            except BaseException as error:
                raise VidtagError(
                    f"The cluster at {self._address!r} failed: {error!r}. Run the command again to carry on."
                ) from error
        raise VideoError(KILLED)

    def _await_workers(self) -> None:
        try:
            self._client.wait_for_workers(1, timeout=NO_WORKERS_SECONDS)
        except TimeoutError as error:
            raise VidtagError(
                f"The scheduler at {self._address!r} has no workers. Start some with `dask worker`."
            ) from error

    def _check_versions(self) -> None:
        def installed() -> str:  # nested, so that it travels as code and runs where vidtag is missing
            try:
                from vidtag import __version__
            except ImportError:
                return "no vidtag"
            return f"vidtag {__version__}"

        for worker, version in self._client.run(installed, on_error="ignore").items():
            if version != f"vidtag {vidtag.__version__}":
                raise VidtagError(
                    f"The worker at {worker} has {version}, and this is vidtag {vidtag.__version__}. "
                    "Install the same version everywhere."
                )


def _digest(path: Path, size: int) -> str:
    _check_visible(path, size)
    return hash_files(parts(path))


def _run(versions: tuple[str, int], function: str, path: Path, *arguments: object) -> Any:
    """Runs on a Dask worker, which may have joined since the versions were checked."""
    if (here := (vidtag.__version__, KEYFRAME_VERSION)) != versions:
        raise VidtagError(
            f"A worker has another version of vidtag ({here[0]}, keyframes {here[1]}) than this machine "
            f"({versions[0]}, keyframes {versions[1]}). Install the same everywhere."
        )
    _check_visible(path)
    return LocalWorkers(1).run(function, path, *arguments)


def _check_visible(path: Path, least_size: int = 0) -> None:
    if not path.is_file() or path.stat().st_size < least_size:
        raise VidtagError(
            f"The cluster's workers cannot see {str(path)!r}. "
            "Mount the videos at the same path on every machine."
        )
