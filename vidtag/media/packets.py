"""Put a file's packets on one clock, and group the video's from one codec keyframe to the next.

Nothing here decodes, so it costs little more than reading the file.
"""

import math
import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

import av
import numpy as np
from av.audio.stream import AudioStream
from av.container import InputContainer
from av.stream import Discard, Stream
from av.video.stream import VideoStream

from vidtag.media.container import audio_stream, file_of, other_views, raise_if_machine_fault
from vidtag.media.integrity import is_cut_off, is_unbroken

TICKS = 1_000_000
"""Video packets leave here stamped in microseconds."""

_MAX_PACKETS = 600
_MAX_BYTES = 32 << 20
_AMPLE_BYTES = 512 << 20
_PLACEHOLDER_BYTES = 19  # DivX and Xvid follow packed B-frames with these, and flag some as keyframes
_CLOCK_JUMP_SECONDS = 10
_LOOKAHEAD_PACKETS = 50
_LONGEST_STILL_SECONDS = 1800
# In these a picture's place in the file is its only time; PyAV's own stamps for them are guesses.
_UNSTAMPED_FORMATS = ("avi", "h264", "hevc", "vvc", "m4v", "mpegvideo", "vc1")
# These can be joined end to end, so their stamps may leap forward where no time has passed.
_BROADCAST_FORMATS = ("mpegts", "mpeg", "dhav")


@dataclass
class Gop:
    """A group of pictures: packets in decoding order, with the second at which each is shown.

    It starts at a codec keyframe, unless the one before grew too large to hold.
    """

    packets: list[av.Packet] = field(default_factory=list)
    times: list[float] = field(default_factory=list)
    size: int = 0
    ends_early: bool = False
    """The next keyframe came before it was due, which is how an encoder marks a change of scene."""


