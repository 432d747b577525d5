"""From labelled videos to a model."""

import logging
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from vidtag import defaults
from vidtag.decision import fitting, words
from vidtag.decision.moments import View
from vidtag.errors import VidtagError
from vidtag.extraction import ResourceOptions, Resources, digests
from vidtag.features import CLASSIC, FeatureSet, choose
from vidtag.jobs.dataset import Dataset, examples, gather
from vidtag.labels import LabelledVideo, Labels, Source, read_labels
from vidtag.learners import create
from vidtag.measures import tag_figures
from vidtag.model import HeldOut, Model, is_blank_word
from vidtag.segments import Said
from vidtag.text import quoted, some, tag_key

log = logging.getLogger(__name__)

MIN_EXAMPLES = 2
"""For features that read no words. With fewer, no example can be held out while another is learned from."""
_WORTH_NAMING = 0.25  # of a tag's evidence


def train(
    videos: Source,
    tags: Source | None = None,
    *,
    features: str | None = None,
    learner: str = defaults.LEARNER,
    seed: int = 0,
    blank: str | None = None,
    descriptions: Mapping[str, str] | None = None,
    file_column: str | None = None,
    tag_columns: Sequence[str] = (),
    group_column: str | None = None,
    **options: Unpack[ResourceOptions],
) -> Model:
    """Learn the tags of videos, from tag files, a dict or a DataFrame, or else from folder names."""
    labels = read_labels(
        videos, tags, file_column=file_column, tag_columns=tag_columns, group_column=group_column
    )
    return train_on(labels, features, learner, seed, Resources(**options), blank, descriptions)


def train_on(
    labels: Labels,
    features: str | None,
    learner: str,
    seed: int,
    resources: Resources,
    blank: str | None = None,
    descriptions: Mapping[str, str] | None = None,
) -> Model:
    """Train on labels that have been read. Whatever can be refused is refused before a video is decoded."""
    create(learner, seed)
    chosen = choose(features, resources.weights)
    training = [video for video in labels.videos if video.split != "test"]
    test = [video for video in labels.videos if video.split == "test"]
    if test:
        log.info("Left %d videos of the test split for `vidtag evaluate`.", len(test))
    _described(labels.tags, descriptions, chosen)
    blanks, counts = (
        _blanks(labels.tags, training, blank),
        Counter(t for video in training for t in video.tags),
    )
    if not chosen.words and not any(video.ranges for video in training):
        _require([t for t in labels.tags if MIN_EXAMPLES <= counts[t] < len(training) and t not in blanks])
    dataset = gather(replace(labels, videos=training), chosen, resources)
    model = fit(dataset, learner, seed, blank=blank, descriptions=descriptions)
    held_back = labels_by_digest(test, digests([video.path for video in test], resources), [None] * len(test))
    return replace(model, held_back=held_back, unread=[str(path) for path, _ in dataset.failed])


def fit(
    dataset: Dataset,
    learner: str = defaults.LEARNER,
    seed: int = 0,
    *,
    blank: str | None = None,
    descriptions: Mapping[str, str] | None = None,
) -> Model:
    """Train on a whole dataset. A described tag that it lacks is found by its description alone."""
    encoder, described = dataset.features.words, _described(dataset.tags, descriptions, dataset.features)
    blanks = _blanks(dataset.tags, dataset.videos, blank)
    parts, added = examples(dataset, blanks), [tag for tag in described if tag not in dataset.tags]
    if added:
        log.info("No video is labelled %s, so the description alone counts.", some(added, 50, quoted))
    Y, tags = (
        np.hstack([parts.Y, np.full((len(parts.Y), len(added)), np.nan)]),
        np.array([*dataset.tags, *added], object),
    )
    kept = ~np.isin(tags, blanks) & (True if encoder else _has_enough(tags, Y, blanks))
    learned = _require(tags[kept].tolist())
    if blanks:
        log.info("%s means none of the other tags. It is given when no other is.", some(blanks, 5, quoted))

    texts = [described.get(tag, tag) for tag in learned]
    fitted = fitting.fit(
        create(learner, seed),
        parts.tracks,
        Y[:, kept],
        dataset.groups[parts.videos],
        dataset.features.names,
        seed=seed,
        names=(dataset.features.word_tracks[0], words.read_names(encoder, texts)) if encoder else None,
        select=dataset.features.optional,
    )
    features = dataset.features.only(
        name for source in fitted.predictor.sources for name in source.view.names
    )
    labels, probabilities, thresholds = Y[:, kept], fitted.held_out, fitted.thresholds
    chosen = probabilities >= thresholds
    if blanks:
        labels = np.column_stack(
            [labels, np.where((Y[:, ~np.isin(tags, blanks)] == 1).any(axis=1), 0, 1 - labels.max(axis=1))]
        )
        probabilities = np.column_stack([probabilities, 1 - np.fmax.reduce(probabilities, axis=1)])
        chosen, thresholds = (
            np.column_stack([chosen, ~chosen.any(axis=1)]),
            np.append(thresholds, 1 - thresholds.min()),
        )
    names, sizes = [*learned, *blanks[:1]], np.bincount(dataset.groups.astype(int))
    groups = [group if sizes[group] > 1 else None for group in dataset.groups.tolist()]
    return Model(
        names,
        features.names,
        "+".join(features.fingerprints.values()),
        learner,
        fitted.predictor,
        dict(zip(names, thresholds.tolist(), strict=True)),
        blanks[0] if blanks else None,
        seed,
        _figures(names, labels, probabilities, chosen),
        {tag: _relied_on(fitted.reliance, column) for column, tag in enumerate(learned)},
        described,
        HeldOut(probabilities.astype(np.float32), labels.astype(np.float16), parts.videos),
        labels_by_digest(dataset.videos, [bag.digest for bag in dataset.bags], groups),
    )


