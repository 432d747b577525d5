"""Files for video editors: Final Cut Pro, Premiere Pro and DaVinci Resolve."""

import logging
import re
import shutil
from collections.abc import Iterable, Iterator
from copy import deepcopy
from fractions import Fraction
from pathlib import Path
from tempfile import TemporaryFile
from typing import TextIO

from lxml import etree
from lxml.builder import E

from vidtag.cells import csv_line
from vidtag.export import Context
from vidtag.export.timecode import Timecode, exact_rate
from vidtag.media.metadata import read_metadata
from vidtag.results import Segment, TaggedVideo
from vidtag.text import printable

log = logging.getLogger(__name__)

_DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>\n'
_UNKNOWN_RATE = 25
# Resolve would take an apostrophe as part of the name, so `-take 2.mp4` goes without one.
# Only a cell that could call something, if the file were opened in a spreadsheet, is guarded.
_FORMULA = re.compile(r" *(=|[+\-@].*[(|!])")


class _Clip:
    """A video as editors count it: in whole frames, from the camera's timecode."""

    def __init__(self, video: TaggedVideo) -> None:
        self.result, self.path = video.result, Path(video.result.path).absolute()
        self.width, self.height = str(video.bag.width), str(video.bag.height)
        self.metadata = read_metadata(self.path)
        self.rate = exact_rate(video.bag.frame_rate or _UNKNOWN_RATE)
        self.start = Timecode.parse(self.metadata.timecode, self.rate)

    def ranges(self, rate: Fraction) -> Iterator[tuple[Segment, int, int]]:
        """Each time range with its first frame and the one after its last: never empty, never outside."""
        length = self.length(rate)
        for segment in self.result.segments:
            first = min(round(segment.start * rate), length - 1)
            yield segment, first, max(first + 1, min(round(segment.end * rate), length))

    def length(self, rate: Fraction) -> int:
        return max(1, round((self.result.duration or 0) * rate))


def _clips(videos: Iterable[TaggedVideo]) -> Iterator[_Clip]:
    return (_Clip(video) for video in videos if video.result.status != "error")


def write_fcpxml(videos: Iterable[TaggedVideo], out: TextIO, context: Context) -> None:
    """FCPXML 1.9: one event, a clip a video, a keyword a time range."""
    out.write(f'{_DECLARATION}<!DOCTYPE fcpxml>\n<fcpxml version="1.9">\n  <resources>\n')
    # All resources must come before the first clip, so the clips wait on disk.
    with TemporaryFile("w+", encoding="utf-8", newline="") as waiting:
        for number, clip in enumerate(_clips(videos), 1):
            format, asset, asset_clip = map(_xml, _fcpxml_elements(clip, number))
            print(format + asset, end="", file=out, flush=True)
            waiting.write(asset_clip)
        out.write('  </resources>\n  <event name="vidtag">\n')
        waiting.seek(0)
        shutil.copyfileobj(waiting, out)
    out.write("  </event>\n</fcpxml>\n")


def _fcpxml_elements(clip: _Clip, number: int) -> list[etree._Element]:
    def time(frames: int) -> str:
        return f"{frames / clip.rate}s"

    # Final Cut does not read Sony's timecode track, and rejects times that lie outside a clip.
    origin = 0 if clip.metadata.timecode_from_rtmd else clip.start.frame
    format, asset = f"r{2 * number - 1}", f"r{2 * number}"
    shared = {"name": printable(clip.path.stem), "format": format, "start": time(origin)}
    shared["duration"] = time(clip.length(clip.rate))
    file = E("media-rep", kind="original-media", src=clip.path.as_uri())
    keywords = [
        E.keyword(start=time(origin + first), duration=time(end - first), value=_keyword(segment.tag))
        for segment, first, end in clip.ranges(clip.rate)
    ]
    return [
        E.format(id=format, width=clip.width, height=clip.height, frameDuration=time(1)),
        E.asset(shared, file, id=asset, hasVideo="1", hasAudio=str(int(clip.metadata.has_audio))),
        E("asset-clip", shared, *keywords, ref=asset),
    ]


