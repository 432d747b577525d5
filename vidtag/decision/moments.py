"""Line up tracks in time. A moment is a stretch of a video in which no track changes."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from vidtag.bags import Timeline, Track
from vidtag.features import CLASSIC, FeatureSet
from vidtag.features.feature_set import KEYFRAME_WIDTHS
from vidtag.scoring.scorer import unit

CLOSEUPS = "closeups"

Tracks = Mapping[str, Track]


@dataclass(frozen=True)
class View:
    """What one scorer sees of a video: one track, or several of one timeline side by side."""

    tracks: tuple[str, ...]
    closeups: str | None = None
    """A track of crops. While there are any, they are averaged with the whole picture."""
    closeup_weight: float = 3.0
    """A crop says more about its subject than the picture does, but the picture says where it is."""
    scales: tuple[float, ...] = ()
    """A factor for each of `tracks`, if there are several."""

    @classmethod
    def for_words(cls, features: FeatureSet) -> View:
        """What words are compared with."""
        return cls(features.word_tracks[:1], CLOSEUPS if CLOSEUPS in features.word_tracks[1:] else None)

    @property
    def is_pictures(self) -> bool:
        """Whether its vectors are an encoder's of whole pictures, which every video has."""
        return self.tracks[0] in KEYFRAME_WIDTHS.keys() - CLASSIC.keys()

    @property
    def names(self) -> tuple[str, ...]:
        return (*self.tracks, self.closeups) if self.closeups else self.tracks

    def join(self, parts: Sequence[np.ndarray]) -> np.ndarray:
        parts = [part.astype(np.float32, copy=False) for part in parts]
        return np.hstack([part * self.scales[i] for i, part in enumerate(parts)]) if self.scales else parts[0]

    def of(self, tracks: Tracks) -> Track | None:
        if any(name not in tracks for name in self.tracks):
            return None
        vectors = self.join([tracks[name].vectors for name in self.tracks])
        whole = Track(vectors, tracks[self.tracks[0]].timeline)
        return (
            _with_closeups(whole, tracks[self.closeups], self.closeup_weight)
            if self.closeups and self.closeups in tracks
            else whole
        )


def moments_of(timelines: Iterable[Timeline]) -> Timeline:
    """Cut time wherever a span starts or ends. Each moment is shown by an instance's time, or its middle."""
    timelines = list({id(timeline): timeline for timeline in timelines}.values())
    edges = np.unique(np.concatenate([timeline.spans.ravel() for timeline in timelines]))
    edges = edges if len(edges) > 1 else edges.repeat(2)
    times = ((edges[:-1] + edges[1:]) / 2).round(3)
    for timeline in reversed(timelines):
        times[moment_at(edges[:-1], timeline.times)] = timeline.times
    return Timeline(times, np.column_stack([edges[:-1], edges[1:]]), np.arange(len(times)))


def moment_at(starts: np.ndarray, times: np.ndarray) -> np.ndarray:
    return np.maximum(np.searchsorted(starts, times, side="right") - 1, 0)


def resample(values: np.ndarray, timeline: Timeline, onto: Timeline) -> np.ndarray:
    """For each moment, the mean of the (n, k) `values` whose spans cover it; NaN if none does."""
    if np.array_equal(timeline.spans, onto.spans):
        return values[timeline.rows]
    first, past = np.searchsorted(onto.spans[:, 0], timeline.spans).T
    steps = np.zeros((len(onto.spans) + 1, values.shape[1] + 1))
    counted = np.column_stack([values[timeline.rows], np.ones(len(first))])
    np.add.at(steps, first, counted)
    np.subtract.at(steps, past, counted)
    sums = steps[:-1].cumsum(axis=0)
    totals, counts = sums[:, :-1], sums[:, -1:]
    counts = np.where(counts > 0, counts, np.nan)
    return (totals / counts).astype(np.float32)


def excerpt(tracks: Tracks, start: float, end: float) -> dict[str, Track]:
    """The instances with a span that shares half of itself, or half of the range, with a time range."""
    timelines: dict[int, tuple[np.ndarray, Timeline]] = {}
    for timeline in {id(track.timeline): track.timeline for track in tracks.values()}.values():
        starts, ends = timeline.spans.T
        overlap = np.minimum(ends, end) - np.maximum(starts, start)
        inside = overlap >= np.minimum(ends - starts, end - start) / 2
        kept, rows = np.unique(timeline.rows[inside], return_inverse=True)
        spans = timeline.spans[inside]
        times = spans[np.unique(rows, return_index=True)[1]].mean(axis=1)
        timelines[id(timeline)] = kept, Timeline(times, spans, rows)
    parts = {name: (track, *timelines[id(track.timeline)]) for name, track in tracks.items()}
    return {
        name: Track(track.vectors[kept], part) for name, (track, kept, part) in parts.items() if len(kept)
    }


def _with_closeups(whole: Track, closeups: Track, weight: float) -> Track:
    grid = moments_of([closeups.timeline, whole.timeline])
    pictures, crops = (resample(track.vectors, track.timeline, grid) for track in (whole, closeups))
    return Track(unit(np.nan_to_num(pictures) + weight * np.nan_to_num(crops)), grid)
