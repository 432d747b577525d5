"""From labelled videos to a model."""

import difflib
import logging
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from vidtag import defaults, thresholds
from vidtag.decision import fitting, words
from vidtag.decision.moments import View
from vidtag.errors import VidtagError
from vidtag.extraction.cache import digests
from vidtag.extraction.settings import ResourceOptions, Resources
from vidtag.features import CLASSIC, FeatureSet, choose
from vidtag.jobs.dataset import Dataset, Examples, examples, gather
from vidtag.labels import LabelledVideo, Labels, Source, read_labels
from vidtag.learners import create
from vidtag.measures import TagFigures, tag_figures
from vidtag.model import Model
from vidtag.segments import Said, added_up
from vidtag.tag_names import blank_tags, described_tags
from vidtag.text import quoted, some

log = logging.getLogger(__name__)

MIN_EXAMPLES = 2
"""With fewer, no example can be held out while another is learned from, and a tag rests on its name."""
MOST_RARE_TAGS = 500
"""More tags with fewer examples are the tail of free keywords, which would take most of the time."""
_WORTH_NAMING = 0.25  # of a tag's evidence
_NO_TAG = (
    f"No tag can be learned. With these features, a tag needs {MIN_EXAMPLES} videos that have it, and one "
    'that is known not to. To tag without examples, use `vidtag tag --tags "a,b"`.'
)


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
    if not training:
        raise VidtagError("Every video is in the test split. Mark some 'train', or remove the split column.")
    if test:
        log.info("Left %d videos of the test split for `vidtag evaluate`.", len(test))
    described, blanks = special_tags(labels.tags, training, chosen, blank, descriptions)
    for tag in (tag for tag in described if tag not in labels.tags):
        near = "".join(f" Did you mean {quoted(t)}?" for t in difflib.get_close_matches(tag, labels.tags, 1))
        log.warning(
            "No video is labelled %s, so it is a new tag, found by its description.%s", quoted(tag), near
        )
    counts = Counter(tag for video in training for tag in video.tags if tag not in blanks)
    is_plain = not chosen.words and not any(video.ranges for video in training)
    if is_plain and not any(MIN_EXAMPLES <= n < len(training) for n in counts.values()):
        raise VidtagError(_NO_TAG)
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
    features, encoder = dataset.features, dataset.features.words
    described, blanks = special_tags(dataset.tags, dataset.videos, features, blank, descriptions)
    if blank := next(iter(blanks), None):
        log.info("%s means none of the other tags. It is given when no other is.", some(blanks, 5, quoted))
    rows = examples(dataset, blanks)
    tags = _learnable(rows, blank, described)
    rows = rows.only([*tags, *blanks[:1]])

    texts = [described.get(tag, tag) for tag in tags]
    fitted = fitting.fit(
        create(learner, seed),
        [bag.tracks for bag in rows.bags],
        rows.labels[:, : len(tags)],
        rows.groups,
        features.names,
        seed=seed,
        names=(features.word_tracks[0], words.read_names(encoder, texts)) if encoder else None,
        select=features.optional,
    )

    used = features.only(name for source in fitted.predictor.sources for name in source.view.names)
    limits = thresholds.completed(dict(zip(tags, fitted.thresholds.tolist(), strict=True)), blank)
    scores = thresholds.with_blank(fitted.held_out, blank)
    figures = tag_figures(rows.tags, rows.Y, scores, thresholds.chosen(scores, limits, blank), rows.known)
    sizes = Counter(dataset.groups.tolist())
    groups = [group if sizes[group] > 1 else None for group in dataset.groups.tolist()]
    return Model(
        tags=rows.tags,
        features=used.names,
        fingerprint="+".join(used.fingerprints.values()),
        learner=learner,
        predictor=fitted.predictor,
        thresholds=limits,
        blank=blank,
        seed=seed,
        figures=list(map(_stored, figures)),
        relies_on={tag: _relied_on(fitted.reliance, column) for column, tag in enumerate(tags)},
        descriptions=described,
        held_out=thresholds.HeldOut(scores.astype(np.float32), rows.labels.astype(np.float16), rows.owners),
        trained_on=labels_by_digest(dataset.videos, [bag.digest for bag in dataset.bags], groups),
    )


def special_tags(
    tags: Sequence[str],
    videos: Sequence[LabelledVideo],
    features: FeatureSet,
    blank: str | None,
    descriptions: Mapping[str, str] | None,
) -> tuple[dict[str, str], list[str]]:
    """The descriptions by tag, and the blank tags."""
    if descriptions and not features.words:
        raise VidtagError("A description needs features that read words, such as the default ones.")
    described = described_tags(tags, descriptions)
    blanks = blank_tags(list(dict.fromkeys([*tags, *described])), videos, blank, described)
    if blanks and blanks[0] not in tags:
        raise VidtagError(f"The blank tag {quoted(blank)} is described, but no video is labelled with it.")
    return {tag: text for tag, text in described.items() if tag not in blanks}, blanks


def _learnable(rows: Examples, blank: str | None, described: Mapping[str, str]) -> list[str]:
    """The tags to keep, but for the blank one. Those that are left out are named."""
    tags = [tag for tag in rows.tags if tag != blank]
    counts, is_ever_absent = rows.Y.sum(axis=0), (rows.known & ~rows.Y).any(axis=0)
    rare = [tag for i, tag in enumerate(tags) if counts[i] < MIN_EXAMPLES and tag not in described]
    everywhere = [tag for i, tag in enumerate(tags) if counts[i] >= MIN_EXAMPLES and not is_ever_absent[i]]
    if rows.features.words:
        rare, everywhere = rare if len(rare) > MOST_RARE_TAGS else [], []
    if rare:
        log.warning("Left out, with fewer than %d examples: %s.", MIN_EXAMPLES, some(rare, 50, quoted))
    if everywhere:
        log.warning("Left out, because no video is known to lack it: %s.", some(everywhere, 50, quoted))
    left_out = {*rare, *everywhere}
    if not (kept := [tag for tag in dict.fromkeys([*tags, *described]) if tag not in left_out]):
        raise VidtagError(_NO_TAG)
    return kept


def _stored(figures: TagFigures) -> dict[str, Any]:
    shares = {name: getattr(figures, name) for name in ("precision", "recall", "ap")}
    return {"examples": figures.examples, "counter_examples": figures.counter_examples} | {
        name: None if math.isnan(share) else round(share, 4) for name, share in shares.items()
    }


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
    copies = defaultdict(list)
    for video, digest, group in zip(videos, keys, groups, strict=True):
        said = Said(
            tags=list(video.tags),
            group=group,
            complete=video.complete,
            denied=list(video.denied),
            unknown=list(video.unknown),
            ranges=[[each.tag, each.start, each.end, each.present] for each in video.ranges],
        )
        copies[digest].append(said)
    return {digest: added_up(same) for digest, same in copies.items() if digest is not None}
