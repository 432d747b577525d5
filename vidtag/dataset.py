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
from vidtag.labels import LabelledVideo, Labels

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Dataset:
    """The readable videos among those labelled."""

    paths: list[Path]
    bags: list[Bag]
    tags: list[str]
    Y: np.ndarray
    """(videos, tags) bool."""
    groups: np.ndarray
    """(videos,) equal for videos of one of the user's groups, and for duplicate files."""
    splits: list[str | None]
    features: tuple[str, ...]
    failed: list[tuple[Path, str]]

    def subset(self, rows: Sequence[int] | np.ndarray) -> Self:
        return replace(
            self,
            paths=[self.paths[row] for row in rows],
            bags=[self.bags[row] for row in rows],
            Y=self.Y[rows],
            groups=self.groups[rows],
            splits=[self.splits[row] for row in rows],
        )


def gather(labels: Labels, features: tuple[str, ...], resources: Resources) -> Dataset:
    """Extract the bags of labelled videos. Those that cannot be read are named and left out."""
    videos, bags, failed = [], [], []
    extracted = extract([video.path for video in labels.videos], features, resources)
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
    columns = {tag: column for column, tag in enumerate(labels.tags)}
    Y = np.zeros((len(videos), len(columns)), bool)
    for row, video in enumerate(videos):
        Y[row, [columns[tag] for tag in video.tags if tag in columns]] = True
    paths, splits = [video.path for video in videos], [video.split for video in videos]
    return Dataset(paths, bags, labels.tags, Y, _groups(videos, bags), list(splits), features, failed)


def _groups(videos: Sequence[LabelledVideo], bags: Sequence[Bag]) -> np.ndarray:
    related = DisjointSet(bag.digest for bag in bags)
    first: dict[str, str] = {}
    for video, bag in zip(videos, bags, strict=True):
        if video.group:
            related.merge(bag.digest, first.setdefault(video.group, bag.digest))
    numbers: dict[str, int] = {}
    return np.array([numbers.setdefault(related[bag.digest], len(numbers)) for bag in bags])
