"""Find where shots begin: cuts, dissolves, wipes and fades, but not flashes."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from vidtag.media.decoder import Sample
from vidtag.media.pictures import inside_bars
from vidtag.shots.compare import ALIKE, BLANK, difference, shrink, spread
from vidtag.shots.gradual import blends, dips

_FLASH_SECONDS = 0.3
_LARGE_STEP = 18  # mean change of a pixel
_RIVALS = 9


def find_boundaries(samples: Sequence[Sample]) -> tuple[list[int], np.ndarray]:
    """The indices of the samples that start a shot, the first aside; and which lie in a gradual change."""
    # However long a frame is held, it tells no more than after a few seconds.
    times = np.cumsum([0, *np.minimum(np.diff([sample.time for sample in samples]), 3)])
    box = inside_bars(np.max([sample.sketch for sample in samples], axis=0))
    small = np.stack([shrink(sample.sketch[box]) for sample in samples])
    cuts = list(_cuts(samples, small))
    starts, changing = set(cuts), np.zeros(len(samples), bool)
    for start, end in pairwise([0, *cuts, len(samples)]):
        for first, middle, last in blends(times[start:end], small[start:end]):
            starts.add(start + middle)
            changing[start + first + 1 : start + last] = True
            # A cut that was inferred, not seen, and borders on a gradual change is only the rest of it.
            for cut, near in ((start, start + first), (end, start + last)):
                if cut in cuts and samples[cut].after_gap and abs(times[cut] - times[near]) < 0.25:
                    starts.discard(cut)
    for first, faintest, last in dips(times, small):
        if np.diff(times[first : last + 1]).max(initial=0) > 0.5:
            continue
        # Out and in again is one change of shot, and none if it opens or closes the video, or is a flash.
        starts.difference_update(range(first, last + 1))
        changing[first : last + 1] = True
        lasting = times[last] - times[first] > 1.5 * _FLASH_SECONDS
        inside = min(spread(small[first]), spread(small[last])) > BLANK
        if inside and (lasting or difference(small[first], small[last]) > ALIKE):
            starts.add(faintest)
    return sorted(starts), changing


def _cuts(samples: Sequence[Sample], small: np.ndarray) -> Iterator[int]:
    """PySceneDetect, set to miss nothing, proposes; what motion or a flash explains is turned down."""
    steps = np.array([0, *(cv2.norm(a, b, cv2.NORM_L1) / a.size for a, b in pairwise(small))])
    stands_out = _stands_out(steps, np.array([sample.after_gap for sample in samples]))
    worth_a_look = (stands_out & (steps > 2)) | (steps > _LARGE_STEP)
    settled = 0
    for cut in sorted(set(_proposed_cuts(samples, small, worth_a_look))):
        if cut <= settled or (step := difference(samples[cut - 1].sketch, samples[cut].sketch)) < ALIKE:
            continue
        if step < 0.5 and not samples[cut].after_gap and not stands_out[cut]:
            continue
        if back := _end_of_flash(samples, cut, step):
            settled = back
        else:
            # One brief frame between two shots is a mix of both.
            brief = cut + 1 < len(samples) and samples[cut + 1].time - samples[cut].time < 0.09
            settled = cut + brief
            yield cut


def _proposed_cuts(samples: Sequence[Sample], small: np.ndarray, worth_a_look: np.ndarray) -> Iterator[int]:
    from scenedetect import AdaptiveDetector, FrameTimecode  # slow to import; decoding goes on meanwhile

    for index, sample in enumerate(samples[1:], 1):
        if sample.after_gap:
            if sample.starts_shot:
                yield index
        elif sample.time - samples[index - 1].time > 0.45:
            yield index  # in a slide show or a screen recording every frame may be a cut, and none stands out
        elif worth_a_look[index]:
            # The detector weighs a step against the one on either side, so it needs only these four frames.
            before = index - 1 if index == 1 or samples[index - 1].after_gap else index - 2
            after = index if index + 1 == len(samples) or samples[index + 1].after_gap else index + 1
            detector = AdaptiveDetector(1.6, min_scene_len=0, window_width=1, min_content_val=8)
            for count, frame in enumerate((before, index - 1, index, after)):
                if detector.process_frame(FrameTimecode(count, 1.0), small[frame]):
                    yield index


def _stands_out(steps: np.ndarray, after_gap: np.ndarray) -> np.ndarray:
    """Which steps exceed those on one side. Repeated frames make every other step of a pan look sudden.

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
    rivals = np.where(sides < 0, sides.max(axis=0), sides).min(axis=0)  # a side may have no steps
    return steps > 1.4 * rivals


def _end_of_flash(samples: Sequence[Sample], cut: int, step: float) -> int | None:
    """Where the picture from before `cut` comes back, if it does so at once."""
    for index in range(cut + 1, len(samples)):
        if samples[index].time - samples[cut].time > _FLASH_SECONDS:
            break
        if difference(samples[cut - 1].sketch, samples[index].sketch) < 0.5 * step:
            return index
    return None