def _blanks(tags: Sequence[str], videos: Sequence[LabelledVideo], named: str | None) -> list[str]:
    """The tags that mean "none of the others". A word for it does, unless it mostly has company."""
    if named is not None:
        if not (found := [tag for tag in tags if tag_key(tag) == tag_key(named)]):
            raise VidtagError(
                f"The blank tag {quoted(named)} is not among the tags: {some(tags, 20, quoted)}."
            )
        return found
    candidates = set(filter(is_blank_word, tags))
    alone, beside = Counter[str](), Counter[str]()
    for video in videos:
        whole = set(video.tags) - {each.tag for each in video.ranges if each.present}
        (beside if whole - candidates else alone).update(candidates.intersection(video.tags))
    return [tag for tag, n in alone.most_common() if n >= beside[tag]] if len(candidates) < len(tags) else []


def _described(
    tags: Sequence[str], descriptions: Mapping[str, str] | None, features: FeatureSet
) -> dict[str, str]:
    """By the tags' own spellings."""
    if descriptions and not features.words:
        raise VidtagError("A description needs features that read words, such as the default ones.")
    spelled = {tag_key(tag): tag for tag in tags}
    return {spelled.get(tag_key(tag), tag): text for tag, text in (descriptions or {}).items()}


def _has_enough(tags: np.ndarray, Y: np.ndarray, blanks: Sequence[str]) -> np.ndarray:
    """(tags,) bool: with examples and a counter-example. The others are named."""
    rare = (Y == 1).sum(axis=0) < MIN_EXAMPLES
    everywhere, named = ~rare & ~(Y == 0).any(axis=0), ~np.isin(tags, blanks)
    if left_out := tags[rare & named].tolist():
        log.warning("Left out, with fewer than %d examples: %s.", MIN_EXAMPLES, some(left_out, 50, quoted))
    if left_out := tags[everywhere & named].tolist():
        log.warning("Left out, because every video has it: %s.", some(left_out, 50, quoted))
    return ~rare & ~everywhere


def _require(tags: list[str]) -> list[str]:
    if not tags:
        raise VidtagError(
            f"No tag can be learned. With these features, a tag needs {MIN_EXAMPLES} videos that have it, "
            'and one that does not. To tag without examples, use `vidtag tag --tags "a,b"`.'
        )
    return tags


def _figures(
    tags: list[str], Y: np.ndarray, probabilities: np.ndarray, chosen: np.ndarray
) -> list[dict[str, Any]]:
    return [
        {"examples": each.examples, "counter_examples": each.counter_examples}
        | {
            name: None if math.isnan(value := getattr(each, name)) else round(value, 4)
            for name in ("precision", "recall", "ap")
        }
        for each in tag_figures(tags, Y, probabilities, chosen)
    ]


def _relied_on(reliance: Mapping[View | None, np.ndarray], column: int) -> list[str]:
    ranked = sorted(reliance, key=lambda view: -reliance[view][column])
    names = (
        ("name",) if view is None else ("classic",) if view.tracks == tuple(CLASSIC) else view.names
        for view in ranked
        if reliance[view][column] >= _WORTH_NAMING
    )
    return [name for each in names for name in each]


def labels_by_digest(
    videos: Sequence[LabelledVideo], keys: Iterable[str | None], groups: Iterable[int | None]
) -> dict[str, Said]:
    """The person's labels by digest. What was said of copies of one file adds up."""
    found: dict[str, Said] = {}
    for video, digest, group in zip(videos, keys, groups, strict=True):
        if digest is not None:
            said = found.setdefault(digest, Said(tags=[], group=group, complete=video.complete))
            said["tags"] += [tag for tag in video.tags if tag not in said["tags"]]
            said["complete"] |= video.complete
            if video.denied or video.unknown or video.ranges:
                said.setdefault("denied", []).extend(sorted(video.denied))
                said.setdefault("unknown", []).extend(sorted(video.unknown))
                said.setdefault("ranges", []).extend([r.tag, r.start, r.end, r.present] for r in video.ranges)
    return found
