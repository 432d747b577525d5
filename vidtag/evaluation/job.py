"""From labelled videos to an evaluation: of a saved model, or of learners trained on the spot."""

import logging
import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Unpack

import numpy as np
from tqdm import tqdm

from vidtag import defaults
from vidtag.decision.folds import Fold, make_folds
from vidtag.errors import VidtagError
from vidtag.evaluation.results import Evaluation, Predictions
from vidtag.extraction.settings import ResourceOptions, Resources
from vidtag.features import FeatureSet, choose
from vidtag.jobs.dataset import Dataset, Examples, examples, gather
from vidtag.jobs.train import fit, special_tags
from vidtag.labels import Labels, Source, read_labels
from vidtag.learners import create
from vidtag.model import Model, load
from vidtag.tag_names import is_blank_word
from vidtag.text import count, quoted, some, tag_key

log = logging.getLogger(__name__)

_NO_TRAINING = (
    "No video is left to train on: each is in the test split, or is a copy of one or in its group. "
    "Mark other videos 'train', remove the split column to cross-validate, or give --model."
)
_NO_TAGS = "No tag can be evaluated: each has too few examples outside the videos being scored. Label more."


class _Notes(list[str]):
    """Warnings that belong in the report too."""

    def add(self, note: str) -> None:
        log.warning("%s", note)
        self.append(note)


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
        create(name, seed)  # refuses a bad name or seed
    if folds < 2:
        raise VidtagError(f"Cross-validation needs 2 folds or more, not {folds}.")
    labels = read_labels(
        videos, tags, file_column=file_column, tag_columns=tag_columns, group_column=group_column
    )
    log.info("Read %s", labels.description)
    if model is not None:
        return _score(labels, model if isinstance(model, Model) else load(model), seed, resources)
    chosen = choose(features, resources.weights)
    return _compare(labels, chosen, names, folds, seed, blank, descriptions, resources)


def _score(labels: Labels, model: Model, seed: int, resources: Resources) -> Evaluation:
    notes = _Notes()
    learned, labelled = set(map(tag_key, model.tags)), set(map(tag_key, labels.tags))
    if not (shared := [tag for tag in labels.tags if tag_key(tag) in learned]):
        raise VidtagError(
            f"The model's tags ({_listed(model.tags)}) are not among the labels ({_listed(labels.tags)}). "
            "Spell them alike, or leave out --model to cross-validate."
        )
    unknown = [tag for tag in labels.tags if tag_key(tag) not in learned]
    blanks = [tag for tag in shared if model.blank and tag_key(tag) == tag_key(model.blank)]
    if blanks:  # other words for the model's blank tag count as that tag
        blanks += filter(is_blank_word, unknown)
    if unknown := [tag for tag in unknown if tag not in blanks]:
        notes.add(f"Not scored, because the model does not have them: {_listed(unknown)}.")
    if unused := [tag for tag in model.tags if tag_key(tag) not in labelled]:
        notes.add(f"Not scored, because no video is labelled with them: {_listed(unused)}.")

    test = [video for video in labels.videos if video.split == "test"]
    scored = replace(labels, videos=test or labels.videos)
    dataset = gather(scored, model.feature_set(resources.weights), resources, thumbnails=True)
    method = f"Scored the model on {count(len(dataset.bags), 'video')}"
    if test:
        method += " of the test split"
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
    scored_rows = examples(dataset, blanks).only(shared)
    rows = np.arange(len(scored_rows.bags))
    found = {model.learner: Predictions(scored_rows).add(model, rows)}
    return _summary(found, {}, [rows], seed, method, notes)


def _compare(
    labels: Labels,
    features: FeatureSet,
    learners: list[str],
    n_folds: int,
    seed: int,
    blank: str | None,
    descriptions: Mapping[str, str] | None,
    resources: Resources,
) -> Evaluation:
    """Train as `train` does, and score the examples that it would make of the other videos."""
    notes = _Notes()
    if not (training := [video for video in labels.videos if video.split != "test"]):
        raise VidtagError(_NO_TRAINING)
    described, blanks = special_tags(labels.tags, training, features, blank, descriptions)
    if strays := [tag for tag in described if tag not in labels.tags]:
        notes.add(f"Not scored, because no video is labelled with them: {_listed(strays)}.")
    # One example is scored and another trains, unless the tag's name can stand in for that one.
    counts = Counter(tag for video in labels.videos for tag in video.tags)
    wanted = [tag for tag in labels.tags if tag not in blanks[1:]]
    usable = [tag for tag in wanted if counts[tag] >= (1 if features.words else 2) or tag in blanks]
    if set(usable) <= set(blanks):
        raise VidtagError(_NO_TAGS)
    dataset = gather(labels, features, resources, thumbnails=True)
    scored = examples(dataset, blanks).only(usable)
    if len(training) < len(labels.videos):
        folds, method = _split(dataset, scored, notes)
    else:
        folds, method = _folds(dataset, scored, blanks, n_folds, seed)

    found, last = {learner: Predictions(scored) for learner in learners}, {}
    for learner in learners:
        bar = tqdm(folds, learner, leave=False, unit="fold", disable=None if resources.progress else True)
        for rows, test in bar:
            part = dataset.subset(np.unique(scored.owners[rows]))
            with _muted(logging.getLogger(fit.__module__)):  # The report says once what each fold would.
                model = fit(part, learner, seed, blank=next(iter(blanks), None), descriptions=described)
            found[learner].add(model, test)
            last[learner] = model, rows
    return _summary(found, last, [test for _, test in folds], seed, method, notes, wanted)


