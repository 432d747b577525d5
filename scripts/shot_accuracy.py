"""Shot boundary F1 of vidtag and PySceneDetect, on labelled clips as they are and saved in other ways.

Usage: shot_accuracy.py DATA/shots        (needs the ffmpeg program)

The folder's boundaries.json gives, for each clip, its `cuts` and `gradual` changes in frames at 30 a second.
"""

import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import scenedetect
from tables import print_heading, print_row

import vidtag

RATE, TOLERANCE_SECONDS = 30, 0.2
FIXED = "-g 60 -sc_threshold 0 -b:v {0}k -minrate {0}k -maxrate {0}k -bufsize {0}k -x264-params nal-hrd=cbr"
FORMS = {
    "as it is": None,
    "fixed spacing, constant rate": FIXED.format(800),
    "the same at 720p": "-vf scale=1280:720 " + FIXED.format(2000),
    "720p, x264's defaults": "-vf scale=1280:720",
    "720p, a keyframe a second, no B-frames": "-vf scale=1280:720 -g 30 -bf 0 -sc_threshold 0 -b:v 4M",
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


def main() -> None:
    folder = Path(sys.argv[1])
    print_heading("Clip", "Saved", "vidtag", "`--precise`", "PySceneDetect")
    for name, truth in json.loads((folder / "boundaries.json").read_text()).items():
        for form, options in FORMS.items():
            with TemporaryDirectory() as work:
                path = folder / name if options is None else Path(work, name)
                if options:
                    encode = ["-an", "-c:v", "libx264", "-preset", "veryfast", *options.split()]
                    subprocess.run(["ffmpeg", "-v", "error", "-i", folder / name, *encode, path], check=True)
                results = [next(vidtag.find_shots(path, precise=each, cache=False)) for each in (False, True)]
                cuts = [[shot.start for shot in result.shots[1:]] for result in results]
                scenes = scenedetect.detect(str(path), scenedetect.AdaptiveDetector())
                cuts.append([start.seconds for start, _ in scenes[1:]])
            print_row(name, form, *(f1(each, truth) for each in cuts))


if __name__ == "__main__":
    main()
