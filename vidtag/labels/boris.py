"""The events that BORIS exports, turned into an ordinary table with a row per time range."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from vidtag.cells import join_tags, protect
from vidtag.errors import VidtagError
from vidtag.labels.headers import header_key
from vidtag.labels.layout import HEADER_WITHIN
from vidtag.labels.sheets import Row, Sheet
from vidtag.text import quoted, tag_key

BORIS = "BORIS"
_MEDIA = ("mediafilename", "mediafilepath", "mediafile")
_KEPT = {title: header_key(title) for title in ("Subject", "Observation id", "Behavioral category")}

Event = defaultdict[str, str]
"""A row's cells by the `header_key` of their column, such as `starts` for "Start (s)"."""


def from_boris(sheet: Sheet) -> Sheet:
    """If `sheet` holds BORIS's tabular or aggregated events, a row for each with its times; else `sheet`."""
    for number, header in enumerate(sheet.rows[:HEADER_WITHIN]):
        if "behavior" not in map(str.lower, header.cells):
            continue
        keys = list(map(header_key, header.cells))
        media = next((key for key in _MEDIA if key in keys), None)
        is_tabular = "time" in keys and ("status" in keys or "behaviortype" in keys)
        if media and (is_tabular or "starts" in keys):
            # Older versions describe the observation above the header.
            observation = {header_key(row.cell(0)): row.cell(1) for row in sheet.rows[:number]}
            events = {
                row.line: defaultdict(str, observation | dict(zip(keys, row.cells, strict=False)))
                for row in sheet.rows[number + 1 :]
                if row.cells != header.cells and row.cell(keys.index(media))
            }
            titles = Row(header.line, ["file", "Behavior", "start", "end", *_KEPT])
            return replace(sheet, rows=[titles, *_rows(events, media)], program=BORIS)
    return sheet


def _rows(events: dict[int, Event], media: str) -> Iterator[Row]:
    """Pair each START with its STOP. Times run on through an observation's videos, so several get none."""
    videos = defaultdict(set)
    for event in events.values():
        videos[event["observationid"]].add(event[media])
    started: dict[tuple[str, ...], tuple[int, str]] = {}
    for line, event in events.items():
        start, end = event["starts"] or event["time"], event["stops"] or event["time"]
        behavior, kind = tag_key(event["behavior"]), (event["status"] or event["behaviortype"]).upper()
        modifiers = [text for key, text in event.items() if key.startswith("modifier")]
        state = (behavior, event["observationid"], tag_key(event["subject"]), *modifiers)
        if kind == "START":
            if state in started:
                raise _unpaired(started[state][0], behavior)
            started[state] = line, start
        elif kind == "STOP":
            if state not in started:
                raise _unpaired(line, behavior)
            start = started.pop(state)[1]
        times = [_minus(time, event["timeoffsets"]) for time in (start, end)]
        if len(videos[event["observationid"]]) > 1 or re.search(r"\.\w+ *[;|]", event["source"]):
            times = ["", ""]
        if kind != "START" or not any(times):
            tag = protect(join_tags([event["behavior"]])) if event["behavior"] else ""
            yield Row(line, [event[media], tag, *times, *(event[key] for key in _KEPT.values())])
    for state, (line, _) in started.items():
        raise _unpaired(line, state[0])


def _minus(time: str, offset: str) -> str:
    try:
        return f"{float(time.replace(',', '.')) - float(offset.replace(',', '.')):.3f}"
    except ValueError:
        return time


def _unpaired(line: int, behavior: str) -> VidtagError:
    return VidtagError(
        f"{quoted(behavior)} on line {line} is not one of a START and a STOP. "
        "In BORIS, use Observations > Fix unpaired events, and export again."
    )