class PacketReader:
    """Iterates over a stream's groups of pictures. `end` and `shortfall` hold for what was read.

    Times run on through resets of the file's clock, but start wherever that does.
    """

    def __init__(self, container: InputContainer, stream: VideoStream) -> None:
        self._container, self._stream = container, stream
        self._format = container.format.name.split(",")[0]
        self._offsets = deque([0.0], maxlen=3)
        self._parameters: dict = {}
        self.frame_rate = float(stream.guessed_rate or stream.average_rate or 25)
        self.end = -math.inf
        self.damaged_at: float | None = None
        self.approximate_colours = False
        self.stamped = self._format not in _UNSTAMPED_FORMATS
        """False when packets are timed in decoding order, which is not quite the order of display."""
        self.seekable = self._format in ("mov", "matroska") and container.duration is not None
        """Whether a packet's time can be known without reading all those before it."""

    def __iter__(self) -> Iterator[Gop]:
        gop = Gop()
        interval = 0  # packets from one keyframe to the next, when no change of scene intervenes
        sound = audio_stream(self._container) if self._format in _BROADCAST_FORMATS else None
        for packet, time in self._timed_packets(sound):
            if time is None:
                continue
            if not interval:
                interval = _stated_interval((self._stream.codec_context.extradata or b"") + bytes(packet))
            if packet.size <= _PLACEHOLDER_BYTES and self._stream.codec_context.name == "mpeg4":
                packet.is_keyframe = False
            full = len(gop.packets) >= _MAX_PACKETS or gop.size > _MAX_BYTES
            if gop.packets and (packet.is_keyframe or full):
                gop.ends_early = packet.is_keyframe and len(gop.packets) + 4 < 0.9 * interval
                interval = max(interval, len(gop.packets))
                yield gop
                gop = Gop()
            # These are sent once, but a decoder may start at any later keyframe.
            for kind in ("new_extradata", "palette") if packet.is_keyframe else ():
                if packet.has_sidedata(kind):
                    self._parameters[kind] = packet.get_sidedata(kind)
                elif kind in self._parameters:
                    packet.set_sidedata(self._parameters[kind])
            gop.packets.append(packet)
            gop.times.append(time)
            gop.size += packet.size
        if gop.packets:
            yield gop

    def seek(self, time: float) -> None:
        """Make the next iteration start at a keyframe before `time`. Only if `seekable`."""
        self._container.seek(math.floor(time / (self._stream.time_base or 1)), stream=self._stream)

    def sound(self, stream: AudioStream) -> Iterator[tuple[av.Packet, float]]:
        """In place of iterating: a sound track's packets, with their times on the picture's clock.

        Sound may reach a reset of the clock before the picture does. So each packet waits for a second of
        video, and then takes the offset that puts it nearest to where the sound left off.
        """
        unit = float(stream.time_base or 0)
        waiting: deque[tuple[av.Packet, float]] = deque()
        expected: float | None = None

        def release() -> tuple[av.Packet, float]:
            nonlocal expected
            packet, arrival = waiting.popleft()
            time = max(0.0, arrival) if expected is None else expected
            if packet.pts is not None:
                times = [packet.pts * unit + offset for offset in self._offsets]
                time = min(times, key=lambda each, near=time: abs(each - near))  # type: ignore[misc]
            expected = time + (packet.duration or 0) * unit
            return packet, time

        for packet, time in self._timed_packets(stream, video=not self.seekable):
            if time is None:
                waiting.append((packet, self.end))
            while waiting and (self.seekable or waiting[0][1] < self.end - 1 or len(waiting) > _MAX_PACKETS):
                yield release()
        while waiting:
            yield release()

    def note_damage(self, time: float) -> None:
        self.damaged_at = time if self.damaged_at is None else min(time, self.damaged_at)

    def shortfall(self, origin: float, duration: float) -> str | None:
        """After iterating: how what was read falls short of what a player shows, if it does."""
        reasons = []
        if is_cut_off(file_of(self._container), self._stream):
            reasons.append(f"the file is cut off at {duration:.1f} s")
        elif self.damaged_at is not None:
            reasons.append(f"the file is damaged at {max(0, self.damaged_at - origin):.1f} s")
        if others := other_views(self._stream):
            reasons.append(f"only one of its {others + 1} video tracks was read")
        if self.approximate_colours:
            reasons.append("the colours are approximate: this is Dolby Vision with no standard picture")
        return "; ".join(reasons) or None

    def _timed_packets(
        self, sound: AudioStream | None, video: bool = True
    ) -> Iterator[tuple[av.Packet, float | None]]:
        """Yield video packets with their times, and those of `sound` with None."""
        unit, step = float(self._stream.time_base or 0), 1 / self.frame_rate
        offset, index, previous = 0.0, 0, 0.0
        previous_stamp = previous_dts = None
        heard: deque[float] = deque(maxlen=2 * _LOOKAHEAD_PACKETS)  # the sound's stamps, before and after now
        for packet in self._packets([*[self._stream] * video, *filter(None, [sound])], heard):
            if packet.stream_index != self._stream.index:
                yield packet, None
                continue
            stamp = packet.pts if self.stamped and packet.pts is not None else packet.dts
            if stamp is None or stamp == previous_stamp:
                time = self.end if index else 0.0
            else:
                time = stamp * unit + offset
                # B-frames step back, and far back beside a held still, but never in their decoding stamps.
                in_order = packet.dts is not None and previous_dts is not None and packet.dts >= previous_dts
                slack = 0 if packet.is_keyframe else math.inf if in_order else max(2.0, 17 * step)
                if index and (time < previous - slack or self._is_leap(packet, time, heard)):
                    offset, time = offset + self.end - time, self.end
                    self._offsets.append(offset)
                    if self.damaged_at is not None and self.damaged_at > time - 0.5:
                        self.damaged_at = None  # the seam between two recordings looks like a loss
                elif index == 1 and not self.stamped and self._stream.codec_context.has_b_frames:
                    # An AVI holds empty frames for the time its encoder took to give the first B-frames.
                    offset, time = offset + self.end - time, self.end
            index, previous, previous_stamp, previous_dts = index + 1, time, stamp, packet.dts
            if not packet.is_discard:
                self.end = max(self.end, time + (packet.duration * unit if packet.duration else step))
            if packet.is_corrupt:
                self.note_damage(time)
            packet.pts, packet.dts = round(time * TICKS), None
            yield packet, time

    def _is_leap(self, packet: av.Packet, time: float, heard: deque[float]) -> bool:
        """Whether a gap is a jump of the clock. It is a held still if the sound or the recording ran on."""
        if self._format not in _BROADCAST_FORMATS or time < self.end + _CLOCK_JUMP_SECONDS:
            return False
        if time > self.end + _LONGEST_STILL_SECONDS:
            return True
        # Sound that merely stopped before the gap says nothing, so it must reach into it.
        reaches = len(heard) > 1 and heard[-1] + self._offsets[-1] > self.end + 0.5
        if reaches and all(abs(later - earlier) < 1 for earlier, later in pairwise(heard)):
            return False
        return not (
            self._format == "mpegts" and packet.pos and is_unbroken(file_of(self._container), packet.pos)
        )

    def _packets(self, streams: list[Stream], heard: deque[float]) -> Iterator[av.Packet]:
        """A broadcast is read a little ahead, to note in `heard` how its sound goes on."""
        ahead: deque[av.Packet] = deque()
        if self.seekable:  # their other tracks need not be read from the disk
            for stream in self._container.streams:
                stream.discard = Discard.default if stream in streams else Discard.all
        try:
            for packet in self._container.demux(*streams):
                if not packet.size:
                    if packet.pos is None and packet.pts is None:
                        break  # PyAV's mark of the end, after which it trips over streams that began late
                    continue
                if packet.stream_index != self._stream.index and packet.pts is not None:
                    heard.append(packet.pts * float(packet.time_base))
                ahead.append(packet)
                if len(ahead) > _LOOKAHEAD_PACKETS * (self._format in _BROADCAST_FORMATS):
                    yield ahead.popleft()
        except (av.FFmpegError, OSError) as error:
            if isinstance(error, av.error.MemoryError):
                # A damaged index asks for an absurd packet. This raises only if memory really is short.
                np.empty(_AMPLE_BYTES, np.uint8)
            else:
                raise_if_machine_fault(error)
            yield from ahead
            self.note_damage(self.end)
        else:
            yield from ahead


def _stated_interval(header: bytes) -> int:
    """x264 and x265 write their settings into the stream; 1 when these are missing or of no use."""
    stated = re.search(rb" keyint=(\d{1,9}) [ -~]*?\bscenecut=[1-9]", header[:8192])
    return int(stated[1]) if stated else 1
