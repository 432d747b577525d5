"""Time vidtag beside its peers: whole processes, one after another, with an empty cache.

Prints Markdown tables of ratios (above 1, vidtag is faster) and the peak memory of vidtag's largest process.
Needs the ffmpeg program, and for the `short` and `folder` parts a Python that can run usual_recipe.py.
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
import psutil
from sklearn.metrics import average_precision_score

from vidtag.scan import find_videos

BIN = Path(sys.executable).parent
VIDTAG = BIN / "vidtag"
API = [sys.executable, "-c", "import sys, vidtag; list(vidtag.load(sys.argv[1]).tag_all(*sys.argv[2:]))"]
QUERY = "a dog on a beach"


@dataclass(frozen=True)
class Run:
    seconds: float
    megabytes: float
    output: str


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
        output, peak, started = self.work / "output.txt", 0, time.perf_counter()
        with output.open("w") as out:
            process = psutil.Popen(list(map(str, command)), stdout=out, stderr=subprocess.DEVNULL)
            while True:
                try:
                    status = process.wait(0.02 if time.perf_counter() - started < 3 else 0.1)
                    break
                except psutil.TimeoutExpired:
                    peak = max(peak, _largest(process))
        if status:
            sys.exit(f"This failed: {command}")
        return Run(time.perf_counter() - started, peak / 1e6, output.read_text())

    def median(self, *command: object) -> Run:
        return sorted((self.run(*command) for _ in range(self.repeats)), key=lambda run: run.seconds)[
            self.repeats // 2
        ]

    def long(self, videos: Sequence[Path]) -> None:
        _heading("Video", "PySceneDetect", "`ffmpeg -f null`", "`shots`", "`tag`", "Python API", "Memory")
        for video in videos:
            decoding = self.run("ffmpeg", "-nostdin", "-i", video, "-f", "null", "-")
            peer = self.run(BIN / "scenedetect", "-q", "-i", video, "detect-adaptive")
            shots = self.median(VIDTAG, "shots", video)
            tag = self.median(VIDTAG, "tag", video, "--model", self.model)
            api = self.run(*API, self.model, video)
            ratios = (f"{peer.seconds / run.seconds:.1f}×" for run in (decoding, shots, tag, api))
            _row(video.stem, f"{peer.seconds:.1f} s", *ratios, f"{tag.megabytes:.0f} MB")

    def short(self) -> None:
        np.savez(self.probe, tags=["tag"], weights=np.zeros((1, 769)))
        _heading("10 s clip", "Usual recipe", "`tag`", "Python API", "Memory", "Recipe's memory")
        for clip in find_videos([self.data / "hd"]):
            peer = self.median(*self.recipe, "tag", self.probe, clip)
            ours = (
                self.median(VIDTAG, "tag", clip, "--model", self.model),
                self.median(*API, self.model, clip),
            )
            ratios = (f"{peer.seconds / run.seconds:.1f}×" for run in ours)
            _row(
                clip.stem,
                f"{peer.seconds:.1f} s",
                *ratios,
                f"{ours[0].megabytes:.0f} MB",
                f"{peer.megabytes:.0f} MB",
            )
        print(f"\n`vidtag --help`: {self.median(VIDTAG, '--help').seconds:.2f} s")

    def folder(self) -> None:
        videos, train, test = (self.data / "msrvtt" / name for name in ("videos", "train.csv", "test.csv"))
        truth = {row["file"]: row["tags"] for row in csv.DictReader(test.read_text().splitlines())}
        clips, model = [videos / name for name in truth], self.work / "msrvtt.vidtag"
        jobs = {
            "`train`, 180 clips": (
                ["train", videos, train, "-o", model],
                ["train", videos, train, self.probe],
            ),
            "`tag`, 120 clips": (
                ["tag", *clips, "--model", model, "--format", "jsonl"],
                ["tag", self.probe, *clips],
            ),
            "`evaluate`, 120 clips": (["evaluate", videos, test], ["evaluate", videos, test]),
            "`search`, 120 clips": (["search", QUERY, *clips], ["search", QUERY, *clips]),
        }
        _heading("msrvtt", "Usual recipe", "vidtag", "Again, from the cache", "Memory", "Recipe's memory")
        for name, (ours, theirs) in jobs.items():
            peer, first = self.run(*self.recipe, *theirs), self.run(VIDTAG, *ours)
            second = self.run(VIDTAG, *ours, cold=False)
            ratios = (f"{peer.seconds / run.seconds:.1f}×" for run in (first, second))
            _row(
                name,
                f"{peer.seconds:.0f} s",
                *ratios,
                f"{first.megabytes:.0f} MB",
                f"{peer.megabytes:.0f} MB",
            )
            if ours[0] == "tag":
                accuracy = (
                    f"mAP: vidtag {_mean_ap(first, truth):.3f}, usual recipe {_mean_ap(peer, truth):.3f}"
                )
        print(f"\n{accuracy}")


def _largest(process: psutil.Process) -> int:
    try:
        return max(each.memory_info().rss for each in [process, *process.children(recursive=True)])
    except psutil.Error:
        return 0


def _mean_ap(run: Run, truth: dict[str, str]) -> float:
    results = [json.loads(line) for line in run.output.splitlines()]
    labels = [[tag == truth[Path(each["path"]).name] for tag in each["scores"]] for each in results]
    return average_precision_score(labels, [list(each["scores"].values()) for each in results])


def _heading(*names: str) -> None:
    print()
    _row(*names)
    _row(*["---"] * len(names))


def _row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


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
