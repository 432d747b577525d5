"""Time `vidtag review` on a large library that is in the cache already.

    python scripts/review_benchmark.py [--videos 10000] [--work DIR]

The videos are stand-ins with five keyframes each, whose vectors lie around everyday words. The server, the
text encoder and the learner are the real ones. Twelve tags have 60 answers each at the start.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

import numpy as np
import psutil
from tables import print_heading, print_row

from vidtag import features
from vidtag.bags import Bag, Timeline, Track
from vidtag.decision.words import vocabulary
from vidtag.extraction.cache import KEYFRAMES, Cache, digests
from vidtag.extraction.settings import Recipe, Resources

KEYFRAME_COUNT, TAGS, ANSWERS, REPEATS = 5, 12, 60, 9


def fill(work: Path, count: int) -> None:
    """Write the files, their bags and a table of answers."""
    (work / "videos").mkdir(parents=True)
    paths = [work / "videos" / f"{number:05}.mp4" for number in range(count)]
    for path in paths:
        path.write_text(path.name)
    time.sleep(2.1)  # the digest of a file that may still be changing is not remembered
    chosen, rng = features.choose(), np.random.default_rng(0)
    words, directions = vocabulary(chosen.words)
    starts = 4.0 * np.arange(KEYFRAME_COUNT)
    timeline = Timeline(starts + 2, np.column_stack([starts, starts + 4]), np.arange(KEYFRAME_COUNT))
    cache, topics, entries = Cache(Recipe(chosen)), rng.integers(60, size=count), {}
    for digest, topic in zip(digests(paths, Resources()), topics, strict=True):
        vectors = rng.normal(size=(KEYFRAME_COUNT, directions.shape[1])) + 4 * directions[topic]
        tracks = {name: rng.random((KEYFRAME_COUNT, width)) for name, width in features.CLASSIC.items()}
        tracks[chosen.words.name] = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
        tracks = {name: Track(each.astype(np.float16), timeline) for name, each in tracks.items()}
        bag = Bag("ok", digest=digest, duration=4.0 * KEYFRAME_COUNT, keyframes=timeline, tracks=tracks)
        entries |= cache.entries(bag, [KEYFRAMES, *chosen.names])
    cache.store.put(entries)
    rows = ["file,tag,present"]
    for tag in range(TAGS):
        for present, members in (("yes", topics == tag), ("no", topics != tag)):
            some = rng.permutation(np.flatnonzero(members))[: ANSWERS // 2]
            rows += [f"videos/{paths[number].name},{words[tag]},{present}" for number in some]
    (work / "answers.txt").write_text("\n".join(rows))


def measure(work: Path) -> None:
    for name in ("tags.csv.history", "models/default.vidtag"):
        (work / name).unlink(missing_ok=True)
    (work / "tags.csv").write_text((work / "answers.txt").read_text())
    command = [sys.executable, "-m", "vidtag", "review", "videos", "--no-browser", "--port", "0"]
    started, opener = time.perf_counter(), build_opener(ProxyHandler({}))
    with psutil.Popen(command, cwd=work, stdout=subprocess.PIPE, text=True) as server:
        address, token = server.stdout.readline().strip().split("?token=")

        def call(name: str, body: object = None, **query: object) -> dict:
            data = body and json.dumps(body).encode()
            with opener.open(f"{address}api/{name}?{urlencode(query | {'token': token})}", data) as response:
                return json.load(response)

        def wait_for(is_done: Callable[[dict], object]) -> dict:
            while not is_done(state := call("state")):
                time.sleep(0.1)
            return state

        def timed(action: Callable[[], object]) -> tuple[float, float]:
            wall, cpu = time.perf_counter(), sum(server.cpu_times()[:2])
            action()
            return time.perf_counter() - wall, sum(server.cpu_times()[:2]) - cpu

        def since_start(title: str) -> None:
            print_row(title, time.perf_counter() - started, "", sum(server.cpu_times()[:2]))

        def repeated(title: str, action: Callable[[int], object], pause: float = 0) -> None:
            times = []
            for number in range(REPEATS):
                times.append(timed(lambda: action(number)))  # noqa: B023
                time.sleep(pause * number)  # so that answers meet the whole model's fit at all its stages
            (wall, cpu), worst = np.median(times, axis=0), np.max(times, axis=0)[0]
            print_row(title, wall, worst, cpu)

        def answer(_: int) -> None:
            moment = offered.pop()
            given = {key: moment[key] for key in ("video", "start", "end")} | {"present": True}
            call("answer", {"tag": tag, "answers": [given]})
            offered[:] = call("feed", tag=tag)["moments"]

        try:
            print_heading("", "Seconds", "Slowest", "Server's CPU seconds")
            wait_for(lambda state: state["videos"])
            call("groups")
            since_start("From the command to the first groups")
            wait_for(lambda state: state["videos"] == state["found"] or not state["reading"])
            since_start("To every video")
            tag = wait_for(lambda state: not (state["learning"] or state["reading"]))["tags"][0]["name"]
            since_start("To the whole model's scores")
            repeated("A new search", lambda number: call("search", text=f"a dog on beach {time.time()}"))
            offered = call("feed", tag=tag)["moments"]
            repeated("More like this", lambda number: call("search", like=offered[number]["video"]))
            repeated("An answer, saved, and new suggestions", answer, pause=0.4)
            print(f"\nThe server holds {server.memory_info().rss / 1e6:.0f} MB.")
        finally:
            server.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--videos", type=int, default=10_000)
    parser.add_argument("--work", type=Path, help="keep the library here for further runs")
    given = parser.parse_args()
    with TemporaryDirectory() as temporary:
        work = (given.work or Path(temporary)).absolute()
        os.environ["VIDTAG_CACHE"] = str(work / "cache")
        if not (work / "answers.txt").exists():
            fill(work, given.videos)
        measure(work)


if __name__ == "__main__":
    main()
