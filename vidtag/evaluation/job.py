"""From labelled videos to an evaluation: of a saved model, or of learners trained on the spot."""

import logging
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Unpack

import numpy as np
from tqdm import tqdm

from vidtag import defaults
from vidtag import features as feature_table
from vidtag.errors import VidtagError
from vidtag.evaluation import splits
from vidtag.evaluation.predictions import predict
from vidtag.evaluation.results import Evaluation
from vidtag.evaluation.summary import summarise
from vidtag.extraction import ResourceOptions, Resources
from vidtag.jobs.dataset import gather
from vidtag.jobs.train import fit
from vidtag.labels import Labels, read_labels
from vidtag.learners import MIN_EXAMPLES, create
from vidtag.model import Model, load
from vidtag.text import count, quoted, some, tag_key

log = logging.getLogger(__name__)


def evaluate(
    videos: str | os.PathLike,
    tags: str | os.PathLike | None = None,
    *,
    model: Model | str | os.PathLike | None = None,
    features: str = defaults.FEATURES,
    learners: str | Sequence[str] = (defaults.LEARNER,),
    folds: int = 5,
    seed: int = 0,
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
    if model is None:
        return _compare(
            labels, feature_table.choose(features, resources.weights), names, folds, seed, resources
        )
    return _score(labels, model if isinstance(model, Model) else load(model), seed, resources)


def _score(labels: Labels, model: Model, seed: int, resources: Resources) -> Evaluation:
    notes = _Notes()
    known, labelled = set(map(tag_key, model.tags)), set(map(tag_key, labels.tags))
    shared = [tag for tag in labels.tags if tag_key(tag) in known]
    if not shared:
        raise VidtagError(
            f"The model's tags ({_listed(model.tags)}) are not among the labels ({_listed(labels.tags)}). "
            "Spell them alike, or leave out --model to cross-validate."
        )
    if unknown := [tag for tag in labels.tags if tag_key(tag) not in known]:
        notes.add(f"Not scored, because the model does not have them: {_listed(unknown)}.")
    if unused := [tag for tag in model.tags if tag_key(tag) not in labelled]:
        notes.add(f"Not scored, because no video is labelled with them: {_listed(unused)}.")

    features = model.feature_set(resources.weights)
    test = [video for video in labels.videos if video.split == "test"]
    dataset = gather(
        replace(labels, videos=test or labels.videos, tags=shared), features, resources, thumbnails=True
    )
    method = f"Scored the model on {count(len(dataset.bags), 'video')}{' of the test split' * bool(test)}"
    trained_on = set(model.trained_on)
    if seen := sum(bag.digest in trained_on for bag in dataset.bags):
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
    found = {model.learner: predict(dataset, [(model, rows)])}
    return summarise(dataset, found, [rows], seed, method, notes)


def _compare(
    labels: Labels,
    features: feature_table.FeatureSet,
    learners: list[str],
    n_folds: int,
    seed: int,
    resources: Resources,
) -> Evaluation:
    notes = _Notes()
    has_split = any(video.split == "test" for video in labels.videos)
    splits.require_training(np.array([video.split != "test" for video in labels.videos]))
    examples = Counter(tag for video in labels.videos for tag in video.tags)
    needed = MIN_EXAMPLES if has_split else MIN_EXAMPLES + 1
    common = splits.require_tags([tag for tag in labels.tags if examples[tag] >= needed])
    dataset = gather(replace(labels, tags=common), features, resources, thumbnails=True)

    if has_split:
        train, test = splits.given_split(dataset)
        folds = [(train, test)]
        method = f"Trained on {count(len(train), 'video')} and scored on the {len(test):,} of the test split"
        if leaking := len(dataset.bags) - len(train) - len(test):
            notes.add(
                f"Left {count(leaking, 'video')} out of training: copies of test videos or in their groups."
            )
    else:
        folds = splits.cross_validation(dataset, n_folds, seed)
        method = f"Cross-validated on {count(len(dataset.bags), 'video')} in {len(folds)} folds"
        if (groups := len(set(dataset.groups))) < len(dataset.bags):
            method += f", keeping each of {groups:,} groups together"
    dataset = splits.with_learnable_tags(dataset, folds)
    kept = set(dataset.tags)
    if left_out := [tag for tag in labels.tags if tag not in kept]:
        notes.add(f"Not scored: {_listed(left_out)}. {splits.NEEDS}")

    # The scored videos keep the dataset's order, so a sorted search finds each fold's among them.
    scored = np.sort(np.concatenate([test for _, test in folds]))
    parts = [np.searchsorted(scored, test) for _, test in folds]
    tested, found = dataset.subset(scored), {}
    for learner in learners:
        rounds = tqdm(folds, learner, leave=False, unit="fold", disable=None if resources.progress else True)
        models = (fit(dataset.subset(train), learner, seed) for train, _ in rounds)
        found[learner] = predict(tested, zip(models, parts, strict=True))
    return summarise(tested, found, parts, seed, method, notes)


def _listed(names: Sequence[str]) -> str:
    return some(names, 20, quoted)


class _Notes(list[str]):
    """Warnings that belong in the report too."""

    def add(self, note: str) -> None:
        log.warning("%s", note)
        self.append(note)
