"""The data sets, as training and test bags."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np

from vidtag import features
from vidtag.extraction import Resources
from vidtag.jobs.dataset import gather
from vidtag.labels import read_labels
from vidtag.learners.folds import TrainingSet, make_folds

BINARY = ("musk1", "musk2", "elephant", "fox", "tiger")
MULTI_LABEL = ("birds", "scene", "reuters")
VIDEOS = ("ucf", "msrvtt")
FOLDS = dict.fromkeys(BINARY, 10) | dict.fromkeys(MULTI_LABEL, 4)


@dataclass(frozen=True)
class Task:
    train: TrainingSet
    test: TrainingSet
    blocks: dict[str, slice] | None = None


def load(data: Path, name: str, spec: str, seed: int) -> list[Task]:
    """One task for each fold. The video sets have their own split, and `spec` names their features."""
    if name in VIDEOS:
        names = features.parse(spec)
        train, test = (_videos(data / name, table, names) for table in ("train.csv", "test.csv"))
        return [Task(train, test, features.blocks(names))]
    with np.load(data / "mil" / f"{name}.npz") as arrays:
        X, owners, Y = arrays["X"], arrays["bag"], arrays["Y"].astype(bool)
    whole = TrainingSet([X[owners == bag] for bag in range(len(Y))], Y, np.arange(len(Y)))
    folds = make_folds(Y, whole.groups, FOLDS[name], seed)
    # A quarter of the two large sets is test enough.
    return [Task(*map(whole.subset, fold)) for fold in (folds[:1] if len(Y) > 1000 else folds)]


@cache
def _videos(folder: Path, table: str, names: tuple[str, ...]) -> TrainingSet:
    labels = read_labels(folder / "videos", folder / table)
    dataset = gather(replace(labels, tags=sorted(labels.tags)), names, Resources())
    return TrainingSet([bag.features for bag in dataset.bags], dataset.Y, dataset.groups)


def splice(
    videos: TrainingSet, lengths: Sequence[int | None], rng: np.random.Generator
) -> tuple[TrainingSet, list[np.ndarray]]:
    """Join videos at random, each used once. Also gives every frame's tags: those of the video it came from.

    `lengths` has the number of keyframes taken for each part, or None for all.
    """
    order = rng.permutation(len(videos.bags))
    bags, frame_tags = [], []
    for sources in order[: len(order) - len(order) % len(lengths)].reshape(-1, len(lengths)):
        parts = [rng.permutation(videos.bags[i])[:length] for i, length in zip(sources, lengths, strict=True)]
        bags.append(np.concatenate(parts))
        frame_tags.append(np.repeat(videos.Y[sources], [len(part) for part in parts], axis=0))
    Y = np.array([tags.any(axis=0) for tags in frame_tags])
    return TrainingSet(bags, Y, np.arange(len(bags))), frame_tags


def by_frame_tags(videos: TrainingSet, frame_tags: Sequence[np.ndarray]) -> TrainingSet:
    """Split each video into bags of frames with the same tags, so that a frame-level learner sees those."""
    bags, Y, groups = [], [], []
    for bag, tags, group in zip(videos.bags, frame_tags, videos.groups, strict=True):
        for row in np.unique(tags, axis=0):
            bags.append(bag[(tags == row).all(axis=1)])
            Y.append(row)
            groups.append(group)
    return TrainingSet(bags, np.array(Y), np.array(groups))
