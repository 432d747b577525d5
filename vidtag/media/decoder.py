"""Decode packets into samples: a sketch of every frame, and a picture of those that could be keyframes."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

import av
import cv2
import numpy as np
from av.video.stream import VideoStream

from vidtag.media.container import MAX_PIXELS
from vidtag.media.pictures import Painter, sharpness
from vidtag.media.stretches import TICKS, PacketReader, Stretch

_PICTURE_SECONDS = 0.33


@dataclass(slots=True, eq=False)
class Sample:
    """One frame that was looked at."""

    time: float
    sketch: np.ndarray
    picture: np.ndarray | None = None
    sharpness: float = 0.0
    size: tuple[int, int] = (0, 0)
    """Width and height as displayed. This and `sharpness` come with the picture."""
    after_gap: bool = False
    """The frames before it were not decoded."""
    starts_shot: bool = False
    """Known to follow a cut, though the frame before it was not decoded."""


class Decoder:
    """Decodes with a stream's own codec context, so a second decoder needs the file opened again."""

    def __init__(self, stream: VideoStream, threads: int, short_side: int) -> None:
        self._codec = stream.codec_context
        self._codec.options = {"max_pixels": str(MAX_PIXELS)}
        self._codec.thread_type, self._codec.thread_count = "AUTO", threads
        self._painter = Painter(float(stream.sample_aspect_ratio or 1), short_side)
        self._due: deque[float] = deque()
        self._previous: Sample | None = None
        self._started: Stretch | None = None
        self._previous_step = 0.0
        self._pictured = 0.0

    def keyframe(self, stretch: Stretch) -> Sample | None:
        """The first frame of a stretch, or None if it cannot be decoded without those before it."""
        if not stretch.packets[0].is_keyframe:
            return None
        self._reset()
        try:
            at_once = self._codec.decode(stretch.packets[0])
            frames = at_once or self._codec.decode(None)
        except av.FFmpegError:
            return None
        if len(frames) != 1 or frames[0].pict_type not in (0, 1) or frames[0].is_corrupt:
            return None
        self._started = stretch if at_once else None
        return self._sample(frames[0], stretch.times[0])

    def skip_unreferenced_frames(self) -> None:
        """From now on, skip the frames that no other is predicted from. AV1 heeds this only at the start."""
        self._codec.skip_frame = "NONREF"

    def begin(self, stretch: Stretch) -> None:
        """Forget what came before, unless that was this stretch's own keyframe."""
        if self._started is not stretch:
            self._reset()

    def frames(self, stretch: Stretch, reader: PacketReader, drain: bool) -> Iterator[Sample]:
        """Decode a stretch. Without `drain` its last frames come out with the next one."""
        done, self._started = int(self._started is stretch), None
        if done and self._previous:
            yield self._previous
        for packet, time in zip(stretch.packets[done:], stretch.times[done:], strict=True):
            if not reader.stamped:
                self._due.append(time)
            yield from self._decode(packet, time, reader)
        if drain:
            yield from self._decode(None, stretch.times[-1], reader)

    def _reset(self) -> None:
        self._codec.flush_buffers()
        self._due.clear()
        self._previous = self._started = None

    def _decode(self, packet: av.Packet | None, time: float, reader: PacketReader) -> Iterator[Sample]:
        try:
            for frame in self._codec.decode(packet):
                time = time if frame.pts is None else frame.pts / TICKS
                # Unstamped frames take the packets' times in turn, less those that gave no frame.
                earliest = time - 2.5 / reader.frame_rate
                while self._due and (time := self._due.popleft()) < earliest:
                    pass
                if frame.is_corrupt:
                    reader.note_damage(time)
                yield self._sample(frame, time)
        except av.FFmpegError:
            # Before the first picture this is no damage: broadcasts and open groups start that way.
            if self._previous is not None:
                reader.note_damage(time)

    def _sample(self, frame: av.VideoFrame, time: float) -> Sample:
        sample = Sample(time, self._painter.sketch(frame))
        if self._previous is None:
            step, wanted = 0.0, True
        else:
            step = cv2.norm(sample.sketch, self._previous.sketch, cv2.NORM_L1) / sample.sketch.size
            may_be_cut = step > min(2 + 1.4 * self._previous_step, 25)
            wanted = may_be_cut or time - self._pictured >= _PICTURE_SECONDS
        if wanted:
            sample.picture, self._pictured = self._painter.picture(frame), time
            sample.sharpness, sample.size = sharpness(sample.picture), self._painter.display_size(frame)
        self._previous, self._previous_step = sample, step
        return sample
