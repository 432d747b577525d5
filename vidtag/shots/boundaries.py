"""Find where shots begin: cuts, dissolves, wipes and fades, but not flashes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from vidtag.media.pictures import inside_bars
from vidtag.shots.change import SLIDE_CELLS, Looks, changed_cells
from vidtag.shots.compare import ALIKE, BLANK, brighten, difference, shrink, spread
from vidtag.shots.gradual import dissolves, fades
from vidtag.shots.sampler import Gap, Sample

_FLASH_SECONDS = 0.3
_STILL_SECONDS = 0.9
_LARGE_STEP = 18  # mean change of a pixel
_NEIGHBOURS = 9


def find_boundaries(samples: Sequence[Sample]) -> tuple[list[int], np.ndarray]:
    """The indices of the samples that start a shot, the first aside; and which lie in a gradual change."""
    # However long a frame is held, it tells no more than after a few seconds.
    times = np.cumsum([0, *np.minimum(np.diff([sample.time for sample in samples]), 3)])
    sketches = np.stack(brighten([sample.sketch for sample in samples]))
    small = np.stack([shrink(sketch) for sketch in sketches[:, *_film_area(sketches)]])
    steps = np.array([0, *(cv2.norm(a, b, cv2.NORM_L1) / a.size for a, b in pairwise(small))])
    cuts = sorted({*_cuts(samples, small, steps), *_changes_of_still(samples, times, steps)})
    starts, changing = set(cuts), np.zeros(len(samples), bool)
    for start, end in pairwise([0, *cuts, len(samples)]):
        for first, middle, last in dissolves(times[start:end], small[start:end]):
            starts.add(start + middle)
            changing[start + first + 1 : start + last] = True
            # A cut that was inferred, not seen, and borders on a gradual change is only the rest of it.
            for cut, near in ((start, start + first), (end, start + last)):
                if cut in cuts and samples[cut].gap and abs(times[cut] - times[near]) < 0.25:
                    starts.discard(cut)
    for first, faintest, last in fades(times, small):
        if np.diff(times[first : last + 1]).max(initial=0) > 0.5:
            continue
        # Out and in again is one change of shot, and none if it opens or closes the video, or is a flash.
        starts.difference_update(range(first, last + 1))
        changing[first : last + 1] = True
        lasting = times[last] - times[first] > 1.5 * _FLASH_SECONDS
        inside = min(spread(small[first]), spread(small[last])) > BLANK
        if inside and (lasting or difference(small[first], small[last], brightened=True) > ALIKE):
            starts.add(faintest)
    return sorted(starts), changing


def _film_area(sketches: np.ndarray) -> tuple[slice, slice]:
    """The rows and columns inside black bars, or inside a frame that never changes."""
    brightest = sketches.max(axis=0)
    moves = (brightest - sketches.min(axis=0)).max(axis=2) > 32
    rows, columns = (np.flatnonzero(moves.any(axis=axis)) for axis in (1, 0))
    if rows.size:
        box = slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)
        if 0.1 < moves[box].size / moves.size < 0.8 and moves[box].mean() > 0.9:
            # The path of a lorry is as square, but only a film's cut changes most of it at once.
            steps = np.abs(np.diff(sketches[:, *box, 1].astype(np.int16), axis=0))
            if (steps > 8).mean(axis=(1, 2)).max() > 0.6:
                return box
    return inside_bars(brightest)


def _changes_of_still(samples: Sequence[Sample], times: np.ndarray, steps: np.ndarray) -> Iterator[int]:
    """Where one still picture gives way to another. Slides share their colours and most of their layout."""
    since, until = np.searchsorted(times, [times - _STILL_SECONDS, times + _STILL_SECONDS])
    for cut in np.flatnonzero(steps > 0.5).tolist():
        around = [*steps[max(1, since[cut]) : cut], *steps[cut + 1 : until[cut] + 1]]
        if samples[cut].gap or not around or max(around) > steps[cut] / 8:
            continue
        before, after = (Looks.of(sample.sketch) for sample in samples[cut - 1 : cut + 1])
        drawn = max(changed_cells(replace(each, detail=0 * each.detail), each)[0] for each in (before, after))
        if changed_cells(before, after)[0] > max(SLIDE_CELLS, drawn / 8):  # not just one more line
            yield cut


def _cuts(samples: Sequence[Sample], small: np.ndarray, steps: np.ndarray) -> Iterator[int]:
    """Steps that neither motion, light nor a flash explains, and that PySceneDetect also takes for cuts."""
    neighbours = _neighbouring_steps(steps, np.array([sample.gap is not None for sample in samples]))
    stands_out = steps > 1.4 * neighbours
    worth_a_look = (stands_out & (steps > 2)) | (steps > _LARGE_STEP)
    settled = 0
    for cut, (previous, sample) in enumerate(pairwise(samples), 1):
        # In a slide show or a screen recording every frame may be a cut, and none stands out.
        is_lone = not sample.gap and sample.time - previous.time > 0.45
        is_inferred = sample.gap in (Gap.CUT_AT_END, Gap.CUT_SOMEWHERE)
        if cut <= settled or not (is_lone or is_inferred or (worth_a_look[cut] and not sample.gap)):
            continue
        if sample.gap:
            needed = ALIKE
        elif steps[cut] > 6 * neighbours[cut] >= 0:
            needed = 0.7 * ALIKE  # without colour two shots differ less
        else:
            needed = ALIKE if stands_out[cut] else 0.5
        if (step := difference(small[cut - 1], small[cut], brightened=True)) < needed:
            continue
        if not (is_lone or is_inferred or _is_detected(samples, small, cut)):
            continue
        if back := _end_of_flash(samples, small, cut, step):
            settled = back
        else:
            # One brief frame between two shots is a mix of both.
            brief = cut + 1 < len(samples) and samples[cut + 1].time - sample.time < 0.09
            settled = cut + brief
            yield cut


def _is_detected(samples: Sequence[Sample], small: np.ndarray, cut: int) -> bool:
    """The adaptive detector weighs a step against the one on either side, so it needs only four frames."""
    from scenedetect import AdaptiveDetector, FrameTimecode  # slow to import, and many clips have no cut

    before = cut - 1 if cut == 1 or samples[cut - 1].gap else cut - 2
    after = cut if cut + 1 == len(samples) or samples[cut + 1].gap else cut + 1
    detector = AdaptiveDetector(1.6, min_scene_len=0, window_width=1, min_content_val=5)
    frames = enumerate(small[[before, cut - 1, cut, after]])
    return any(detector.process_frame(FrameTimecode(count, 1.0), frame) for count, frame in frames)


def _neighbouring_steps(steps: np.ndarray, after_gap: np.ndarray) -> np.ndarray:
    """The largest step on the calmer side of each. Repeated frames make every other step look sudden.

    Only the steps between the same two gaps count: the others say nothing about the motion here.
    """
    seen, runs = np.where(after_gap, -1, steps), np.cumsum(after_gap)
    seen[0] = -1
    near, near_runs = (
        sliding_window_view(np.pad(each, _NEIGHBOURS, constant_values=-1), 2 * _NEIGHBOURS + 1)
        for each in (seen, runs)
    )
    near = np.where(near_runs == runs[:, None], near, -1)
    sides = np.stack([near[:, :_NEIGHBOURS].max(axis=1), near[:, -_NEIGHBOURS:].max(axis=1)])
    return np.where(sides < 0, sides.max(axis=0), sides).min(axis=0)  # a side may have no steps


def _end_of_flash(samples: Sequence[Sample], small: np.ndarray, cut: int, step: float) -> int | None:
    """Where the picture from before `cut` comes back, if it does so at once."""
    for index in range(cut + 1, len(samples)):
        if samples[index].time - samples[cut].time > _FLASH_SECONDS:
            break
        if difference(small[cut - 1], small[index], brightened=True) < 0.5 * step:
            return index
    return None
