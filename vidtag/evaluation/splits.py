"""Which videos train and which are scored. A group, and so a duplicate file, is never on both sides."""

from dataclasses import replace
from itertools import compress

import numpy as np

from vidtag.errors import VidtagError
from vidtag.jobs.dataset import Dataset
from vidtag.jobs.train import has_enough
from vidtag.learners import MIN_EXAMPLES
from vidtag.learners.folds import Fold, make_folds

NEEDS = (
    f"Apart from the videos being scored and their groups, a tag needs {MIN_EXAMPLES} videos that have it "
    "and one that does not."
)


def given_split(dataset: Dataset) -> Fold:
    """The test rows as they are, and for training all other rows that share no group with them."""
    test = np.array([split == "test" for split in dataset.splits])
    if not test.any():
        raise VidtagError("No video of the test split could be read, so there is nothing to score.")
    train = ~np.isin(dataset.groups, dataset.groups[test])
    require_training(train)
    return np.flatnonzero(train), np.flatnonzero(test)


def cross_validation(dataset: Dataset, folds: int, seed: int) -> list[Fold]:
    """Folds that score every video once; fewer than asked for if there are fewer groups."""
    if made := make_folds(dataset.Y, dataset.groups, folds, seed):
        return made
    raise VidtagError(
        "Cannot cross-validate: all videos are in one group or are copies of one file. "
        "Add videos from other groups, or choose another --group-column."
    )


def with_learnable_tags(dataset: Dataset, folds: list[Fold]) -> Dataset:
    """Keep the tags that every fold can learn, so that the folds measure the same thing."""
    learnable = np.ones(len(dataset.tags), bool)
    for train, _ in folds:
        learnable &= [has_enough(examples, len(train)) for examples in dataset.Y[train].sum(axis=0)]
    tags = require_tags(list(compress(dataset.tags, learnable)))
    return replace(dataset, tags=tags, Y=dataset.Y[:, learnable])


def require_training(train: np.ndarray) -> None:
    if not train.any():
        raise VidtagError(
            "No video is left to train on: each is in the test split, or is a copy of one or in its group. "
            "Mark other videos 'train', remove the split column to cross-validate, or give --model."
        )


def require_tags(tags: list[str]) -> list[str]:
    if not tags:
        raise VidtagError(f"No tag can be evaluated. {NEEDS} Label more videos.")
    return tags
