"""Judge, from its two ends and its packet sizes, whether a piece of video needs decoding."""

from collections import deque
from collections.abc import Sequence
from enum import Enum, auto

import numpy as np

from vidtag.video.compare import ALIKE, UNRELATED, difference, moved_share
from vidtag.video.decoder import Sample
from vidtag.video.stretches import Stretch

_UNSEEN_SECONDS = 5.5
_UNSEEN_STILL_SECONDS = 1.6  # so that whatever crosses a still scene for two seconds is seen
_UNSEEN_CHANGE_SECONDS = 1.1
_TOLERANCE_SECONDS = 0.17
_STILL_SHARE = 0.02
# The largest predicted frame, as a share of a keyframe's bytes: a new picture does not fit below the first,
# may be hidden above the second, and is likely above the third.
_SMALL, _LARGE, _HUGE = 0.36, 0.6, 0.9
# Merely large packets, which motion also gives, are followed up until this much has been decoded.
_FREE_SECONDS, _FREE_SHARE = 15, 0.3


class Verdict(Enum):
    SAME_SHOT = auto()
    CUT_AT_END = auto()
    OPEN = auto()


class Judge:
    """Judges one video in order, and remembers how much its picture usually moves."""

    def __init__(self, start: float) -> None:
        self._start = start
        self.decoded_seconds = 0.0
        self._changes: deque[float] = deque([0.0], maxlen=5)

    def __call__(
        self, first: Sample, last: Sample, stretches: Sequence[Stretch], following: Stretch
    ) -> Verdict:
        """What lies between `first`, a frame of `stretches`, and `last`, the keyframe of `following`."""
        seconds = last.time - first.time
        if seconds > _UNSEEN_SECONDS:
            return Verdict.OPEN
        sizes = [_sizes_after(stretch, first.time) for stretch in stretches]
        key_size = stretches[0].packets[0].size
        if any(_has_burst(inner, key_size, 2) for inner in sizes):
            return Verdict.OPEN

        change = difference(first.sketch, last.sketch)
        usual = np.median(self._changes)
        if first.time == stretches[0].times[0] and change < UNRELATED:
            self._changes.append(change)
        if change < (np.clip(2 * usual, ALIKE, UNRELATED) if not stretches[-1].ends_early else ALIKE):
            still = seconds > _UNSEEN_STILL_SECONDS and moved_share(first.sketch, last.sketch) < _STILL_SHARE
            return Verdict.OPEN if still else Verdict.SAME_SHOT
        if len(stretches) > 1 or not sizes[0].size:
            return Verdict.OPEN

        if stretches[0].ends_early:
            darker, brighter = sorted((first.sketch.mean(), last.sketch.mean()))
            if brighter > max(180, darker + 60):  # encoders also put keyframes on flashes
                return Verdict.OPEN
            largest = _sizes_after(stretches[0], -np.inf).max()
            thorough = self.decoded_seconds < _FREE_SECONDS + _FREE_SHARE * (first.time - self._start)
            at_end = largest < (_LARGE if thorough else _HUGE) * key_size
        else:
            no_room = seconds < _UNSEEN_CHANGE_SECONDS and sizes[0].max() < _SMALL * following.packets[0].size
            steady = no_room and not _has_burst(sizes[0], key_size, 1.3)
            at_end = change > UNRELATED and (steady or seconds < _TOLERANCE_SECONDS)
        return Verdict.CUT_AT_END if at_end else Verdict.OPEN


def _sizes_after(stretch: Stretch, time: float) -> np.ndarray:
    """Bytes of the predicted frames shown after `time`."""
    return np.array(
        [p.size for p, at in zip(stretch.packets[1:], stretch.times[1:], strict=True) if at > time]
    )


def _has_burst(sizes: np.ndarray, key_size: int, ratio: float) -> bool:
    """Whether one packet, or a dozen in a row, stand far above the rest."""
    if len(sizes) < 6:
        return False
    if sizes.max() > max(3 * np.percentile(sizes, 90), _SMALL * key_size):
        return True
    if len(sizes) < 24:
        return False
    level = np.convolve(sizes, np.full(12, 1 / 12), "valid")
    return bool(level.max() > ratio * np.percentile(level, 35) + 0.002 * key_size)
