"""Find where shots begin: cuts, dissolves, wipes and fades, but not flashes."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from scenedetect import AdaptiveDetector, FrameTimecode

from vidtag.video.compare import ALIKE, BLANK, difference, shrink, spread
from vidtag.video.decoder import Sample
from vidtag.video.pictures import inside_bars

_FLASH_SECONDS = 0.3
_TICK_SECONDS = 0.1
_BLEND_TICKS = (4, 8, 12, 20)
_BLEND_DIFFERENCE = 0.35
_BLEND_OVERSHOOT = 0.2
_DIP_SECONDS = 1.0


def find_boundaries(samples: Sequence[Sample]) -> list[int]:
    """The indices of the samples that start a shot, the first one aside."""
    times = np.array([sample.time for sample in samples])
    box = inside_bars(np.max([sample.sketch for sample in samples], axis=0))
    small = np.stack([shrink(sample.sketch[box]) for sample in samples])
    cuts = list(_cuts(samples, small))
    starts = set(cuts)
    for start, end in pairwise([0, *cuts, len(samples)]):
        starts.update(start + middle for middle in _blends(times[start:end], small[start:end]))
    for first, faintest, last in _dips(times, small):
        if any(sample.after_gap for sample in samples[first + 1 : last + 1]):
            continue
        # Out and in again is one change of shot, and none if it opens or closes the video, or is a flash.
        starts.difference_update(range(first, last + 1))
        if (
            spread(small[first]) > BLANK
            and spread(small[last]) > BLANK
            and (
                times[last] - times[first] > 1.5 * _FLASH_SECONDS
                or difference(small[first], small[last]) > ALIKE
            )
        ):
            starts.add(faintest)
    return sorted(starts)


def _cuts(samples: Sequence[Sample], small: np.ndarray) -> Iterator[int]:
    """PySceneDetect, set to miss nothing, proposes; what motion or a flash explains is turned down."""
    settled = 0
    for cut in _proposed_cuts(samples, small):
        if cut <= settled or (step := difference(samples[cut - 1].sketch, samples[cut].sketch)) < ALIKE:
            continue
        if step < 0.5 and not samples[cut].after_gap and not _stands_out(small, cut):
            continue
        if back := _end_of_flash(samples, cut, step):
            settled = back
        else:
            # One brief frame between two shots is a mix of both.
            brief = cut + 1 < len(samples) and samples[cut + 1].time - samples[cut].time < 0.09
            settled = cut + brief
            yield cut


def _proposed_cuts(samples: Sequence[Sample], small: np.ndarray) -> Iterator[int]:
    runs = [i for i, sample in enumerate(samples) if i == 0 or sample.after_gap]
    for start, end in pairwise([*runs, len(samples)]):
        if samples[start].starts_shot:
            yield start
        if end - start > 1:
            detector = AdaptiveDetector(1.6, min_scene_len=0, window_width=1, min_content_val=8)
            for count, index in enumerate([start, *range(start, end), end - 1]):  # ends twice, to be judged
                for cut in detector.process_frame(FrameTimecode(count, 1.0), small[index]):
                    yield start + cut.frame_num - 1


def _stands_out(small: np.ndarray, cut: int) -> bool:
    """Whether a step exceeds those around it. Repeated frames make every other step of a pan look sudden."""
    start = max(0, cut - 9)
    steps = np.abs(np.diff(small[start : cut + 9].astype(np.int16), axis=0)).mean(axis=(1, 2, 3))
    at = cut - 1 - start
    rivals = [side.max() for side in (steps[:at], steps[at + 1 :]) if side.size]
    return steps[at] > 1.4 * min(rivals, default=0)


def _end_of_flash(samples: Sequence[Sample], cut: int, step: float) -> int | None:
    """Where the picture from before `cut` comes back, if it does so at once."""
    for index in range(cut + 1, len(samples)):
        if samples[index].time - samples[cut].time > _FLASH_SECONDS:
            break
        if difference(samples[cut - 1].sketch, samples[index].sketch) < 0.5 * step:
            return index
    return None


def _blends(times: np.ndarray, small: np.ndarray) -> list[int]:
    """The middle sample of each gradual change within an uncut run.

    In a dissolve, fade or wipe every pixel stays between its first and its last value. Under motion it
    overshoots them.
    """
    ticks = np.arange(times[0], times[-1] + _TICK_SECONDS, _TICK_SECONDS) if len(times) > 2 else times[:0]
    at = np.searchsorted(times, ticks + 1e-3) - 1
    pixels = small.reshape(len(small), -1).astype(np.int16)
    proposals = []
    for length in _BLEND_TICKS:
        if len(at) <= length:
            break
        points = np.stack([at[quarter * length // 4 :][: len(at) - length] for quarter in range(5)], axis=1)
        points = points[(np.diff(points) > 0).all(axis=1)]
        change = np.abs(pixels[points[:, 4]] - pixels[points[:, 0]]).mean(axis=1)
        points, change = points[change > 12], change[change > 12]
        first, inner, last = pixels[points[:, :1]], pixels[points[:, 1:4]], pixels[points[:, 4:]]
        gone = np.abs(inner - first).mean(axis=2) / change[:, None]
        left = np.abs(last - inner).mean(axis=2) / change[:, None]
        overshoot = (gone + left - 1).mean(axis=1) / 2
        fits = (overshoot < _BLEND_OVERSHOOT) & (np.abs(gone - left)[:, 1] < 0.4)
        quality = change * (1 - overshoot / (1.25 * _BLEND_OVERSHOOT))
        # The more motion there is, and the longer it has had, the more the ends must differ.
        needed = _BLEND_DIFFERENCE + np.maximum(0, overshoot - 0.05) * length / 4
        proposals += zip(quality[fits], needed[fits], *points[fits][:, [2, 0, 4]].T, strict=True)

    blends: list[tuple[int, int, int]] = []
    refused: list[tuple[int, int, int]] = []
    for _, least, middle, first, last in sorted(proposals, reverse=True):
        if any(first < b and a < last for _, a, b in blends):
            continue
        if sum(a <= middle <= b for _, a, b in refused) < 8:
            unrelated = difference(small[first], small[last]) > least
            (blends if unrelated else refused).append((int(middle), int(first), int(last)))
    return [middle for middle, _, _ in blends]


def _dips(times: np.ndarray, small: np.ndarray) -> Iterator[tuple[int, int, int]]:
    """The first, faintest and last sample wherever the picture briefly drains to black or white."""
    contrast = np.array([spread(picture) for picture in small])
    since, until = np.searchsorted(times, [times - _DIP_SECONDS, times + _DIP_SECONDS])
    last = -1
    for index in np.flatnonzero(contrast < 15):
        before, after = contrast[since[index] : index + 1][::-1], contrast[index : until[index]]
        peaks = [
            side.max()
            for side, edge in ((before, since[index] == 0), (after, until[index] == len(times)))
            if not edge or side.max() > BLANK
        ]
        if index > last and peaks and 4 * max(contrast[index], 1) < min(peaks):
            first = index - int(np.argmax(before >= 0.7 * before.max())) if before.max() > BLANK else 0
            last = (
                index + int(np.argmax(after >= 0.7 * after.max())) if after.max() > BLANK else len(times) - 1
            )
            yield first, first + int(np.argmin(contrast[first : last + 1])), last
