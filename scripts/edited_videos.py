"""Join clips into one video file, cut excerpts, and change their look, for scripts/accuracy.py."""

from collections.abc import Callable, Sequence
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

WIDTH, HEIGHT = 298, 224
TICK = Fraction(1, 600)  # clips keep their own frame rates

LOOKS: dict[str, Callable[[np.ndarray, np.random.Generator], np.ndarray]] = {
    "colour cast": lambda pixels, _: pixels * (1, 0.95, 0.7) + (20, 10, 0),
    "grain": lambda pixels, rng: pixels + rng.normal(0, 10, (HEIGHT, WIDTH, 1)),
}


def duration_of(clip: Path) -> float:
    with av.open(clip) as container:
        stream = container.streams.video[0]
        return float(stream.frames / stream.average_rate)


def render(
    clips: Sequence[Path], target: Path, look: str | None = None, part: tuple[float, float] = (0, np.inf)
) -> Path:
    """Write the clips one after the other, or a `part` of one. x264's bytes may differ between runs."""
    rng, start = np.random.default_rng(0), -part[0]
    with av.open(target, "w") as output:
        options = {"preset": "veryfast", "crf": "20", "threads": "1"}
        stream = output.add_stream("libx264", options=options, width=WIDTH, height=HEIGHT, time_base=TICK)
        for clip in clips:
            with av.open(clip) as container:
                rate = container.streams.video[0].average_rate
                for index, decoded in enumerate(container.decode(video=0)):
                    if index / rate < part[0]:
                        continue
                    if index / rate >= part[1]:
                        break
                    pixels = decoded.to_ndarray(width=WIDTH, height=HEIGHT, format="rgb24")
                    if look:
                        pixels = LOOKS[look](pixels, rng).clip(0, 255).astype(np.uint8)
                    frame = av.VideoFrame.from_ndarray(pixels)
                    frame.pts, frame.time_base = round((start + index / rate) / TICK), TICK
                    output.mux(stream.encode(frame))
            start += duration_of(clip)
        output.mux(stream.encode())
    return target
