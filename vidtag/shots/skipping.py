"""Judge, from its two ends and its packet sizes, whether a piece of video can be left undecoded.

There is a judge for each purpose: to see everything, to place every cut, and to place one edge.
"""

from collections import deque
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import median

import numpy as np

from vidtag.media.packets import Gop
from vidtag.shots.change import SLIDE_CELLS, Looks, Sensitivity, changed_cells, is_steady
from vidtag.shots.compare import ALIKE, FAINT, UNRELATED, difference, spread
from vidtag.shots.sampler import Gap, Sample

TOLERANCE_SECONDS = 0.17
"""How far a cut may be misplaced."""

_ABOUT_A_SECOND = 1.1  # a second, and the slack that frame rates such as 29.97 need
_MOST_UNSEEN = {Gap.CHANGE: 3.1, Gap.CUT_SOMEWHERE: 2.1}
_MOST_MOTION = 0.36  # that earlier hops can excuse: a jump cut within one scene gives little more
# The largest predicted frame, as a share of a keyframe's bytes: a new picture does not fit below the first,
# may be hidden above the second, and is likely above the third.
_SMALL, _LARGE, _HUGE = 0.36, 0.6, 0.9
# Merely large packets, which motion also gives, are followed up until this much has been decoded.
_FREE_SECONDS, _FREE_SHARE = 15.0, 0.3


@dataclass(frozen=True)
class Hop:
    """The video from `first`, a frame of `gops`, up to `last`, the keyframe of `following`."""

    first: Sample | None
    """None if it is not known, or cannot be decoded without the frames before it. So too `last`."""
    gops: list[Gop]
    following: Gop | None
    last: Sample | None

    @cached_property
    def change(self) -> float:
        """The difference between the ends; 0 if one is unknown."""
        return difference(self.first.sketch, self.last.sketch) if self.first and self.last else 0

    @cached_property
    def changed_cells(self) -> int:
        assert self.first and self.last
        return int(changed_cells(Looks.of(self.first.sketch), Looks.of(self.last.sketch))[0])

    @property
    def seconds(self) -> float:
        return self.last.time - self.first.time if self.first and self.last else np.inf

    @property
    def ends_in_flash(self) -> bool:
        """Encoders put keyframes on flashes as they do on cuts."""
        assert self.first and self.last
        darker, brighter = sorted((self.first.sketch.mean(), self.last.sketch.mean()))
        return bool(brighter > max(180, darker + 60))

    def unseen(self, gop: Gop) -> np.ndarray:
        """Which of a group's predicted frames are shown after `first`."""
        assert self.first
        return np.array(gop.times[1:]) > self.first.time


@dataclass(frozen=True)
class CutJudge:
    """Passes a hop over only if it holds no cut, or one at its very end."""

    most_unseen: float = 5.5
    """The most seconds that may be passed over."""
    most_unseen_steady: float = 1.6
    """The same before a steady camera, where the ends say nothing of what came and went."""
    alike: float = ALIKE
    """The difference that motion alone has been giving."""
    thorough: bool = True
    """Whether merely large packets are followed up."""

    def __call__(self, hop: Hop) -> Gap | None:
        """What the hop holds, or None if it must be opened."""
        if hop.seconds > self.most_unseen:
            return None
        limit = _ABOUT_A_SECOND if len(hop.gops) > 1 else self.most_unseen_steady  # keyframes are cheap
        if hop.seconds > limit and is_steady(hop.changed_cells):
            return None
        return self._judge(hop)

    def for_halves(self, hop: Hop, middle: Sample | None) -> CutJudge:
        """A cut changes only one half of a hop. What changes both is motion."""
        if not (hop.first and middle and hop.last) or hop.change > UNRELATED:
            return self
        motion = min(difference(middle.sketch, end.sketch) for end in (hop.first, hop.last))
        return replace(self, alike=max(self.alike, min(1.35 * motion, UNRELATED)))

    def for_rest(self, hop: Hop) -> CutJudge:
        """For the rest of an opened hop: what was decoded must account for a good part of the change."""
        return replace(self, alike=min(self.alike, max(ALIKE, 0.7 * hop.change)))

    def _judge(self, hop: Hop) -> Gap | None:
        assert hop.last and hop.following
        gop = hop.gops[-1]
        key_size = gop.packets[0].size
        if any(_has_burst(_sizes(each)[hop.unseen(each)], key_size, 2) for each in hop.gops):
            return None
        if hop.change < (ALIKE if gop.ends_early else self.alike):
            # The next slide looks much like the last, and a still picture costs next to nothing to decode.
            return None if _is_still(gop) and hop.changed_cells >= SLIDE_CELLS else Gap.NO_CUT
        if len(hop.gops) > 1 or not (sizes := _sizes(gop)).size:
            return None
        if gop.ends_early:
            at_end = not hop.ends_in_flash and sizes.max() < (_LARGE if self.thorough else _HUGE) * key_size
        else:
            no_room = hop.last.time - gop.times[0] < _ABOUT_A_SECOND
            no_room &= sizes.max() < _SMALL * hop.following.packets[0].size
            even = no_room and not (_has_burst(sizes, key_size, 1.3) or _jumps(gop, _SMALL / 2).any())
            at_end = hop.change > UNRELATED and (even or hop.seconds < TOLERANCE_SECONDS)
        return Gap.CUT_AT_END if at_end else None


