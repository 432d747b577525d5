"""Cluster the frames of one shot, and choose a keyframe for each cluster."""

from collections.abc import Sequence
from itertools import combinations

import cv2
import numpy as np

from vidtag.media.decoder import Sample
from vidtag.media.pictures import inside_bars
from vidtag.shots.compare import BLANK, correlation, palette, spread

_WORTH = 0.42
"""A further cluster must bring the frames this much nearer to their keyframes, in distance x seconds."""
_SAME = 0.1
"""Distances below this are noise."""
_VISITOR_CELLS = 6
_VISIT_SECONDS = 0.6
_LONG_VISIT_SECONDS = 8


def cluster(samples: Sequence[Sample], seconds: np.ndarray) -> np.ndarray:
    """For each sample, the index of the keyframe that stands for it. `seconds` is how long each lasts."""
    box = inside_bars(np.max([sample.sketch for sample in samples], axis=0))
    sketches = np.stack([sample.sketch[box] for sample in samples])
    distances = _distances(sketches)
    nearest = _views(distances, seconds)
    chosen = np.empty(len(samples), int)
    for view in np.unique(nearest):
        members = np.flatnonzero(nearest == view)
        visits = _visits(sketches[members], members, seconds)
        rest = np.setdiff1d(members, np.concatenate([members[:0], *(visit for visit, _ in visits)]))
        if rest.size:
            visits.append((rest, -distances[np.ix_(rest, rest)] @ seconds[rest]))
        for group, merit in visits:
            chosen[group] = _best(samples, group, merit)
    for blurred, sharp in combinations(sorted(set(chosen), key=lambda index: samples[index].sharpness), 2):
        out_of_focus = samples[blurred].sharpness < 0.4 * samples[sharp].sharpness
        if out_of_focus and correlation(sketches[blurred], sketches[sharp]) > 0.9:
            chosen[chosen == blurred] = sharp
    return chosen


def _distances(sketches: np.ndarray) -> np.ndarray:
    """Between all pairs, by colours and by coarse layout."""
    layouts = [cv2.resize(sketch, (8, 6), interpolation=cv2.INTER_AREA).ravel() / 2000 for sketch in sketches]
    looks = np.hstack([[palette(sketch) / np.sqrt(2) for sketch in sketches], layouts])
    products = looks @ looks.T
    return np.sqrt(np.maximum(0, products.diagonal()[:, None] + products.diagonal() - 2 * products))


def _views(distances: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    """Greedy k-medoids that stops when one more centre is not worth its cost; gives each frame's centre."""
    costs = np.maximum(distances - _SAME, 0)
    centres = [int(np.argmin(costs @ seconds))]
    while (gains := np.maximum(costs[centres].min(axis=0) - costs, 0) @ seconds).max() > _WORTH:
        centres.append(int(np.argmax(gains)))
    return np.argmin(distances[centres], axis=0)


def _visits(
    sketches: np.ndarray, members: np.ndarray, seconds: np.ndarray
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Runs of frames in which something is in front of a still background, with its size in each frame.

    A fox on a lawn hardly moves the colours of the whole picture, so `_views` cannot see it.
    """
    if len(members) < 3:
        return []
    frames = sketches.astype(np.int16)
    offsets = frames - np.sort(frames, axis=0)[len(frames) // 2]
    offsets -= np.median(offsets[:, ::4, ::4], axis=(1, 2), keepdims=True).astype(np.int16)  # exposure
    offsets = np.abs(offsets).max(axis=3)
    restless = np.sort(offsets, axis=0)[len(offsets) // 2]  # leaves, water, a talking head
    if (restless > 4).mean() > 0.25:
        return []
    restless = cv2.dilate(restless, np.ones((3, 3), np.uint8))
    areas = (offsets > 16 + 5 * restless).sum(axis=(1, 2))
    present = np.flatnonzero(areas >= max(_VISITOR_CELLS, 4 * np.percentile(areas, 25)))
    visits = []
    for run in np.split(present, np.flatnonzero(np.diff(members[present]) > 2) + 1):
        length = seconds[members[run]].sum()
        if length >= _VISIT_SECONDS:
            parts = np.array_split(run, min(len(run), int(length // _LONG_VISIT_SECONDS) + 1))
            visits += [(members[part], areas[part]) for part in parts]
    return visits


def _best(samples: Sequence[Sample], group: np.ndarray, merit: np.ndarray) -> int:
    """The sharpest among the half of the frames with most merit; a blank one only if all are."""
    ranked = group[np.argsort(-merit, kind="stable")].tolist()
    ranked = [index for index in ranked if spread(samples[index].sketch) > BLANK] or ranked
    sharpness = np.array([samples[index].sharpness for index in ranked])
    # A blurred frame looks a little like every other, so the typical half may hold nothing else.
    ranked = [
        index
        for index, sharp in zip(ranked, sharpness >= 0.6 * np.percentile(sharpness, 80), strict=True)
        if sharp
    ]
    return int(max(ranked[: (len(ranked) + 1) // 2], key=lambda index: samples[index].sharpness))


def look(picture: np.ndarray) -> np.ndarray:
    """A small form of a keyframe, for `find_twin`."""
    return cv2.resize(picture, (64, 36), interpolation=cv2.INTER_AREA)


def find_twin(look: np.ndarray, earlier: Sequence[np.ndarray]) -> int | None:
    """The index of the latest earlier look that shows the same, down to a small visitor."""
    for index in reversed(range(len(earlier))):
        close = cv2.norm(look, earlier[index], cv2.NORM_L1) < 4 * look.size
        if close and (cv2.absdiff(look, earlier[index]).max(axis=2) > 16).sum() < _VISITOR_CELLS:
            return index
    return None
