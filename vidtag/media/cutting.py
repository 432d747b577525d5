"""Write a stretch of a video as a file of its own, with its sound, copied if possible and else re-encoded."""

import heapq
import math
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import chain
from pathlib import Path

import av
import numpy as np
from av.container import OutputContainer
from av.video.reformatter import ColorPrimaries, ColorRange, Colorspace, ColorTrc, VideoReformatter

from vidtag.media.audio import TimedPacket, decode_sound, open_sound
from vidtag.media.container import open_video, raise_if_machine_fault
from vidtag.media.frames import ROUNDING, FrameDecoder, play
from vidtag.media.packets import Gop, PacketReader
from vidtag.media.pictures import Painter

# For each container: the codecs of picture and of sound that are copied into it, and the sound's encoder.
_CONTAINERS = {
    "mp4": ("h264 hevc av1 mpeg4", "aac", "aac"),
    "mov": (
        "prores dnxhd cfhd dvvideo mjpeg png qtrle",
        "aac pcm_s16le pcm_s16be pcm_s24le pcm_s24be",
        "aac",
    ),
    "webm": ("vp8 vp9", "opus vorbis", "libopus"),
    "mkv": (
        "ffv1 huffyuv utvideo mpeg2video theora",
        "aac ac3 flac mp2 mp3 pcm_s16le pcm_s24le vorbis",
        "aac",
    ),
}
SUFFIXES = tuple(f".{name}" for name in _CONTAINERS)

_TICK = Fraction(1, 90_000)
_SOUND_RATE = 48_000
_SEEK_SECONDS = 10
_LONGEST_FRAME_SECONDS = 1  # a held still is repeated, or players cannot seek within it

Target = Callable[[str], AbstractContextManager[Path]]
"""Takes a suffix and lends a path to write to. It is asked again if copying fails."""


@dataclass(frozen=True)
class Clip:
    start: float = 0.0
    end: float = math.inf
    earliest: float = 0.0
    """It may start as early as this, if a codec keyframe there saves re-encoding it."""
    tags: Mapping[str, str] = field(default_factory=dict)
    """For the container."""


@dataclass(frozen=True)
class Quality:
    """Of H.264, where the picture is re-encoded."""

    crf: int = 18
    preset: str = "veryfast"
    short_side: int | None = None
    frame_rate: float = math.inf