class CoverJudge(CutJudge):
    """Passes a hop over unless it may show something that neither of its ends does."""

    def _judge(self, hop: Hop) -> Gap | None:
        assert hop.first
        gop = hop.gops[-1]
        if spread(hop.first.sketch) < FAINT and not 30 < hop.first.sketch.mean() < 200 and hop.change > ALIKE:
            return None  # a fade or a flash says nothing of what follows
        marked = any(each.ends_early for each in hop.gops)
        changed = hop.change > (ALIKE if marked else self.alike)
        if len(hop.gops) > 1 and hop.seconds > _ABOUT_A_SECOND and (marked or changed):
            return None
        jumps = sum(int((_jumps(each) & hop.unseen(each)).sum()) for each in hop.gops)
        if changed and gop.ends_early and len(hop.gops) == 1:
            # The last frame is of the next shot, so only the packets can vouch for the rest of this one.
            outsized = (_sizes(gop)[hop.unseen(gop)] > gop.packets[0].size).any()
            return None if jumps or outsized else Gap.CUT_AT_END
        gap = Gap.NO_CUT if not changed else Gap.CUT_SOMEWHERE if hop.change > UNRELATED else Gap.CHANGE
        # Ends that differ explain one jump, but no more, and must leave no room for a shot between them.
        return None if jumps > changed or hop.seconds > _MOST_UNSEEN.get(gap, np.inf) else gap


@dataclass(frozen=True)
class EdgeJudge(CutJudge):
    """Opens a hop until a cut is placed, or the moment at which something enters or leaves a steady view."""

    since: float = -np.inf
    """Where the gap begins. What lies before is decoded only to get there."""

    def __call__(self, hop: Hop) -> Gap | None:
        if not (hop.first and hop.last) or hop.first.time < self.since:
            return None
        if hop.changed_cells < Sensitivity.cells:
            return Gap.NO_CUT
        return None if is_steady(hop.changed_cells) else self._judge(hop)


class History:
    """Follows a video hop by hop: how much its picture moves, and how much decoding is left to spare."""

    def __init__(self, judge: CutJudge) -> None:
        self._judge = judge
        self._changes: deque[float] = deque([0.0], maxlen=5)
        self._spare_seconds = _FREE_SECONDS

    def judge_for(self, hop: Hop) -> CutJudge:
        alike = min(max(1.5 * median(self._changes), ALIKE), _MOST_MOTION)
        judge = replace(self._judge, alike=alike, thorough=self._spare_seconds > 0)
        if hop.first and hop.last:
            opened = hop.gops[-1].ends_early and judge(hop) is None
            self._spare_seconds += hop.seconds * (_FREE_SHARE - opened)
            if hop.change < UNRELATED:
                self._changes.append(hop.change)
        return judge


def _sizes(gop: Gop) -> np.ndarray:
    """Bytes of the predicted frames."""
    return np.array([packet.size for packet in gop.packets[1:]])


def _is_still(gop: Gop) -> bool:
    return len(gop.packets) > 1 and bool(np.median(_sizes(gop)) < 0.01 * gop.packets[0].size)


def _jumps(gop: Gop, share: float = _SMALL) -> np.ndarray:
    """Which predicted frames take this share of the keyframe's bytes, and are far larger than the others."""
    sizes = _sizes(gop)
    usual = np.sort(sizes)[-3 - len(sizes) // 60] if len(sizes) > 5 else np.inf
    return sizes > max(share * gop.packets[0].size, 1.8 * usual)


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
