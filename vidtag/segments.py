"""From scores over time, and what the person said, to a video's tags and their time ranges."""

from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NotRequired, TypedDict

import numpy as np

from vidtag.decision.moments import moment_at
from vidtag.results import ScoresOverTime, Segment

CONTRAST = 50.0
"""A ratio of odds that sets a visitor apart from the scene."""


class Said(TypedDict):
    """A person's labels for one video, as a model file holds them. See `labels.LabelledVideo`."""

    tags: list[str]
    group: int | None
    complete: NotRequired[bool]
    denied: NotRequired[list[str]]
    unknown: NotRequired[list[str]]
    ranges: NotRequired[list[list]]
    """Tag, start, end, and whether it is present there."""


def tags_and_segments(
    scores: Mapping[str, float],
    guesses: Sequence[str],
    over_time: ScoresOverTime,
    thresholds: Mapping[str, float],
    said: Said | None,
    blank: str | None,
    steady: bool,
) -> tuple[list[str], list[Segment]]:
    """The tags, most probable first, and their segments by start. Guesses only fill what was left unsaid."""
    said = said or Said(tags=[], group=None, complete=False)
    ranges, columns = said.get("ranges", []), {tag: column for column, tag in enumerate(over_time.tags)}
    over_time = _cut(over_time, [edge for each in ranges for edge in each[1:3]])
    is_open = partial(_is_open, said)
    found = {}
    for tag in dict.fromkeys([*said["tags"], *(tag for tag in guesses if tag != blank and is_open(tag))]):
        curve = over_time.scores[:, columns[tag]] if tag in columns else np.ones(len(over_time.times))
        present, denied = (
            _covered(over_time, [r for r in ranges if r[0] == tag and r[3] == kind]) for kind in (True, False)
        )
        if tag == blank or tag not in columns:
            shown = present if present.any() else ~denied
        elif present.any():
            shown = present | ((curve >= thresholds[tag]) & ~denied & is_open(tag))
        else:  # the best moment stands for a tag that none reaches; for a guess, only if it is not denied
            best = curve.max(where=~denied if tag in said["tags"] else True, initial=0)
            limit = max(thresholds[tag], _above_background(curve) if steady else 0)
            shown = (curve >= min(limit, best)) & ~denied
        if shown.any() or tag in said["tags"]:
            found[tag] = time_ranges(tag, over_time.spans, over_time.times, curve, shown)
    if blank and not found:
        curve = over_time.scores[:, -1]
        found[blank] = time_ranges(blank, over_time.spans, over_time.times, curve, curve >= 0)
    tags = sorted(found, key=lambda tag: -scores.get(tag, 0))
    return tags, sorted((segment for tag in tags for segment in found[tag]), key=lambda each: each.start)


def labels_of(said: Said | None, known: Iterable[str], shown: Container[str]) -> dict[str, bool]:
    """The person's tags (True), and those of the `known` tags that they rejected (False)."""
    if not said:
        return {}
    settled = [tag for tag in (*known, *said.get("denied", ())) if not _is_open(said, tag)]
    return {tag: tag in shown for tag in settled} | dict.fromkeys(said["tags"], True)


def _is_open(said: Said, tag: str) -> bool:
    return tag not in said.get("denied", ()) and (
        tag in said.get("unknown", ()) or not said.get("complete", True)
    )


def time_ranges(
    tag: str, spans: np.ndarray, times: np.ndarray, scores: np.ndarray, shown: np.ndarray
) -> list[Segment]:
    """Join neighbouring moments that are `shown`. Each array has a row for each moment."""
    segments = []
    for first, past in np.flatnonzero(np.diff(shown, prepend=False, append=False)).reshape(-1, 2):
        best = first + scores[first:past].argmax()
        start, end = float(spans[first, 0]), float(spans[past - 1, 1])
        time = times[best] if start <= times[best] < end else spans[best].mean().round(3)
        segments.append(Segment(tag, start, end, rounded(scores[best]), float(time)))
    return segments


def rounded(probability: float) -> float:
    """Six significant digits: short to read, and small scores keep their order."""
    return float(f"{probability:.6g}")


def _above_background(curve: np.ndarray) -> float:
    """The probability from which a moment is either well above the video's lowest or near its highest.

    If every example came from one fixed camera, the empty scene looks like the tag too, only less so.
    """
    ends = np.clip([curve.min(), curve.max()], 1e-9, 1 - 1e-9)
    odds = min(ends / (1 - ends) * (CONTRAST, 1 / CONTRAST))
    return odds / (1 + odds)


def _cut(over_time: ScoresOverTime, edges: Sequence[float]) -> ScoresOverTime:
    """The same scores, with moments divided at `edges`."""
    if not edges or not over_time.spans[-1, 1]:
        return over_time
    edges = np.union1d(over_time.spans, np.clip(edges, 0, over_time.spans[-1, 1])).tolist()
    spans = np.column_stack([edges[:-1], edges[1:]])
    rows = moment_at(over_time.spans[:, 0], spans[:, 0])
    return replace(over_time, spans=spans, times=over_time.times[rows], scores=over_time.scores[rows])


def _covered(over_time: ScoresOverTime, ranges: Sequence[Sequence]) -> np.ndarray:
    """(moments,) bool. An instant covers the moment that it starts."""
    starts, covered = over_time.spans[:, 0], np.zeros(len(over_time.times), bool)
    for _, start, end, _ in ranges:
        first = moment_at(starts, start)
        covered[first : max(np.searchsorted(starts, end), first + 1)] = True
    return covered
