"""FCPXML 1.9 for Final Cut Pro: one event, a clip a video, a keyword range a segment."""

import re
import shutil
from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path
from tempfile import TemporaryFile
from typing import TextIO
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from vidtag.export import Context
from vidtag.export.embedded import read_embedded
from vidtag.results import TaggedVideo
from vidtag.text import editor_keyword, printable

_UNKNOWN_RATE = 25


def write(videos: Iterable[TaggedVideo], out: TextIO, context: Context) -> None:
    out.write('<?xml version="1.0" encoding="UTF-8"?>\n<!DOCTYPE fcpxml>\n<fcpxml version="1.9">\n')
    out.write("  <resources>\n")
    # All resources must come before the first clip, so the clips wait on disk.
    with TemporaryFile("w+", encoding="utf-8", newline="") as clips:
        for number, video in enumerate(videos, 1):
            if video.result.status != "error":
                format, asset, clip = _describe(video, number)
                out.write(_xml(format) + _xml(asset))
                out.flush()
                clips.write(_xml(clip))
        out.write('  </resources>\n  <event name="vidtag">\n')
        clips.seek(0)
        shutil.copyfileobj(clips, out)
    out.write("  </event>\n</fcpxml>\n")


def _describe(video: TaggedVideo, number: int) -> tuple[Element, Element, Element]:
    path, bag = Path(video.result.path).absolute(), video.bag
    embedded = read_embedded(path)
    rate = exact_rate(bag.frame_rate or _UNKNOWN_RATE)
    first = timecode_frames(embedded.timecode, rate)
    length = max(1, round(bag.duration * rate))

    def time(frames: int) -> str:
        return f"{frames / rate}s"

    format_id, asset_id = f"r{2 * number - 1}", f"r{2 * number}"
    size = {"width": str(bag.width), "height": str(bag.height)}
    shared = {"name": printable(path.stem), "start": time(first), "duration": time(length)}
    format = Element("format", size, id=format_id, frameDuration=time(1))
    asset = Element("asset", shared, id=asset_id, format=format_id, hasVideo="1")
    asset.set("hasAudio", str(int(embedded.has_audio)))
    SubElement(asset, "media-rep", kind="original-media", src=path.as_uri())
    clip = Element("asset-clip", shared, ref=asset_id, format=format_id)
    for segment in video.result.segments:
        start = min(round(segment.start * rate), length - 1)
        frames = max(1, min(round(segment.end * rate), length) - start)
        keyword = editor_keyword(segment.tag)
        SubElement(clip, "keyword", start=time(first + start), duration=time(frames), value=keyword)
    return format, asset, clip


def exact_rate(rate: float) -> Fraction:
    """The fraction behind a measured frame rate: 29.97 is 30000/1001."""
    whole = Fraction(max(1, round(rate)))
    nearest = min(whole, whole * Fraction(1000, 1001), key=lambda usual: abs(usual - rate))
    return nearest if abs(nearest - rate) < 0.01 else Fraction(rate).limit_denominator(10_000)


def timecode_frames(timecode: str, rate: Fraction) -> int:
    """Frames from zero to a camera's timecode, which is where the editor starts the clip."""
    found = re.fullmatch(r"(\d\d):(\d\d):(\d\d)([:;])(\d{2,3})", timecode)
    if not found:
        return 0
    minutes = int(found[1]) * 60 + int(found[2])
    # Drop-frame counting skips two numbers in thirty at the start of nine minutes in ten.
    dropped = round(rate) // 15 * (minutes - minutes // 10) if found[4] == ";" else 0
    return (minutes * 60 + int(found[3])) * round(rate) + int(found[5]) - dropped


def _xml(element: Element) -> str:
    indent(element, level=2)
    return f"    {tostring(element, encoding='unicode')}\n"
