"""From labelled videos to an evaluation: of a saved model, or of learners trained on the spot."""

import logging
import os
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Unpack

import numpy as np
from tqdm import tqdm

from vidtag import defaults
from vidtag.decision.folds import make_folds
from vidtag.errors import VidtagError
from vidtag.evaluation.results import Evaluation, Predictions
from vidtag.extraction import ResourceOptions, Resources
from vidtag.features import FeatureSet, choose
from vidtag.jobs.dataset import Dataset, gather
from vidtag.jobs.train import fit
from vidtag.labels import Labels, Source, read_labels
from vidtag.learners import create
from vidtag.model import Model, load
from vidtag.text import count, quoted, some, tag_key

log = logging.getLogger(__name__)

_NO_TRAINING = (
    "No video is left to train on: each is in the test split, or is a copy of one or in its group. "
    "Mark other videos 'train', remove the split column to cross-validate, or give --model."
)
_NO_TAGS = "No tag can be evaluated: each has too few examples outside the videos being scored. Label more."


def evaluate(
    videos: Source,
    tags: Source | None = None,
    *,
    model: Model | str | os.PathLike | None = None,
    features: str | None = None,
    learners: str | Sequence[str] = (defaults.LEARNER,),
    folds: int = 5,
    seed: int = 0,
    blank: str | None = None,
    descriptions: Mapping[str, str] | None = None,
    file_column: str | None = None,
    tag_columns: Sequence[str] = (),
    group_column: str | None = None,
    **options: Unpack[ResourceOptions],
) -> Evaluation:
    """Score `model` on labelled videos or, without one, compare `learners` on `features`.

    If some videos are marked as the test split, only they are scored. Otherwise a model is scored on all,
    and learners are cross-validated. Whatever can be refused is refused before a video is decoded.
    """
    resources = Resources(**options)
    names = list(dict.fromkeys([learners] if isinstance(learners, str) else learners))
    if not names:
        raise VidtagError(f"Name at least one learner, such as {defaults.LEARNER}.")
    for name in names:
        create(name, seed)
    if folds < 2:
        raise VidtagError(f"Cross-validation needs 2 folds or more, not {folds}.")
    labels = read_labels(
        videos, tags, file_column=file_column, tag_columns=tag_columns, group_column=group_column
    )
    log.info("Read %s", labels.description)
    if model is not None:
        return _score(labels, model if isinstance(model, Model) else load(model), seed, resources)

    def train(dataset: Dataset, learner: str) -> Model:
        with _muted(logging.getLogger(fit.__module__)):  # The report says once what each fold would.
            return fit(dataset, learner, seed, blank=blank, descriptions=descriptions)

    return _compare(labels, choose(features, resources.weights), train, names, folds, seed, resources)


def _score(labels: Labels, model: Model, seed: int, resources: Resources) -> Evaluation:
    notes = _Notes()
    learned, labelled = set(map(tag_key, model.tags)), set(map(tag_key, labels.tags))
    if not (shared := [tag for tag in labels.tags if tag_key(tag) in learned]):
        raise VidtagError(
            f"The model's tags ({_listed(model.tags)}) are not among the labels ({_listed(labels.tags)}). "
            "Spell them alike, or leave out --model to cross-validate."
        )
    if unknown := [tag for tag in labels.tags if tag_key(tag) not in learned]:
        notes.add(f"Not scored, because the model does not have them: {_listed(unknown)}.")
    if unused := [tag for tag in model.tags if tag_key(tag) not in labelled]:
        notes.add(f"Not scored, because no video is labelled with them: {_listed(unused)}.")

    test = [video for video in labels.videos if video.split == "test"]
    scored = replace(labels, videos=test or labels.videos, tags=shared)
    dataset = gather(scored, model.feature_set(resources.weights), resources, thumbnails=True)
    method = f"Scored the model on {count(len(dataset.bags), 'video')}{' of the test split' * bool(test)}"
    if seen := sum(bag.digest in model.trained_on for bag in dataset.bags):
        method += f", {seen:,} of them from its own training set"
        notes.add(
            f"The model was trained on {seen:,} of these videos, so the figures are too good. "
            "Score it on other videos, or leave out --model to cross-validate."
        )
    training_groups = {video.group for video in labels.videos if video.group and video.split != "test"}
    if related := sorted(training_groups & {video.group for video in test}):
        notes.add(
            f"These groups are on both sides of the split: {_listed(related)}. "
            "If the model learned from them, the figures are too good."
        )
    rows = np.arange(len(dataset.bags))
    return _summary({model.learner: Predictions(dataset).add(model, rows)}, {}, [rows], seed, method, notes)


