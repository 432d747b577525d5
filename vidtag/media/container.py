"""Open a file as a video, or say in one line why it is not one."""

import os
import stat
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer
from av.stream import Disposition
from av.video.stream import VideoStream

from vidtag.errors import VideoError

MAX_PIXELS = 16384 * 9216

# Formats that hold their own pictures. FFmpeg would also follow playlists and draw text files.
_FORMATS = (
    "apng,asf,av1,avi,bink,cine,dhav,dirac,dnxhd,dv,flic,flv,gif,gxf,h261,h263,h264,hevc,hxvs,ifv,ivf,"
    "ivr,jpeg_pipe,live_flv,lxf,m4v,matroska,mjpeg,mlv,mov,mpeg,mpegts,mpegvideo,mpjpeg,mtv,mxf,mxg,nsv,"
    "nut,nuv,obu,ogg,r3d,rm,ser,smk,swf,ty,vc1,vivo,vvc,wtv,yuv4mpegpipe,aac,flac,mp3,wav"
)
# PyAV 18 fails on titles that are not UTF-8 unless told not to; PyAV 19 has no such argument.
_LENIENT: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}
# Options meant for MP4 go unused by other formats, which PyAV 19 would report for every file.
warnings.filterwarnings("ignore", "The demuxer did not use", module=__name__)


@contextmanager
def open_video(path: Path, **demuxer_options: str) -> Iterator[tuple[InputContainer, VideoStream]]:
    """Yield the container and the stream that holds the film."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise VideoError("not a regular file")
        if status.st_size == 0:
            raise VideoError("the file is empty")
        file = path.open("rb")
    except OSError as error:
        raise VideoError(f"cannot open the file: {error.strerror}") from error
    # FFmpeg gets a nameless file, so that neither "12:30.mp4" nor "100%d.mp4" means anything to it.
    with file, open(file.fileno(), "rb", buffering=0, closefd=False) as nameless:
        try:
            container = av.open(
                nameless,
                "r",
                buffer_size=1 << 18,
                container_options={
                    "format_whitelist": _FORMATS,
                    "protocol_whitelist": "none",
                    "fflags": "+genpts",
                    **demuxer_options,
                },
                options={"max_pixels": str(MAX_PIXELS)},
                **_LENIENT,
            )
        except (av.FFmpegError, OSError) as error:
            raise VideoError(_why_unreadable(path)) from error
        with container:
            yield container, _film(container)


def is_cut_off(path: Path, stream: VideoStream) -> bool:
    """Whether the file is shorter than its own structure says.

    Stated durations and frame counts are wrong in too many whole files to be of use; byte counts are not.
    """
    with path.open("rb") as file:
        head, size = file.read(400), file.seek(0, os.SEEK_END)
    match stream.container.format.name.split(",")[0]:
        case "mov" if len(stream.index_entries):
            last = stream.index_entries[len(stream.index_entries) - 1]
            return last.pos + last.size > size
        case "matroska" if (segment := head.find(b"\x18\x53\x80\x67") + 4) > 3:
            width = 9 - head[segment].bit_length()
            unknown = (1 << 7 * width) - 1  # what a live recording writes
            length = int.from_bytes(head[segment : segment + width]) & unknown
            return length != unknown and segment + width + length > size
        case "avi":
            return size + 8 < int.from_bytes(head[4:8], "little") < 0xFFFFFFF0
        case "mpegts" if head[0:377:188] == b"GGG":
            return size % 188 != 0
        case "mpegts" if head[4:389:192] == b"GGG":
            return size % 192 != 0
    return False


def _film(container: InputContainer) -> VideoStream:
    """Choose among the video tracks: no cover art, no single still, then the default, then the largest."""
    streams = [s for s in container.streams.video if not s.disposition & Disposition.attached_pic]
    if not streams:
        raise VideoError("the file has sound but no video" if container.streams.audio else "no video track")
    streams = [s for s in streams if s.codec_context is not None]
    if not streams:
        raise VideoError("the video is encrypted or in a codec that FFmpeg cannot decode")
    stream = max(
        streams,
        key=lambda s: (
            s.frames != 1,
            s.codec_context.name not in ("mjpeg", "png", "bmp"),
            bool(s.disposition & Disposition.default),
            s.codec_context.width * s.codec_context.height,
        ),
    )
    width, height = stream.codec_context.width, stream.codec_context.height
    if width * height > MAX_PIXELS:
        raise VideoError(f"the picture is {width}x{height}; the limit is 16K (16384x9216)")
    return stream


def _why_unreadable(path: Path) -> str:
    with path.open("rb") as file:
        head = file.read(64)
    if head[4:8] in (b"ftyp", b"mdat", b"wide"):
        return "the index of this MP4 or MOV is missing or damaged; the recording or download was cut off"
    if head.startswith(b"\x00\x05\x16\x07"):
        return "a macOS side file, not a video"
    if head.startswith((b"ffconcat", b"#EXTM3U")):
        return "a playlist, not a video"
    return "not a video, or damaged beyond reading"
