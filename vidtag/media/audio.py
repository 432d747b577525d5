"""Decode a video's sound, on the clock of its pictures."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

import av
import numpy as np
from av.audio.stream import AudioStream

from vidtag.errors import VideoError
from vidtag.media.container import audio_stream, open_video, raise_if_machine_fault
from vidtag.media.frames import play
from vidtag.media.packets import PacketReader

TimedPacket = tuple[av.Packet, float]

_BLOCK_SECONDS = 10
_DRIFT_SECONDS = 0.1  # stamps are rough, so samples are counted until the two differ by this much


def has_audio(path: Path) -> bool:
    """Whether the file is a video with a sound track in a known codec. Only its header is read."""
    try:
        with open_video(path) as (container, _):
            return audio_stream(container) is not None
    except VideoError:
        return False


def read_audio(path: Path, rate: int) -> Iterator[tuple[float, np.ndarray]]:
    """Yield blocks of mono float32 samples with the times at which they start; none without a sound track.

    Blocks are in order and last up to about ten seconds. Missing or damaged sound leaves a gap between two.
    Sound before the first picture is dropped, and sound after the last is not.
    """
    if not has_audio(path):
        return
    with play(path) as playback:
        origin = playback.origin
    with open_sound(path, origin) as (_, packets):
        for start, samples in decode_sound(packets, rate, "mono"):
            early = max(0, round(-start * rate))
            if early < len(samples):
                yield max(0.0, start), samples[early:, 0] / np.float32(32768)


@contextmanager
def open_sound(path: Path, origin: float) -> Iterator[tuple[AudioStream | None, Iterator[TimedPacket]]]:
    """Yield the sound track, if there is one, and its packets with their seconds since `origin`."""
    with open_video(path) as (container, video):
        stream = audio_stream(container)
        packets = PacketReader(container, video).sound(stream) if stream else ()
        yield stream, ((packet, time - origin) for packet, time in packets)


def decode_sound(
    packets: Iterable[TimedPacket], rate: int, layout: str
) -> Iterator[tuple[float, np.ndarray]]:
    """Yield the start and the (samples, channels) int16 of each unbroken block. Blocks never overlap."""
    resampler: av.AudioResampler | None = None
    input_format = None  # the resampler's
    start = end = -np.inf  # of the block that is being collected
    pieces: list[np.ndarray] = []

    def resample(frame: av.AudioFrame | None) -> None:
        if resampler:
            pieces.extend(out.to_ndarray().reshape(out.samples, -1) for out in resampler.resample(frame))

    for time, frame in chain(_frames(packets), [(np.inf, None)]):
        if time < end - _DRIFT_SECONDS:
            continue
        frame_format = frame and (frame.format.name, frame.layout.name, frame.sample_rate)
        is_break = frame_format != input_format or time > end + _DRIFT_SECONDS
        if is_break:
            resample(None)
        if pieces and (is_break or end - start >= _BLOCK_SECONDS):
            block = np.concatenate(pieces)
            yield start, block
            start += len(block) / rate
            pieces.clear()
        if frame is None:
            return
        if is_break:
            # To 16 bits, FFmpeg mixes channels without raising the level.
            resampler, input_format = av.AudioResampler("s16", layout, rate), frame_format
            start = end = max(time, start)
        frame.pts = None
        try:
            resample(frame)
        except av.FFmpegError, ValueError:  # damage can claim any channels at all
            resampler = input_format = None
        end += frame.samples / frame.sample_rate


def _frames(packets: Iterable[TimedPacket]) -> Iterator[tuple[float, av.AudioFrame]]:
    for packet, time in packets:
        try:
            frames = packet.decode()
        except av.FFmpegError as error:
            raise_if_machine_fault(error)
            continue
        for index, frame in enumerate(frames):
            assert isinstance(frame, av.AudioFrame)
            if index == 0 and frame.pts is not None and packet.pts is not None:
                time += float((frame.pts - packet.pts) * packet.time_base)  # the codec's delay
            yield time, frame
            time += frame.samples / frame.sample_rate
