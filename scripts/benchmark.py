"""Time vidtag beside its peers: whole processes, one after another, with an empty cache.

Prints the tables of docs/benchmarks.md. A ratio above 1 means that vidtag is faster. Memory is the peak of
its largest process. Needs Linux, and for `short` and `folder` a Python that can run usual_recipe.py.
"""

import argparse
import csv
import os
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from tables import print_heading, print_row

from vidtag.scan import find_videos

PARTS = ("long", "tracks", "short", "folder", "commands")
BIN = Path(sys.executable).parent
VIDTAG = BIN / "vidtag"
TAG_API = [sys.executable, "-c", "import sys, vidtag; list(vidtag.load(sys.argv[1]).tag_all(*sys.argv[2:]))"]
EMBED_API = [sys.executable, "-c", "import sys, vidtag; list(vidtag.embed(*sys.argv[1:]))"]
PICTURES = "classic+siglip2"
WITH_SOUND = "sound_720p.mp4"


@dataclass(frozen=True)
class Run:
    seconds: float
    memory: str
    busy_cores: float

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s"

    def against(self, *others: Run) -> list[str]:
        """This run's time, and how many times as fast each of the others is."""
        return [str(self), *(f"{self.seconds / run.seconds:.1f}×" for run in others)]


class Bench:
    def __init__(self, work: Path, options: argparse.Namespace) -> None:
        self.work, self.data, self.videos, self.repeats = work, options.data, options.videos, options.repeats
        self.recipe = [options.peer_python, Path(__file__).with_name("usual_recipe.py")]
        os.environ["VIDTAG_CACHE"] = str(work / "cache")

    def run(self, *command: object, cold: bool = True) -> Run:
        for folder in ("cache", "out") if cold else ("out",):
            shutil.rmtree(self.work / folder, ignore_errors=True)
        log, started = self.work / "log.txt", time.perf_counter()
        with log.open("w") as errors:
            process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=errors)
            _, process.returncode, usage = os.wait4(process.pid, 0)
        if process.returncode:
            sys.exit(f"This failed: {command}\n{log.read_text()}")
        seconds = time.perf_counter() - started
        return Run(
            seconds, f"{usage.ru_maxrss * 1024 / 1e6:.0f} MB", (usage.ru_utime + usage.ru_stime) / seconds
        )

    def median(self, *command: object, repeats: int = 0) -> Run:
        runs = [self.run(*command) for _ in range(repeats or self.repeats)]
        return sorted(runs, key=lambda run: run.seconds)[len(runs) // 2]

    def train(self, name: str, table: Path, features: str) -> Path:
        """This also downloads and converts the encoders, which is not timed."""
        model = self.work / f"{features}.vidtag"
        videos = self.data / name / "videos"
        self.run(VIDTAG, "train", videos, table, "--features", features, "-o", model, cold=False)
        return model

    @cached_property
    def model(self) -> Path:
        return self.train("ucf", self.data / "ucf/train.csv", PICTURES)

    def sample(self, name: str, tags: int, each: int) -> tuple[Path, list[Path]]:
        """A table of a data set's first few clips of its first few tags, and those clips."""
        rows = list(csv.DictReader((self.data / name / "train.csv").read_text().splitlines()))
        names = sorted({row["tags"] for row in rows})[:tags]
        rows = [row for tag in names for row in [row for row in rows if row["tags"] == tag][:each]]
        table = self.work / f"{name}.csv"
        table.write_text("file,tags\n" + "".join(f"{row['file']},{row['tags']}\n" for row in rows))
        return table, [self.data / name / "videos" / row["file"] for row in rows]

    def long(self) -> None:
        print_heading(
            "Video", "PySceneDetect", "`shots`", "`tag`", "`tag` from Python", "Cores busy", "Memory"
        )
        for video in (each for each in find_videos([self.videos]) if each.name != WITH_SOUND):
            peer = self.run(BIN / "scenedetect", "-q", "-i", video, "detect-adaptive")
            shots = self.median(VIDTAG, "shots", video)
            tag = self.median(VIDTAG, "tag", video, "--model", self.model)
            api = self.run(*TAG_API, self.model, video)
            print_row(video.stem, *peer.against(shots, tag, api), f"{tag.busy_cores:.1f}", tag.memory)

    def tracks(self) -> None:
        added = {"motion": "kinetics", "sound": "kinetics", "closeups": "sky", "trajectory": "sky"}
        samples = {name: self.sample(name, 3, 4) for name in added.values()}  # sets that have these tracks
        models = [self.model]
        models += [self.train(name, samples[name][0], f"{PICTURES}+{track}") for track, name in added.items()]
        clips = [clips[0] for _, clips in samples.values()]
        print_heading("`tag`", "Pictures only", *(f"With `{name}`" for name in added), "Most memory")
        for video in (*clips, self.data / "fixed/hall.mp4", self.videos / WITH_SOUND):
            runs = [self.median(VIDTAG, "tag", video, "--model", model) for model in models]
            print_row(video.stem, *runs, max((run.memory for run in runs), key=lambda text: int(text[:-3])))

    def short(self) -> None:
        np.savez(probe := self.work / "probe.npz", tags=["tag"], weights=np.zeros((1, 769)))
        print_heading("10 s clip", "Usual recipe", "`tag`", "`tag` from Python", "Memory", "Recipe's memory")
        self.run(*self.recipe, "tag", probe)  # downloads its weights, and warms the disk cache
        for clip in find_videos([self.data / "hd"]):
            peer = self.median(*self.recipe, "tag", probe, clip)
            tag = self.median(VIDTAG, "tag", clip, "--model", self.model, repeats=3)
            api = self.median(*TAG_API, self.model, clip, repeats=3)
            print_row(clip.stem, *peer.against(tag, api), tag.memory, peer.memory)
        print(f"\n`vidtag --help`: {self.median(VIDTAG, '--help', repeats=3).seconds:.2f} s")

    def folder(self) -> None:
        table, clips = self.sample("msrvtt", 6, 4)
        videos, model, probe = self.data / "msrvtt/videos", self.work / "own.vidtag", self.work / "own.npz"
        print_heading(f"{len(clips)} clips", "Usual recipe", "vidtag", "Again, from the cache", "Memory")
        for job, ours, theirs in (
            ("train", [videos, table, "-o", model], [videos, table, probe]),
            ("tag", [*clips, "--model", self.model], [probe, *clips]),
        ):
            peer, first = self.run(*self.recipe, job, *theirs), self.run(VIDTAG, job, *ours)
            print_row(
                f"`{job}`", *peer.against(first, self.run(VIDTAG, job, *ours, cold=False)), first.memory
            )

    def commands(self) -> None:
        clips = sorted((self.data / "ucf/videos").iterdir())[1::4]
        to = ["--model", self.model, "--to", self.work / "out"]
        print_heading("Job", f"{len(clips)} clips", "Again", "Three minutes, 720p", "Again", "Memory")
        for name, before, after in (
            ("`sort`", [VIDTAG, "sort"], to),
            ("`clips`", [VIDTAG, "clips"], to),
            ("`search`", [VIDTAG, "search", "a dog on a beach"], []),
            ("`vidtag.embed`", EMBED_API, []),
        ):
            inputs = (clips, [self.videos / WITH_SOUND])
            runs = [
                self.run(*before, *paths, *after, cold=cold) for paths in inputs for cold in (True, False)
            ]
            print_row(name, *runs, runs[2].memory)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds fixed/, hd/, kinetics/, msrvtt/ and ucf/")
    parser.add_argument("videos", type=Path, help="the folder that benchmark_videos.sh filled")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--peer-python", default=sys.executable, help="runs usual_recipe.py")
    parser.add_argument("--repeats", type=int, default=1, help="give the median of this many runs")
    options = parser.parse_args()
    with TemporaryDirectory() as work:
        bench = Bench(Path(work), options)
        for part in options.parts:
            getattr(bench, part)()


if __name__ == "__main__":
    main()