def _split(dataset: Dataset, scored: Examples, notes: _Notes) -> tuple[list[Fold], str]:
    """The user's split as one fold, and a sentence about it. A test video's group does not train."""
    is_test = np.array([split == "test" for split in dataset.splits])
    trains = ~np.isin(dataset.groups, dataset.groups[is_test])
    if not is_test.any():
        raise VidtagError("No video of the test split could be read, so there is nothing to score.")
    if not trains.any():
        raise VidtagError(_NO_TRAINING)
    if leaks := int((~trains & ~is_test).sum()):
        notes.add(f"Left {count(leaks, 'video')} out of training: copies of test videos or in their groups.")
    trained, tested = int(trains.sum()), int(is_test.sum())
    method = f"Trained on {count(trained, 'video')} and scored on the {tested:,} of the test split"
    return [(np.flatnonzero(trains[scored.owners]), np.flatnonzero(is_test[scored.owners]))], method


def _folds(
    dataset: Dataset, scored: Examples, blanks: list[str], n_folds: int, seed: int
) -> tuple[list[Fold], str]:
    """The folds that `train` makes too, and a sentence about them."""
    Y = scored.Y[:, [tag not in blanks for tag in scored.tags]]
    if not (folds := make_folds(Y, scored.groups, n_folds, seed)):
        raise VidtagError(
            "Cannot cross-validate: all videos are in one group or are copies of one file. "
            "Add videos from other groups, or choose another --group-column."
        )
    method = f"Cross-validated on {count(len(dataset.bags), 'video')} in {len(folds)} folds"
    if (groups := len(set(dataset.groups))) < len(dataset.bags):
        method += f", keeping each of {groups:,} groups together"
    return folds, method


def _summary(
    found: dict[str, Predictions],
    trained: dict[str, tuple[Model, np.ndarray]],
    tested: list[np.ndarray],
    seed: int,
    method: str,
    notes: _Notes,
    wanted: Sequence[str] = (),
) -> Evaluation:
    """`found` holds each learner's predictions, and `trained` its last model with the rows it learned from.

    `tested` is the rows of each fold. Only tags that every fold's model has are scored.
    """
    dataset, rows = next(iter(found.values())).dataset, np.sort(np.concatenate(tested))
    if not len(rows):
        raise VidtagError("Nothing is known of the videos to score: all of their labels are '?'.")
    columns = np.flatnonzero(~np.isnan(sum(each.proba[rows].sum(axis=0) for each in found.values())))
    if not (tags := [dataset.tags[column] for column in columns]):
        raise VidtagError(_NO_TAGS)
    if left_out := sorted(set(wanted) - set(tags), key=tag_key):
        notes.add(f"Not scored, because some fold has too few examples to learn them: {_listed(left_out)}.")
    results = [each.result(learner, rows, columns, seed) for learner, each in found.items()]
    best = max(results, key=lambda result: result.measures["mAP"].mean)
    shown = found[best.learner]
    if trained:
        model, training = trained[best.learner]
        shown = Predictions(dataset).add(model, training[dataset.Y[training].any(axis=1)])
    block = np.ix_(rows, columns)
    if any(dataset.videos[row].ranges for row in rows):
        method += ". Each time range, and each stretch between two, is scored as a video of its own"
    elif unknown := int((~dataset.known[block]).sum()):
        method += f". No figure counts the {count(unknown, 'unknown label')}"
    offered = " to choose from" if trained and dataset.features.optional else ""
    return Evaluation(
        method=f"{method}. Features{offered}: {'+'.join(dataset.features.names)}.",
        folds=len(tested),
        features=dataset.features.names,
        tags=tags,
        paths=[dataset.videos[row].path for row in rows],
        Y=dataset.Y[block],
        known=dataset.known[block],
        results=results,
        best=best,
        suspects=found[best.learner].suspects(columns),
        critical={dataset.tags[column]: shown.critical(column) for column in columns.tolist()},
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
