"""Fit the sources of one view, and give each training video its held-out scores."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from vidtag.bags import Track
from vidtag.decision.folds import Fold, among, held_out, tested_pairs
from vidtag.decision.moments import Tracks, View
from vidtag.decision.predictor import Source
from vidtag.decision.stacking import Kind
from vidtag.decision.words import Names, fit_examples
from vidtag.features import CLASSIC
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

    one_unit = view.is_embedding or view.tracks[0] in CLASSIC  # then the columns are scaled as a whole
    scorer, scores = learner.cross_fit(bags, Y, data.groups[rows], folds, embedding=one_unit)
    scores = _completed(scorer, bags, scores, Y, tested_pairs(Y, folds))
    found = [evidence(scorer, scores, Kind.MAIN if view.is_embedding else Kind.EXTRA)]
    if view.is_embedding:
        kinds = (Kind.LIKENESS, Kind.CONTRAST) if names else (Kind.LIKENESS,)
        found.append(evidence(*_cross_fit_examples(bags, scores, Y, folds, names), *kinds))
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
    bags: list[np.ndarray], learned: list[Scores], Y: np.ndarray, folds: list[Fold], names: Names | None
) -> tuple[Scorer, list[Scores]]:
    """An example stands for its tag with the keyframes that the learner scores no lower than the video."""
    owners, tags = (Y == 1).nonzero()
    kinds = 2 if names else 1
    critical = np.zeros((len(tags), bags[0].shape[1]), np.float32)
    for mean, row, tag in zip(critical, owners, tags, strict=True):
        whole, each = learned[row]
        mean[:] = bags[row][each[:, tag] >= min(whole[tag], each[:, tag].max()) - 1e-6].mean(axis=0)

    def fit(train: np.ndarray) -> Scorer:
        sums, used = np.zeros((Y.shape[1], critical.shape[1]), np.float32), np.isin(owners, train)
        np.add.at(sums, tags[used], critical[used])
        return fit_examples(sums / np.maximum((Y[train] == 1).sum(axis=0), 1)[:, None], names)

    def predict(train: np.ndarray, test: np.ndarray) -> list[Scores]:
        scorer, unseen = fit(train), np.tile(np.where((Y[train] == 1).any(axis=0), 0, np.nan), kinds)
        return [(whole + unseen, each + unseen) for whole, each in (scorer.score(bags[row]) for row in test)]

    final = fit(np.arange(len(bags)))
    found = held_out(folds, predict)
    return final, _completed(
        final, bags, [found.get(row) for row in range(len(bags))], np.tile(Y, kinds), False
    )


def _completed(
    scorer: Scorer,
    bags: list[np.ndarray],
    held: Sequence[Scores | None],
    Y: np.ndarray,
    tested: np.ndarray | bool,
) -> list[Scores]:
    """Fill the gaps in held-out scores from the final scorer.

    Where a pair could be `tested`, the learner left the video out of its sample, and the final score is as
    good as held out. Elsewhere it is moved towards the scores of the videos that lack the tag.
    """
    final = [
        scores if scores and not np.isnan(scores[0]).any() else scorer.score(bag)
        for bag, scores in zip(bags, held, strict=True)
    ]
    without = np.sum([whole for whole, _ in final], axis=0, where=Y == 0) / np.maximum(
        (Y == 0).sum(axis=0), 1
    )
    shares, completed = np.where(np.broadcast_to(tested, Y.shape), 1, UNTESTED_SHARE), []
    for given, scores, share in zip(held, final, shares, strict=True):
        whole, each = (without + share * (part - without) for part in scores)
        missing = np.isnan(given[0]) if given else np.True_
        completed.append(
            (np.where(missing, whole, (given or scores)[0]), np.where(missing, each, (given or scores)[1]))
        )
    return completed
