"""Label Studio's exports, and other JSON and lists as programs write them."""

import ast
import json
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from vidtag.cells import split_tags
from vidtag.errors import VideoError, VidtagError
from vidtag.labels.sheets import Sheet, dict_sheet, values_sheet

_LABELS = re.compile(r"choices|taxonomy|[a-z]*labels")
_QUOTED = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""")


class Annotation(NamedTuple):
    """Tags from a cell, and where they are if it says so."""

    tags: list[str]
    span: tuple[float, float] | None = None
    in_frames: bool = False


def json_sheet(data: bytes) -> Sheet:
    """Label Studio's JSON or JSON-MIN, any other list of flat records, or an object of names and tags."""
    try:
        document = json.loads(data)
        if isinstance(document, dict) and "annotations" not in document and "extractor" not in document:
            return dict_sheet(document)
        tasks = [document] if isinstance(document, dict) else document
        records = [r for task in tasks for r in (_task_records(task) if "annotations" in task else [task])]
        header = list(dict.fromkeys(name for record in records for name in record))
        return values_sheet([header, *([_cell(record.get(name)) for name in header] for record in records)])
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
        raise VidtagError(
            "it is neither Label Studio's JSON nor a JSON list of rows. "
            "For yt-dlp's .info.json files, give only the folder of videos."
        ) from error


def _task_records(task: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """A record for each annotation that was not skipped. Predictions are no one's labels."""
    for annotation in task["annotations"]:
        fields = defaultdict(list)
        for result in annotation["result"]:
            if any(map(_LABELS.fullmatch, result.get("value", {}))):
                fields[result["from_name"]].append(result["value"])
        if not annotation.get("was_cancelled"):
            yield task["data"] | fields


def _cell(value: Any) -> Any:
    """Records stay JSON, as in Label Studio's CSV."""
    is_nested = isinstance(value, list) and not all(isinstance(item, str) for item in value)
    return json.dumps(value, ensure_ascii=False) if is_nested or isinstance(value, dict) else value


def annotations(cell: str) -> list[Annotation] | None:
    """What a list or one of Label Studio's records holds. None if it cannot be understood as a whole."""
    inside = re.fullmatch(r"c?[\[({](.*)[\])}]", cell, re.DOTALL)
    try:
        if inside and not inside[1].lstrip().startswith(('"', "'", "[", "{")):
            return [Annotation(split_tags(inside[1]))]  # [cat, dog]
        if inside and not _QUOTED.sub("", inside[1]).strip(", \n"):
            # ['cat', 'dog'], or NumPy's ['cat' 'dog']
            return [Annotation([_literal(item).strip() for item in _QUOTED.findall(inside[1])])]
        value = _literal(cell)
        return [each for item in (value if isinstance(value, list) else [value]) for each in _region(item)]
    except SyntaxError, ValueError, TypeError, LookupError, AttributeError, RecursionError, MemoryError:
        return None


def _literal(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        with warnings.catch_warnings(action="ignore"):
            return ast.literal_eval(text)


def _region(value: str | dict[str, Any]) -> list[Annotation]:
    """A timeline's frames count from 1 and include the last. A region on the sound is in seconds."""
    if isinstance(value, str):
        return [Annotation([value])]
    fields = [found for name, found in value.items() if _LABELS.fullmatch(name)]
    if not fields and value.keys().isdisjoint(["ranges", "sequence", "start"]):
        raise ValueError("not a region")
    items = [item for found in fields for item in ([found] if isinstance(found, str) else found)]
    tags = [tag.strip() for item in items for tag in (item if isinstance(item, list) else [item])]
    if ranges := value.get("ranges"):
        return [Annotation(tags, _span(each["start"] - 1, each["end"]), in_frames=True) for each in ranges]
    return [Annotation(tags, _span(value["start"], value["end"]) if "start" in value else None)]


def _span(start: float, end: float) -> tuple[float, float]:
    if not max(start, 0) <= end < 1e9:
        raise ValueError("not a range")
    return float(max(start, 0)), float(end)


def frame_rate(video: Path) -> float | None:
    """Label Studio does not export the rate that it counted frames at; its manual asks for the video's."""
    from vidtag.media.container import open_video

    try:
        with open_video(video) as (_, stream):
            return float(stream.average_rate or stream.guessed_rate or 0) or None
    except VideoError:  # Training will say what is wrong with it.
        return None
