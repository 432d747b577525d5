"""Write a stretch of a video as a file of its own, with its sound, copied if possible and else re-encoded."""

import heapq
import math
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import av
from av.container import OutputContainer

from vidtag.media.audio import TimedPacket, open_sound
from vidtag.media.container import open_video, raise_if_machine_fault
from vidtag.media.encoding import TIME_BASE, Quality, encode_picture, encode_sound
from vidtag.media.frames import ROUNDING, FrameDecoder, play
from vidtag.media.packets import Gop, PacketReader


class _Container(NamedTuple):
    suffix: str
    format: str
    picture_codecs: str
    """Those that are copied into it. So too `sound_codecs`."""
    sound_codecs: str
    sound_encoder: str = "aac"


_MP4 = _Container(".mp4", "mp4", "h264 hevc av1 mpeg4", "aac")
_CONTAINERS = (
    _MP4,
    _Container(
        ".mov",
        "mov",
        "prores dnxhd cfhd dvvideo mjpeg png qtrle",
        "aac pcm_s16le pcm_s16be pcm_s24le pcm_s24be",
    ),
    _Container(".webm", "webm", "vp8 vp9", "opus vorbis", "libopus"),
    _Container(
        ".mkv",
        "matroska",
        "ffv1 huffyuv utvideo mpeg2video theora",
        "aac ac3 flac mp2 mp3 pcm_s16le pcm_s24le vorbis",
    ),
)
SUFFIXES = tuple(container.suffix for container in _CONTAINERS)

_SEEK_SECONDS = 10
_SOUND_LEAD_SECONDS = 0.5  # a sound decoder needs the packets before the first that is heard

Target = Callable[[str], AbstractContextManager[Path]]
"""From a suffix to a context with the path to write to. It is called again if copying fails."""


@dataclass(frozen=True)
class Clip:
    start: float = 0.0
    end: float = math.inf
    earliest: float = 0.0
    """It may start as early as this, if a codec keyframe there saves re-encoding it."""
    tags: Mapping[str, str] = field(default_factory=dict)
    """The file's metadata."""


