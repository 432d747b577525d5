"""Results for a person at a terminal: a few lines a video."""

from collections.abc import Iterable, Iterator
from typing import TextIO

from vidtag.export import Context
from vidtag.results import TaggedVideo, TagResult
from vidtag.text import clock, printable, width

_WIDEST_TAG = 24
_MOST_RANGES = 4


def write(videos: Iterable[TaggedVideo], out: TextIO, context: Context) -> None:
    # The column is sized from the model's tags, so that no row waits for a later one.
    column = min(max(map(width, context.tags), default=0), _WIDEST_TAG)
    thresholds = dict(zip(context.tags, context.thresholds, strict=True))
    for video in videos:
        out.writelines(f"{printable(line)}\n" for line in _lines(video.result, column, thresholds))
        out.flush()


def _lines(result: TagResult, column: int, thresholds: dict[str, float]) -> Iterator[str]:
    yield result.path if result.duration is None else f"{result.path}  ({clock(result.duration)})"
    if result.status == "error":
        yield f"  ERROR: {result.message}"
    elif result.status == "partial":
        yield f"  PARTLY READ: {result.message}"
    for tag in result.tags:
        padding = " " * (column - width(tag))
        yield f"  {tag}{padding}  {result.scores[tag]:.2f}  {_ranges(result, tag)}".rstrip()
    if result.scores and not result.tags:
        tag, score = max(result.scores.items(), key=lambda item: item[1])
        yield f"  no tags (closest: {tag} {score:.2f}, needs {thresholds[tag]:.2f})"


def _ranges(result: TagResult, tag: str) -> str:
    ranges = [f"{clock(part.start)}-{clock(part.end)}" for part in result.segments if part.tag == tag]
    more = len(ranges) - _MOST_RANGES
    return ", ".join(ranges[:_MOST_RANGES]) + (f" and {more} more" if more > 0 else "")