def write_premiere(videos: Iterable[TaggedVideo], out: TextIO, context: Context) -> None:
    """Final Cut 7 XML, which Premiere imports: one bin, a clip a video, a marker a time range."""
    out.write(f'{_DECLARATION}<!DOCTYPE xmeml>\n<xmeml version="4">\n  <bin><name>vidtag</name><children>\n')
    for number, clip in enumerate(_clips(videos), 1):
        print(_xml(_xmeml_clip(clip, number)), end="", file=out, flush=True)
    out.write("  </children></bin>\n</xmeml>\n")


def _xmeml_clip(clip: _Clip, number: int) -> etree._Element:
    # The format knows only whole rates, and those slowed by 1000/1001. Frames are counted at the nearer.
    timebase = clip.start.timebase
    rate = min(Fraction(timebase), Fraction(timebase * 1000, 1001), key=lambda usual: abs(usual - clip.rate))
    master, file_id, channels = f"masterclip-{number}", f"file-{number}", clip.metadata.channels
    frame_rate = E.rate(E.timebase(str(timebase)), E.ntsc("FALSE" if rate == timebase else "TRUE"))

    def basics() -> list[etree._Element]:
        return [E.name(printable(clip.path.name)), E.duration(str(clip.length(rate))), deepcopy(frame_rate)]

    def track(index: int, *content: etree._Element) -> etree._Element:
        return E.track(E.clipitem(E.masterclipid(master), *basics(), *content, id=f"item-{number}-{index}"))

    streams = E.media(E.video(E.samplecharacteristics(E.width(clip.width), E.height(clip.height))))
    file = E.file(
        *basics(),
        E.pathurl(clip.path.as_uri().replace("file:///", "file://localhost/", 1)),
        E.timecode(
            deepcopy(frame_rate),
            E.string(str(clip.start)),
            E.frame(str(clip.start.frame)),
            E.displayformat("DF" if clip.start.dropped else "NDF"),
        ),
        streams,
        id=file_id,
    )
    media = E.media(E.video(track(0, file)))
    if channels:
        sampling = E.samplecharacteristics(E.depth("16"), E.samplerate(str(clip.metadata.sample_rate)))
        streams.append(E.audio(sampling, E.channelcount(str(channels))))
        sources = [E.sourcetrack(E.mediatype("audio"), E.trackindex(str(n + 1))) for n in range(channels)]
        media.append(E.audio(*(track(n, E.file(id=file_id), each) for n, each in enumerate(sources, 1))))
    markers = [
        E.marker(
            E.name(printable(segment.tag)),
            E.comment(f"score {segment.score:.2f}" if segment.tag in clip.result.scores else "your label"),
            E("in", str(first)),
            E.out(str(end)),
        )
        for segment, first, end in clip.ranges(rate)
    ]
    notes = E.logginginfo(E.description(", ".join(map(printable, clip.result.tags))))
    return E.clip(
        E.masterclipid(master), E.ismasterclip("TRUE"), *basics(), media, notes, *markers, id=master
    )


def write_resolve(videos: Iterable[TaggedVideo], out: TextIO, context: Context) -> None:
    """A metadata CSV: UTF-8 without a BOM, CRLF. Resolve matches clips by name and both timecodes."""
    out.write("File Name,Clip Directory,Keywords,Start TC,End TC\r\n")
    # An empty cell would replace the keywords that the clip has in Resolve.
    for clip in _clips(video for video in videos if video.result.tags):
        keywords, end = ",".join(map(_keyword, clip.result.tags)), clip.start + clip.length(clip.rate)
        cells = [
            printable(str(cell)) for cell in (clip.path.name, clip.path.parent, keywords, clip.start, end)
        ]
        print(csv_line(map(_guard, cells)), end="\r\n", file=out, flush=True)


def _guard(cell: str) -> str:
    if not _FORMULA.match(cell):
        return cell
    log.warning("%r looks like a spreadsheet formula, so it is written with an apostrophe in front.", cell)
    return f"'{cell}"


def _keyword(tag: str) -> str:
    """Editors split keywords at commas and have no escape, so a tag's own become full-width."""
    return printable(tag).replace(",", "，")


def _xml(element: etree._Element) -> str:
    etree.indent(element, level=2)
    return f"    {etree.tostring(element, encoding='unicode')}\n"
