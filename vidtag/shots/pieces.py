"""Cut a stream of samples into shots, and long shots into pieces that fit in memory."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np

from vidtag.shots.boundaries import find_boundaries
from vidtag.shots.reader import Reader
from vidtag.shots.sampler import Gap, Sample

# Samples are judged a window at a time, which keeps memory flat and lets the encoder start early.
_WINDOW_SECONDS, _WINDOW_PICTURES, _WINDOW_SAMPLES = 30, 150, 3000
_CONTEXT_SECONDS = 2.5
_BRIEF_SHOT_SECONDS = 0.95


@dataclass(frozen=True)
class Step:
    """From one decoded frame to the next."""

    before: Sample
    after: Sample

    @property
    def is_rough(self) -> bool:
        return self.after.gap not in (None, Gap.CUT_AT_END)

    @property
    def time(self) -> float:
        """A frame stays on screen until the next, but across a gap the middle is the best guess."""
        return (self.before.time + self.after.time) / 2 if self.is_rough else self.after.time


@dataclass(frozen=True)
class Piece:
    """A shot, a part of a long one, or several brief ones."""

    samples: list[Sample]
    """Those that could be keyframes."""
    edges: list[Step]
    """Where the time of each begins."""
    end: float
    starts_shot: bool
    cuts: list[float]
    seconds_read: float
    """The length of the video, as far as it is known by then."""


def find_pieces(reader: Reader, join_brief_shots: bool) -> Iterator[Piece]:
    """Pieces that tile the video, in order. Their samples lose their pictures when the next is asked for."""
    window: list[Sample] = []
    done = pictures = 0  # the first `done` samples were passed on, and stay only as context
    starts_shot = True
    stream = iter(reader)
    while True:
        sample = next(stream, None)
        if sample is not None:
            window.append(sample)
            pictures += sample.picture is not None
            if (
                sample.time - window[done].time < _WINDOW_SECONDS
                and pictures < _WINDOW_PICTURES
                and len(window) - done < _WINDOW_SAMPLES
            ):
                continue
        steps = [Step(*pair) for pair in pairwise([window[0], *window])]
        times = [step.time for step in steps] + [reader.duration if sample is None else sample.time]
        boundaries, changing = find_boundaries(window)
        stop = len(window) if sample is None else _where_to_stop(window, times, boundaries, done)
        ends = [*(b for b in boundaries if done < b < stop), stop]
        cuts = [times[done]] if starts_shot and done else []
        for previous, end, following in zip([done, *ends], ends, [*ends[1:], None], strict=False):
            pictured = [i for i in range(done, end) if window[i].picture is not None]
            pictures_follow = any(each.picture is not None for each in window[end:])
            if end < len(window) and not (pictured and pictures_follow):
                continue  # every piece needs a picture
            lengths = times[end] - times[previous], times[following] - times[end] if following else np.inf
            if join_brief_shots and max(lengths) < _BRIEF_SHOT_SECONDS:
                cuts.append(times[end])
                continue
            settled = [i for i in pictured if not changing[i]] or pictured
            edges = [steps[done], *(_largest(steps[a + 1 : b + 1]) for a, b in pairwise(settled))]
            yield Piece([window[i] for i in settled], edges, times[end], starts_shot, cuts, times[-1])
            done, starts_shot = end, end in boundaries
            cuts = [times[done]] if starts_shot else []
        if sample is None:
            return
        keep = max(0, min(done - 1, bisect_left(times, times[done] - _CONTEXT_SECONDS)))
        window, done = window[keep:], done - keep
        for each in window[:done]:
            each.picture = None
        pictures = sum(each.picture is not None for each in window)


def _largest(steps: list[Step]) -> Step:
    return max(steps, key=lambda step: cv2.norm(step.before.sketch, step.after.sketch, cv2.NORM_L1))


def _where_to_stop(window: list[Sample], times: list[float], boundaries: list[int], done: int) -> int:
    """How far a window can be trusted: to its last settled boundary, or else to a late picture."""
    middle = (done + len(window)) // 2
    limit = max(middle, bisect_left(times, times[-1] - _CONTEXT_SECONDS) - 1)
    pictured = [i for i in range(done + 1, limit + 1) if window[i].picture is not None]
    return ([b for b in boundaries if middle <= b <= limit] or pictured or [limit])[-1]
