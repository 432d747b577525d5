"""One line of JSON a video, with the fields of `TagResult`."""

from collections.abc import Iterable
from dataclasses import asdict
from typing import TextIO

from vidtag.export import Context
from vidtag.results import TaggedVideo
from vidtag.text import json_line


def write(videos: Iterable[TaggedVideo], out: TextIO, context: Context) -> None:
    for video in videos:
        out.write(json_line(asdict(video.result)) + "\n")
        out.flush()
