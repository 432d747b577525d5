"""When a small subject is seen before a steady camera. Close-ups and trajectories describe these visits."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from av import VideoFrame

from vidtag.bags import Bag, Timeline, Track
from vidtag.features.subjects import Scene, Subject
from vidtag.media.frames import ROUNDING, Playback, play
from vidtag.media.pictures import Painter

SAMPLES = 8  # frames that one background is made from
PER_SHORT_SHOT = 3  # vectors
LONG_SECONDS = 10.0
"""The longest step between samples, and between vectors; also the length from which a shot is looked at."""
SEARCH_SIDE = 540  # pixels
LEAST_SIDE = 96
"""In pixels. A picture no larger is its own close-up."""


class Sighting(NamedTuple):
    time: float
    frame: VideoFrame
    painter: Painter
    """That of the scene's frames."""
    scene: Scene
    subject: Subject


Describer = Callable[[Sighting], np.ndarray | None]
"""Is given sightings in the order of their times."""


def subject_tracks(
    path: Path, bag: Bag, describers: dict[str, Describer], heartbeat: Callable[[], object]
) -> dict[str, Track]:
    """Each describer's track, if it has one. A vector stands for the times around it that show a subject."""
    shortest = min(LONG_SECONDS, bag.duration / 2)
    shots = [shot for shot in pairwise([0.0, *bag.cuts, bag.duration]) if shot[1] - shot[0] >= shortest > 0]
    if not (bag.steady and shots and min(bag.width, bag.height) > LEAST_SIDE):
        return {}
    described: dict[str, list[tuple[float, np.ndarray, np.ndarray]]] = {}
    with play(path) as playback:
        for start, end in shots:
            for sighting, spans in _sightings(playback, bag, start, end, heartbeat):
                for name, describe in describers.items():
                    if (vector := describe(sighting)) is not None:
                        described.setdefault(name, []).append((sighting.time, spans, vector))
                    heartbeat()
    return {name: _track(*zip(*rows, strict=True)) for name, rows in described.items()}


def _track(times: Sequence[float], spans: Sequence[np.ndarray], vectors: Sequence[np.ndarray]) -> Track:
    rows = np.arange(len(times)).repeat(list(map(len, spans)))
    return Track(np.array(vectors, np.float16), Timeline(np.round(times, 3), np.vstack(spans).round(3), rows))


def _sightings(
    playback: Playback, bag: Bag, start: float, end: float, heartbeat: Callable[[], object]
) -> Iterator[tuple[Sighting, np.ndarray]]:
    """For each part of a shot that gets one vector, its clearest sighting, and the spans of all of them."""
    painter = Painter(playback.pixel_aspect, SEARCH_SIDE)
    part = min((end - start) / PER_SHORT_SHOT, LONG_SECONDS)
    wanted, begins = _sample_times(bag, start, end), start
    for group in np.array_split(np.arange(len(wanted)), len(wanted) // SAMPLES):
        frames: dict[float, VideoFrame] = {}
        for index in group:
            due, wait = wanted[index]
            time, frame = next(playback.since(playback.keyframe_near(due, wait) if wait else due))
            if begins - ROUNDING <= time < end:
                frames[time] = frame
            heartbeat()
        ends = wanted[group[-1] + 1][0] if group[-1] + 1 < len(wanted) else end
        pictures = [painter.grey(frame) for frame in frames.values()]
        if len(pictures) >= 3 and len({picture.shape for picture in pictures}) == 1:
            scene, times = Scene(pictures), np.array(list(frames))
            spans, parts = _spans(times, begins, ends, bag.keyframes.spans), (times - start) // part
            seen = {row: subject for row, subject in enumerate(scene.subjects) if subject}
            for _, same in groupby(seen, parts.item):
                best = max(rows := list(same), key=lambda row: seen[row].strength)
                yield Sighting(times[best], frames[times[best]], painter, scene, seen[best]), spans[rows]
        begins = ends


def _sample_times(bag: Bag, start: float, end: float) -> list[tuple[float, float]]:
    """When to look, and how long to wait there for a codec keyframe, which is cheaper to decode.

    Evenly spread times catch what is too small to have a keyframe, and the keyframes catch brief visits.
    """
    count = max(SAMPLES, math.ceil((end - start) / LONG_SECONDS))
    even, step = np.linspace(start, end, count, endpoint=False, retstep=True)
    keyframes = bag.keyframes.times[(start <= bag.keyframes.times) & (bag.keyframes.times < end)]
    keyframes = keyframes[np.unique(keyframes // (step / 2), return_index=True)[1]]
    times = np.union1d(even, keyframes)
    waits = np.where(np.isin(times, keyframes), 0, np.diff(times, append=end) / 2)
    return list(zip(times, waits, strict=True))


def _spans(times: np.ndarray, start: float, end: float, keyframe_spans: np.ndarray) -> np.ndarray:
    """The time that is nearest to each sample, and that has the same keyframe."""
    borders = np.r_[start, (times[1:] + times[:-1]) / 2, end]
    same = keyframe_spans[np.searchsorted(keyframe_spans[:, 0], times + ROUNDING, "right") - 1]
    return np.c_[np.maximum(borders[:-1], same[:, 0]), np.minimum(borders[1:], same[:, 1])]
