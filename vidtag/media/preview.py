"""Whether browsers can play a video as it is, and a copy that they can."""

from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path

from av.video.stream import VideoStream

from vidtag.media.container import audio_stream, file_of, open_video
from vidtag.media.cutting import Clip, Cutter
from vidtag.media.encoding import Quality
from vidtag.media.integrity import is_cut_off

# What both Chromium and Firefox play: codecs of picture, then of sound.
_PLAYABLE = {
    "video/mp4": (("h264", "vp9", "av1"), ("aac", "mp3", "opus", "flac")),
    "video/webm": (("vp8", "vp9", "av1"), ("opus", "vorbis")),
}
_QUALITY = Quality(crf=26, preset="superfast", short_side=540, frame_rate=30)
_CLOCK_SECONDS = 0.1  # how far a browser's clock may be from vidtag's
_PROGRESSIVE = (0, 1)  # FFmpeg's field orders: unknown, and progressive


def playable_type(path: Path) -> str | None:
    """The media type under which a browser plays the file, seeking, and on vidtag's clock; or None."""
    with open_video(path) as (container, video):
        file, sound = file_of(container), audio_stream(container)
        file.seek(0)
        is_webm = container.format.name.startswith("matroska") and b"webm" in file.read(64)
        if not is_webm and not container.format.name.startswith("mov"):
            return None
        media_type = "video/webm" if is_webm else "video/mp4"
        pictures, sounds = _PLAYABLE[media_type]
        plays = (
            _is_playable(video, pictures)
            and video is container.streams.video[0]
            and (sound is None or sound.codec_context.codec.canonical_name in sounds)
            and container.duration is not None
            and abs((video.start_time or 0) * float(video.time_base or 0)) < _CLOCK_SECONDS
            and not is_cut_off(file, video)
        )
        return media_type if plays else None


def write_preview(
    path: Path, target: Path, heartbeat: Callable[[], None] = lambda: None, part: Clip | None = None
) -> None:
    """Write a video, or a `part` of it, as an MP4 of H.264 and AAC. A whole H.264 picture is only copied."""
    with open_video(path) as (_, video):
        may_copy = part is None and _is_playable(video, ("h264",))
    with Cutter(path, _QUALITY, heartbeat) as cutter:
        cutter.cut(part or Clip(), lambda _: nullcontext(target), may_copy=may_copy)


def _is_playable(video: VideoStream, codecs: tuple[str, ...]) -> bool:
    """Progressive 8-bit 4:2:0 in one of `codecs`."""
    codec = video.codec_context
    is_plain = codec.pix_fmt in ("yuv420p", "yuvj420p") and codec.field_order in _PROGRESSIVE
    return is_plain and codec.codec.canonical_name in codecs
