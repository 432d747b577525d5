"""Judge, from its two ends and its packet sizes, whether a piece of video needs decoding."""

from collections import deque
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from statistics import median

import numpy as np

from vidtag.media.decoder import Sample
from vidtag.media.stretches import Stretch
from vidtag.shots.compare import ALIKE, UNRELATED, difference, moved_share

_UNSEEN_SECONDS = 5.5
_UNSEEN_STILL_SECONDS = 1.6  # so that whatever crosses a still scene for two seconds is seen
_UNSEEN_CHANGE_SECONDS = 1.1
TOLERANCE_SECONDS = 0.17
_STILL_SHARE = 0.02
_MOST_MOTION = 0.36  # that earlier hops can excuse: a jump cut within one scene gives little more
# The largest predicted frame, as a share of a keyframe's bytes: a new picture does not fit below the first,
# may be hidden above the second, and is likely above the third.
_SMALL, _LARGE, _HUGE = 0.36, 0.6, 0.9
# Merely large packets, which motion also gives, are followed up until this much has been decoded.
_FREE_SECONDS, _FREE_SHARE = 15.0, 0.3


class Verdict(Enum):
    SAME_SHOT = auto()
    CUT_AT_END = auto()
    OPEN = auto()


@dataclass(frozen=True)
class Hop:
    """The video from `first`, a frame of `stretches`, up to `last`, the keyframe of `following`."""

    first: Sample | None
    """None if it is not known, or cannot be decoded without the frames before it. So too `last`."""
    stretches: list[Stretch]
    following: Stretch | None
    last: Sample | None

    @cached_property
    def change(self) -> float:
        """The difference between the ends; 0 if one is unknown."""
        return difference(self.first.sketch, self.last.sketch) if self.first and self.last else 0


@dataclass(frozen=True)
class Judge:
    alike: float
    """The difference that motion alone has been giving."""
    thorough: bool
    """Whether merely large packets are followed up."""

    def __call__(self, hop: Hop) -> Verdict:
        first, last, stretch = hop.first, hop.last, hop.stretches[-1]
        if not (first and last and hop.following) or (seconds := last.time - first.time) > _UNSEEN_SECONDS:
            return Verdict.OPEN
        key_size = stretch.packets[0].size
        if any(_has_burst(_sizes_after(each, first.time), key_size, 2) for each in hop.stretches):
            return Verdict.OPEN
        if hop.change < (ALIKE if stretch.ends_early else self.alike):
            still = seconds > _UNSEEN_STILL_SECONDS and moved_share(first.sketch, last.sketch) < _STILL_SHARE
            return Verdict.OPEN if still else Verdict.SAME_SHOT
        if len(hop.stretches) > 1 or not (sizes := _sizes_after(stretch, -np.inf)).size:
            return Verdict.OPEN

        if stretch.ends_early:
            darker, brighter = sorted((first.sketch.mean(), last.sketch.mean()))
            flash = brighter > max(180, darker + 60)  # encoders put keyframes on those too
            at_end = not flash and sizes.max() < (_LARGE if self.thorough else _HUGE) * key_size
        else:
            short = last.time - stretch.times[0] < _UNSEEN_CHANGE_SECONDS
            no_room = short and sizes.max() < _SMALL * hop.following.packets[0].size
            steady = no_room and not _has_burst(sizes, key_size, 1.3)
            at_end = hop.change > UNRELATED and (steady or seconds < TOLERANCE_SECONDS)
        return Verdict.CUT_AT_END if at_end else Verdict.OPEN

    def knowing(self, hop: Hop, middle: Sample | None) -> "Judge":
        """A cut changes only one half of a hop. What changes both is motion."""
        if not (hop.first and middle and hop.last) or hop.change > UNRELATED:
            return self
        motion = min(difference(middle.sketch, end.sketch) for end in (hop.first, hop.last))
        return Judge(max(self.alike, min(1.35 * motion, UNRELATED)), self.thorough)

    def within(self, hop: Hop) -> "Judge":
        """For the rest of an opened hop: what was decoded must account for a good part of the change."""
        return Judge(min(self.alike, max(ALIKE, 0.7 * hop.change)), self.thorough)


class History:
    """Follows a video hop by hop: how much its picture moves, and how much decoding is left to spare."""

    def __init__(self) -> None:
        self._changes: deque[float] = deque([0.0], maxlen=5)
        self._spare_seconds = _FREE_SECONDS

    def judge_for(self, hop: Hop) -> Judge:
        judge = Judge(min(max(1.5 * median(self._changes), ALIKE), _MOST_MOTION), self._spare_seconds > 0)
        if hop.first and hop.last:
            seconds = hop.last.time - hop.first.time
            opened = hop.stretches[-1].ends_early and judge(hop) is Verdict.OPEN
            self._spare_seconds += seconds * (_FREE_SHARE - opened)
            if hop.change < UNRELATED:
                self._changes.append(hop.change)
        return judge


def _sizes_after(stretch: Stretch, time: float) -> np.ndarray:
    """Bytes of the predicted frames shown after `time`."""
    return np.array(
        [p.size for p, at in zip(stretch.packets[1:], stretch.times[1:], strict=True) if at > time]
    )


def _has_burst(sizes: np.ndarray, key_size: int, ratio: float) -> bool:
    """Whether one packet, or a dozen in a row, stand far above the rest."""
    if len(sizes) < 6:
        return False
    if sizes.max() > _SMALL * key_size and sizes.max() > 3 * np.sort(sizes)[round(0.9 * (len(sizes) - 1))]:
        return True
    if len(sizes) < 24:
        return False
    level = np.sort(np.convolve(sizes, np.full(12, 1 / 12), "valid"))
    return bool(level[-1] > ratio * level[len(level) // 3] + 0.002 * key_size)
