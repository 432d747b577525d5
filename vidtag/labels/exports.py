"""The exports of annotation programs, Label Studio and BORIS, turned into ordinary tables."""

import ast
import json
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from vidtag.cells import join_tags, protect, split_tags
from vidtag.errors import VideoError, VidtagError
from vidtag.labels.columns import key
from vidtag.labels.layout import HEADER_WITHIN
from vidtag.labels.sheets import Row, Sheet, dict_sheet, values_sheet
from vidtag.text import quoted, tag_key

BORIS = "BORIS"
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
    is_flat = not isinstance(value, dict | list) or all(isinstance(item, str) for item in value)
    return value if is_flat and not isinstance(value, dict) else json.dumps(value, ensure_ascii=False)


def annotations(cell: str) -> list[Annotation] | None:
    """What a list or one of Label Studio's records holds. None if it cannot be understood as a whole."""
    inside = re.fullmatch(r"c?[\[({](.*)[\])}]", cell, re.DOTALL)
    try:
        if inside and not re.search(r"""["'\[{]""", inside[1].lstrip()[:1]):  # [cat, dog]
            return [Annotation(split_tags(inside[1]))]
        if inside and not _QUOTED.sub("", inside[1]).strip(
            ", \n"
        ):  # ['cat', 'dog'], or NumPy's ['cat' 'dog']
            return [Annotation([_literal(item).strip() for item in _QUOTED.findall(inside[1])])]
        value = _literal(cell)
        return [each for item in (value if isinstance(value, list) else [value]) for each in _region(item)]
    except (SyntaxError, ValueError, TypeError, LookupError, AttributeError, RecursionError, MemoryError):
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


def from_boris(sheet: Sheet) -> Sheet:
    """If `sheet` holds BORIS's tabular or aggregated events, a row for each with its times; else `sheet`."""
    for number, header in enumerate(sheet.rows[:HEADER_WITHIN]):
        names = [*map(key, header.cells)] if "behavior" in map(str.lower, header.cells) else []
        media = next(
            (name for name in ("mediafilename", "mediafilepath", "mediafile") if name in names), None
        )
        if media and ("starts" in names or ("time" in names and {"status", "behaviortype"} & {*names})):
            details = {key(row.cell(0)): row.cell(1) for row in sheet.rows[:number]}
            below = [
                row
                for row in sheet.rows[number + 1 :]
                if row.cells != header.cells and row.cell(names.index(media))
            ]
            events = [(row.line, details | dict(zip(names, row.cells, strict=False))) for row in below]
            titles = ["file", "Behavior", "start", "end", "Subject", "Observation id", "Behavioral category"]
            rows = [Row(header.line, titles), *_boris_rows(events, media, list(map(key, titles[4:])))]
            return replace(sheet, rows=rows, program=BORIS)
    return sheet


def _boris_rows(events: list[tuple[int, dict[str, str]]], media: str, extras: list[str]) -> Iterator[Row]:
    """Pair each START with its STOP. Times run on through an observation's videos, so several get none."""
    videos = defaultdict(set)
    for _, event in events:
        videos[event.get("observationid")].add(event.get(media))
    started: dict[tuple[str, ...], tuple[int, str]] = {}
    for line, event in events:
        cell = defaultdict(str, event)
        start, end = cell["starts"] or cell["time"], cell["stops"] or cell["time"]
        modifiers = (text for name, text in event.items() if name.startswith("modifier"))
        state = (cell["observationid"], tag_key(cell["subject"]), tag_key(cell["behavior"]), *modifiers)
        kind = (cell["status"] or cell["behaviortype"]).upper()
        if (kind == "START" and state in started) or (kind == "STOP" and state not in started):
            raise _unpaired(started.get(state, (line,))[0], state[2])
        if kind == "START":
            started[state] = line, start
        elif kind == "STOP":
            start = started.pop(state)[1]
        times = [_less(time, cell["timeoffsets"]) for time in (start, end)]
        if len(videos[event.get("observationid")]) > 1 or re.search(r"\.\w+ *[;|]", cell["source"]):
            times = ["", ""]
        if kind != "START" or not any(times):
            tag = protect(join_tags([cell["behavior"]])) if cell["behavior"] else ""
            yield Row(line, [cell[media], tag, *times, *(cell[name] for name in extras)])
    for state, (line, _) in started.items():
        raise _unpaired(line, state[2])


def _less(time: str, offset: str) -> str:
    try:
        return f"{float(time.replace(',', '.')) - float(offset.replace(',', '.')):.3f}"
    except ValueError:
        return time


def _unpaired(line: int, behavior: str) -> VidtagError:
    return VidtagError(
        f"{quoted(behavior)} on line {line} is not one of a START and a STOP. "
        "In BORIS, use Observations > Fix unpaired events, and export again."
    )
