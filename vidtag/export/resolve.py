"""The metadata CSV that DaVinci Resolve imports: UTF-8 without a BOM, CRLF, a row a clip."""

import logging
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TextIO

from vidtag.cells import csv_line
from vidtag.export import Context
from vidtag.results import TaggedVideo
from vidtag.text import editor_keyword, printable

log = logging.getLogger(__name__)

# Resolve would take an apostrophe as part of the name, so `-take 2.mp4` goes without one.
# Only a cell that could call something, if the file were opened in a spreadsheet, is guarded.
_FORMULA = re.compile(r" *(=|[+\-@].*[(|!])")


def write(videos: Iterable[TaggedVideo], out: TextIO, context: Context) -> None:
    out.write("File Name,Clip Directory,Keywords\r\n")
    for video in videos:
        # An empty cell could replace the keywords that the clip has in Resolve.
        if video.result.tags:
            path = Path(video.result.path).absolute()
            keywords = ",".join(map(editor_keyword, video.result.tags))
            cells = [printable(path.name), printable(str(path.parent)), keywords]
            out.write(csv_line(map(_guard, cells)) + "\r\n")
            out.flush()


def _guard(cell: str) -> str:
    if not _FORMULA.match(cell):
        return cell
    log.warning("%r looks like a spreadsheet formula, so it is written with an apostrophe in front.", cell)
    return f"'{cell}"
