"""Labelled videos as bags, and the examples that training and evaluation make of them."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Self

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from vidtag.bags import Bag, Track
from vidtag.decision.moments import Tracks, excerpt
from vidtag.errors import VidtagError
from vidtag.extraction.batch import extract
from vidtag.extraction.settings import Resources
from vidtag.features import FeatureSet
from vidtag.labels import LabelledVideo, Labels, TimeRange
from vidtag.text import clock, count, quoted, some

log = logging.getLogger(__name__)

_NUMBERS = ""  # A track of the keyframes' numbers, so that `excerpt` says which keyframes it kept.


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
    def labels(self) -> np.ndarray:
        """(videos, tags) 1, 0 or NaN."""
        return np.where(self.known, self.Y, np.nan)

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

    def only(self, tags: Sequence[str]) -> Self:
        """These tags, in this order. Of one that it lacks, nothing is known."""
        column_of = {tag: column for column, tag in enumerate(self.tags)}
        columns = [column_of.get(tag, -1) for tag in tags]
        Y, known = (np.pad(each, [(0, 0), (0, 1)])[:, columns] for each in (self.Y, self.known))
        return replace(self, tags=list(tags), Y=Y, known=known)


@dataclass(frozen=True, eq=False)
class Examples(Dataset):
    """What is learned from, and scored: a row is a whole video, or a stretch of one that has time ranges."""

    owners: np.ndarray
    """(rows,) the number of each row's video in the dataset."""


def gather(
    labels: Labels, features: FeatureSet, resources: Resources, *, thumbnails: bool = False
) -> Dataset:
    """Extract the bags of labelled videos. Those that cannot be read are named and left out."""
    videos, bags, failed = [], [], list(labels.unreadable)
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
    _warn_of_useless_labels(videos, bags, features)
    return replace(assemble(videos, bags, labels.tags, features), failed=failed)


def _warn_of_useless_labels(videos: list[LabelledVideo], bags: list[Bag], features: FeatureSet) -> None:
    pairs = list(zip(videos, bags, strict=True))
    if late := [
        f"{quoted(each.tag)} at {clock(each.start)} in {quoted(video.path)} ({clock(bag.duration)} long)"
        for video, bag in pairs
        for each in video.ranges
        if each.start > bag.duration
    ]:
        log.warning("Ignored the times of %s past a video's end: %s.", count(len(late), "range"), some(late))
    if bare := [video.path for video, bag in pairs if not bag.tracks]:
        lacked = " or ".join(features.names)
        log.warning("There is no %s in %s: %s.", lacked, count(len(bare), "video"), some(bare, show=quoted))


def assemble(videos: list[LabelledVideo], bags: list[Bag], tags: list[str], features: FeatureSet) -> Dataset:
    """Join labels to bags that have been read."""
    columns = {tag: column for column, tag in enumerate(tags)}
    Y, known = np.zeros((2, len(videos), len(tags)), bool)
    for row, video in enumerate(videos):
        known[row] = video.complete
        for tag in columns.keys() & {*video.tags, *video.denied, *video.unknown}:
            Y[row, columns[tag]], known[row, columns[tag]] = bool(video.has(tag)), video.has(tag) is not None
    return Dataset(videos, bags, tags, Y, known, _groups(videos, bags), features, [])


def examples(dataset: Dataset, blanks: Sequence[str] = ()) -> Examples:
    """The rows of which anything is known. The `blanks` become one tag, the last: none of the others."""
    columns = {tag: column for column, tag in enumerate(dataset.tags)}
    owners, bags, rows = [], [], []
    for owner, (video, bag) in enumerate(zip(dataset.videos, dataset.bags, strict=True)):
        whole = np.where(dataset.known[owner], dataset.Y[owner], np.float16("nan"))
        for part, row in _parts(video, bag, whole, columns):
            if not np.isnan(row).all():
                owners.append(owner)
                bags.append(part)
                rows.append(row)
    labels = np.array(rows, np.float16).reshape(len(rows), len(columns))
    related = replace(dataset.subset(owners), bags=bags, Y=labels == 1, known=~np.isnan(labels))
    found = Examples(**vars(related), owners=np.array(owners, int))
    return _with_one_blank(found, dataset, blanks) if blanks else found


