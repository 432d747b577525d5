"""What a video file says about itself, where an output has to agree with it."""

import re
from dataclasses import dataclass
from pathlib import Path

from vidtag.cells import split_tags
from vidtag.errors import VideoError
from vidtag.media.container import open_video


@dataclass(frozen=True)
class Embedded:
    has_audio: bool = False
    timecode: str = ""
    """Of the first frame: `01:00:00:00`, or `01:00:00;00` for drop-frame."""
    xmp: str = ""
    keywords: tuple[str, ...] = ()


def read_embedded(path: Path) -> Embedded:
    """Read the header of a video that has already been decoded. One that has gone since says nothing."""
    try:
        with open_video(path, export_xmp="1") as (file, _):
            parts = [*(stream.metadata for stream in file.streams), file.metadata]
            has_audio = bool(file.streams.audio)
    except VideoError:
        return Embedded()
    fields = {re.sub(r".*\.", "", name).lower(): value for part in parts for name, value in part.items()}
    keywords = tuple(split_tags(fields.get("keywords", "")))
    return Embedded(has_audio, fields.get("timecode", ""), fields.get("xmp", ""), keywords)
