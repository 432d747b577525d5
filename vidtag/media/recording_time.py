"""When a video was recorded, by its metadata or by the clock that a camcorder writes into its pictures."""

import re
from contextlib import suppress
from datetime import datetime, timedelta

import av
from av.container import InputContainer
from av.video.stream import VideoStream

from vidtag.media.container import raise_if_machine_fault

# Best first: those that an edit or a copy into another container keeps come before the file's own date.
_DATE_FIELDS = ("creationdate", "date_recorded", "date", "creation_time", "modification_date")
_DATE = re.compile(
    r"(\d{4})[-:/](\d\d)[-:/](\d\d)[T ]+(\d\d:\d\d(?::\d\d)?)(?:\.\d+)? ?(Z|[+-]\d\d:?\d\d)?", re.ASCII
)
_UNSET_YEARS = (1601, 1904, 1970)  # where the clocks of Windows, QuickTime and Unix start
_MATROSKA_ZERO = "2001-01-01T00:00:00+00:00"
_AVCHD_MARK = bytes.fromhex("17ee8c60f84d11d98cd60800200c9a66") + b"MDPM"


def recording_time(container: InputContainer, video: VideoStream, fields: dict[str, str]) -> str | None:
    """In ISO 8601. `fields` is the metadata by lower-case name. This may read the first packet."""
    for name in _DATE_FIELDS:
        if not (moment := _parse(fields.get(name, ""))):
            continue
        if name == "creation_time":
            if "com.android.version" in container.metadata:  # Android dates the end of a recording
                moment -= timedelta(seconds=round((container.duration or 0) / av.time_base))
            with suppress(ValueError):  # Samsung adds the phone's zone
                moment = moment.astimezone(datetime.strptime(fields.get("utc_offset", ""), "%z").tzinfo)
        return moment.isoformat()
    moment = _parse(_camcorder_time(container, video))
    return moment.isoformat() if moment else None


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


def _camcorder_time(container: InputContainer, video: VideoStream) -> str:
    """DV and AVCHD camcorders write their clock into the pictures, in binary-coded decimal."""
    codec = video.codec_context.name
    if codec != "dvvideo" and (codec, container.format.name) != ("h264", "mpegts"):
        return ""
    try:
        data = bytes(next(container.demux(video)))
    except (av.FFmpegError, OSError) as error:
        raise_if_machine_fault(error)
        return ""
    return _dv_time(data) if codec == "dvvideo" else _avchd_time(data)


def _dv_time(picture: bytes) -> str:
    """The fourth to sixth blocks of 80 bytes hold fifteen packs each. 0x62 is the date, and 0x63 the time."""
    packs = _packs(b"".join(picture[start + 3 : start + 78] for start in (240, 320, 400)))
    if 0x62 not in packs or 0x63 not in packs:
        return ""
    (_, day, month, year), (_, second, minute, hour) = packs[0x62], packs[0x63]
    date = f"{19 if year > 0x89 else 20}{year:02x}-{month & 31:02x}-{day & 63:02x}"
    return f"{date} {hour & 63:02x}:{minute & 127:02x}:{second & 127:02x}"


def _avchd_time(picture: bytes) -> str:
    """A count and that many packs follow the mark. 0x18 and 0x19 hold the zone, the date and the time."""
    after = picture.partition(_AVCHD_MARK)[2][:2000].replace(b"\0\0\3", b"\0\0")
    packs = _packs(after[1 : 1 + 5 * after[0]]) if after else {}
    if 0x18 not in packs or 0x19 not in packs:
        return ""
    zone, *digits = packs[0x18] + packs[0x19]
    clock = "{:02x}{:02x}-{:02x}-{:02x} {:02x}:{:02x}:{:02x}".format(*digits)
    if zone >= 64:  # not given, or in summer time, which makers count in different ways
        return clock
    return f"{clock}{'-' if zone & 32 else '+'}{zone >> 1 & 15:02}:{zone % 2 * 30:02}"


def _packs(data: bytes) -> dict[int, bytes]:
    """A pack is a byte that says its kind, and four of content."""
    return {data[start]: data[start + 1 : start + 5] for start in range(0, len(data) - 4, 5)}
