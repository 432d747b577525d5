"""Labelled videos as bags, with their tags and groups."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from vidtag.bags import Bag
from vidtag.errors import VidtagError
from vidtag.extraction import Resources, extract
from vidtag.features import FeatureSet
from vidtag.labels import LabelledVideo, Labels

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


def _groups(videos: Sequence[LabelledVideo], bags: Sequence[Bag]) -> np.ndarray:
    related = DisjointSet(bag.digest for bag in bags)
    first: dict[str, str] = {}
    for video, bag in zip(videos, bags, strict=True):
        if video.group:
            related.merge(bag.digest, first.setdefault(video.group, bag.digest))
    numbers: dict[str, int] = {}
    return np.array([numbers.setdefault(related[bag.digest], len(numbers)) for bag in bags])
