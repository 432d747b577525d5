"""Show where the CPU time of reading a video with picture features goes, start-up aside.

Usage: stages.py VIDEO...
"""

import sys
import threading
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tables import print_heading, print_row

from vidtag import features
from vidtag.extraction.settings import Recipe
from vidtag.extraction.task import make_bag
from vidtag.media.frames import FrameDecoder
from vidtag.shots.sampler import Sampler

STAGES = ("Decoding codec keyframes", "Decoding frames between", "Features")

seconds: Counter[str] = Counter()
current = threading.local()


def timed(stage: str, function: Callable) -> Callable:
    """A call within a timed call counts for the outer one."""

    def call(*arguments: Any) -> Any:
        if getattr(current, "stage", None):
            return function(*arguments)
        current.stage, started = stage, time.thread_time()
        result = function(*arguments)
        current.stage = None
        seconds[stage] += time.thread_time() - started
        return result

    return call


def main() -> None:
    decode = FrameDecoder.decode
    Sampler.keyframe = timed(STAGES[0], Sampler.keyframe)
    FrameDecoder.decode = timed(STAGES[1], lambda *arguments: list(decode(*arguments)))
    features.FeatureSet.describe = timed(STAGES[2], features.FeatureSet.describe)
    recipe = Recipe(features.choose("classic+siglip2"), "cover")
    recipe.features.prepare()
    recipe.features.load()
    print_heading("Video", "CPU time", *STAGES, "The rest", "Keyframes")
    for path in map(Path, sys.argv[1:]):
        seconds.clear()
        started = time.process_time()
        bag = make_bag(path, recipe)
        total = time.process_time() - started
        parts = [*(seconds[stage] for stage in STAGES), total - seconds.total()]
        shares = (f"{part / total:.0%}" for part in parts)
        print_row(path.stem, f"{total:.1f} s", *shares, len(bag.keyframes.times))


if __name__ == "__main__":
    main()
