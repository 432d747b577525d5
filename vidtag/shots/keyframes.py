"""Choose the keyframes of one shot, so that they cover it.

The guarantee: every sample lies within `reach` seconds of a frame that looks the same as its keyframe. A
picture at rest stands only for samples that look like it, so a visitor never shares an empty view's keyframe.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np

from vidtag.media.pictures import inside_bars
from vidtag.shots.change import Looks, Sensitivity, changed_cells, is_steady
from vidtag.shots.compare import BLANK, palette, spread
from vidtag.shots.sampler import Gap, Sample

_PLAIN_CHANGE = 4  # times the least that counts; more says no more about whether it is real


@dataclass(frozen=True)
class Coverage:
    """How closely keyframes follow a video. scripts/keyframe_sweep.py tries other values."""

    sensitivity: Sensitivity = field(default_factory=Sensitivity)
    rest: float = 1.0
    """Seconds for which a picture must stay the same to be at rest, or faintly differ to be a change."""
    shortest_reach: float = 0.8
    longest_reach: float = 3.0
    """Between these, the reach is a seventh of the video, which gives a moving clip four keyframes."""
    worth: float = 0.5
    """A keyframe beyond those needed must bring samples this much nearer to theirs, in distance x seconds."""

    def reach(self, duration: float) -> float:
        return min(max(duration / 7, self.shortest_reach), self.longest_reach)


@dataclass(frozen=True)
class Choice:
    keyframes: np.ndarray
    """(n,) for each sample, the index of the one that stands for it; -1 - k is the k-th known picture."""
    at_rest: np.ndarray
    """(n,) bool."""
    steady_seconds: float


def choose_keyframes(
    samples: Sequence[Sample],
    seconds: np.ndarray,
    known: Sequence[Looks],
    duration: float,
    coverage: Coverage,
) -> Choice:
    """`seconds` is how long each sample stands, and `known` are pictures that this shot has rested on."""
    times, looks = np.array([s.time for s in samples]), Looks.of(*(s.sketch for s in samples))
    sensitivity, noise, reach = coverage.sensitivity, looks.noise(), coverage.reach(duration)
    chosen, foreground = _pictures_at_rest(samples, looks, noise, seconds, known, coverage)
    at_rest = foreground < sensitivity.cells
    steps = changed_cells(looks[:-1], looks[1:], 0, sensitivity)

    def follow(members: np.ndarray, prominence: np.ndarray) -> None:
        part = [samples[index] for index in members]
        costs = _distances(part, prominence) * seconds[members]
        prices = coverage.worth * (1 + _flaws(part) + (1 - prominence) / 2)
        chosen[members] = members[_segment(costs, prices, times[members], reach)]

    # What never stops moving passes for noise. In a short clip it is more likely the subject.
    if reach < coverage.longest_reach and len(steps) and np.median(steps) >= sensitivity.cells:
        for keyframe in np.unique(chosen[at_rest]):
            members = np.flatnonzero(at_rest & (chosen == keyframe))
            follow(members, np.ones(len(members)))
    moving = np.flatnonzero(~at_rest)
    breaks = np.diff(moving, prepend=-2) > 1
    breaks |= np.array([sample.gap is Gap.CHANGE for sample in samples])[moving]  # it may be a cut
    for run in np.split(moving, np.flatnonzero(breaks))[1:]:
        weight = seconds[run] @ np.minimum(foreground[run] / sensitivity.cells, _PLAIN_CHANGE)
        beside = [
            index for index in (run[0] - 1, run[-1] + 1) if 0 <= index < len(samples) and at_rest[index]
        ]
        if weight < coverage.rest and beside:  # a flash or a flicker
            chosen[run], at_rest[run] = chosen[beside[0]], True
        else:
            follow(run, np.sqrt(foreground[run] / foreground[run].max()))
    return Choice(chosen, at_rest, float(np.dot(seconds[1:], is_steady(steps))) + seconds[0] * at_rest[0])


def _pictures_at_rest(
    samples: Sequence[Sample],
    looks: Looks,
    noise: np.ndarray,
    seconds: np.ndarray,
    known: Sequence[Looks],
    coverage: Coverage,
) -> tuple[np.ndarray, np.ndarray]:
    """For each sample, the most similar picture at rest, and in how many cells the two differ."""
    sensitivity, count = coverage.sensitivity, len(samples)
    nearest, foreground = np.zeros(count, int), np.full(count, looks.detail.shape[2])

    def add(keyframe: int, look: Looks) -> None:
        rows = np.flatnonzero(foreground >= sensitivity.cells)
        cells = changed_cells(look, looks[rows], noise, sensitivity)
        closer = cells < foreground[rows]
        nearest[rows[closer]], foreground[rows[closer]] = keyframe, cells[closer]

    for index, look in enumerate(known):
        add(-1 - index, look)
    # A sample rests if the one on screen `rest` seconds later looks the same. Before a gap, that is the next.
    ends = np.cumsum(seconds)
    later = np.searchsorted(ends, ends - seconds + coverage.rest - 1e-3)
    later += (later == np.arange(count)) & [sample.gap is not None for sample in [*samples[1:], samples[-1]]]
    rests = later < count
    for other in (later, (np.arange(count) + later + 1) // 2):  # and halfway, or a pendulum would rest
        rests[rests] = (
            changed_cells(looks[rests], looks[other[rests]], noise, sensitivity) < sensitivity.cells
        )
    sharpness = np.array([sample.sharpness for sample in samples])
    while (left := np.flatnonzero(rests & (foreground >= sensitivity.cells))).size:
        detail = looks.detail[left].reshape(len(left), -1)[:, ::5]
        typical = int(left[np.argmin(np.abs(detail - np.sort(detail, axis=0)[len(left) // 2]).sum(axis=1))])
        alike = left[changed_cells(looks[[typical]], looks[left], noise, sensitivity) == 0]
        sharpest = int(alike[np.argmax(sharpness[alike])])
        add(sharpest, looks[[sharpest]])
    return nearest, foreground


def _distances(samples: Sequence[Sample], prominence: np.ndarray) -> np.ndarray:
    """Between all pairs: by colours, by coarse layout, and by how much of a visitor is in view."""
    box = inside_bars(np.max([sample.sketch for sample in samples], axis=0))
    sketches = [sample.sketch[box] for sample in samples]
    layouts = [cv2.resize(sketch, (8, 6), interpolation=cv2.INTER_AREA).ravel() / 2000 for sketch in sketches]
    points = np.hstack([[palette(sketch) / np.sqrt(2) for sketch in sketches], layouts, prominence[:, None]])
    products = points @ points.T
    distances = np.sqrt(np.maximum(0, products.diagonal()[:, None] + products.diagonal() - 2 * products))
    return np.maximum(distances - 0.1, distances / 10)  # the first tenth is mostly noise


def _flaws(samples: Sequence[Sample]) -> np.ndarray:
    """0 for the sharpest sample, up to 1/2 for a blurred one, and 1 more for a blank one."""
    sharpness = np.array([sample.sharpness for sample in samples])
    blank = np.array([spread(sample.sketch) <= BLANK for sample in samples])
    return (1 - sharpness / (sharpness.max() + 1e-6)) / 2 + blank


def _segment(costs: np.ndarray, prices: np.ndarray, times: np.ndarray, reach: float) -> np.ndarray:
    """Split samples into consecutive groups, each within `reach` of its keyframe; gives each one's keyframe.

    This is facility location on a line, solved exactly by dynamic programming. `prices[k]` is the cost of
    making sample k a keyframe, and `costs[k, i]` that of letting it stand for sample i.
    """
    count = len(times)
    sums = np.hstack([np.zeros((count, 1)), np.cumsum(costs, axis=1)])
    earliest = np.searchsorted(times, times - reach)
    total, opened = np.zeros(count + 1), np.zeros(count)
    start_of, keyframe_before = np.zeros(count, int), np.zeros(count + 1, int)
    for index, first in enumerate(earliest):
        near = slice(first, index + 1)
        start_of[index] = start = first + np.argmin(total[near] - sums[index, near])
        opened[index] = total[start] - sums[index, start] + prices[index]
        keyframe_before[index + 1] = keyframe = first + np.argmin(opened[near] + sums[near, index + 1])
        total[index + 1] = opened[keyframe] + sums[keyframe, index + 1]
    chosen, end = np.empty(count, int), count
    while end:
        keyframe = keyframe_before[end]
        chosen[start_of[keyframe] : end], end = keyframe, start_of[keyframe]
    return chosen
