"""Put a video's packets on one clock and group them from one codec keyframe to the next.

Nothing here decodes, so it costs little more than reading the file.
"""

import errno
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import av
from av.container import InputContainer
from av.video.stream import VideoStream

from vidtag.errors import VideoError

TICKS = 1_000_000
"""Packets leave here stamped in microseconds."""

_MAX_PACKETS = 600
_MAX_BYTES = 32 << 20
_CLOCK_JUMP_SECONDS = 10
# In these a picture's place in the file is its only time; PyAV's own stamps for them are guesses.
_UNSTAMPED_FORMATS = ("avi", "h264", "hevc", "vvc", "m4v", "mpegvideo", "vc1")


@dataclass
class Stretch:
    """Packets in decoding order, with the second at which each is shown.

    A stretch starts at a codec keyframe, unless the one before grew too large to hold.
    """

    packets: list[av.Packet] = field(default_factory=list)
    times: list[float] = field(default_factory=list)
    size: int = 0
    ends_early: bool = False
    """The next keyframe came before it was due, which is how an encoder marks a change of scene."""


class PacketReader:
    """Iterates over a stream's stretches. `end` and `damaged_at` hold for what was read."""

    def __init__(self, container: InputContainer, stream: VideoStream) -> None:
        self._container, self._stream = container, stream
        self.frame_rate = float(stream.guessed_rate or stream.average_rate or 25)
        self.end = float("-inf")
        self.damaged_at: float | None = None
        self.stamped = container.format.name not in _UNSTAMPED_FORMATS
        """False when packets are timed in decoding order, which is not quite the order of display."""

    def __iter__(self) -> Iterator[Stretch]:
        stretch = Stretch()
        interval = 0  # packets from one keyframe to the next, when no change of scene intervenes
        parameters = {}
        for packet, time in self._timed_packets():
            if not interval:
                interval = _stated_interval((self._stream.codec_context.extradata or b"") + bytes(packet))
            full = len(stretch.packets) >= _MAX_PACKETS or stretch.size > _MAX_BYTES
            if stretch.packets and (packet.is_keyframe or full):
                stretch.ends_early = packet.is_keyframe and len(stretch.packets) + 4 < 0.9 * interval
                interval = max(interval, len(stretch.packets))
                yield stretch
                stretch = Stretch()
            # These are sent once, but a decoder may start at any later keyframe.
            for kind in ("new_extradata", "palette") if packet.is_keyframe else ():
                if packet.has_sidedata(kind):
                    parameters[kind] = packet.get_sidedata(kind)
                elif kind in parameters:
                    packet.set_sidedata(parameters[kind])
            stretch.packets.append(packet)
            stretch.times.append(time)
            stretch.size += packet.size
        if stretch.packets:
            yield stretch

    def _timed_packets(self) -> Iterator[tuple[av.Packet, float]]:
        """Yield packets with times that run on through gaps in the stamps and resets of the clock."""
        unit = float(self._stream.time_base or 0)
        broadcast = self._container.format.name in ("mpegts", "mpeg", "dhav")
        offset, previous, previous_stamp, step = 0.0, None, None, 1 / self.frame_rate
        for index, packet in enumerate(self._packets()):
            stamp = packet.pts if self.stamped and packet.pts is not None else packet.dts
            length = packet.duration * unit if packet.duration else step
            if stamp is None or stamp == previous_stamp:
                time = self.end if previous is not None else 0.0
            else:
                time = stamp * unit + offset
                if previous is not None:
                    # B-frames step back a little. Only formats with a running clock also leap forward;
                    # elsewhere a long gap is a picture that really stays on screen.
                    reset = time < previous - (0 if packet.is_keyframe else max(2.0, 17 * step))
                    leap = broadcast and time > self.end + _CLOCK_JUMP_SECONDS
                    # An AVI holds empty frames for the time its encoder took to give the first B-frames.
                    delay = index == 1 and not self.stamped and self._stream.codec_context.has_b_frames
                    if reset or leap or delay:
                        offset += self.end - time
                        time = self.end
                        if self.damaged_at is not None and self.damaged_at > time - 0.5:
                            self.damaged_at = None  # the seam between two recordings looks like a loss
            previous, previous_stamp = time, stamp
            if not packet.is_discard:
                self.end = max(self.end, time + length)
            if packet.is_corrupt:
                self.note_damage(time)
            packet.pts, packet.dts = round(time * TICKS), None
            yield packet, time

    def _packets(self) -> Iterator[av.Packet]:
        try:
            yield from (packet for packet in self._container.demux(self._stream) if packet.size)
        except (av.FFmpegError, OSError) as error:
            # A failing disk or network is no fault of the file, and must not be remembered as one.
            if not isinstance(error, av.FFmpegError) and error.errno != errno.EINVAL:
                raise VideoError(f"cannot read the file: {error.strerror}") from error
            self.note_damage(self.end)

    def note_damage(self, time: float) -> None:
        self.damaged_at = time if self.damaged_at is None else min(time, self.damaged_at)


def _stated_interval(header: bytes) -> int:
    """x264 and x265 write their settings into the stream; 1 when these are missing or of no use."""
    stated = re.search(rb" keyint=(\d{1,9}) [ -~]*?\bscenecut=[1-9]", header[:8192])
    return int(stated[1]) if stated else 1
