"""Run the task on an existing Dask cluster whose workers see the same files."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import vidtag
from vidtag import features
from vidtag.bags import Bag
from vidtag.errors import VideoError, VidtagError
from vidtag.extraction.identity import content_digest
from vidtag.extraction.settings import EXTRACTOR_VERSION, Recipe
from vidtag.extraction.workers import CRASHED, run_task

CONNECT_SECONDS = 10
NO_WORKERS_SECONDS = 30


class ClusterWorkers:
    """The `Workers` of a Dask scheduler. Dask restarts dead workers and gives their videos to others."""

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

    def make_bag(self, path: Path, recipe: Recipe, videos_left: int) -> Bag:
        return self._call(_make_bag, path, recipe, vidtag.__version__)

    def close(self) -> None:
        self._client.close()

    def _call(self, function: Callable, *arguments: object) -> Any:
        for _ in range(2):  # a video can go down with a worker that another one crashed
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
            except (VidtagError, PermissionError):
                raise
            except BaseException as error:
                raise VidtagError(
                    f"The cluster at {self._address!r} failed: {error!r}. Run the command again to carry on."
                ) from error
        raise VideoError(CRASHED.message)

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
    return content_digest(path, lambda: False)


def _make_bag(path: Path, recipe: Recipe, version: str) -> Bag:
    _check_visible(path, None)
    here = vidtag.__version__, EXTRACTOR_VERSION, features.fingerprint(recipe.features)
    if here != (version, recipe.version, recipe.fingerprint):
        raise VidtagError(
            f"A worker has another version of vidtag or other encoder weights ({here[0]}, {here[2]}) than "
            f"this machine ({version}, {recipe.fingerprint}). Install the same everywhere."
        )
    return run_task(path, recipe, 1)


def _check_visible(path: Path, size: int | None) -> None:
    if not path.is_file() or (size is not None and path.stat().st_size < size):
        raise VidtagError(
            f"The cluster's workers cannot see {str(path)!r}. "
            "Mount the videos at the same path on every machine."
        )