class Cutter(ExitStack):
    """Cuts clips that follow one another, in one pass over the file. Use it in a `with` block."""

    def __init__(self, path: Path, quality: Quality, heartbeat: Callable[[], None] = lambda: None) -> None:
        super().__init__()
        self._path, self._quality, self._heartbeat = path, quality, heartbeat
        self._rewind()

    def cut(self, clip: Clip, target: Target, *, may_copy: bool = True) -> bool:
        """Write one clip, and say whether its picture was copied."""
        codec = self._video.codec_context.codec.canonical_name
        kind = next((each for each in _CONTAINERS if codec in each.picture_codecs.split()), None)
        if may_copy and kind and (start := self._keyframe_for(clip)) is not None:
            try:
                with target(kind.suffix) as path, _output(path, kind, clip) as out:
                    sound = self._sound(out, kind, start, clip.end)
                    self._mux(out, self._copy_picture(out, start, clip.end), sound)
                return True
            except (av.FFmpegError, ValueError) as error:  # a container is stricter than a decoder
                if isinstance(error, av.FFmpegError):
                    raise_if_machine_fault(error)
                self._rewind()
        with target(_MP4.suffix) as path, _output(path, _MP4, clip) as out:
            picture = encode_picture(out, self._playback, clip.start, clip.end, self._quality)
            self._mux(out, picture, self._sound(out, _MP4, clip.start, clip.end, may_copy=False))
        return False

    def _rewind(self) -> None:
        """Open the file three times over: for frames, for the picture's packets, and for sound."""
        self.close()
        with ExitStack() as stack:
            self._playback = stack.enter_context(play(self._path, threads=0))
            self._origin = self._playback.origin
            container, self._video = stack.enter_context(open_video(self._path))
            self._packets = PacketReader(container, self._video)
            self._size = self._video.codec_context.width, self._video.codec_context.height
            self._decoder = FrameDecoder(self._video, self._packets)
            self._gops, self._ahead = iter(self._packets), deque[Gop]()
            self._audio, self._sound_packets = stack.enter_context(open_sound(self._path, self._origin))
            self._next_sound = next(self._sound_packets, None)
            self.push(stack.pop_all())

    def _mux(self, out: OutputContainer, *tracks: Iterator[av.Packet]) -> None:
        """Each track adds its stream when first read, and `merge` reads them all before it yields."""
        for packet in heapq.merge(*tracks, key=lambda each: (each.dts or 0) * each.time_base):
            self._heartbeat()
            out.mux(packet)

    def _has_gops(self, count: int) -> bool:
        """Read until this many groups of pictures are waiting; False if the video ends first."""
        while len(self._ahead) < count and (gop := next(self._gops, None)):
            self._heartbeat()
            self._ahead.append(gop)
        return len(self._ahead) >= count

    def _keyframe_for(self, clip: Clip) -> float | None:
        """Move to the last codec keyframe up to the clip's start. Its time, if a copy can begin there."""
        packets, codec = self._packets, self._video.codec_context
        if not packets.stamped and codec.has_b_frames:
            return None  # the order of display is known only by decoding
        start = self._origin + clip.start + 0.5 / packets.frame_rate
        if packets.seekable and start > max(packets.end, self._origin) + _SEEK_SECONDS:
            packets.seek(start - 1)
            self._gops, self._ahead = iter(packets), deque()
        while self._has_gops(2) and self._ahead[1].times[0] <= start:
            self._ahead.popleft()
        if not self._ahead:
            return None
        packet, time = self._ahead[0].packets[0], self._ahead[0].times[0]
        earliest = min(clip.earliest, clip.start - 1 / packets.frame_rate + 2 * ROUNDING)
        if not packet.is_keyframe or not self._origin + max(0, earliest) - ROUNDING <= time <= start:
            return None
        # A flagged keyframe may need earlier frames after all, or have another size than the header says.
        self._decoder.reset()
        frames = [frame for each in (packet, None) for _, frame in self._decoder.decode(each, time)]
        is_whole = len(frames) == 1 and frames[0].pict_type in (0, 1) and not frames[0].is_corrupt
        return time - self._origin if is_whole and (frames[0].width, frames[0].height) == self._size else None

    def _copy_picture(self, out: OutputContainer, start: float, end: float) -> Iterator[av.Packet]:
        """Stops before the first frame past `end`, so the last few, predicted from it, may be left out."""
        stream = out.add_stream_from_template(self._video, opaque=True)
        stream.time_base = TIME_BASE
        stream.metadata.update({k: v for k, v in self._video.metadata.items() if k.lower() == "alpha_mode"})
        if self._video.sample_aspect_ratio:
            stream.codec_context.sample_aspect_ratio = self._video.sample_aspect_ratio
        if self._video.codec_context.name == "hevc":
            stream.codec_context.codec_tag = "hvc1"  # Apple's players take no other
        elif self._video.codec_context.name == "prores":
            stream.codec_context.codec_tag = self._video.codec_context.codec_tag
        # Decoding stamps are the display stamps in order, delayed by as many frames as are reordered.
        step = round(1 / self._packets.frame_rate / TIME_BASE)
        stamps = [-step * n for n in range(self._video.codec_context.reorder_depth, 0, -1)]
        held = None
        for packet, time in self._packets_until(self._origin + end):
            pts = round((time - self._origin - start) / TIME_BASE)
            if pts >= 0:  # earlier frames are predicted from the group before
                if held is not None:
                    yield held
                held = packet
                packet.stream, packet.time_base, packet.duration = stream, TIME_BASE, step
                packet.pts, packet.dts = pts, heapq.heappushpop(stamps, pts)
        if held is not None:
            length = min(end, self._packets.end - self._origin) - start
            held.duration = max(1, round(length / TIME_BASE) - max([held.pts or 0, *stamps]))
            yield held

    def _packets_until(self, end: float) -> Iterator[TimedPacket]:
        while True:
            for packet, time in zip(self._ahead[0].packets, self._ahead[0].times, strict=True):
                if time >= end - ROUNDING:
                    return
                yield packet, time
            if not self._has_gops(2):
                return
            self._ahead.popleft()

    def _sound(
        self, out: OutputContainer, kind: _Container, start: float, end: float, may_copy: bool = True
    ) -> Iterator[av.Packet]:
        if self._audio is None:
            return iter(())
        codec = self._audio.codec_context
        if may_copy and codec.codec.canonical_name in kind.sound_codecs.split():
            return self._copy_sound(out, start, end)
        packets = self._sound_between(start - _SOUND_LEAD_SECONDS, end)
        return encode_sound(out, packets, start, end, kind.sound_encoder, codec.channels)

    def _copy_sound(self, out: OutputContainer, start: float, end: float) -> Iterator[av.Packet]:
        assert self._audio is not None
        stream, latest = None, -1
        for packet, time in self._sound_between(start, end):
            stream = stream or out.add_stream_from_template(self._audio)
            if (pts := round((time - start) / packet.time_base)) > latest:
                packet.stream, packet.pts, packet.dts, latest = stream, pts, pts, pts
                yield packet

    def _sound_between(self, start: float, end: float) -> Iterator[TimedPacket]:
        while self._next_sound and self._next_sound[1] < end:
            taken, self._next_sound = self._next_sound, next(self._sound_packets, None)
            self._heartbeat()
            if taken[1] >= start - ROUNDING:
                yield taken


@contextmanager
def _output(path: Path, kind: _Container, clip: Clip) -> Iterator[OutputContainer]:
    options = {"movflags": "+faststart", "strict": "unofficial"} if kind.format in ("mp4", "mov") else {}
    with av.open(f"file:{path}", "w", kind.format, container_options=options) as out:
        out.metadata.update(clip.tags)
        yield out
