"""From labelled videos to a model."""

import logging
import math
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from vidtag import defaults, names
from vidtag import features as feature_table
from vidtag.errors import VidtagError
from vidtag.extraction import ResourceOptions, Resources
from vidtag.jobs.dataset import Dataset, gather
from vidtag.labels import LabelledVideo, Labels, read_labels
from vidtag.learners import MIN_EXAMPLES, create
from vidtag.measures import tag_figures
from vidtag.model import Model
from vidtag.text import quoted, some

log = logging.getLogger(__name__)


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
        videos, tags, file_column=file_column, tag_columns=tag_columns, group_column=group_column
    )
    return train_on(labels, features, learner, seed, Resources(**options))


def train_on(labels: Labels, features: str, learner: str, seed: int, resources: Resources) -> Model:
    """Train on labels that have been read. Whatever can be refused is refused before a video is decoded."""
    chosen = feature_table.choose(features, resources.weights)
    create(learner, seed)
    training = [video for video in labels.videos if video.split != "test"]
    if held_back := len(labels.videos) - len(training):
        log.info("Left %d videos of the test split for `vidtag evaluate`.", held_back)
    usable = _learnable(labels.tags, Counter(tag for video in training for tag in video.tags), len(training))
    dataset = gather(replace(labels, videos=training, tags=usable), chosen, resources)
    model = fit(dataset, learner, seed)
    return replace(model, trained_on=_examples(dataset, training), unread=[str(p) for p, _ in dataset.failed])


def fit(dataset: Dataset, learner: str = defaults.LEARNER, seed: int = 0) -> Model:
    """Train on a whole dataset, less the tags that cannot be learned from it."""
    examples = dict(zip(dataset.tags, dataset.Y.sum(axis=0), strict=True))
    tags = _learnable(dataset.tags, examples, len(dataset.bags))
    Y = dataset.Y[:, np.isin(dataset.tags, tags)]
    blocks = feature_table.blocks(dataset.features.names)
    fitted = create(learner, seed).fit(
        [np.hstack([bag.tracks[name].vectors for name in blocks]) for bag in dataset.bags],
        Y,
        groups=dataset.groups,
        blocks=blocks,
        prior=names.name_prior(tags, blocks["siglip"], dataset.features.weights)
        if "siglip" in blocks
        else None,
    )
    held_out = fitted.held_out_proba_
    figures = [
        {"examples": each.examples}
        | {name: _figure(getattr(each, name)) for name in ("precision", "recall", "ap")}
        for each in tag_figures(tags, Y, held_out, held_out >= fitted.thresholds_)
    ]
    return Model(
        tags,
        dataset.features.names,
        "+".join(dataset.features.fingerprints.values()),
        learner,
        fitted.predictor_,
        seed,
        figures,
    )


def has_enough(examples: int, videos: int) -> bool:
    """Whether a tag that `examples` of the training `videos` have can be learned."""
    return MIN_EXAMPLES <= examples < videos


def _learnable(tags: Sequence[str], examples: Mapping[str, int], videos: int) -> list[str]:
    """The tags with enough videos that have them and some that do not; the others are named."""
    rare = [tag for tag in tags if examples[tag] < MIN_EXAMPLES]
    everywhere = [tag for tag in tags if MIN_EXAMPLES <= examples[tag] == videos]
    if rare:
        log.warning("Left out, with fewer than %d examples: %s.", MIN_EXAMPLES, some(rare, 50, quoted))
    if everywhere:
        log.warning("Left out, because every video has it: %s.", some(everywhere, 50, quoted))
    if usable := [tag for tag in tags if has_enough(examples[tag], videos)]:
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


def _figure(value: float) -> float | None:
    return None if math.isnan(value) else round(value, 4)
