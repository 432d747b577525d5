"""Labelled videos as bags, with their tags and groups."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Self

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from vidtag.bags import Bag
from vidtag.decision.moments import Tracks, excerpt
from vidtag.errors import VidtagError
from vidtag.extraction import Resources, extract
from vidtag.features import FeatureSet
from vidtag.labels import LabelledVideo, Labels, TimeRange

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Dataset:
    """The readable videos among those labelled."""

    videos: list[LabelledVideo]
    bags: list[Bag]
    tags: list[str]
    Y: np.ndarray
    """(videos, tags) bool."""
    known: np.ndarray
    """(videos, tags) bool: where the person said yes or no. Elsewhere `Y` is False and means nothing."""
    groups: np.ndarray
    """(videos,) equal for videos of one of the user's groups, and for duplicate files."""
    features: FeatureSet
    failed: list[tuple[Path, str]]

    @property
    def paths(self) -> list[Path]:
        return [video.path for video in self.videos]

    @property
    def splits(self) -> list[str | None]:
        return [video.split for video in self.videos]

    def subset(self, rows: Sequence[int] | np.ndarray) -> Self:
        return replace(
            self,
            videos=[self.videos[row] for row in rows],
            bags=[self.bags[row] for row in rows],
            Y=self.Y[rows],
            groups=self.groups[rows],
            known=self.known[rows],
        )


def gather(
    labels: Labels, features: FeatureSet, resources: Resources, *, thumbnails: bool = False
) -> Dataset:
    """Extract the bags of labelled videos. Those that cannot be read are named and left out."""
    videos, bags, failed = [], [], []
    extracted = extract([video.path for video in labels.videos], features, resources, thumbnails=thumbnails)
    for video, bag in zip(labels.videos, extracted, strict=True):
        if bag.status == "error":
            log.warning("Left out %r: %s.", str(video.path), bag.message)
            failed.append((video.path, str(bag.message)))
            continue
        if bag.status == "partial":
            log.warning("Used what could be read of %r: %s.", str(video.path), bag.message)
        videos.append(video)
        bags.append(bag)
    if not videos:
        raise VidtagError("None of the labelled videos could be read.")
    return replace(assemble(videos, bags, labels.tags, features), failed=failed)


def assemble(videos: list[LabelledVideo], bags: list[Bag], tags: list[str], features: FeatureSet) -> Dataset:
    """Join labels to bags that have been read."""
    columns = {tag: column for column, tag in enumerate(tags)}
    Y, known = np.zeros((2, len(videos), len(tags)), bool)
    for row, video in enumerate(videos):
        known[row] = video.complete
        for tag in columns.keys() & {*video.tags, *video.denied, *video.unknown}:
            Y[row, columns[tag]], known[row, columns[tag]] = bool(video.has(tag)), video.has(tag) is not None
    return Dataset(videos, bags, tags, Y, known, _groups(videos, bags), features, [])


@dataclass(frozen=True, eq=False)
class Examples:
    """What is learned from: whole videos, and the parts of videos that labelled time ranges mark out."""

    tracks: list[Tracks]
    Y: np.ndarray
    """(examples, tags) 1, 0 or NaN."""
    videos: np.ndarray
    """(examples,) rows of the dataset."""


def examples(dataset: Dataset, blanks: Collection[str] = ()) -> Examples:
    """Wherever one of the `blanks` is, the tags that are not given are absent."""
    labels = np.where(dataset.known, dataset.Y, np.nan)
    columns, is_blank = {tag: i for i, tag in enumerate(dataset.tags)}, np.isin(dataset.tags, list(blanks))
    found: list[tuple[Tracks, np.ndarray, int]] = []
    for row, (video, bag) in enumerate(zip(dataset.videos, dataset.bags, strict=True)):
        whole, ranges = labels[row], [each for each in video.ranges if each.tag in columns]
        if ranges:
            placed = [columns[each.tag] for each in ranges if each.present]
            outside = np.where(whole == 0, 0, np.nan)
            outside[[column for column in placed if video.is_complete_for(dataset.tags[column])]] = 0
            for start, end in _parts(ranges, bag.duration):
                part = outside.copy()
                for each in ranges:
                    if each.start <= start and end <= each.end:
                        part[columns[each.tag]] = each.present
                if tracks := excerpt(bag.tracks, min(start, bag.duration), min(end, bag.duration)):
                    found.append((tracks, part, row))
            whole = np.where(whole == 1, 1, np.nan)
            whole[placed] = np.nan
        found.append((bag.tracks, whole, row))
    found = [example for example in found if not np.isnan(example[1]).all()]
    Y = np.array([labels for _, labels, _ in found]).reshape(len(found), len(columns))
    Y[(Y[:, is_blank] == 1).any(axis=1, keepdims=True) & np.isnan(Y)] = 0
    return Examples([tracks for tracks, _, _ in found], Y, np.array([row for _, _, row in found], int))


def _parts(ranges: Sequence[TimeRange], duration: float) -> list[tuple[float, float]]:
    """The stretches between the ranges' edges, and the ranges that are instants."""
    edges = sorted(
        {0.0, duration, *(min(edge, duration) for each in ranges for edge in (each.start, each.end))}
    )
    return [*pairwise(edges), *sorted({(each.start, each.end) for each in ranges if each.start == each.end})]


def _groups(videos: Sequence[LabelledVideo], bags: Sequence[Bag]) -> np.ndarray:
    related = DisjointSet(bag.digest for bag in bags)
    first: dict[str, str] = {}
    for video, bag in zip(videos, bags, strict=True):
        if video.group:
            related.merge(bag.digest, first.setdefault(video.group, bag.digest))
    numbers: dict[str, int] = {}
    return np.array([numbers.setdefault(related[bag.digest], len(numbers)) for bag in bags])
