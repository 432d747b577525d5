"""Decode the frames that are asked for, and as few others as the codec allows.

Times are seconds from the first frame that decodes, as they are everywhere in vidtag.
"""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, pairwise
from pathlib import Path

import av
import cv2
import numpy as np
from av.container import InputContainer
from av.video.stream import VideoStream

from vidtag.errors import VideoError
from vidtag.media.colour import is_bare_dolby_vision
from vidtag.media.container import MAX_PIXELS, open_video, raise_if_machine_fault
from vidtag.media.packets import TICKS, Gop, PacketReader
from vidtag.media.pictures import Painter, inside_bars

TimedFrame = tuple[float, av.VideoFrame]

ROUNDING = 0.001
"""Times are given to the millisecond, so one may fall this much short of the frame that it names."""

_SEEK_SECONDS = 10  # a shorter way is as quickly read
_KEYFRAME_WAIT_SECONDS = 10.5  # x264's usual interval


def frames_at(
    path: Path, times: Iterable[float], short_side: int | None = None, *, threads: int = 1
) -> Iterator[tuple[float, np.ndarray]]:
    """Yield each of `times`, ascending, with the RGB picture that is on screen then.

    Pictures are upright and have square pixels. They are shrunk to about `short_side`, if one is given.
    Black bars stay. A time past the end gives the last picture.
    """
    with play(path, threads) as playback:
        painter = Painter(playback.pixel_aspect, short_side)
        for time in sorted(times):
            yield time, painter.picture(next(playback.since(time))[1])


