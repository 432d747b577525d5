"""From scores over time, and what the person said, to a video's tags and their time ranges."""

from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NotRequired, TypedDict

import numpy as np

from vidtag.decision.moments import moment_at
from vidtag.decision.scene import empty_scene
from vidtag.results import ScoresOverTime, Segment
from vidtag.tag_names import is_blank_word

HYSTERESIS = 5
"""A ratio of odds that is more than noise. A time range goes on until the odds are this many times lower than
it needed to begin."""


class Said(TypedDict):
    """A person's labels for one video, as a model file holds them. See `labels.LabelledVideo`."""

    tags: list[str]
    group: int | None
    complete: NotRequired[bool]
    denied: NotRequired[list[str]]
    unknown: NotRequired[list[str]]
    ranges: NotRequired[list[list]]
    """Tag, start, end, and whether it is present there."""


def added_up(copies: Iterable[Said]) -> Said:
    """What was said of all copies of one file. A yes beats a no, and both beat a doubt."""
    copies = list(copies)
    tags = list(dict.fromkeys(tag for said in copies for tag in said["tags"]))
    doubts = [set(said.get("unknown", ())) for said in copies if said.get("complete", True)]
    total = Said(tags=tags, group=copies[0]["group"] if copies else None, complete=bool(doubts))
    if denied := sorted({tag for said in copies for tag in said.get("denied", ())}.difference(tags)):
        total["denied"] = denied
    if doubts and (unknown := sorted(set.intersection(*doubts))):
        total["unknown"] = unknown
    if ranges := [each for said in copies for each in said.get("ranges", ())]:
        total["ranges"] = ranges
    return total


def labels_of(said: Said, known: Iterable[str], shown: Container[str]) -> dict[str, bool]:
    """The person's tags (True), and those of the `known` tags that they rejected (False)."""
    settled = [tag for tag in (*known, *said.get("denied", ())) if not _is_open(said, tag)]
    return {tag: tag in shown for tag in (*settled, *said["tags"])}


def tags_and_segments(
    scores: Mapping[str, float],
    guesses: Sequence[str],
    over_time: ScoresOverTime,
    thresholds: Mapping[str, float],
    said: Said,
    blank: str | None,
    at_rest: np.ndarray,
) -> tuple[list[str], list[Segment]]:
    """The tags, most probable first, and their segments by start. Guesses only fill what was left unsaid.

    Where the person said blank, no other tag is guessed. A blank stretch does not make the video blank.
    """
    ranges = [each for each in said.get("ranges", ()) if each[1] <= over_time.spans[-1, 1]]
    over_time, rows = _cut(over_time, [edge for each in ranges for edge in each[1:3]])
    curves = dict(zip(over_time.tags, over_time.scores.T, strict=True))
    everywhere = np.ones(len(over_time.times), bool)
    seconds, at_rest = np.ptp(over_time.spans, axis=1), at_rest[rows]

    def marked(tag: str, present: bool) -> np.ndarray:
        return _covered(over_time, [each for each in ranges if each[0] == tag and each[3] == present])

    def likely(tag: str, among: np.ndarray) -> np.ndarray:
        scene = empty_scene(curves[tag], seconds, at_rest, HYSTERESIS)
        return _likely(curves[tag], thresholds[tag], scene, among)

    blanks = [t for t in said["tags"] if t == blank or (blank and t not in curves and is_blank_word(t))]
    whole_blanks = [tag for tag in blanks if not marked(tag, True).any()]
    empty = np.any([~everywhere, *(marked(tag, True) for tag in blanks)], axis=0)
    guesses = [tag for tag in guesses if tag != blank and _is_open(said, tag) and not whole_blanks]

    shown = dict.fromkeys(whole_blanks, everywhere)
    for tag in dict.fromkeys([*(tag for tag in said["tags"] if tag not in blanks), *guesses]):
        present, allowed = marked(tag, True), ~marked(tag, False) & ~empty
        if tag not in curves:
            shown[tag] = present if present.any() else allowed
        elif present.any():
            shown[tag] = present | ((curves[tag] >= thresholds[tag]) & allowed & _is_open(said, tag))
        elif tag in said["tags"]:
            shown[tag] = likely(tag, allowed) & allowed
        elif (moments := likely(tag, everywhere) & allowed).any():
            shown[tag] = moments
    shown = shown or {tag: marked(tag, True) for tag in blanks}
    if blank and not shown and blank not in said.get("denied", ()) and not marked(blank, False).any():
        shown[blank] = everywhere

    tags, certain = sorted(shown, key=lambda tag: -scores.get(tag, 0)), np.ones(len(everywhere))
    segments = (
        segment
        for tag in tags
        for segment in time_ranges(
            tag, over_time.spans, over_time.times, curves.get(tag, certain), shown[tag]
        )
    )
    return tags, sorted(segments, key=lambda segment: segment.start)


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


def _is_open(said: Said, tag: str) -> bool:
    """Whether the model may guess at the tag."""
    is_absent = said.get("complete", True) and tag not in said.get("unknown", ())
    return not is_absent and tag not in said.get("denied", ())


def _likely(curve: np.ndarray, threshold: float, scene: float, among: np.ndarray) -> np.ndarray:
    """(moments,) bool: the runs around those that reach the threshold or else the best of those `among`."""
    above_scene = np.nextafter(curve.dtype.type(scene), 1)
    high = min(max(threshold, above_scene), curve.max(where=among, initial=0))
    low = min(high, max(high / (high + HYSTERESIS * (1 - high)), above_scene))
    runs = np.cumsum(curve < low)
    return (curve >= low) & np.isin(runs, runs[curve >= high])


def _cut(over_time: ScoresOverTime, edges: Sequence[float]) -> tuple[ScoresOverTime, np.ndarray]:
    """The same scores, with moments divided at `edges`; and the moment that each part comes from."""
    if not edges or not over_time.spans[-1, 1]:
        return over_time, np.arange(len(over_time.spans))
    edges = np.union1d(over_time.spans, np.clip(edges, 0, over_time.spans[-1, 1])).tolist()
    spans = np.column_stack([edges[:-1], edges[1:]])
    rows = moment_at(over_time.spans[:, 0], spans[:, 0])
    return replace(over_time, spans=spans, times=over_time.times[rows], scores=over_time.scores[rows]), rows


def _covered(over_time: ScoresOverTime, ranges: Sequence[Sequence]) -> np.ndarray:
    """(moments,) bool. An instant covers the moment that it starts."""
    starts, covered = over_time.spans[:, 0], np.zeros(len(over_time.times), bool)
    for _, start, end, _ in ranges:
        first = moment_at(starts, start)
        covered[first : max(np.searchsorted(starts, end), first + 1)] = True
    return covered