def _compare(
    labels: Labels,
    features: FeatureSet,
    train: Callable[[Dataset, str], Model],
    learners: list[str],
    n_folds: int,
    seed: int,
    resources: Resources,
) -> Evaluation:
    """A group, and so a duplicate file, is never on both sides of a fold."""
    notes = _Notes()
    if all(video.split == "test" for video in labels.videos):
        raise VidtagError(_NO_TRAINING)
    # One example is scored and another trains, unless the tag's name can stand in for that one.
    examples = Counter(tag for video in labels.videos for tag in video.tags)
    if not (usable := [tag for tag in labels.tags if examples[tag] >= (1 if features.words else 2)]):
        raise VidtagError(_NO_TAGS)
    dataset = gather(replace(labels, tags=usable), features, resources, thumbnails=True)

    if any(video.split == "test" for video in labels.videos):
        is_test = np.array([split == "test" for split in dataset.splits])
        folds = [(np.flatnonzero(~np.isin(dataset.groups, dataset.groups[is_test])), np.flatnonzero(is_test))]
        trained, tested = map(len, folds[0])
        if not tested:
            raise VidtagError("No video of the test split could be read, so there is nothing to score.")
        if not trained:
            raise VidtagError(_NO_TRAINING)
        method = f"Trained on {count(trained, 'video')} and scored on the {tested:,} of the test split"
        if leaks := len(dataset.bags) - trained - tested:
            notes.add(
                f"Left {count(leaks, 'video')} out of training: copies of test videos or in their groups."
            )
    elif folds := make_folds(dataset.Y, dataset.groups, n_folds, seed):
        method = f"Cross-validated on {count(len(dataset.bags), 'video')} in {len(folds)} folds"
        if (groups := len(set(dataset.groups))) < len(dataset.bags):
            method += f", keeping each of {groups:,} groups together"
    else:
        raise VidtagError(
            "Cannot cross-validate: all videos are in one group or are copies of one file. "
            "Add videos from other groups, or choose another --group-column."
        )

    found, last = {learner: Predictions(dataset) for learner in learners}, {}
    for learner in learners:
        for rows, test in tqdm(
            folds, learner, leave=False, unit="fold", disable=None if resources.progress else True
        ):
            last[learner] = train(dataset.subset(rows), learner), rows
            found[learner].add(last[learner][0], test)
    return _summary(found, last, [test for _, test in folds], seed, method, notes, labels.tags)


def _summary(
    found: dict[str, Predictions],
    trained: dict[str, tuple[Model, np.ndarray]],
    tested: list[np.ndarray],
    seed: int,
    method: str,
    notes: "_Notes",
    wanted: Sequence[str] = (),
) -> Evaluation:
    """`found` is by learner, as is `trained`: one of its models, and the rows that that one learned from.

    Only tags that every fold's model has are scored, so that the folds measure the same thing.
    """
    first, rows = next(iter(found.values())), np.sort(np.concatenate(tested))
    dataset = first.dataset
    columns = np.flatnonzero(~np.isnan(sum(each.proba[rows].sum(axis=0) for each in found.values())))
    if not (tags := [dataset.tags[column] for column in columns]):
        raise VidtagError(_NO_TAGS)
    if left_out := sorted(set(wanted) - set(tags), key=tag_key):
        notes.add(f"Not scored, because some fold has too few examples to learn them: {_listed(left_out)}.")
    results = [each.result(learner, rows, columns, seed) for learner, each in found.items()]
    best = max(results, key=lambda result: result.measures["mAP"].mean)
    examples = found[best.learner]
    if trained:
        model, training = trained[best.learner]
        examples = Predictions(dataset).add(model, training[dataset.Y[training].any(axis=1)])
    block = np.ix_(rows, columns)
    if unknown := int((~first.known[block]).sum()):
        method += f". No figure counts the {count(unknown, 'unknown label')}"
    return Evaluation(
        method=f"{method}. Features: {'+'.join(dataset.features.names)}.",
        folds=len(tested),
        features=dataset.features.names,
        tags=tags,
        paths=[dataset.videos[row].path for row in rows],
        Y=first.Y[block],
        known=first.known[block],
        results=results,
        best=best,
        suspects=found[best.learner].suspects(columns),
        critical={dataset.tags[column]: examples.critical(column) for column in columns.tolist()},
        is_saved_model=not trained,
        notes=list(notes),
        failed=dataset.failed,
    )


def _listed(names: Sequence[str]) -> str:
    return some(names, 20, quoted)


@contextmanager
def _muted(logger: logging.Logger) -> Iterator[None]:
    was, logger.disabled = logger.disabled, True
    try:
        yield
    finally:
        logger.disabled = was


class _Notes(list[str]):
    """Warnings that belong in the report too."""

    def add(self, note: str) -> None:
        log.warning("%s", note)
        self.append(note)
