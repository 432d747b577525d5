"""Tiny films with a lossless sound track."""

from fractions import Fraction

import av
import numpy as np

RATE = 16_000


def tone(hertz, seconds):
    return (0.3 * np.sin(np.arange(round(seconds * RATE)) * 2 * np.pi * hertz / RATE)).astype(np.float32)


def write_with_sound(path, samples, seconds):
    """A grey picture for each second. `samples` of None makes a silent film."""
    with av.open(path, "w") as container:
        video = container.add_stream("ffv1", 1, width=32, height=32)
        audio = None if samples is None else container.add_stream("pcm_s16le", RATE, layout="mono")
        for second in range(seconds):
            frame = av.VideoFrame.from_ndarray(np.full((32, 32, 3), 128, np.uint8), "rgb24")
            frame.pts, frame.time_base = second, Fraction(1)
            container.mux(video.encode(frame))
        container.mux(video.encode(None))
        for start in range(0, 0 if samples is None else len(samples), RATE):
            whole = np.rint(32767 * samples[None, start : start + RATE]).astype(np.int16)
            block = av.AudioFrame.from_ndarray(whole, "s16", "mono")
            block.sample_rate, block.pts = RATE, start
            container.mux(audio.encode(block))
    return path
