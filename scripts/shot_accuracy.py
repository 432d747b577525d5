"""Shot boundary F1 of vidtag and PySceneDetect, on labelled clips as they are and saved in other ways.

Usage: shot_accuracy.py DATA/shots WORK        (needs the ffmpeg program; the saved copies are kept in WORK)

The folder's boundaries.json gives, for each clip, its `cuts` and `gradual` changes in frames at 30 a second.
"""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import scenedetect
from tables import print_heading, print_row

from vidtag.shots.survey import survey

RATE, TOLERANCE_SECONDS = 30, 0.2
FIXED = "-g 60 -sc_threshold 0 -b:v {0}k -minrate {0}k -maxrate {0}k -bufsize {0}k -x264-params nal-hrd=cbr"
FORMS = {
    "as it is": None,
    "fixed spacing, constant rate": FIXED.format(800),
    "the same at 720p": "-vf scale=1280:720 " + FIXED.format(2000),
    "720p, x264's defaults": "-vf scale=1280:720",
    "720p, a keyframe a second, no B-frames": "-vf scale=1280:720 -g 30 -bf 0 -sc_threshold 0 -b:v 4M",
    "grey, at a fifth of the brightness": "-vf lutyuv=y=16+(val-16)/5:u=128:v=128",
    "small, in a fixed frame": "-vf scale=320:180,pad=640:360:280:40:tan,"
    "drawbox=20:20:220:320:navy:fill,drawbox=280:260:320:60:white:fill",
}


def f1(found: list[float], truth: dict) -> float:
    changes = sorted(
        [*truth["gradual"], *([cut, cut] for cut in truth["cuts"])], key=lambda change: change[1]
    )
    total, hits, slack = len(changes) + len(found), 0, TOLERANCE_SECONDS * RATE + 0.05
    for time in found:
        if match := next((c for c in changes if c[0] - slack <= time * RATE <= c[1] + slack), None):
            changes.remove(match)
            hits += 1
    return 2 * hits / total


def shots_seen(path: Path, truth: dict) -> str:
    """Of the shots that last a second or more, how many get a keyframe when read for tagging."""
    bag = survey(path, lambda time, picture: None)
    changes = np.array(sorted([*truth["gradual"], *([cut, cut] for cut in truth["cuts"])])) / RATE
    shots = [(a, b) for a, b in np.reshape([0, *changes.ravel(), bag.duration], (-1, 2)) if b - a >= 1]
    times = bag.keyframes.times + 0.01
    return f"{sum(((start <= times) & (times < end)).any() for start, end in shots)} of {len(shots)}"


def saved(source: Path, options: str | None, target: Path) -> Path:
    if options and not target.exists():
        encode = ["-an", "-c:v", "libx264", "-preset", "veryfast", *options.split()]
        subprocess.run(["ffmpeg", "-v", "error", "-i", source, *encode, target], check=True)
    return target if options else source


def main() -> None:
    folder, work = map(Path, sys.argv[1:])
    work.mkdir(parents=True, exist_ok=True)
    print_heading("Clip", "Saved", "vidtag", "`--precise`", "PySceneDetect", "Shots that `tag` sees")
    for name, truth in json.loads((folder / "boundaries.json").read_text()).items():
        for number, (form, options) in enumerate(FORMS.items()):
            path = saved(folder / name, options, work / f"{number}-{name}")
            cuts = [
                survey(path, lambda time, picture: None, mode=mode, short_side=None).cuts
                for mode in ("cuts", "frames")
            ]
            scenes = scenedetect.detect(str(path), scenedetect.AdaptiveDetector())
            cuts.append([start.seconds for start, _ in scenes[1:]])
            print_row(name, form, *(f1(each, truth) for each in cuts), shots_seen(path, truth))


if __name__ == "__main__":
    main()
