"""Turn a stream of samples into spans of time, each with the keyframe that stands for it."""

from bisect import bisect_left
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise, starmap

import numpy as np

from vidtag.media.decoder import Sample
from vidtag.media.pictures import inside_bars
from vidtag.shots import keyframes
from vidtag.shots.boundaries import find_boundaries
from vidtag.shots.reader import Reader

# Samples are judged a window at a time, which keeps memory flat and lets the encoder start early.
_WINDOW_SECONDS, _WINDOW_PICTURES, _WINDOW_SAMPLES = 40, 150, 3000
_CONTEXT_SECONDS = 2.5
_SHOT_MEMORY = 16


@dataclass(frozen=True, eq=False)
class Keyframe:
    time: float
    picture: np.ndarray
    """RGB, upright and without black bars."""
    look: np.ndarray


@dataclass(frozen=True)
class Span:
    start: float
    end: float
    keyframe: Keyframe
    """Lies in the same shot. Several spans of a shot may share one."""
    starts_shot: bool
    brief: bool
    """Its shot lasts less than a second."""


def find_spans(reader: Reader) -> Iterator[Span]:
    """Spans that tile the video, in order."""
    known: deque[Keyframe] = deque(maxlen=_SHOT_MEMORY)
    for samples, start, end, starts_shot in _pieces(reader):
        if starts_shot:
            known.clear()
        edges = np.array([start, *starmap(_edge, pairwise(samples)), end])
        chosen = keyframes.cluster(samples, np.diff(edges))
        made = {index: _keyframe(samples[index], known) for index in np.unique(chosen)}
        standing_for = [made[index] for index in chosen]
        for keyframe, group in groupby(range(len(samples)), standing_for.__getitem__):
            run = list(group)
            times = float(edges[run[0]]), float(edges[run[-1] + 1])
            yield Span(*times, keyframe, starts_shot and run[0] == 0, starts_shot and end - start < 0.95)


def _edge(before: Sample, after: Sample) -> float:
    """Halfway, unless the earlier frame is known to have stayed on screen."""
    middle = (before.time + after.time) / 2
    return middle if after.after_gap else max(middle, after.time - 0.2)


def _keyframe(sample: Sample, known: deque[Keyframe]) -> Keyframe:
    """A new keyframe, unless the shot already has one that shows the same."""
    assert sample.picture is not None
    picture = np.ascontiguousarray(sample.picture[inside_bars(sample.picture)])
    look = keyframes.look(picture)
    twin = keyframes.find_twin(look, [keyframe.look for keyframe in known])
    if twin is not None:
        return known[twin]
    known.append(Keyframe(sample.time, picture, look))
    return known[-1]


def _pieces(reader: Reader) -> Iterator[tuple[list[Sample], float, float, bool]]:
    """Each shot, or each part of a long one: its pictured samples, start, end, and whether a shot begins."""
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
        times = [each.time for each in window] + [reader.duration if sample is None else sample.time]
        boundaries, changing = find_boundaries(window)
        stop = len(window) if sample is None else _where_to_stop(window, times, boundaries, done)
        for edge in [*(b for b in boundaries if done < b < stop), stop]:
            pictured = [i for i in range(done, edge) if window[i].picture is not None]
            if edge == len(window) or (pictured and any(each.picture is not None for each in window[edge:])):
                settled = [i for i in pictured if not changing[i]] or pictured
                yield [window[i] for i in settled], times[done], times[edge], starts_shot
                done, starts_shot = edge, edge in boundaries
        if sample is None:
            return
        keep = max(0, min(done - 1, bisect_left(times, times[done] - _CONTEXT_SECONDS)))
        window, done = window[keep:], done - keep
        for each in window[:done]:
            each.picture = None
        pictures = sum(each.picture is not None for each in window)


def _where_to_stop(window: list[Sample], times: list[float], boundaries: list[int], done: int) -> int:
    """How far a window can be trusted: to its last settled boundary, or else to a calm moment in a shot."""
    middle = (done + len(window)) // 2
    limit = max(middle, bisect_left(times, times[-1] - _CONTEXT_SECONDS) - 1)
    if settled := [b for b in boundaries if middle <= b <= limit]:
        return settled[-1]
    pictured = [i for i in range(middle, limit + 1) if window[i].picture is not None] or [limit]
    sketches = np.array([window[i].sketch for i in pictured], np.int16)
    unusual = (np.abs(sketches - np.sort(sketches, axis=0)[len(pictured) // 2]) > 16).sum(axis=(1, 2, 3))
    return pictured[np.flatnonzero(unusual <= 1.5 * np.percentile(unusual, 25))[-1]]