def bursts(
    path: Path, length: float, every: float, rate: float = 10, short_side: int = 96, *, threads: int = 1
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield runs of two or more neighbouring frames: (n,) times, and (n, h, w) grey pictures without bars.

    A run lasts about `length` seconds and has about `rate` frames a second, or all if there are fewer. If
    `every` is no more than `length`, each starts with the frame that ended the last. Otherwise one starts
    about every `every` seconds, at a codec keyframe where there is one, and the rest is not decoded.
    """
    with play(path, threads) as playback:
        painter = Painter(playback.pixel_aspect, short_side)
        step = playback.least_step(1 / rate)
        due, start = 0.0, 0.0
        while True:
            times: list[float] = []
            pictures = []
            for time, frame in playback.every(1 / rate, start):
                times.append(time)
                pictures.append(painter.grey(frame))
                if len(times) > 1 and time - times[0] >= length - step / 2:
                    break
            if len(times) < 2:
                return
            size = pictures[0].shape[::-1]  # a broadcast can change its size
            grey = np.stack([p if p.shape[::-1] == size else cv2.resize(p, size) for p in pictures])
            yield np.array(times), np.ascontiguousarray(grey[:, *inside_bars(grey.max(axis=0))])
            start, due = times[-1], max(due + every, times[-1])
            if every > length:
                start = max(start, playback.keyframe_near(due, _KEYFRAME_WAIT_SECONDS))
                due = max(due, start)


class FrameDecoder:
    """Decodes with a stream's own codec context, so a second decoder needs the file opened again."""

    def __init__(self, stream: VideoStream, packets: PacketReader, threads: int = 1) -> None:
        self._codec, self._packets = stream.codec_context, packets
        # FFmpeg's own decoders for WebM drop its transparency.
        has_alpha = any(name.lower() == "alpha_mode" for name in stream.metadata)
        if has_alpha and (name := {"vp8": "libvpx", "vp9": "libvpx-vp9"}.get(self._codec.name)):
            self._codec = av.CodecContext.create(name, "r")  # type: ignore[assignment]
        self._codec.options = {"max_pixels": str(MAX_PIXELS)}
        self._codec.thread_type, self._codec.thread_count = "AUTO", threads
        self._due: deque[float] = deque()
        self._has_begun = self._checked_colours = False

    def skip_unreferenced(self, skip: bool = True) -> None:
        """Skip the frames that no other is predicted from. AV1 heeds this only before its first packet."""
        self._codec.skip_frame = "NONREF" if skip else "DEFAULT"

    def reset(self) -> None:
        """Forget what came before, so as to go on from a keyframe."""
        self._codec.flush_buffers()
        self._due.clear()
        self._has_begun = False

    def decode(self, packet: av.Packet | None, time: float) -> Iterator[TimedFrame]:
        """The frames that a packet releases, on its reader's clock. None releases all that are left."""
        if packet is not None and not self._packets.stamped:
            self._due.append(time)
        try:
            frames = self._codec.decode(packet)
        except av.FFmpegError as error:
            raise_if_machine_fault(error)
            # Before the first picture this is no damage: broadcasts and open groups start that way.
            if self._has_begun:
                self._packets.note_damage(time)
            return
        for frame in frames:
            time = time if frame.pts is None else frame.pts / TICKS
            # Unstamped frames take the packets' times in turn, less those that gave no frame.
            earliest = time - (self._codec.reorder_depth + 0.5) / self._packets.frame_rate
            while self._due and (time := self._due.popleft()) < earliest:
                pass
            if frame.is_corrupt:
                self._packets.note_damage(time)
            if not self._checked_colours:
                self._packets.approximate_colours |= is_bare_dolby_vision(frame)
            self._has_begun = self._checked_colours = True
            yield time, frame


class Playback:
    """Moves forward through a video, by seeking where that is safe and else by passing packets over."""

    def __init__(self, container: InputContainer, stream: VideoStream, threads: int) -> None:
        self.stream, self.packets = stream, PacketReader(container, stream)
        self.pixel_aspect = float(stream.sample_aspect_ratio or 1)
        self._decoder = FrameDecoder(stream, self.packets, threads)
        self._wanted = self._sought = -math.inf
        self._next_keyframe = math.inf
        self._frames = self._decode()
        self._ahead: deque[TimedFrame] = deque()  # the frame on screen, and perhaps the next
        if not self._has(1):
            raise VideoError("no picture in it could be decoded")
        self.origin = self._ahead[0][0]
        """The time of the first frame on the clock of `packets`."""

    def since(self, start: float) -> Iterator[TimedFrame]:
        """Frames from the one on screen at `start`, which cannot be earlier than the last one taken."""
        self._wanted = self.origin + start + ROUNDING
        while self._ahead[0][0] < self._wanted - 2 * ROUNDING and self._has(2):
            if self._ahead[1][0] > self._wanted:
                break
            self._ahead.popleft()
        while True:
            time, frame = self._ahead[0]
            yield time - self.origin, frame
            if not self._has(2):
                return
            self._ahead.popleft()

    def every(self, seconds: float, start: float) -> Iterator[TimedFrame]:
        """Those of the frames `since` that lie about so far apart, or all if there are fewer."""
        step, last = self.least_step(seconds), -math.inf
        for time, frame in self.since(start):
            if time >= last + step:
                last = time
                yield time, frame

    def least_step(self, seconds: float) -> float:
        """Half a frame less than the whole number of frames that is nearest to `seconds`."""
        return (max(1, round(self.packets.frame_rate * seconds)) - 0.5) / self.packets.frame_rate

    def keyframe_near(self, time: float, wait: float) -> float:
        """Where to go on from cheaply: the last codec keyframe up to `time`, or one within `wait` after it.

        If there is neither, that is `time` itself.
        """
        if self._next_keyframe - self.origin > time:
            return (
                self._next_keyframe - self.origin if self._next_keyframe - self.origin < time + wait else time
            )
        self._wanted = self.origin + time
        target = self._next_keyframe
        while self._ahead[0][0] < target and self._has(2):
            self._ahead.popleft()
        return self._ahead[0][0] - self.origin

    def _has(self, count: int) -> bool:
        while len(self._ahead) < count and (frame := next(self._frames, None)):
            if not self._ahead or frame[0] > self._ahead[-1][0]:
                self._ahead.append(frame)
        return len(self._ahead) >= count

    def _decode(self) -> Iterator[TimedFrame]:
        gops = pairwise(chain(self.packets, [Gop()]))
        earliest, skipped = -math.inf, False
        # Without stamps, the first frames after a skip cannot be timed exactly if they are reordered.
        is_exact = self.packets.stamped or not self.stream.codec_context.has_b_frames
        settling = 0 if is_exact else 6 / self.packets.frame_rate
        while pair := next(gops, None):
            gop, following = pair
            self._next_keyframe = math.inf
            if following.packets and following.packets[0].is_keyframe and not following.packets[0].is_corrupt:
                ready = following.times[0] + settling
                self._next_keyframe = ready if ready <= max(following.times) else math.inf
            wanted = shown = -math.inf
            for packet, time in zip(gop.packets, gop.times, strict=True):
                if self._next_keyframe <= self._wanted:
                    skipped = True
                    break
                if skipped:
                    self._decoder.reset()
                    # Earlier frames are predicted from the group that was skipped.
                    earliest, skipped = time + settling / 2 - ROUNDING, False
                if wanted != self._wanted:
                    wanted = self._wanted
                    shown = max((each for each in gop.times if each <= wanted), default=-math.inf)
                self._decoder.skip_unreferenced(self.packets.stamped and time < shown)
                yield from (each for each in self._decoder.decode(packet, time) if each[0] >= earliest)
            if not following.packets:
                yield from (each for each in self._decoder.decode(None, time) if each[0] >= earliest)
            is_far = self._wanted > max(self._next_keyframe, self._sought) + _SEEK_SECONDS
            if skipped and is_far and self.packets.seekable:
                self._sought = self._wanted
                self.packets.seek(self._wanted - 1)  # indexes go by decoding time, which is a little earlier
                gops = pairwise(chain(self.packets, [Gop()]))


@contextmanager
def play(path: Path, threads: int = 1) -> Iterator[Playback]:
    with open_video(path) as (container, stream):
        yield Playback(container, stream, threads)
