"""Show where the CPU time of reading a video with the default features goes, start-up aside.

Usage: stages.py VIDEO...
"""

import sys
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tables import print_heading, print_row
from threadpoolctl import threadpool_limits

from vidtag import defaults, features
from vidtag.extraction.settings import Recipe
from vidtag.extraction.task import make_bag
from vidtag.media.decoder import Decoder

seconds: Counter[str] = Counter()


def timed(stage: str, function: Callable) -> Callable:
    def call(*arguments: Any) -> Any:
        started = time.thread_time()
        result = function(*arguments)
        seconds[stage] += time.thread_time() - started
        return result

    return call


def main() -> None:
    stages = ("Codec keyframes", "Frames between", "Features")
    decode = Decoder._decode
    Decoder.keyframe = timed(stages[0], Decoder.keyframe)
    Decoder._decode = timed(stages[1], lambda *arguments: list(decode(*arguments)))
    features.describe = timed(stages[2], features.describe)
    names = features.parse(defaults.FEATURES)
    features.load(names)
    print_heading("Video", "CPU time", *stages, "The rest", "Keyframes described")
    for path in map(Path, sys.argv[1:]):
        seconds.clear()
        started = time.process_time()
        with threadpool_limits(1):
            bag = make_bag(path, Recipe(names, ""), threads=1)
        total = time.process_time() - started
        parts = [*(seconds[stage] for stage in stages), total - seconds.total()]
        print_row(
            path.stem, f"{total:.1f} s", *(f"{part / total:.0%}" for part in parts), len(bag.keyframes.times)
        )


if __name__ == "__main__":
    main()
