"""The `sound` track: what the first layers of Whisper's encoder make of each few seconds.

Whisper was trained on speech, but its early layers tell other sounds apart too (Gong et al., "Whisper-AT",
2023). The later ones discard them, and are not run.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from vidtag.bags import Bag, Timeline, Track
from vidtag.features.encoders import Encoder
from vidtag.media.audio import read_audio

RATE = 16_000
WINDOW, HOP = 4 * RATE, 2 * RATE
SHORTEST = RATE // 2  # of a run of sound, and of the end of one that is worth another window
SILENCE = 1e-4  # root mean square: -80 dB, three steps of 16-bit sound
FFT, FFT_HOP, BANDS = 400, 160, 80  # Whisper's spectrogram


class Window(NamedTuple):
    samples: np.ndarray
    start: float
    """In seconds."""

    @property
    def middle(self) -> float:
        return self.start + len(self.samples) / RATE / 2

    @property
    def end(self) -> float:
        return self.start + len(self.samples) / RATE


def sound_track(path: Path, bag: Bag, encoder: Encoder, heartbeat: Callable[[], object]) -> Track | None:
    """A vector for each window that is not silent. It stands for the time that is nearest to its middle."""
    vectors, extents = [], []
    for window in windows(read_audio(path, RATE), bag.duration):
        heartbeat()
        extents.append((window.start, window.middle, window.end))
        vectors.append(embed(window.samples, encoder) if window.samples.std() > SILENCE else None)
    audible = [row for row, vector in enumerate(vectors) if vector is not None]
    if not audible:
        return None
    starts, middles, ends = np.array(extents).T
    overlapping, between = starts[1:] < ends[:-1], (middles[1:] + middles[:-1]) / 2
    starts[1:][overlapping] = ends[:-1][overlapping] = between[overlapping]
    spans = np.column_stack([starts, ends]).round(3).clip(0, bag.duration)
    timeline = Timeline(middles[audible].round(3), spans[audible], np.arange(len(audible)))
    return Track(np.array([vectors[row] for row in audible]), timeline)


def windows(blocks: Iterable[tuple[float, np.ndarray]], duration: float) -> Iterator[Window]:
    """Cover each unbroken run of sound up to `duration` with overlapping windows. None reaches over a gap."""
    run, covered = Window(np.empty(0, np.float32), 0.0), 0  # its first `covered` samples were the last window
    for start, samples in blocks:
        if start >= duration:
            break
        if abs(start - run.end) > FFT / RATE:
            yield from _last_window(run, covered)
            run, covered = Window(samples[:0], start), 0
        run = Window(np.concatenate([run.samples, samples[: int((duration - start) * RATE)]]), run.start)
        while len(run.samples) >= WINDOW + (step := HOP if covered else 0):
            run, covered = Window(run.samples[step:], run.start + step / RATE), WINDOW
            yield Window(run.samples[:WINDOW], run.start)
    yield from _last_window(run, covered)


def _last_window(run: Window, covered: int) -> Iterator[Window]:
    """One more window if enough is left. It ends with the run, so that it is as long as the others."""
    if len(run.samples) - covered >= SHORTEST:
        samples = run.samples[-WINDOW:]
        yield Window(samples, run.end - len(samples) / RATE)


def embed(samples: np.ndarray, encoder: Encoder) -> np.ndarray:
    """How much each channel of the two convolutions varies, and its mean after each of two layers."""
    stages = encoder.session("sound").run(None, {"spectrogram": log_mel(samples)[None]})[0]
    spreads, means = np.log(stages[:2].std(axis=1) + 0.01), stages[2:].mean(axis=1)
    return np.concatenate([spreads, means], axis=None).astype(np.float16)


def log_mel(samples: np.ndarray) -> np.ndarray:
    """The (80, frames) spectrogram that Whisper was trained on, with a range of 80 dB."""
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(samples, FFT // 2, "reflect"), FFT)[::FFT_HOP]
    power = np.abs(np.fft.rfft(frames[:-1] * np.hanning(FFT + 1)[:-1].astype(np.float32))) ** 2
    levels = np.log10(np.maximum(_mel_filters() @ power.T, 1e-10))
    return (np.maximum(levels, levels.max() - 8) + 4) / 4


@cache
def _mel_filters() -> np.ndarray:
    """Triangles of equal area on Slaney's mel scale, which is linear up to 1 kHz (15 mel)."""
    mels = np.linspace(0, 15 + 27 * np.log(RATE / 2000) / np.log(6.4), BANDS + 2)
    edges = np.where(mels < 15, mels * 1000 / 15, 1000 * 6.4 ** ((mels - 15) / 27))
    frequencies = np.fft.rfftfreq(FFT, 1 / RATE)
    corners = np.lib.stride_tricks.sliding_window_view(edges, 3)
    return np.array([np.interp(frequencies, c, [0, 2 / (c[2] - c[0]), 0]) for c in corners], np.float32)
