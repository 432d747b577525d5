"""From labelled videos to a model."""

import logging
import math
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self, Unpack

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from vidtag import defaults, names
from vidtag import features as feature_table
from vidtag.bags import Bag
from vidtag.errors import VidtagError
from vidtag.evaluation.measures import tag_figures
from vidtag.extraction import ResourceOptions, Resources, extract
from vidtag.labels import LabelledVideo, Labels, read_labels
from vidtag.learners import MIN_EXAMPLES, create
from vidtag.model import Model
from vidtag.wording import quoted, some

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


def train(
    videos: str | os.PathLike,
    tags: str | os.PathLike | None = None,
    *,
    features: str = defaults.FEATURES,
    learner: str = defaults.LEARNER,
    seed: int = 0,
    file_column: str | None = None,
    tag_columns: Sequence[str] = (),
    group_column: str | None = None,
    **options: Unpack[ResourceOptions],
) -> Model:
    """Learn the tags of a folder's videos, from a tag file or else from folder names or yt-dlp's files."""
    labels = read_labels(
        Path(videos),
        None if tags is None else Path(tags),
        file_column=file_column,
        tag_columns=tag_columns,
        group_column=group_column,
    )
    return train_on(labels, features, learner, seed, Resources(**options))


def train_on(labels: Labels, features: str, learner: str, seed: int, resources: Resources) -> Model:
    """Train on labels that have been read. Whatever can be refused is refused before a video is decoded."""
    feature_names = feature_table.parse(features)
    create(learner, seed)
    training = [video for video in labels.videos if video.split != "test"]
    if held_back := len(labels.videos) - len(training):
        log.info("Left %d videos of the test split for `vidtag evaluate`.", held_back)
    usable = _learnable(labels.tags, Counter(tag for video in training for tag in video.tags), len(training))
    dataset = gather(replace(labels, videos=training, tags=usable), feature_names, resources)
    model = fit(dataset, learner, seed, resources.weights)
    return replace(model, trained_on=_examples(dataset, training), unread=[str(p) for p, _ in dataset.failed])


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


def fit(dataset: Dataset, learner: str, seed: int, weights: Path | None = None) -> Model:
    """Train on a whole dataset, less the tags that cannot be learned from it."""
    examples = dict(zip(dataset.tags, dataset.Y.sum(axis=0), strict=True))
    tags = _learnable(dataset.tags, examples, len(dataset.bags))
    Y = dataset.Y[:, np.isin(dataset.tags, tags)]
    blocks = feature_table.blocks(dataset.features)
    fitted = create(learner, seed).fit(
        [bag.features for bag in dataset.bags],
        Y,
        groups=dataset.groups,
        blocks=blocks,
        prior=names.name_prior(tags, blocks["siglip"], weights) if "siglip" in blocks else None,
    )
    held_out = fitted.held_out_proba_
    figures = [
        {"examples": each.examples}
        | {name: _figure(getattr(each, name)) for name in ("precision", "recall", "ap")}
        for each in tag_figures(tags, Y, held_out, held_out >= fitted.thresholds_)
    ]
    return Model(
        tags,
        dataset.features,
        feature_table.fingerprint(dataset.features),
        learner,
        fitted.predictor_,
        seed,
        figures,
    )


def _learnable(tags: Sequence[str], examples: Mapping[str, int], videos: int) -> list[str]:
    """The tags with enough videos that have them and some that do not; the others are named."""
    rare = [tag for tag in tags if examples[tag] < MIN_EXAMPLES]
    everywhere = [tag for tag in tags if MIN_EXAMPLES <= examples[tag] == videos]
    if rare:
        log.warning("Left out, with fewer than %d examples: %s.", MIN_EXAMPLES, some(rare, 50, quoted))
    if everywhere:
        log.warning("Left out, because every video has it: %s.", some(everywhere, 50, quoted))
    if usable := [tag for tag in tags if MIN_EXAMPLES <= examples[tag] < videos]:
        return usable
    raise VidtagError(
        f"No tag can be learned. A tag needs at least {MIN_EXAMPLES} videos that have it, and one that does "
        'not. To tag without examples, use `vidtag tag --tags "a,b"`.'
    )


def _examples(dataset: Dataset, videos: Sequence[LabelledVideo]) -> dict[str, dict[str, Any]]:
    """What the review page needs to hand the user's labels back, together with new ones."""
    tags = {video.path: video.tags for video in videos}
    sizes = np.bincount(dataset.groups)
    examples: dict[str, dict[str, Any]] = {}
    for path, bag, group in zip(dataset.paths, dataset.bags, dataset.groups.tolist(), strict=True):
        example = examples.setdefault(bag.digest, {"tags": [], "group": group if sizes[group] > 1 else None})
        example["tags"] += [tag for tag in tags[path] if tag not in example["tags"]]
    return examples


def _groups(videos: Sequence[LabelledVideo], bags: Sequence[Bag]) -> np.ndarray:
    related = DisjointSet(bag.digest for bag in bags)
    first: dict[str, str] = {}
    for video, bag in zip(videos, bags, strict=True):
        if video.group:
            related.merge(bag.digest, first.setdefault(video.group, bag.digest))
    numbers: dict[str, int] = {}
    return np.array([numbers.setdefault(related[bag.digest], len(numbers)) for bag in bags])


def _figure(value: float) -> float | None:
    return None if math.isnan(value) else round(value, 4)
