"""Fit the sources of one view, and give each training video its held-out scores."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from vidtag.bags import Track
from vidtag.decision.folds import Fold, among, held_out, tested_pairs
from vidtag.decision.moments import CLOSEUPS, Tracks, View
from vidtag.decision.predictor import Source
from vidtag.decision.stacking import Kind
from vidtag.decision.words import Names, fit_examples
from vidtag.features.feature_set import KEYFRAME_WIDTHS, NAMES
from vidtag.scoring.scorer import Scorer, Scores

UNTESTED_SHARE = 0.5
"""A score that could not be held out is taken to be this much of what it is when trained on."""


class Learner(Protocol):
    def cross_fit(
        self,
        bags: Sequence[np.ndarray],
        Y: np.ndarray,
        groups: np.ndarray,
        folds: Sequence[Fold],
        *,
        embedding: bool,
        linear: bool,
    ) -> tuple[Scorer, list[Scores]]: ...


@dataclass(frozen=True, eq=False)
class Training:
    videos: Sequence[Tracks]
    Y: np.ndarray
    """(videos, tags) 1, 0 or NaN."""
    groups: np.ndarray
    folds: list[Fold]


@dataclass(frozen=True, eq=False)
class Evidence:
    """A source, with each training video's track and held-out scores; None where the track is missing."""

    source: Source
    kinds: tuple[Kind, ...]
    tracks: Sequence[Track | None]
    scores: Sequence[Scores | None]


def fit_view(learner: Learner, data: Training, view: View, names: Names | None) -> list[Evidence]:
    """The learner and, for an encoder's pictures, the likeness to examples and any `names`."""
    if len(view.tracks) > 1:
        view = replace(view, scales=tuple(_scale(data.videos, name) for name in view.tracks))
    tracks = [view.of(video) for video in data.videos]
    rows = np.flatnonzero([track is not None for track in tracks])
    if not len(rows):
        return []
    bags, Y = [track.vectors for track in tracks if track], data.Y[rows]
    folds = among(rows, data.folds)

    def evidence(scorer: Scorer, scores: Sequence[Scores], *kinds: Kind) -> Evidence:
        by_row = dict(zip(rows.tolist(), scores, strict=True))
        return Evidence(
            Source(view, scorer, len(kinds)), kinds, tracks, [by_row.get(i) for i in range(len(tracks))]
        )

    one_unit = view.tracks[0] in {*KEYFRAME_WIDTHS, CLOSEUPS}  # then the columns are scaled as a whole
    linear = view.tracks[0] in NAMES  # on these, a curved boundary follows the scenes of the examples
    scorer, scores = learner.cross_fit(bags, Y, data.groups[rows], folds, embedding=one_unit, linear=linear)
    # Where only this track is too rare to test a tag, its score must not pass for a held-out one.
    shares = np.where(tested_pairs(data.Y, data.folds)[rows], 0, UNTESTED_SHARE)
    scores = _completed(scorer, bags, scores, Y, np.where(tested_pairs(Y, folds), 1, shares))
    found = [evidence(scorer, scores, Kind.MAIN if view.is_pictures else Kind.EXTRA)]
    if view.is_pictures:
        kinds = (Kind.LIKENESS, Kind.CONTRAST) if names else (Kind.LIKENESS,)
        found.append(evidence(*_cross_fit_examples(bags, Y, folds, names, shares), *kinds))
    if names:
        tagged = (Y == 1).astype(np.float32)
        scorer = names.scorer(rivals=(tagged.T @ tagged == 0) & ~np.eye(Y.shape[1], dtype=bool))
        found.append(evidence(scorer, list(map(scorer.score, bags)), Kind.NAME))
    return found


def _scale(videos: Sequence[Tracks], name: str) -> float:
    """What gives a track's vectors a total variance of 1, so that tracks side by side count equally."""
    middles = [video[name].vectors[len(video[name].vectors) // 2] for video in videos if name in video]
    return float(np.var(middles, axis=0, dtype=float).sum() or 1) ** -0.5


def _cross_fit_examples(
    bags: list[np.ndarray], Y: np.ndarray, folds: list[Fold], names: Names | None, shares: np.ndarray
) -> tuple[Scorer, list[Scores]]:
    """The scorer of the likeness to each tag's examples, and its held-out scores."""
    kinds = 2 if names else 1

    def fit(train: np.ndarray) -> Scorer:
        return fit_examples(_example_means([bags[row] for row in train], Y[train]), names)

    def predict(train: np.ndarray, test: np.ndarray) -> list[Scores]:
        scorer, unseen = fit(train), np.tile(np.where((Y[train] == 1).any(axis=0), 0, np.nan), kinds)
        return [(whole + unseen, each + unseen) for whole, each in (scorer.score(bags[row]) for row in test)]

    final = fit(np.arange(len(bags)))
    found = held_out(folds, predict)
    held = [found.get(row) for row in range(len(bags))]
    return final, _completed(final, bags, held, np.tile(Y, kinds), np.tile(shares, kinds))


def _example_means(bags: list[np.ndarray], Y: np.ndarray) -> np.ndarray:
    """(tags, d) the mean over each tag's examples, of the keyframes that are likelier to show it.

    Those are an example's keyframes that lie further than its mean from the counter-examples' mean towards
    that of the other examples.
    """
    means = np.array([bag.mean(axis=0) for bag in bags])
    positive, negative = np.array([Y.T == 1, Y.T == 0], np.float32)
    sums, counts = positive @ means, positive.sum(axis=1)
    without = negative @ means / np.maximum(negative.sum(axis=1, keepdims=True), 1)
    found = np.zeros_like(sums)
    for tag, row in np.argwhere(positive):
        scores = bags[row] @ (sums[tag] - means[row] - (counts[tag] - 1) * without[tag])
        found[tag] += bags[row][scores >= min(scores.mean(), scores.max())].mean(axis=0) / counts[tag]
    return found


def _completed(
    scorer: Scorer, bags: list[np.ndarray], held: Sequence[Scores | None], Y: np.ndarray, shares: np.ndarray
) -> list[Scores]:
    """Fill the gaps in held-out scores from the final scorer.

    `shares` is how much of each score's lead over the videos that lack the tag is believed. It is 1 where
    the learner merely left the video out of its sample, since that score is as good as held out.
    """
    final = [
        scores if scores and not np.isnan(scores[0]).any() else scorer.score(bag)
        for bag, scores in zip(bags, held, strict=True)
    ]
    total = np.sum([whole for whole, _ in final], axis=0, where=Y == 0)
    without, completed = total / np.maximum((Y == 0).sum(axis=0), 1), []
    for given, scores, share in zip(held, final, shares, strict=True):
        whole, each = (without + share * (part - without) for part in scores)
        missing = np.isnan(given[0]) if given else np.True_
        completed.append(
            (np.where(missing, whole, (given or scores)[0]), np.where(missing, each, (given or scores)[1]))
        )
    return completed
