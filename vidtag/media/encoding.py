"""Re-encode a stretch of a video's picture or sound. Each function adds a stream, and yields its packets."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain

import av
import numpy as np
from av.container import OutputContainer
from av.video.reformatter import ColorPrimaries, ColorRange, Colorspace, ColorTrc, VideoReformatter

from vidtag.media.audio import TimedPacket, decode_sound
from vidtag.media.frames import ROUNDING, Playback
from vidtag.media.pictures import Painter

TIME_BASE = Fraction(1, 90_000)
_SOUND_RATE = 48_000
_LONGEST_FRAME_SECONDS = 1  # a held still is repeated, or players cannot seek within it


@dataclass(frozen=True)
class Quality:
    """Of H.264, where the picture is re-encoded."""

    crf: int = 18
    preset: str = "veryfast"
    short_side: int | None = None
    frame_rate: float = math.inf


def encode_picture(
    out: OutputContainer, playback: Playback, start: float, end: float, quality: Quality
) -> Iterator[av.Packet]:
    """H.264 in upright BT.709 with square pixels, as vidtag itself sees the video."""
    rate = min(playback.packets.frame_rate, quality.frame_rate)
    options = {"crf": str(quality.crf), "preset": quality.preset, "bf": "0", "g": str(math.ceil(2 * rate))}
    stream = out.add_stream("libx264", Fraction(rate).limit_denominator(1001), options, time_base=TIME_BASE)
    codec, scaler = stream.codec_context, VideoReformatter()
    codec.thread_type, codec.thread_count = "AUTO", 0
    codec.colorspace, codec.color_range = 1, ColorRange.MPEG
    codec.color_primaries, codec.color_trc = ColorPrimaries.BT709, ColorTrc.BT709
    for index, (time, picture) in enumerate(_pictures(playback, start, end, quality, rate)):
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
        frame.pts, frame.time_base = round(time / TIME_BASE), TIME_BASE
        yield from _with_duration(stream.encode(frame), 1 / rate)
    yield from _with_duration(stream.encode(None), 1 / rate)


def _pictures(
    playback: Playback, start: float, end: float, quality: Quality, rate: float
) -> Iterator[tuple[float, np.ndarray]]:
    """Pictures with their times in the clip: from zero, and up to one frame before its end."""
    painter = Painter(playback.pixel_aspect, quality.short_side)
    shortest_step = max(ROUNDING, 0.75 / quality.frame_rate)
    frames = playback.since(start)
    shown, picture = 0.0, painter.picture(next(frames)[1])
    yield shown, picture
    for time, frame in chain(frames, [(math.inf, None)]):
        until = min(time, end, playback.packets.end - playback.origin) - start
        while until - shown > _LONGEST_FRAME_SECONDS + 2 / rate:
            shown += _LONGEST_FRAME_SECONDS
            yield shown, picture
        if frame is None or time >= end - ROUNDING:
            if until - shown > 2 / rate:
                yield until - 1 / rate, picture
            return
        if time - start >= shown + shortest_step:
            shown, picture = time - start, painter.picture(frame)
            yield shown, picture


def _with_duration(packets: list[av.Packet], seconds: float) -> Iterator[av.Packet]:
    for packet in packets:
        packet.duration = round(seconds / packet.time_base)
        yield packet


def encode_sound(
    out: OutputContainer, packets: Iterable[TimedPacket], start: float, end: float, codec: str, channels: int
) -> Iterator[av.Packet]:
    """Mono or stereo, with silence where the source has a gap."""
    layout = "mono" if channels == 1 else "stereo"
    stream = out.add_stream(codec, _SOUND_RATE, layout=layout)
    assert isinstance(stream, av.AudioStream)
    channels = stream.codec_context.layout.nb_channels
    stream.codec_context.bit_rate = 96_000 * channels
    silence = np.zeros((_SOUND_RATE, channels), np.int16)
    length, written = (end - start) * _SOUND_RATE, 0  # in samples; the length may be infinite
    for time, samples in decode_sound(packets, _SOUND_RATE, layout):
        first = round((time - start) * _SOUND_RATE)
        gap = (silence[: first - at] for at in range(written, first, _SOUND_RATE))
        for block in chain(gap, [samples[max(0, written - first) :]]):
            if count := round(min(len(block), length - written)):
                frame = av.AudioFrame.from_ndarray(block[:count].reshape(1, -1), "s16", layout)
                frame.sample_rate, frame.pts = _SOUND_RATE, written
                written += count
                yield from stream.encode(frame)
    yield from stream.encode(None)
