"""Open a file as a video, or say in one line why it is not one."""

import errno
import io
import os
import stat
import warnings
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import accumulate
from operator import attrgetter
from pathlib import Path
from typing import Any, BinaryIO

import av
from av.audio.stream import AudioStream
from av.container import InputContainer
from av.stream import Disposition
from av.video.stream import VideoStream

from vidtag.errors import VideoError
from vidtag.scan import parts

MAX_PIXELS = 16384 * 9216

# Formats that hold their own pictures. FFmpeg would also follow playlists and draw text files.
_FORMATS = (
    "apng,asf,av1,avi,bink,cine,dhav,dirac,dnxhd,dv,flic,flv,gif,gxf,h261,h263,h264,hevc,hxvs,ifv,ivf,"
    "ivr,jpeg_pipe,live_flv,lxf,m4v,matroska,mjpeg,mlv,mov,mpeg,mpegts,mpegvideo,mpjpeg,mtv,mxf,mxg,nsv,"
    "nut,nuv,obu,ogg,r3d,rm,ser,smk,swf,ty,vc1,vivo,vvc,wtv,yuv4mpegpipe,aac,flac,mp3,wav"
)
# Options meant for MP4 go unused by other formats, which PyAV would report for every file.
warnings.filterwarnings("ignore", "The demuxer did not use", module=__name__)

_files: dict[int, BinaryIO] = {}  # by the id of their container, which PyAV does not let hold one


@contextmanager
def open_video(path: Path, **demuxer_options: str) -> Iterator[tuple[InputContainer, VideoStream]]:
    """Yield the container and its main video stream."""
    with ExitStack() as stack:
        try:
            status = path.stat()
            if not stat.S_ISREG(status.st_mode):
                raise VideoError("not a regular file")
            if status.st_size == 0:
                raise VideoError("the file is empty")
            files = [stack.enter_context(part.open("rb", buffering=0)) for part in parts(path)]
        except OSError as error:
            raise VideoError(f"cannot open the file: {error.strerror}") from error
        file = io.BufferedReader(_JoinedFiles(files))
        try:
            container = av.open(
                file,
                "r",
                buffer_size=1 << 18,
                container_options={
                    "format_whitelist": _FORMATS,
                    "protocol_whitelist": "none",
                    "fflags": "+genpts",
                    **demuxer_options,
                },
                options={"max_pixels": str(MAX_PIXELS)},
            )
        except (av.FFmpegError, OSError) as error:
            raise_if_machine_fault(error)
            raise VideoError(_why_unreadable(path)) from error
        _files[id(container)] = file
        stack.callback(_files.pop, id(container))
        with container:
            yield container, _main_video_stream(container)


def raise_if_machine_fault(error: av.FFmpegError | OSError) -> None:
    """Raise the error again if it is a lack of memory or threads, or a failing disk, and so no damage.

    FFmpeg itself reports damage as an I/O error, and a damaged index can make it seek to an invalid place.
    """
    if isinstance(error, av.FFmpegError):
        if error.errno in (errno.ENOMEM, errno.EAGAIN):
            raise error
    elif error.errno != errno.EINVAL:
        raise error


def file_of(container: InputContainer) -> BinaryIO:
    """The file under a container of `open_video`. Restore its position before demuxing any more."""
    return _files[id(container)]


def audio_stream(container: InputContainer) -> AudioStream | None:
    """The sound track that a player would choose, of those that can be decoded."""
    streams = [s for s in container.streams.audio if s.codec_context and s.codec_context.sample_rate]
    return max(streams, key=lambda s: bool(s.disposition & Disposition.default), default=None)


def other_views(video: VideoStream) -> int:
    """How many other tracks are videos of the same size, as from a 360 camera's second lens."""
    format_of = attrgetter("name", "width", "height")
    return sum(
        stream is not video
        and stream.codec_context is not None
        and stream.frames != 1
        and not stream.disposition & (Disposition.attached_pic | Disposition.timed_thumbnails)
        and format_of(stream.codec_context) == format_of(video.codec_context)
        for stream in video.container.streams.video
    )


class _JoinedFiles(io.RawIOBase):
    """Files read as one. It has no name, so "12:30.mp4" or "100%d.mp4" can mean nothing to FFmpeg."""

    def __init__(self, files: list[io.FileIO]) -> None:
        self._files, self._position = files, 0
        self._starts = [0, *accumulate(os.fstat(file.fileno()).st_size for file in files)]

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + (0, self._position, self._starts[-1])[whence]
        if position < 0:
            raise OSError(errno.EINVAL, os.strerror(errno.EINVAL))
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        index = bisect_right(self._starts, self._position) - 1
        if index == len(self._files):
            return 0
        self._files[index].seek(self._position - self._starts[index])
        count = self._files[index].readinto(buffer) or 0
        self._position += count
        return count


def _main_video_stream(container: InputContainer) -> VideoStream:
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
