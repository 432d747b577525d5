"""What a video file says about itself: when it was recorded, its timecode, and its keywords."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import BinaryIO

import av
from av.container import InputContainer
from av.video.stream import VideoStream

from vidtag.cells import split_tags
from vidtag.errors import VideoError
from vidtag.media.container import audio_stream, file_of, open_video, raise_if_machine_fault

# Best first: those that an edit or a copy into another container keeps come before the file's own date.
_DATE_FIELDS = ("creationdate", "date_recorded", "date", "creation_time", "modification_date")
_DATE = re.compile(
    r"(\d{4})[-:/](\d\d)[-:/](\d\d)[T ]+(\d\d:\d\d(?::\d\d)?)(?:\.\d+)? ?(Z|[+-]\d\d:?\d\d)?", re.ASCII
)
_UNSET_YEARS = (1601, 1904, 1970)  # where the clocks of Windows, QuickTime and Unix start
_MATROSKA_ZERO = "2001-01-01T00:00:00+00:00"
# AVCHD camcorders put a list of five-byte packs after this mark, in the first picture.
_AVCHD_MARK = bytes.fromhex("17ee8c60f84d11d98cd60800200c9a66") + b"MDPM"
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
    """Read the head of a video. A file that is gone, or is no video, says nothing."""
    try:
        with open_video(path, export_xmp="1") as (container, film):
            fields, sound = _fields(container), audio_stream(container)
            recorded = _recording_time(container, film, fields)  # first: the rest moves about the file
            keywords = [word for name in ("keywords", "ikey") for word in split_tags(fields.get(name, ""))]
            keywords += filter(None, [fields.get("wm/category"), *_explorer_tags(file_of(container))])
            return Metadata(
                recorded,
                *_timecode(container, film, fields),
                keywords=tuple(dict.fromkeys(keywords)),
                xmp=fields.get("xmp", ""),
                comment=fields.get("comment", ""),
                channels=sound.codec_context.channels if sound else 0,
                sample_rate=sound.codec_context.sample_rate if sound else 0,
                has_subtitles=bool(container.streams.subtitles),
            )
    except VideoError:
        return Metadata()


def _recording_time(container: InputContainer, film: VideoStream, fields: dict[str, str]) -> str | None:
    for name in _DATE_FIELDS:
        if not (moment := _parse(fields.get(name, ""))):
            continue
        if name == "creation_time":
            if "com.android.version" in container.metadata:  # Android dates the end of a recording
                moment -= timedelta(seconds=round((container.duration or 0) / av.time_base))
            with suppress(ValueError):  # Samsung adds the phone's zone
                moment = moment.astimezone(datetime.strptime(fields.get("utc_offset", ""), "%z").tzinfo)
        return moment.isoformat()
    moment = _parse(_camcorder_time(container, film))
    return moment.isoformat() if moment else None


def _fields(container: InputContainer) -> dict[str, str]:
    """Tags by the last part of their names, in lower case. The file's own win over its tracks'."""
    parts = [*(stream.metadata for stream in container.streams), container.metadata]
    return {name.rpartition(".")[2].lower(): value for part in parts for name, value in part.items()}


def _parse(text: str) -> datetime | None:
    """A date with a time of day. A bare date is usually that of a release or an upload."""
    with suppress(ValueError):
        if found := _DATE.match(text.strip()):
            moment = datetime.fromisoformat("{}-{}-{}T{}{}".format(*found.groups("")))
            is_unset = any(
                abs(moment.replace(tzinfo=None) - datetime(y, 1, 1)).days < 2 for y in _UNSET_YEARS
            )
            if moment.year > 1800 and not is_unset and moment.isoformat() != _MATROSKA_ZERO:
                return moment
    return None


def _camcorder_time(container: InputContainer, film: VideoStream) -> str:
    """DV and AVCHD camcorders write their clock into the pictures, as decimal digits in half-bytes."""
    codec = film.codec_context.name
    if codec != "dvvideo" and (codec, container.format.name) != ("h264", "mpegts"):
        return ""
    try:
        data = bytes(next(container.demux(film)))
    except (av.FFmpegError, OSError) as error:
        raise_if_machine_fault(error)
        return ""
    if codec == "dvvideo":  # the fourth to sixth blocks of 80 bytes hold fifteen packs each
        packs = _packs(b"".join(data[start + 3 : start + 78] for start in (240, 320, 400)))
        if 0x62 in packs and 0x63 in packs:
            (_, day, month, year), (_, second, minute, hour) = packs[0x62], packs[0x63]
            date = f"{19 if year > 0x89 else 20}{year:02x}-{month & 31:02x}-{day & 63:02x}"
            return f"{date} {hour & 63:02x}:{minute & 127:02x}:{second & 127:02x}"
    elif after := data.partition(_AVCHD_MARK)[2][:2000].replace(b"\0\0\3", b"\0\0"):
        packs = _packs(after[1 : 1 + 5 * after[0]])
        if 0x18 in packs and 0x19 in packs:
            zone, *digits = packs[0x18] + packs[0x19]
            # Only a zone that is given, and without summer time, which makers count in different ways.
            offset = f"{'-' if zone & 32 else '+'}{zone >> 1 & 15:02}:{zone % 2 * 30:02}" * (zone < 64)
            return "{:02x}{:02x}-{:02x}-{:02x} {:02x}:{:02x}:{:02x}".format(*digits) + offset
    return ""


def _packs(data: bytes) -> dict[int, bytes]:
    return {data[start]: data[start + 1 : start + 5] for start in range(0, len(data) - 4, 5)}


def _timecode(container: InputContainer, film: VideoStream, fields: dict[str, str]) -> tuple[str, bool]:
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
    rate = max(1, round(film.guessed_rate or 24))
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
