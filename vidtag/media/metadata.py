"""What a video file says about itself: when it was recorded, its timecode, and its keywords."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from av.container import InputContainer
from av.video.stream import VideoStream

from vidtag.cells import split_tags
from vidtag.errors import VideoError
from vidtag.media.container import audio_stream, file_of, open_video
from vidtag.media.recording_time import recording_time

_MAX_XTRA_BYTES = 1 << 20


@dataclass(frozen=True)
class Metadata:
    recorded: str | None = None
    """When recording began, in ISO 8601, with an offset from UTC if the file gives one."""
    timecode: str = ""
    """Of the first frame: `01:00:00:00`, or `01:00:00;00` for drop-frame."""
    timecode_from_rtmd: bool = False
    """The timecode is only in Sony's metadata track, which Resolve reads and Final Cut does not."""
    keywords: tuple[str, ...] = ()
    """Those of the container and of Windows Explorer. More may be in `xmp`."""
    xmp: str = ""
    comment: str = ""
    channels: int = 0
    sample_rate: int = 0
    has_subtitles: bool = False

    @property
    def has_audio(self) -> bool:
        return self.sample_rate > 0


def read_metadata(path: Path) -> Metadata:
    """Read the head of a video. It is empty for a file that is gone, or is no video."""
    try:
        with open_video(path, export_xmp="1") as (container, video):
            fields, sound = _fields(container), audio_stream(container)
            recorded = recording_time(container, video, fields)  # first, since what follows seeks in the file
            keywords = [word for name in ("keywords", "ikey") for word in split_tags(fields.get(name, ""))]
            keywords += filter(None, [fields.get("wm/category"), *_explorer_tags(file_of(container))])
            return Metadata(
                recorded,
                *_timecode(container, video, fields),
                keywords=tuple(dict.fromkeys(keywords)),
                xmp=fields.get("xmp", ""),
                comment=fields.get("comment", ""),
                channels=sound.codec_context.channels if sound else 0,
                sample_rate=sound.codec_context.sample_rate if sound else 0,
                has_subtitles=bool(container.streams.subtitles),
            )
    except VideoError:
        return Metadata()


def _fields(container: InputContainer) -> dict[str, str]:
    """Tags by the last part of their names, in lower case. The file's own win over its tracks'."""
    parts = [*(stream.metadata for stream in container.streams), container.metadata]
    return {name.rpartition(".")[2].lower(): value for part in parts for name, value in part.items()}


def _timecode(container: InputContainer, video: VideoStream, fields: dict[str, str]) -> tuple[str, bool]:
    """The start timecode, and whether it came from Sony's `rtmd` track."""
    is_movie = container.format.name.startswith("mov")
    kinds = dict(zip(_track_kinds(file_of(container)), container.streams, strict=False)) if is_movie else {}
    track = kinds.get(b"tmcd")
    if track is None:
        return fields.get("timecode", ""), b"rtmd" in kinds and "timecode" in fields
    if "timecode" in track.metadata or not len(track.index_entries):
        return track.metadata.get("timecode", ""), False
    # Final Cut Camera sets the drop-frame flag at 24 fps too, and FFmpeg then withholds the timecode.
    file = file_of(container)
    file.seek(track.index_entries[0].pos)
    rate = max(1, round(float(video.guessed_rate or 24)))
    seconds, frames = divmod(int.from_bytes(file.read(4)), rate)
    return f"{seconds // 3600 % 24:02}:{seconds // 60 % 60:02}:{seconds % 60:02}:{frames:02}", False


def _track_kinds(file: BinaryIO) -> Iterator[bytes]:
    """The four letters that name each track's format."""
    for start, _ in _boxes(file, b"moov/trak/mdia/minf/stbl/stsd"):
        file.seek(start + 12)
        yield file.read(4)


def _explorer_tags(file: BinaryIO) -> Iterator[str]:
    """Windows keeps an MP4's tags in the `Xtra` box: a count, then each one's size, type and UTF-16."""
    for start, end in _boxes(file, b"moov/udta/Xtra"):
        file.seek(start)
        values = file.read(min(end - start, _MAX_XTRA_BYTES)).partition(b"\0\0\0\x0bWM/Category")[2]
        position = 4
        for _ in range(int.from_bytes(values[:4])):
            size = int.from_bytes(values[position : position + 4])
            if size < 6:
                break
            yield values[position + 6 : position + size].decode("utf-16-le", "replace").strip("\0 ")
            position += size


def _boxes(file: BinaryIO, path: bytes, start: int = 0, end: int | None = None) -> Iterator[tuple[int, int]]:
    """Where the contents of each MP4 box at `path` start and end."""
    name, _, rest = path.partition(b"/")
    end = file.seek(0, os.SEEK_END) if end is None else end
    while start + 8 <= end:
        file.seek(start)
        head = file.read(16)
        size, header = int.from_bytes(head[:4]) or end - start, 8
        if size == 1:
            size, header = int.from_bytes(head[8:]), 16
        if size < header or start + size > end:
            return
        if head[4:8] == name:
            yield from (
                _boxes(file, rest, start + header, start + size) if rest else [(start + header, start + size)]
            )
            if name == b"moov":
                return
        start += size
