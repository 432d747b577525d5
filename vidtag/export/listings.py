"""Results as they are: a few lines a video for a person at a terminal, or JSON for a program."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict
from typing import TextIO

from vidtag.export import Context
from vidtag.results import TaggedVideo, TagResult
from vidtag.text import clock, json_line, printable, some, width

_WIDEST_TAG = 24
_MOST_RANGES = 4


def write_jsonl(videos: Iterable[TaggedVideo], out: TextIO, context: Context) -> None:
    for video in videos:
        print(json_line(asdict(video.result)), file=out, flush=True)


def write_json(videos: Iterable[TaggedVideo], out: TextIO, context: Context) -> None:
    out.write("[")
    for number, video in enumerate(videos):
        out.write(f"{',' if number else ''}\n{json_line(asdict(video.result))}")
        out.flush()
    out.write("\n]\n")


def write_table(videos: Iterable[TaggedVideo], out: TextIO, context: Context) -> None:
    # The column is sized from the model's tags, so that no row waits for a later one.
    column = min(max(map(width, context.tags), default=0), _WIDEST_TAG)
    thresholds = dict(zip(context.tags, context.thresholds, strict=True))
    for video in videos:
        out.writelines(f"{printable(line)}\n" for line in _lines(video.result, column, thresholds))
        out.flush()


def _lines(result: TagResult, column: int, thresholds: dict[str, float]) -> Iterator[str]:
    labelled = "  your labels" if result.source == "label" else ""
    yield result.path if result.duration is None else f"{result.path}  ({clock(result.duration)}){labelled}"
    if result.status == "error":
        yield f"  ERROR: {result.message}"
    elif result.status == "partial":
        yield f"  PARTLY READ: {result.message}"
    for tag in result.tags:
        padding = " " * (column - width(tag))
        score = f"{result.scores[tag]:.2f}" if tag in result.scores else "   -"
        ranges = [f"{clock(part.start)}-{clock(part.end)}" for part in result.segments if part.tag == tag]
        yield f"  {tag}{padding}  {score}  {some(ranges, _MOST_RANGES)}".rstrip()
    if labelled and not result.tags:
        yield "  no tags"
    elif result.scores and not result.tags:
        tag, best = max(result.scores.items(), key=lambda item: item[1])
        yield f"  no tags (closest: {tag} {best:.2f}, needs {thresholds[tag]:.2f})"
