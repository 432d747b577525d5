"""Time vidtag beside its peers: whole processes, one after another, with an empty cache.

Prints Markdown tables of ratios (above 1, vidtag is faster) and the peak memory of vidtag's largest process.
Needs Linux, the ffmpeg program, and for the `short` and `folder` parts a Python that can run usual_recipe.py.
"""

import argparse
import csv
import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sklearn.metrics import average_precision_score
from tables import print_heading, print_row

from vidtag.scan import find_videos

BIN = Path(sys.executable).parent
VIDTAG = BIN / "vidtag"
API = [sys.executable, "-c", "import sys, vidtag; list(vidtag.load(sys.argv[1]).tag_all(*sys.argv[2:]))"]
QUERY = "a dog on a beach"


@dataclass(frozen=True)
class Run:
    seconds: float
    memory: str
    output: str

    def against(self, *others: "Run") -> list[str]:
        """This run's time, and how many times as fast each of the others is."""
        return [f"{self.seconds:.1f} s", *(f"{self.seconds / run.seconds:.1f}×" for run in others)]


class Bench:
    def __init__(self, work: Path, data: Path, peer_python: str, repeats: int) -> None:
        self.work, self.data, self.repeats = work, data, repeats
        self.recipe = [peer_python, Path(__file__).with_name("usual_recipe.py")]
        self.model, self.probe = work / "model.vidtag", work / "probe.npz"
        os.environ["VIDTAG_CACHE"] = str(work / "cache")
        # This also downloads and converts the encoder, which is not timed.
        self.run(VIDTAG, "train", data / "ucf/videos", data / "ucf/train.csv", "-o", self.model)

    def run(self, *command: object, cold: bool = True) -> Run:
        if cold:
            shutil.rmtree(self.work / "cache", ignore_errors=True)
        output, started = self.work / "output.txt", time.perf_counter()
        with output.open("w") as out:
            process = subprocess.Popen(list(map(str, command)), stdout=out, stderr=subprocess.DEVNULL)
            _, process.returncode, usage = os.wait4(process.pid, 0)
        if process.returncode:
            sys.exit(f"This failed: {command}")
        megabytes = usage.ru_maxrss * 1024 / 1e6  # of the largest among the process and its workers
        return Run(time.perf_counter() - started, f"{megabytes:.0f} MB", output.read_text())

    def median(self, *command: object) -> Run:
        runs = [self.run(*command) for _ in range(self.repeats)]
        return sorted(runs, key=lambda run: run.seconds)[self.repeats // 2]

    def long(self, videos: Sequence[Path]) -> None:
        print_heading(
            "Video", "PySceneDetect", "`ffmpeg -f null`", "`shots`", "`tag`", "Python API", "Memory"
        )
        for video in videos:
            decoding = self.run("ffmpeg", "-nostdin", "-i", video, "-f", "null", "-")
            peer = self.run(BIN / "scenedetect", "-q", "-i", video, "detect-adaptive")
            shots = self.median(VIDTAG, "shots", video)
            tag = self.median(VIDTAG, "tag", video, "--model", self.model)
            api = self.run(*API, self.model, video)
            print_row(video.stem, *peer.against(decoding, shots, tag, api), tag.memory)

    def short(self) -> None:
        np.savez(self.probe, tags=["tag"], weights=np.zeros((1, 769)))
        print_heading("10 s clip", "Usual recipe", "`tag`", "Python API", "Memory", "Recipe's memory")
        for clip in find_videos([self.data / "hd"]):
            peer = self.median(*self.recipe, "tag", self.probe, clip)
            tag = self.median(VIDTAG, "tag", clip, "--model", self.model)
            api = self.median(*API, self.model, clip)
            print_row(clip.stem, *peer.against(tag, api), tag.memory, peer.memory)
        print(f"\n`vidtag --help`: {self.median(VIDTAG, '--help').seconds:.2f} s")

    def folder(self) -> None:
        videos, train, test = (self.data / "msrvtt" / name for name in ("videos", "train.csv", "test.csv"))
        truth = {row["file"]: row["tags"] for row in csv.DictReader(test.read_text().splitlines())}
        clips, model = [videos / name for name in truth], self.work / "msrvtt.vidtag"

        def compare(job: str, ours: list[object], theirs: list[object]) -> tuple[Run, Run]:
            peer, first = self.run(*self.recipe, job, *theirs), self.run(VIDTAG, job, *ours)
            again = self.run(VIDTAG, job, *ours, cold=False)
            print_row(f"`{job}`", *peer.against(first, again), first.memory, peer.memory)
            return first, peer

        print_heading(
            "msrvtt", "Usual recipe", "vidtag", "Again, from the cache", "Memory", "Recipe's memory"
        )
        compare("train", [videos, train, "-o", model], [videos, train, self.probe])
        tagged = compare("tag", [*clips, "--model", model, "--format", "jsonl"], [self.probe, *clips])
        compare("evaluate", [videos, test], [videos, test])
        compare("search", [QUERY, *clips], [QUERY, *clips])
        print("\nmAP: vidtag {:.3f}, usual recipe {:.3f}".format(*(_mean_ap(run, truth) for run in tagged)))


def _mean_ap(run: Run, truth: dict[str, str]) -> float:
    results = [json.loads(line) for line in run.output.splitlines()]
    labels = [[tag == truth[Path(each["path"]).name] for tag in each["scores"]] for each in results]
    return average_precision_score(labels, [list(each["scores"].values()) for each in results])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds hd/, msrvtt/ and ucf/")
    parser.add_argument("long", nargs="*", help="long videos, or folders of them")
    parser.add_argument("--parts", default="long,short,folder")
    parser.add_argument("--peer-python", default=sys.executable, help="runs usual_recipe.py")
    parser.add_argument("--repeats", type=int, default=3, help="short runs give the median of this many")
    arguments = parser.parse_args()
    with TemporaryDirectory() as work:
        bench = Bench(Path(work), arguments.data, arguments.peer_python, arguments.repeats)
        parts = {
            "long": lambda: bench.long(find_videos(arguments.long)),
            "short": bench.short,
            "folder": bench.folder,
        }
        for part in arguments.parts.split(","):
            parts[part]()


if __name__ == "__main__":
    main()
