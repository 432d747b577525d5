"""Turn decoded frames into samples: a sketch of each, and a picture of those that could be keyframes."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from itertools import pairwise

import av
import cv2
import numpy as np
from av.video.stream import VideoStream

from vidtag.media.frames import FrameDecoder
from vidtag.media.packets import Gop, PacketReader
from vidtag.media.pictures import Painter, sharpness

PICTURE_SECONDS = 0.33
"""Decoded frames get a picture this often, and after every sudden change."""


_DRAFT_SIDE = 144  # enough to tell sharp from blurred


class Gap(Enum):
    """What is taken to lie in frames that were not decoded."""

    NO_CUT = auto()
    CHANGE = auto()
    """More than motion has been giving, but no certain cut."""
    MOTION = auto()
    """No more change than in the gap before: a swinging camera, more likely than a cut every second."""
    CUT_AT_END = auto()
    CUT_SOMEWHERE = auto()


@dataclass(slots=True, eq=False)
class Sample:
    """One frame that was looked at."""

    time: float
    sketch: np.ndarray
    picture: np.ndarray | None = None
    sharpness: float = 0.0
    size: tuple[int, int] = (0, 0)
    """Width and height as displayed. This and `sharpness` come with the picture."""
    gap: Gap | None = None
    """Set if the frames before it were not decoded."""


class Sampler:
    """Decodes with a stream's own codec context, so a second sampler needs the file opened again."""

    def __init__(
        self, stream: VideoStream, packets: PacketReader, threads: int, short_side: int | None
    ) -> None:
        self._decoder = FrameDecoder(stream, packets, threads)
        if short_side is None:  # nobody will see the pictures, and sketches are too small to show blocks
            stream.codec_context.options |= {"skip_loop_filter": "all"}
        self._painter = Painter(float(stream.sample_aspect_ratio or 1), short_side or _DRAFT_SIDE)
        self._previous: Sample | None = None
        self._started: Gop | None = None
        self._held: set[float] = set()
        self._previous_step = self._pictured = 0.0

    def keyframe(self, gop: Gop) -> Sample | None:
        """The first frame of a group, or None if it cannot be decoded without those before it."""
        if not gop.packets[0].is_keyframe:
            return None
        self._reset()
        at_once = list(self._decoder.decode(gop.packets[0], gop.times[0]))
        frames = [frame for _, frame in at_once or self._decoder.decode(None, gop.times[0])]
        if len(frames) != 1 or frames[0].pict_type not in (0, 1) or frames[0].is_corrupt:
            return None
        self._started = gop if at_once else None
        return self._sample(gop.times[0], frames[0])

    def begin(self, gop: Gop) -> None:
        """Forget what came before, unless that was this group's own keyframe."""
        if self._started is not gop:
            self._reset()

    def frames(self, gop: Gop, end: float, *, thinned: bool, drain: bool) -> Iterator[Sample]:
        """Decode a group that is on screen until `end`. Without `drain` its last frames come with the next.

        `thinned` skips the frames that no other is predicted from, unless the group holds a frame still.
        """
        held = {round(a, 3) for a, b in pairwise([*sorted(gop.times), end]) if b - a > PICTURE_SECONDS}
        self._held = held | {time for time in self._held if time > self._pictured}
        self.thin_out(thinned and not held)
        done, self._started = int(self._started is gop), None
        if done and self._previous:
            yield self._previous
        packets = [*zip(gop.packets, gop.times, strict=True), *[(None, gop.times[-1])] * drain]
        for packet, due in packets[done:]:
            yield from (self._sample(time, frame) for time, frame in self._decoder.decode(packet, due))

    def thin_out(self, thinned: bool) -> None:
        self._decoder.skip_unreferenced(thinned)

    def _reset(self) -> None:
        self._decoder.reset()
        self._previous = self._started = None

    def _sample(self, time: float, frame: av.VideoFrame) -> Sample:
        sample = Sample(time, self._painter.sketch(frame))
        if self._previous is None:
            step, wanted = 0.0, True
        else:
            step = cv2.norm(sample.sketch, self._previous.sketch, cv2.NORM_L1) / sample.sketch.size
            sudden = step > min(0.5 + 1.5 * self._previous_step, 25)
            wanted = sudden or time - self._pictured >= PICTURE_SECONDS or round(time, 3) in self._held
        if wanted:
            sample.picture, self._pictured = self._painter.picture(frame), time
            sample.sharpness, sample.size = sharpness(sample.picture), self._painter.display_size(frame)
        self._previous, self._previous_step = sample, step
        return sample
