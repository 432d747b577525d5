"""Find where shots begin: cuts, dissolves, wipes and fades, but not flashes."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from vidtag.video.compare import ALIKE, BLANK, difference, shrink, spread
from vidtag.video.decoder import Sample
from vidtag.video.gradual import blends, dips
from vidtag.video.pictures import inside_bars

_FLASH_SECONDS = 0.3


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
    settled = 0
    for cut in sorted(set(_proposed_cuts(samples, small))):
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
    from scenedetect import AdaptiveDetector, FrameTimecode  # slow to import; decoding goes on meanwhile

    runs = [i for i, sample in enumerate(samples) if i == 0 or sample.after_gap]
    for start, end in pairwise([*runs, len(samples)]):
        if samples[start].starts_shot:
            yield start
        # In a slide show or a screen recording every frame may be a cut, and none stands out.
        yield from (i for i in range(start + 1, end) if samples[i].time - samples[i - 1].time > 0.45)
        if end - start > 1:
            detector = AdaptiveDetector(1.6, min_scene_len=0, window_width=1, min_content_val=8)
            for count, index in enumerate([start, *range(start, end), end - 1]):  # ends twice, to be judged
                for cut in detector.process_frame(FrameTimecode(count, 1.0), small[index]):
                    yield start + cut.frame_num - 1


def _stands_out(small: np.ndarray, cut: int) -> bool:
    """Whether a step exceeds those around it. Repeated frames make every other step of a pan look sudden."""
    start = max(0, cut - 10)
    steps = np.abs(np.diff(small[start : cut + 10].astype(np.int16), axis=0)).mean(axis=(1, 2, 3))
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
