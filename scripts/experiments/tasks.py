"""The data sets, as training and test bags, and videos spliced from them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np

from vidtag import features
from vidtag.decision.folds import make_folds
from vidtag.extraction.settings import Resources
from vidtag.jobs.dataset import gather
from vidtag.labels import read_labels
from vidtag.learners.cross_fitting import TrainingSet

BINARY = ("musk1", "musk2", "elephant", "fox", "tiger")
MULTI_LABEL = ("birds", "scene", "reuters")
VIDEOS = ("ucf", "msrvtt", "kinetics")
FOLDS = dict.fromkeys(BINARY, 10) | dict.fromkeys(MULTI_LABEL, 4) | {"kinetics": 2}

FrameTags = list[np.ndarray]
"""(n_i, tags) for each bag."""


@dataclass(frozen=True, eq=False)
class Task:
    train: TrainingSet
    test: TrainingSet
    embedding: bool = False
    frame_tags: FrameTags | None = None
    """Of the training bags, where they are known."""


def load(data: Path, name: str, spec: str) -> list[Task]:
    """One task for each fold, or for a set's own split. `spec` names the features of videos."""
    embedding = name in VIDEOS and not set(features.parse(spec)) <= set(features.CLASSIC)
    if name not in FOLDS:
        return [Task(*(_videos(data / name, table, spec) for table in ("train.csv", "test.csv")), embedding)]
    whole = (
        _videos(data / name, "train.csv", spec) if name in VIDEOS else _arrays(data / "mil" / f"{name}.npz")
    )
    folds = make_folds(whole.Y == 1, whole.groups, FOLDS[name], 0)
    # A quarter of the two large sets is test enough.
    return [
        Task(*map(whole.subset, fold), embedding) for fold in (folds[:1] if len(whole.Y) > 1000 else folds)
    ]


def _arrays(path: Path) -> TrainingSet:
    with np.load(path) as arrays:
        X, owners, Y = arrays["X"], arrays["bag"], arrays["Y"].astype(float)
    return TrainingSet([X[owners == bag] for bag in range(len(Y))], Y, np.arange(len(Y)))


@cache
def _videos(folder: Path, table: str, spec: str) -> TrainingSet:
    labels, chosen = read_labels(folder / "videos", folder / table), features.choose(spec)
    dataset = gather(replace(labels, tags=sorted(labels.tags)), chosen, Resources())
    bags = [np.hstack([bag.tracks[name].vectors for name in chosen.keyframe_names]) for bag in dataset.bags]
    return TrainingSet(bags, dataset.Y.astype(float), dataset.groups)


def splice(
    videos: TrainingSet, lengths: Sequence[int | None], rng: np.random.Generator
) -> tuple[TrainingSet, FrameTags]:
    """Join videos at random, each used once. A frame has the tags of the video that it came from.

    `lengths` has the number of keyframes taken for each part, or None for all. Whole groups are put together,
    and their spliced videos are a group again, so that no source ends up on both sides of a fold.
    """
    members = [rng.permutation(np.flatnonzero(videos.groups == group)) for group in np.unique(videos.groups)]
    members = sorted((members[i] for i in rng.permutation(len(members))), key=len, reverse=True)
    bags, frame_tags, groups = [], [], []
    for first in range(0, len(members) - len(lengths) + 1, len(lengths)):
        for sources in zip(*members[first : first + len(lengths)], strict=False):
            parts = [rng.permutation(videos.bags[i])[:n] for i, n in zip(sources, lengths, strict=True)]
            bags.append(np.concatenate(parts))
            frame_tags.append(np.repeat(videos.Y[list(sources)], [len(part) for part in parts], axis=0))
            groups.append(first)
    return TrainingSet(
        bags, np.array([tags.max(axis=0) for tags in frame_tags]), np.array(groups)
    ), frame_tags


def lengthen(
    videos: TrainingSet, tags: np.ndarray, others: list[np.ndarray], parts: int, rng: np.random.Generator
) -> tuple[TrainingSet, FrameTags]:
    """Videos of `parts` clips, of which one has one of `tags`. There are as many as the other clips fill.

    These come from the videos without any of the tags, one a group, and from `others`. Each is used once.
    """
    fillers = one_a_group(videos.subset(np.flatnonzero(~videos.Y[:, tags].any(axis=1)))) + others
    each = len(fillers) // (parts - 1) // len(tags)
    chosen = videos.subset(
        np.concatenate([rng.permutation(np.flatnonzero(y))[:each] for y in videos.Y.T[tags]])
    )
    order = rng.permutation(len(fillers))[: (parts - 1) * len(chosen.bags)].reshape(-1, parts - 1)
    bags = [
        np.vstack([own, *(fillers[i] for i in rest)]) for own, rest in zip(chosen.bags, order, strict=True)
    ]
    Y = chosen.Y[:, tags]
    frame_tags = [
        np.outer(np.arange(len(bag)) < n, y) for bag, n, y in zip(bags, chosen.sizes, Y, strict=True)
    ]
    return TrainingSet(bags, Y, chosen.groups), frame_tags


def one_a_group(videos: TrainingSet) -> list[np.ndarray]:
    return videos.subset(np.unique(videos.groups, return_index=True)[1]).bags


def by_frame_tags(videos: TrainingSet, frame_tags: FrameTags) -> TrainingSet:
    """Split each video into bags of frames with the same tags, so that a frame-level learner sees those."""
    bags, Y, groups = [], [], []
    for bag, tags, group in zip(videos.bags, frame_tags, videos.groups, strict=True):
        for row in np.unique(tags, axis=0):
            bags.append(bag[(tags == row).all(axis=1)])
            Y.append(row)
            groups.append(group)
    return TrainingSet(bags, np.array(Y, float), np.array(groups))
