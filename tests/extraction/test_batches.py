"""Whole libraries: nothing is done twice, and nothing ends a batch."""

import json
import os
import shutil
import signal
import subprocess
import time
from dataclasses import asdict
from pathlib import Path

import films
import numpy as np
import psutil
import pytest
import tiny_encoder
from command import VIDTAG, json_lines, vidtag

from vidtag.extraction import Resources, batch, cache, extract, workers
from vidtag.features import FeatureSet

NAMES = ("moments",)


@pytest.fixture
def decoded(monkeypatch):
    """Names of the videos sent to workers. Files count as settled at once, as after two seconds."""
    names = []
    make_bag = workers.LocalWorkers.make_bag

    def counting(self, path, *rest):
        names.append(path.name)
        return make_bag(self, path, *rest)

    monkeypatch.setattr(workers.LocalWorkers, "make_bag", counting)
    monkeypatch.setattr(batch, "is_settled", lambda status: True)
    return names


def bag_of(path, features=NAMES, **options):
    (bag,) = extract([Path(path)], FeatureSet(features), Resources(**options))
    return bag


def assert_same(first, second):
    np.testing.assert_equal(asdict(first), asdict(second))


def test_a_moved_or_renamed_video_is_not_decoded_again(library, decoded):
    fresh = bag_of("videos/red-blue.mp4")
    assert_same(fresh, bag_of("videos/red-blue.mp4"))
    library.rename("moved")
    assert_same(fresh, bag_of(Path("moved/red-blue.mp4").rename("other.mp4")))
    assert decoded == ["red-blue.mp4"]


def test_an_edit_is_noticed_at_the_same_size_and_modification_time(tmp_path, decoded):
    red, blue = (films.write(tmp_path / f"{c}.y4m", films.shot(c, 9), "rawvideo") for c in ("red", "blue"))
    before, status = bag_of(red), red.stat()
    assert status.st_size == blue.stat().st_size
    time.sleep(0.02)
    red.write_bytes(blue.read_bytes())
    os.utime(red, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert not np.array_equal(bag_of(red).tracks[NAMES[0]].vectors, before.tracks[NAMES[0]].vectors)


def test_other_settings_and_no_cache_decode_again(library, decoded):
    for options in ({"cache": False}, {}, {"features": ("histogram",)}, {"cache": False}, {}):
        bag_of("videos/red-blue.mp4", **options)
    assert len(decoded) == 4


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-9], lambda data: data[:-1] + b"?"])
@pytest.mark.parametrize("pattern", ["*/*.bag", "*/*"])
def test_a_damaged_entry_is_made_again(library, decoded, damage, pattern):
    fresh = bag_of("videos/red-blue.mp4")
    for entry in cache.folder().glob(pattern):
        entry.write_bytes(damage(entry.read_bytes()))
    assert_same(fresh, bag_of("videos/red-blue.mp4"))
    assert_same(fresh, bag_of("videos/red-blue.mp4"))
    assert len(decoded) == 2


def test_only_the_owner_can_read_the_cache(library, cache_folder):
    bag_of("videos/red-blue.mp4")
    entries = [cache_folder, *cache_folder.rglob("*")]
    assert any(entry.is_file() for entry in entries)
    assert not [entry for entry in entries if entry.stat().st_mode & 0o077]


def test_a_cache_that_cannot_be_written_is_reported_once(library, cache_folder, caplog):
    cache_folder.write_text("a file is in the way")
    assert [bag.status for bag in extract(sorted(library.iterdir())[:3], FeatureSet(NAMES))] == ["ok"] * 3
    assert caplog.text.count("Cannot write to the cache") == 1


def test_clearing_removes_only_the_cache(library, cache_folder):
    bag_of("videos/red-blue.mp4")
    bag_of("videos/red-blue.mp4", features=("histogram",))
    (cache_folder / "mine.txt").write_text("keep")
    assert "videos  1" in vidtag("cache", "info").stdout
    vidtag("cache", "clear")
    assert [path.name for path in cache_folder.iterdir()] == ["mine.txt"]


def test_a_crash_or_a_hang_costs_one_video(library, model_path, faults, monkeypatch):
    monkeypatch.setenv("STALL", "2")
    for name, source in (("crash.mp4", "red-blue.mp4"), ("hang.mp4", "blue-red.mp4")):
        (library / source).rename(library / name)
    done = vidtag("tag", "videos", "--model", model_path, "--format", "jsonl", status=1)
    results = [json.loads(line) for line in done.stdout.splitlines()]
    failed = {result["path"]: result["message"] for result in results if result["status"] != "ok"}
    assert failed == dict.fromkeys(["videos/crash.mp4", "videos/hang.mp4"], workers.CRASHED.message)
    assert "10 read, 2 could not be read" in done.stderr


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_run_carries_on(library, model_path, faults, monkeypatch, stop):
    arguments = ["tag", "videos", "--model", str(model_path), "--jobs", "2", "-o"]
    vidtag(*arguments, "whole.csv", "--no-cache")
    Path("out.csv").write_bytes(previous := Path("whole.csv").read_bytes().splitlines(keepends=True)[0])
    run = subprocess.Popen(
        [*VIDTAG, *arguments, "out.csv"],
        env=os.environ | {"DAWDLE": "0.4"},
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while cache.usage()[0] < 3 and run.poll() is None:
        time.sleep(0.02)
    children = psutil.Process(run.pid).children(recursive=True)
    run.send_signal(stop)
    assert b"Traceback" not in run.communicate(timeout=60)[1]
    assert all(child.status() == psutil.STATUS_ZOMBIE for child in psutil.wait_procs(children, 1)[1])
    assert Path("out.csv").read_bytes() == previous

    kept, _ = cache.usage()[0], faults.decoded()
    vidtag(*arguments, "out.csv")
    assert len(faults.decoded()) == 12 - kept > 0
    assert Path("out.csv").read_bytes() == Path("whole.csv").read_bytes()


def test_two_runs_at_once(library, model_path):
    arguments = ["tag", "videos", "--model", str(model_path), "--format", "jsonl"]
    runs = [subprocess.Popen([*VIDTAG, *arguments], stdout=subprocess.PIPE, text=True) for _ in range(2)]
    outputs = {run.communicate()[0] for run in runs}
    assert outputs == {vidtag(*arguments).stdout}
    assert cache.usage()[0] == 12


def test_commands_share_their_bags(library, faults, monkeypatch):
    tiny_encoder.use(monkeypatch)
    shutil.copy("videos/red-blue.mp4", "copy.mp4")
    vidtag("train", "videos", "tags.csv")
    assert len(faults.decoded()) == 12
    assert len(json_lines("tag", "videos", "copy.mp4")) == 13
    assert len(json_lines("tag", "videos", "--tags", "sky,grass")) == 12
    assert len(json_lines("search", "sky", "videos", "--top", "3")) == 3
    vidtag("evaluate", "videos", "tags.csv", "--folds", "2")
    assert faults.decoded() == []
