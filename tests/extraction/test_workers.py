"""Nothing ends a batch or outlives it, and only a file's own faults are blamed on it."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from command import VIDTAG, vidtag

from vidtag import features
from vidtag.errors import VidtagError
from vidtag.extraction import serving, workers
from vidtag.extraction.batch import extract
from vidtag.extraction.settings import Resources
from vidtag.store import Store

VIDEO = Path("videos/red-blue.mp4")
ON_LINUX = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


def read(path=VIDEO):
    (bag,) = extract([Path(path)], features.choose("moments"), Resources(jobs=1))
    return bag


def start(*command, **environment):
    """In a process group of its own, as a shell starts a job."""
    return subprocess.Popen(
        command,
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        process_group=0,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def until(condition, run):
    while not (found := condition()):
        assert run.poll() is None
        time.sleep(0.02)
    return found


def assert_gone(processes):
    left = [each for each in psutil.wait_procs(processes, 3)[1] if each.status() != psutil.STATUS_ZOMBIE]
    for each in left:
        each.kill()
    assert not left


def test_a_worker_that_was_started_early_takes_the_first_video(library, faults, monkeypatch):
    workers.start_one_early()
    monkeypatch.delattr(workers, "_spawn")
    assert read().status == "ok"


def test_a_crash_or_a_hang_costs_one_video(library, faults, monkeypatch):
    monkeypatch.setattr(workers, "STALL_SECONDS", 3)
    paths = [
        VIDEO.rename("crash.mp4"),
        (library / "blue-red.mp4").rename("hang.mp4"),
        library / "red-green.mp4",
    ]
    bags = extract(paths, features.choose("moments"))
    assert [bag.message for bag in bags] == [workers.CRASHED, workers.CRASHED, None]
    assert Store().count_videos() == 1


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_run_carries_on(library, model_path, faults, stop):
    arguments = ["tag", "videos", "--model", str(model_path), "--jobs", "2", "-o"]
    vidtag(*arguments, "whole.csv", "--no-cache")
    Path("out.csv").write_bytes(previous := Path("whole.csv").read_bytes().splitlines(keepends=True)[0])
    run = start(*VIDTAG, *arguments, "out.csv", DAWDLE="0.4")
    until(lambda: Store().count_videos() >= 3, run)
    children = psutil.Process(run.pid).children(recursive=True)
    run.send_signal(stop)
    assert b"Traceback" not in run.communicate(timeout=60)[1]
    assert_gone(children)
    assert Path("out.csv").read_bytes() == previous

    kept, _ = Store().count_videos(), faults.decoded()
    vidtag(*arguments, "out.csv")
    assert len(faults.decoded()) == 12 - kept > 0
    assert Path("out.csv").read_bytes() == Path("whole.csv").read_bytes()


def test_a_worker_is_deaf_to_ctrl_c_while_it_starts(library, faults):
    run = start(*VIDTAG, "shots", str(VIDEO), IN_WORKERS="os.kill(os.getpid(), 2); time.sleep(0.1)")
    assert b"KeyboardInterrupt" not in run.communicate(timeout=100)[1]
    assert run.returncode == 0


@pytest.mark.parametrize(
    ("name", "in_workers"),
    [
        pytest.param("hang.mp4", "", marks=ON_LINUX, id="hung"),
        pytest.param("slow.mp4", "serving._end_with_parent = lambda: None", id="without Linux's help"),
    ],
)
def test_a_busy_worker_ends_with_a_parent_that_is_killed(library, faults, name, in_workers):
    run = start(*VIDTAG, "shots", VIDEO.rename(name), DAWDLE="100", IN_WORKERS=in_workers)
    until(faults.decoded, run)
    children = psutil.Process(run.pid).children(recursive=True)
    run.kill()
    assert_gone(children)
    run.communicate()


def test_time_spent_suspended_is_no_hang(library, faults):
    run = start(*VIDTAG, "shots", str(VIDEO), "--format", "jsonl", DAWDLE="2", STALL="3")
    until(faults.decoded, run)
    os.killpg(run.pid, signal.SIGSTOP)
    time.sleep(4)
    os.killpg(run.pid, signal.SIGCONT)
    assert json.loads(run.communicate(timeout=100)[0])["status"] == "ok"
    assert faults.decoded() == []  # not even tried again


@pytest.mark.parametrize("step", ["prepare", "describe"])
def test_a_slow_encoder_is_no_hang(library, faults, monkeypatch, step):
    monkeypatch.setattr(workers, "STALL_SECONDS", 3)
    monkeypatch.setenv(
        "IN_WORKERS",
        "from vidtag.features import FeatureSet\n"
        f"step, waits = FeatureSet.{step}, iter([4])\n"
        f"FeatureSet.{step} = lambda *arguments: time.sleep(next(waits, 0)) or step(*arguments)",
    )
    assert read().status == "ok"
    assert len(faults.decoded()) == 1


NEAR_THE_LIMIT = """
import dataclasses, psutil, resource
def survey(*arguments, survey=task.survey, **options):
    bag = survey(*arguments, **options)
    resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 50_000_000, -1))
    return dataclasses.replace(bag, status="partial", message="the file is damaged at 0.0 s")
