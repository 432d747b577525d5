"""A real Dask scheduler and workers, started here on the loopback interface."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from command import VIDTAG, json_lines, vidtag
from distributed import Client

from vidtag.errors import VidtagError
from vidtag.extraction import cluster, workers
from vidtag.extraction.batch import extract
from vidtag.extraction.settings import Resources
from vidtag.features import FeatureSet
from vidtag.store import Store


class Cluster:
    def __init__(self, folder):
        self._folder, self.processes = folder, []
        file = folder / "scheduler.json"
        self._start("scheduler", "--port", "0", "--no-dashboard", "--scheduler-file", file)
        self.client = Client(scheduler_file=str(file), timeout=60, set_as_default=False)
        self.address = self.client.scheduler.address

    def add_workers(self, count, **environment):
        for _ in range(count):
            self._start("worker", self.address, "--nthreads", "1", "--no-dashboard", **environment)
        self.client.wait_for_workers(count, timeout=120)

    def _start(self, *arguments, **environment):
        command = [sys.executable, "-m", "dask", *arguments, "--host", "127.0.0.1"]
        command += ["--dashboard-address", "127.0.0.1:0"]
        options = {"cwd": self._folder, "env": os.environ | environment, "stderr": subprocess.DEVNULL}
        self.processes.append(psutil.Popen(command, **options))


def kill(process):
    with suppress(psutil.NoSuchProcess):
        for member in [process, *process.children(recursive=True)]:
            member.kill()


@pytest.fixture
def dask(tmp_path_factory, faults):
    started = Cluster(tmp_path_factory.mktemp("dask"))
    yield started
    started.client.close()
    for process in started.processes:
        kill(process)


def test_results_equal_a_local_run_though_a_worker_is_killed(library, model_path, dask):
    (library / "broken.mp4").write_text("not a video")
    arguments = ["tag", "videos", "--model", str(model_path)]
    local = json_lines(*arguments, "--no-cache", status=1)
    dask.add_workers(2, DAWDLE="0.3")
    command = [*VIDTAG, *arguments, "--format", "jsonl", "--cluster", dask.address]
    run = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
    while Store().count_videos() < 3 and run.poll() is None:
        time.sleep(0.02)
    kill(dask.processes[-1])
    assert Store().count_videos() < 12
    assert [json.loads(line) for line in run.communicate(timeout=120)[0].splitlines()] == local


def test_a_video_that_crashes_or_is_deleted_gets_an_error_row(library, dask, monkeypatch):
    digest = cluster.ClusterWorkers.digest

    def digest_and_delete(self, path):
        found = digest(self, path)
        if path.name == "red-green.mp4":
            path.unlink()
        return found

    monkeypatch.setattr(cluster.ClusterWorkers, "digest", digest_and_delete)
    dask.add_workers(1)
    paths = [
        (library / "red-blue.mp4").rename("crash.mp4"),
        library / "red-green.mp4",
        library / "blue-red.mp4",
    ]
    messages = [bag.message for bag in extract(paths, FeatureSet(), Resources(cluster=dask.address))]
    assert messages == [workers.CRASHED, "cannot read the file: No such file or directory", None]


def test_workers_that_are_missing_blind_or_of_another_version(library, dask, monkeypatch):
    def run(path="videos/red-blue.mp4"):
        return list(extract([Path(path)], FeatureSet(), Resources(cluster=dask.address)))

    with monkeypatch.context() as patch:
        patch.setattr(cluster, "NO_WORKERS_SECONDS", 0.2)
        with pytest.raises(VidtagError, match="has no workers"):
            run()
    dask.add_workers(1)
    if sys.platform == "linux":  # a path that exists for this process alone
        with pytest.raises(VidtagError, match="cannot see"):
            run("/proc/self/cwd/videos/red-blue.mp4")
    dask.client.run(lambda: setattr(__import__("vidtag"), "__version__", "0.0.1"))
    with pytest.raises(VidtagError, match=r"has vidtag 0\.0\.1"):
        run()


def test_an_unreachable_scheduler(library, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.5)
    with socket.socket() as reserved:  # bound by this test and never listening
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(VidtagError, match="No Dask scheduler answers"):
            list(extract([library / "red-blue.mp4"], FeatureSet(), Resources(cluster=address)))
    assert "No Dask scheduler" in vidtag("shots", "videos", "--cluster", "nonsense://", status=2).stderr
