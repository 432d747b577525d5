"""Fit models to the answers: one tag quickly, or all of them.

Suggestions cannot wait for every tag and track to be cross-validated. So the tag that is being taught is
fitted alone, on pictures and a bounded number of examples.
"""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from vidtag import defaults
from vidtag.app.history import Tag
from vidtag.app.library import Stack
from vidtag.app.verdicts import Verdict
from vidtag.bags import Bag
from vidtag.decision.words import query
from vidtag.errors import VidtagError
from vidtag.features import FeatureSet
from vidtag.labels import LabelledVideo
from vidtag.model import Model

Example = tuple[LabelledVideo, Bag]

EVEN_ODDS = 0.5
_QUICK_EXAMPLES = 100  # videos with the tag, and as many without
_SHORTLIST = 4000


def score_tag(
    tag: Tag, examples: Sequence[Example], stack: Stack, features: FeatureSet
) -> tuple[np.ndarray | None, float]:
    """Fit one tag. Gives each keyframe's probability (None with nothing to go by), and the threshold."""
    about = [(each, verdict) for each in examples if (verdict := Verdict.of(each[0], tag.name))]
    rng, sample = np.random.default_rng(0), []
    for has in (True, False):
        side = [each for each, verdict in about if bool(verdict.whole) == has]
        sample += [side[row] for row in np.sort(rng.permutation(len(side))[:_QUICK_EXAMPLES])]
    pictures = replace(features.only(stack.tracks), optional=False)
    if sample and (model := fit_tags([tag], sample, pictures)):
        rows = _shortlist(stack, [bag for video, bag in sample if tag.name in video.tags])
        scores = np.zeros(len(stack.owners))
        scores[rows] = model.score_keyframes({name: x[rows] for name, x in stack.tracks.items()})[:, 0]
        return scores, model.thresholds[tag.name]
    if words := features.words:
        return query(words, tag.description or tag.name)(stack.vectors), tag.threshold or EVEN_ODDS
    return None, EVEN_ODDS


def _shortlist(stack: Stack, examples: Sequence[Bag]) -> np.ndarray | slice:
    """In a large library, the keyframes that are most like the examples, and as many from all over it."""
    if len(stack.owners) <= 2 * _SHORTLIST or not examples:
        return slice(None)
    spread, track = np.linspace(0, len(stack.owners) - 1, _SHORTLIST).astype(int), stack.main_track
    centre = np.mean([bag.tracks[track].vectors.mean(axis=0, dtype=np.float32) for bag in examples], axis=0)
    likeness = stack.vectors @ (centre - stack.vectors[spread].mean(axis=0))
    return np.union1d(spread, np.argpartition(-likeness, _SHORTLIST)[:_SHORTLIST])


def fit_tags(
    tags: Sequence[Tag], examples: Sequence[Example], features: FeatureSet, like: Model | None = None
) -> Model | None:
    """None while there are too few answers. `like` is a model whose learner and other settings are kept."""
    from vidtag.jobs import dataset, train  # the first page should not wait for scikit-learn

    train.log.setLevel(logging.ERROR)  # it would say the same after every answer
    names = [tag.name for tag in tags]
    described = {tag.name: tag.description for tag in tags if tag.description and features.words}
    learner = like.learner if like and like.learner in defaults.LEARNERS else defaults.LEARNER
    blank = like.blank if like and like.blank in names else None
    training, test = for_training(examples), [each for each in examples if each[0].split == "test"]
    try:
        data = dataset.assemble(
            [video for video, _ in training], [bag for _, bag in training], names, features
        )
        model = train.fit(data, learner, like.seed if like else 0, blank=blank, descriptions=described)
    except VidtagError:
        return None
    held_back = train.labels_by_digest(
        [v for v, _ in test], [bag.digest for _, bag in test], [None] * len(test)
    )
    own = {tag.name: tag.threshold for tag in tags if tag.threshold and tag.name in model.thresholds}
    own.pop(model.blank or "", None)
    return replace(model, held_back=held_back).with_thresholds(own)


def for_training(examples: Sequence[Example]) -> list[Example]:
    return [each for each in examples if each[0].split != "test"]