task.survey = survey
"""


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("task.survey = lambda *_, **__: bytes(1 << 60)", serving.OUT_OF_MEMORY),
        (
            "task.survey = lambda *_, **__: task.cv2.resize(task.np.eye(2), (1 << 27, 1 << 27))",
            serving.OUT_OF_MEMORY,
        ),
        ("task.survey = lambda *_, **__: os.kill(os.getpid(), 9)", workers.KILLED),
        pytest.param(NEAR_THE_LIMIT, serving.OUT_OF_MEMORY, marks=ON_LINUX),
    ],
    ids=["Python", "OpenCV", "killed", "reported as damage"],
)
def test_a_lack_of_memory_is_named_and_not_stored(library, faults, monkeypatch, fault, message):
    monkeypatch.setenv("IN_WORKERS", fault)
    bag = read()
    assert (bag.status, bag.message) == ("error", message)
    assert Store().count_videos() == 0


def test_a_worker_outlives_the_batch_that_started_it(library, faults, monkeypatch):
    monkeypatch.setenv("IN_WORKERS", "open('started.txt', 'a').write('worker ')")
    for name in ("red-blue", "blue-red", "red-green"):
        assert read(library / f"{name}.mp4").status == "ok"
    assert Path("started.txt").read_text().split() == ["worker"]


def test_a_worker_that_cannot_be_started(library, faults, monkeypatch):
    monkeypatch.setattr(sys, "executable", "no-such-python")
    with pytest.raises(VidtagError, match="Cannot start a worker"):
        read()


def test_tagging_in_the_callers_own_processes(library, model_path):
    Path("script.py").write_text(f"""
import multiprocessing, vidtag
from concurrent.futures import ProcessPoolExecutor

model = vidtag.load({str(model_path)!r})
def status(name):
    return model.tag(f"videos/{{name}}.mp4").status

fork = multiprocessing.get_context("fork")
print(status("red-blue"))
with ProcessPoolExecutor(1, fork) as pool:
    print(*pool.map(status, ["red-green"]))
with fork.Pool(1) as pool:
    print(*pool.map(status, ["blue-red"]))
print(status("green-red"))
""")
    done = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True, timeout=100)
    assert (done.stdout.split(), done.returncode) == (["ok"] * 4, 0)


def test_a_script_can_end_with_a_batch_unfinished(library, faults):
    script = """
import pathlib
from vidtag import features
from vidtag.extraction.batch import extract
bags = extract(sorted(pathlib.Path("videos").iterdir()), features.choose("moments"))
next(bags)
"""
    run = start(sys.executable, "-c", script, DAWDLE="1")
    assert (run.communicate(timeout=100)[1], run.returncode) == (b"", 0)
    assert len(faults.decoded()) < 12 or os.cpu_count() > 5