def _with_one_blank(rows: Examples, dataset: Dataset, blanks: Sequence[str]) -> Examples:
    """A row is blank if it has no other tag, and is either called blank or known to lack them all."""
    others = [tag for tag in rows.tags if tag not in blanks]
    said, rest = rows.only(blanks), rows.only(others)
    # A whole video's row leaves out the tags that its stretches carry.
    is_whole = np.array([bag is dataset.bags[i] for bag, i in zip(rows.bags, rows.owners, strict=True)], bool)
    has_other = rest.Y.any(axis=1) | is_whole & dataset.only(others).Y[rows.owners].any(axis=1)
    is_blank = ~has_other & (said.Y.any(axis=1) | rest.known.all(axis=1))
    is_denied = said.known.any(axis=1) & ~np.array([video.complete for video in rows.videos], bool)
    known = np.column_stack([rest.known, has_other | is_denied]) | is_blank[:, None]
    return replace(rows, tags=[*others, blanks[0]], Y=np.column_stack([rest.Y, is_blank]), known=known)


def _parts(
    video: LabelledVideo, bag: Bag, whole: np.ndarray, columns: Mapping[str, int]
) -> Iterator[tuple[Bag, np.ndarray]]:
    """The stretches between a video's time ranges' edges, its instants, and then the video as a whole.

    Each comes with (tags,) labels of 1, 0 and NaN. What the stretches say, the whole does not say again.
    """
    ranges = [
        replace(each, end=min(each.end, bag.duration))
        for each in video.ranges
        if each.tag in columns and each.start <= bag.duration
    ]
    if not ranges:
        yield bag, whole
        return
    edges = sorted({0.0, bag.duration, *(edge for each in ranges for edge in (each.start, each.end))})
    instants = sorted({(each.start, each.end) for each in ranges if each.start == each.end})
    spans = np.array([*pairwise(edges), *instants])

    # A stretch that no range covers lacks what the video lacks, and each tag whose ranges are all known.
    located = {each.tag for each in ranges if each.present}
    labels = np.tile(np.where(whole == 0, whole, np.nan), (len(spans), 1))
    labels[:, [columns[tag] for tag in located if video.is_complete_for(tag)]] = 0
    in_a_range = np.zeros(len(spans), bool)
    for each in ranges:
        inside = (each.start <= spans[:, 0]) & (spans[:, 1] <= each.end)
        labels[inside, columns[each.tag]] = each.present
        in_a_range |= inside

    tracks = {**bag.tracks, _NUMBERS: Track(np.arange(len(bag.keyframes.times)), bag.keyframes)}
    rest = _without(tracks, [each for each in ranges if each.present])
    for (start, end), row, is_in_a_range in zip(spans.tolist(), labels, in_a_range, strict=True):
        part = excerpt(tracks if is_in_a_range else rest, start, end)
        numbers = part.pop(_NUMBERS, None) or excerpt(tracks, start, end).get(_NUMBERS)
        if part and numbers:
            thumbnails = tuple(bag.thumbnails[number] for number in numbers.vectors if bag.thumbnails)
            yield replace(bag, tracks=part, keyframes=numbers.timeline, thumbnails=thumbnails), row

    whole = np.where(whole == 1, whole, np.nan)
    whole[[columns[tag] for tag in located]] = np.nan
    yield bag, whole


def _without(tracks: Tracks, ranges: Sequence[TimeRange]) -> Tracks:
    """The tracks less the spans that the ranges take, so that an example is not its own counter-example."""
    taken, rest = [excerpt(tracks, each.start, each.end) for each in ranges], {}
    for name, track in tracks.items():
        starts = [start for part in taken if name in part for start in part[name].timeline.spans[:, 0]]
        timeline, free = track.timeline, ~np.isin(track.timeline.spans[:, 0], starts)
        rest[name] = Track(
            track.vectors, replace(timeline, spans=timeline.spans[free], rows=timeline.rows[free])
        )
    return rest


def _groups(videos: Sequence[LabelledVideo], bags: Sequence[Bag]) -> np.ndarray:
    related = DisjointSet(bag.digest for bag in bags)
    first: dict[str, str] = {}
    for video, bag in zip(videos, bags, strict=True):
        if video.group:
            related.merge(bag.digest, first.setdefault(video.group, bag.digest))
    numbers: dict[str, int] = {}
    return np.array([numbers.setdefault(related[bag.digest], len(numbers)) for bag in bags])