class Cutter(ExitStack):
    """Cuts clips that follow one another, in one pass over the file. Use it in a `with` block."""

    def __init__(
        self, path: Path, quality: Quality, threads: int = 0, heartbeat: Callable[[], None] = lambda: None
    ) -> None:
        super().__init__()
        self._path, self._quality, self._threads, self._heartbeat = path, quality, threads, heartbeat
        self._rewind()

    def cut(self, clip: Clip, target: Target, *, may_copy: bool = True) -> bool:
        """Write one clip, and say whether its picture was copied."""
        codec = self._film.codec_context.codec.canonical_name
        kind = next((name for name, codecs in _CONTAINERS.items() if codec in codecs[0].split()), None)
        if may_copy and kind and (start := self._keyframe_for(clip)) is not None:
            try:
                with target(f".{kind}") as path, self._output(path, kind, clip) as out:
                    self._mux(
                        out, self._copy_picture(out, start, clip.end), self._sound(out, kind, start, clip.end)
                    )
                return True
            except (av.FFmpegError, ValueError) as error:  # a container is stricter than a decoder
                if isinstance(error, av.FFmpegError):
                    raise_if_machine_fault(error)
                self._rewind()
        with target(".mp4") as path, self._output(path, "mp4", clip) as out:
            sound = self._sound(out, "mp4", clip.start, clip.end, may_copy=False)
            self._mux(out, self._encode_picture(out, clip.start, clip.end), sound)
        return False

    def _rewind(self) -> None:
        """Open the file three times over: for frames, for the picture's packets, and for sound."""
        self.close()
        with ExitStack() as stack:
            self._playback = stack.enter_context(play(self._path, self._threads))
            self._origin = self._playback.origin
            container, self._film = stack.enter_context(open_video(self._path))
            self._packets = PacketReader(container, self._film)
            self._size = self._film.codec_context.width, self._film.codec_context.height
            self._decoder = FrameDecoder(self._film, self._packets)
            self._gops, self._ahead = iter(self._packets), deque[Gop]()
            self._track, self._sound_packets = stack.enter_context(open_sound(self._path, self._origin))
            self._next_sound = next(self._sound_packets, None)
            self.push(stack.pop_all())

    @contextmanager
    def _output(self, path: Path, kind: str, clip: Clip) -> Iterator[OutputContainer]:
        options = {"movflags": "+faststart", "strict": "unofficial"} if kind in ("mp4", "mov") else {}
        format = "matroska" if kind == "mkv" else kind
        with av.open(f"file:{path}", "w", format, container_options=options) as out:
            out.metadata.update(clip.tags)
            yield out

    def _mux(self, out: OutputContainer, *tracks: Iterator[av.Packet]) -> None:
        """Merging starts every track, and so adds every stream, before it gives the first packet."""
        for packet in heapq.merge(*tracks, key=lambda each: (each.dts or 0) * each.time_base):
            self._heartbeat()
            out.mux(packet)

    def _has_gops(self, count: int) -> bool:
        while len(self._ahead) < count and (gop := next(self._gops, None)):
            self._heartbeat()
            self._ahead.append(gop)
        return len(self._ahead) >= count

    def _keyframe_for(self, clip: Clip) -> float | None:
        """Move to the last codec keyframe up to the clip's start. Its time, if a copy can begin there."""
        packets, codec = self._packets, self._film.codec_context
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
        stream = out.add_stream_from_template(self._film, opaque=True)
        stream.time_base = _TICK
        stream.metadata.update({k: v for k, v in self._film.metadata.items() if k.lower() == "alpha_mode"})
        if self._film.sample_aspect_ratio:
            stream.codec_context.sample_aspect_ratio = self._film.sample_aspect_ratio
        if self._film.codec_context.name == "hevc":
            stream.codec_context.codec_tag = "hvc1"  # Apple's players take no other
        elif self._film.codec_context.name == "prores":
            stream.codec_context.codec_tag = self._film.codec_context.codec_tag
        # Decoding stamps are the display stamps in order, delayed by as many frames as are reordered.
        step = round(1 / self._packets.frame_rate / _TICK)
        stamps = [-step * n for n in range(self._film.codec_context.reorder_depth, 0, -1)]
        held = None
        for packet, time in self._packets_until(self._origin + end):
            pts = round((time - self._origin - start) / _TICK)
            if pts >= 0:  # earlier frames are predicted from the group before
                if held is not None:
                    yield held
                held = packet
                packet.stream, packet.time_base, packet.duration = stream, _TICK, step
                packet.pts, packet.dts = pts, heapq.heappushpop(stamps, pts)
        if held is not None:
            length = min(end, self._packets.end - self._origin) - start
            held.duration = max(1, round(length / _TICK) - max([held.pts or 0, *stamps]))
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

    def _encode_picture(self, out: OutputContainer, start: float, end: float) -> Iterator[av.Packet]:
        """Upright BT.709 with square pixels, as vidtag itself sees it."""
        quality, rate = self._quality, min(self._packets.frame_rate, self._quality.frame_rate)
        options = {
            "crf": str(quality.crf),
            "preset": quality.preset,
            "bf": "0",
            "g": str(math.ceil(2 * rate)),
        }
        stream = out.add_stream("libx264", Fraction(rate).limit_denominator(1001), options, time_base=_TICK)
        codec, scaler = stream.codec_context, VideoReformatter()
        codec.thread_type, codec.thread_count = "AUTO", self._threads
        codec.colorspace, codec.color_range = 1, ColorRange.MPEG
        codec.color_primaries, codec.color_trc = ColorPrimaries.BT709, ColorTrc.BT709
        for index, (time, picture) in enumerate(self._pictures(start, end, rate)):
            if index == 0:
                codec.height, codec.width = (max(2, side // 2 * 2) for side in picture.shape[:2])
            frame = scaler.reformat(
                av.VideoFrame.from_ndarray(picture, "rgb24"),
                codec.width,
                codec.height,
                "yuv420p",
                dst_colorspace=Colorspace.ITU709,
                dst_color_range=ColorRange.MPEG,
            )
            frame.pts, frame.time_base = round(time / _TICK), _TICK
            yield from _lasting(stream.encode(frame), 1 / rate)
        yield from _lasting(stream.encode(None), 1 / rate)

    def _pictures(self, start: float, end: float, rate: float) -> Iterator[tuple[float, np.ndarray]]:
        """Pictures with their times in the clip: from zero, and up to one frame before its end."""
        painter = Painter(self._playback.pixel_aspect, self._quality.short_side)
        closest = max(ROUNDING, 0.75 / self._quality.frame_rate)
        frames = self._playback.since(start)
        shown, picture = 0.0, painter.picture(next(frames)[1])
        yield shown, picture
        for time, frame in chain(frames, [(math.inf, None)]):
            until = min(time, end, self._playback.packets.end - self._origin) - start
            is_last = frame is None or time >= end - ROUNDING
            while until - shown > _LONGEST_FRAME_SECONDS + 2 / rate:
                shown += _LONGEST_FRAME_SECONDS
                yield shown, picture
            if is_last:
                if until - shown > 2 / rate:
                    yield until - 1 / rate, picture
                return
            if frame is not None and time - start >= shown + closest:
                shown, picture = time - start, painter.picture(frame)
                yield shown, picture

    def _sound(
        self, out: OutputContainer, kind: str, start: float, end: float, may_copy: bool = True
    ) -> Iterator[av.Packet]:
        _, copied, encoder = _CONTAINERS[kind]
        if self._track is None:
            return
        if may_copy and self._track.codec_context.codec.canonical_name in copied.split():
            yield from self._copy_sound(out, start, end)
            return
        layout = "mono" if self._track.codec_context.channels == 1 else "stereo"
        stream = out.add_stream(encoder, _SOUND_RATE, layout=layout)
        assert isinstance(stream, av.AudioStream)
        stream.bit_rate = 96_000 * stream.layout.nb_channels
        length, written = (end - start) * _SOUND_RATE, 0
        for time, samples in decode_sound(self._sound_between(start - 0.5, end), _SOUND_RATE, layout):
            first = round((time - start) * _SOUND_RATE)
            silence = np.zeros((_SOUND_RATE, samples.shape[1]), np.int16)
            gap = (silence[: first - at] for at in range(written, first, _SOUND_RATE))
            for block in chain(gap, [samples[max(0, written - first) :]]):
                if len(block := block[: round(min(len(block), length - written))]):
                    frame = av.AudioFrame.from_ndarray(block.reshape(1, -1), "s16", layout)
                    frame.sample_rate, frame.pts = _SOUND_RATE, written
                    written += len(block)
                    yield from stream.encode(frame)
        yield from stream.encode(None)

    def _copy_sound(self, out: OutputContainer, start: float, end: float) -> Iterator[av.Packet]:
        assert self._track is not None
        stream, latest = None, -1
        for packet, time in self._sound_between(start, end):
            stream = stream or out.add_stream_from_template(self._track)
            if (pts := round((time - start) / packet.time_base)) > latest:
                packet.stream, packet.pts, packet.dts, latest = stream, pts, pts, pts
                yield packet

    def _sound_between(self, start: float, end: float) -> Iterator[TimedPacket]:
        while self._next_sound and self._next_sound[1] < end:
            taken, self._next_sound = self._next_sound, next(self._sound_packets, None)
            self._heartbeat()
            if taken[1] >= start - ROUNDING:
                yield taken


def _lasting(packets: list[av.Packet], seconds: float) -> Iterator[av.Packet]:
    for packet in packets:
        packet.duration = round(seconds / packet.time_base)
        yield packet
