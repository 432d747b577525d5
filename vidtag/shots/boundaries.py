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
from vidtag.shots.gradual import blends, dips
from vidtag.shots.sampler import Gap, Sample

_FLASH_SECONDS = 0.3
_STILL_SECONDS = 0.9
_LARGE_STEP = 18  # mean change of a pixel
_RIVALS = 9


def find_boundaries(samples: Sequence[Sample]) -> tuple[list[int], np.ndarray]:
    """The indices of the samples that start a shot, the first aside; and which lie in a gradual change."""
    # However long a frame is held, it tells no more than after a few seconds.
    times = np.cumsum([0, *np.minimum(np.diff([sample.time for sample in samples]), 3)])
    sketches = np.stack(brighten([sample.sketch for sample in samples]))
    small = np.stack([shrink(sketch) for sketch in sketches[:, *_film_area(sketches)]])
    cuts = sorted({*_cuts(samples, small), *_changes_of_still(samples, times, small)})
    starts, changing = set(cuts), np.zeros(len(samples), bool)
    for start, end in pairwise([0, *cuts, len(samples)]):
        for first, middle, last in blends(times[start:end], small[start:end]):
            starts.add(start + middle)
            changing[start + first + 1 : start + last] = True
            # A cut that was inferred, not seen, and borders on a gradual change is only the rest of it.
            for cut, near in ((start, start + first), (end, start + last)):
                if cut in cuts and samples[cut].gap and abs(times[cut] - times[near]) < 0.25:
                    starts.discard(cut)
    for first, faintest, last in dips(times, small):
        if np.diff(times[first : last + 1]).max(initial=0) > 0.5:
            continue
        # Out and in again is one change of shot, and none if it opens or closes the video, or is a flash.
        starts.difference_update(range(first, last + 1))
        changing[first : last + 1] = True
        lasting = times[last] - times[first] > 1.5 * _FLASH_SECONDS
        inside = min(spread(small[first]), spread(small[last])) > BLANK
        if inside and (lasting or difference(small[first], small[last], False) > ALIKE):
            starts.add(faintest)
    return sorted(starts), changing


def _film_area(sketches: np.ndarray) -> tuple[slice, slice]:
    """The rows and columns inside black bars, or inside a frame that never changes."""
    brightest = sketches.max(axis=0)
    moves = (brightest - sketches.min(axis=0)).max(axis=2) > 32
    rows, columns = (np.flatnonzero(moves.any(axis=axis)) for axis in (1, 0))
    if rows.size:
        box = slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)
        # A film fills its frame to the corners, and the path of a visitor does not.
        if 0.1 < moves[box].size / moves.size < 0.8 and moves[box].mean() > 0.9:
            return box
    return inside_bars(brightest)


def _changes_of_still(samples: Sequence[Sample], times: np.ndarray, small: np.ndarray) -> Iterator[int]:
    """Where one still picture gives way to another. Slides share their colours and most of their layout."""
    steps = np.array([cv2.norm(a, b, cv2.NORM_L1) / a.size for a, b in pairwise(small)])
    for index in np.flatnonzero(steps > 0.5).tolist():
        first, last = np.searchsorted(
            times, [times[index + 1] - _STILL_SECONDS, times[index + 1] + _STILL_SECONDS]
        )
        around = np.delete(steps[max(0, first - 1) : last], index - max(0, first - 1))
        if samples[index + 1].gap or not around.size or around.max() > steps[index] / 8:
            continue
        before, after = (Looks.of(sample.sketch) for sample in samples[index : index + 2])
        drawn = max(changed_cells(replace(each, detail=0 * each.detail), each)[0] for each in (before, after))
        if changed_cells(before, after)[0] > max(SLIDE_CELLS, drawn / 8):  # not just one more line
            yield index + 1


def _cuts(samples: Sequence[Sample], small: np.ndarray) -> Iterator[int]:
    """PySceneDetect, set to miss nothing, proposes; what motion or a flash explains is turned down."""
    steps = np.array([0, *(cv2.norm(a, b, cv2.NORM_L1) / a.size for a, b in pairwise(small))])
    rivals = _rival_steps(steps, np.array([sample.gap is not None for sample in samples]))
    stands_out = steps > 1.4 * rivals
    worth_a_look = (stands_out & (steps > 2)) | (steps > _LARGE_STEP)
    settled = 0
    for cut in sorted(set(_proposed_cuts(samples, small, worth_a_look))):
        # Without colour two shots differ less, so a step that towers over its neighbours needs less.
        towers = not samples[cut].gap and steps[cut] > 6 * rivals[cut] >= 0
        needed = ALIKE * (0.7 if towers else 1)
        if cut <= settled or (step := difference(small[cut - 1], small[cut], False)) < needed:
            continue
        if step < 0.5 and not samples[cut].gap and not stands_out[cut]:
            continue
        if back := _end_of_flash(samples, small, cut, step):
            settled = back
        else:
            # One brief frame between two shots is a mix of both.
            brief = cut + 1 < len(samples) and samples[cut + 1].time - samples[cut].time < 0.09
            settled = cut + brief
            yield cut


def _proposed_cuts(samples: Sequence[Sample], small: np.ndarray, worth_a_look: np.ndarray) -> Iterator[int]:
    from scenedetect import AdaptiveDetector, FrameTimecode  # slow to import; decoding goes on meanwhile

    for index, sample in enumerate(samples[1:], 1):
        if sample.gap:
            if sample.gap in (Gap.CUT_AT_END, Gap.CUT_SOMEWHERE):
                yield index
        elif sample.time - samples[index - 1].time > 0.45:
            yield index  # in a slide show or a screen recording every frame may be a cut, and none stands out
        elif worth_a_look[index]:
            # The detector weighs a step against the one on either side, so it needs only these four frames.
            before = index - 1 if index == 1 or samples[index - 1].gap else index - 2
            after = index if index + 1 == len(samples) or samples[index + 1].gap else index + 1
            detector = AdaptiveDetector(1.6, min_scene_len=0, window_width=1, min_content_val=5)
            for count, frame in enumerate((before, index - 1, index, after)):
                if detector.process_frame(FrameTimecode(count, 1.0), small[frame]):
                    yield index


def _rival_steps(steps: np.ndarray, after_gap: np.ndarray) -> np.ndarray:
    """The largest step on the calmer side of each. Repeated frames make every other step look sudden.

    Only the steps between the same two gaps count: the others say nothing about the motion here.
    """
    seen, runs = np.where(after_gap, -1, steps), np.cumsum(after_gap)
    seen[0] = -1
    near, near_runs = (
        sliding_window_view(np.pad(each, _RIVALS, constant_values=-1), 2 * _RIVALS + 1)
        for each in (seen, runs)
    )
    near = np.where(near_runs == runs[:, None], near, -1)
    sides = np.stack([near[:, :_RIVALS].max(axis=1), near[:, -_RIVALS:].max(axis=1)])
    return np.where(sides < 0, sides.max(axis=0), sides).min(axis=0)  # a side may have no steps


def _end_of_flash(samples: Sequence[Sample], small: np.ndarray, cut: int, step: float) -> int | None:
    """Where the picture from before `cut` comes back, if it does so at once."""
    for index in range(cut + 1, len(samples)):
        if samples[index].time - samples[cut].time > _FLASH_SECONDS:
            break
        if difference(small[cut - 1], small[index], False) < 0.5 * step:
            return index
    return None
