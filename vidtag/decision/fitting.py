"""Fit the decision model around any learner: held-out scores, the choice of tracks, and thresholds."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from threadpoolctl import ThreadpoolController

from vidtag.bags import Timeline, Track
from vidtag.decision.folds import N_FOLDS, Fold, held_out, make_folds, tested_pairs
from vidtag.decision.moments import Tracks, View
from vidtag.decision.predictor import Predictor, Scores, Source, line_up
from vidtag.decision.stacking import Kind, fit_stack
from vidtag.decision.words import Names, fit_examples, untrained
from vidtag.features import CLASSIC
from vidtag.features.encoders.published import PUBLISHED
from vidtag.scoring import Scorer

CLOSEUPS = "closeups"
UNTESTED_SHARE = 0.5
"""A score that could not be held out counts this much of what it is when trained on."""
PROOF = 3.0
"""The fall in held-out log loss for which another track is worth its cost: a likelihood ratio of 20."""
THRESHOLDS = (0.3, 0.5)

_THREADS = ThreadpoolController()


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
class Fitted:
    predictor: Predictor
    thresholds: np.ndarray
    held_out: np.ndarray
    """(videos, tags) probabilities from scorers and weights that saw nothing of the video's group, or NaN."""
    reliance: dict[View | None, np.ndarray]
    """(tags,) the share of each view in telling a tag's videos from the others. None is the name."""


@dataclass(frozen=True, eq=False)
class _Evidence:
    """A source, with each training video's track and held-out scores."""

    source: Source
    kinds: tuple[Kind, ...]
    tracks: Sequence[Track | None]
    scores: Sequence[Scores | None]


def fit(
    learner: Learner,
    videos: Sequence[Tracks],
    Y: np.ndarray,
    groups: np.ndarray,
    features: Sequence[str],
    *,
    seed: int = 0,
    names: tuple[str, Names] | None = None,
    select: bool = False,
) -> Fitted:
    """Learn (videos, tags) labels of 1, 0 and NaN from the tracks named in `features`.

    Args:
        names: The track whose encoder reads words, and what it makes of the tags' names.
        select: Keep only the tracks that prove themselves.
    """
    if names and not (Y == 1).any():
        view, ones = View((names[0],), CLOSEUPS if CLOSEUPS in features else None), np.ones(Y.shape[1])
        return Fitted(untrained(names[1], view), ones / 2, np.full(Y.shape, np.nan), {None: ones})
    folds = make_folds(Y, groups, N_FOLDS, seed)
    tested = tested_pairs(Y, folds)
    scored = tested | ((Y == 1).sum(axis=0) > 1) & ~(Y == 0).any(axis=0) & bool(folds)
    if not (scored & (Y == 1)).any():  # each tag is within one group: split them to weigh, but claim nothing
        groups, scored = np.arange(len(Y)), np.zeros_like(scored)
        folds = make_folds(Y, groups, N_FOLDS, seed)
    with _THREADS.limit(limits=1):  # linear algebra rounds differently on several threads
        training = _Training(learner, videos, Y, groups, folds, names)
        views = training.choose(features, scored) if select else _views(features, names)
        parts, evidence, kinds = training.evidence(views)
        stack = fit_stack(evidence, Y, groups, kinds, training.tested)
        probabilities = np.where(scored, training.probabilities(views), np.nan)

    whole = np.array([np.where(np.isnan(rows[0]), stack.absent, rows[0]) for rows in evidence])
    sway = np.maximum(stack.odds.weights * np.einsum("nkt,nt->kt", whole - stack.absent, Y == 1), 0)
    sway = np.where((Y == 1).any(axis=0), sway, (kinds == Kind.NAME)[:, None])
    sway /= np.maximum(sway.sum(axis=0), 1e-9)
    owners = [
        None if kind in (Kind.NAME, Kind.CONTRAST) else part.source.view
        for part in parts
        for kind in part.kinds
    ]
    reliance = {view: sway[[owner == view for owner in owners]].sum(axis=0) for view in owners}
    predictor = Predictor(tuple(part.source for part in parts), stack)
    return Fitted(
        predictor, _thresholds(np.where(np.isnan(Y), np.nan, probabilities), Y), probabilities, reliance
    )


def _views(features: Collection[str], names: tuple[str, Names] | None) -> tuple[View, ...]:
    """Colour and texture are learned together. Close-ups count with their pictures, and alone."""
    classic = tuple(name for name in features if name in CLASSIC)
    host = names[0] if names and names[0] in features and CLOSEUPS in features else None
    single = [name for name in features if name not in classic and not (host and name == CLOSEUPS)]
    return (
        *[View(classic)] * bool(classic),
        *(View((name,), CLOSEUPS if name == host else None) for name in single),
        *[View((CLOSEUPS,))] * bool(host),
    )


def _is_embedding(view: View) -> bool:
    """Whether its vectors are a picture encoder's."""
    return view.tracks[0] == CLOSEUPS or (view.tracks[0] in PUBLISHED and view.tracks[0] != "sound")


def _thresholds(probabilities: np.ndarray, Y: np.ndarray) -> np.ndarray:
    """Half of each tag's best expected F1, which is the threshold that reaches it (Lipton et al., 2014)."""
    ranked = -np.sort(-np.nan_to_num(probabilities), axis=0)
    halves = ranked.cumsum(axis=0) / (np.arange(1, len(Y) + 1)[:, None] + ranked.sum(axis=0))
    tested = ((Y == 1) & ~np.isnan(probabilities)).any(axis=0) & (Y == 0).any(axis=0)
    return np.where(tested, np.clip(halves.max(axis=0), *THRESHOLDS), THRESHOLDS[1])


class _Training:
    """Held-out scores for any set of views. Each learner is fitted once, however many sets are tried."""

    def __init__(
        self,
        learner: Learner,
        videos: Sequence[Tracks],
        Y: np.ndarray,
        groups: np.ndarray,
        folds: list[Fold],
        names: tuple[str, Names] | None,
    ) -> None:
        self.learner, self.videos, self.Y = learner, videos, Y
        self.groups, self.folds, self.names = groups, folds, names
        self.tested = (tested_pairs(Y, folds) & (Y == 1)).any(axis=0)
        self._sources: dict[View, list[_Evidence]] = {}
        self._probabilities: dict[tuple[View, ...], np.ndarray] = {}

    def choose(self, features: Sequence[str], scored: np.ndarray) -> tuple[View, ...]:
        """Stepwise selection: start with the best kind of track, and add others while they prove themselves.

        The encoders' pictures need only do no harm, and stay if some tag has nothing but its name to go by.
        """
        found = set().union(*self.videos)
        pictures = {name for name in features if _is_embedding(View((name,))) and name != CLOSEUPS}
        others = [set(view.tracks) - pictures for view in _views(features, None)]
        others = [kind for kind in others if kind and kind <= found]

        def views(chosen: set[str]) -> tuple[View, ...]:
            return _views([name for name in features if name in chosen], self.names)

        def losses(chosen: set[str]) -> np.ndarray:
            p = np.clip(self.probabilities(views(chosen)), 1e-4, 1 - 1e-4)
            each = -np.nansum(self.Y * np.log(p) + (1 - self.Y) * np.log(1 - p), axis=1, where=scored)
            return np.bincount(np.unique(self.groups, return_inverse=True)[1], each)

        def proof(kind: set[str], rest: set[str]) -> float:
            """What it gains, less its cost and, as it may only have learned scenes, a standard error."""
            gains = losses(rest) - losses(rest | kind)
            error = 0 if kind <= {*pictures, CLOSEUPS} else np.sqrt(len(gains)) * gains.std()
            return gains.sum() - PROOF * (kind != pictures) - error

        kinds = [pictures, *others] if pictures else others
        firsts = kinds if (scored & (self.Y == 1)).any(axis=0).all() else kinds[:1]
        chosen = min(firsts, key=lambda kind: losses(kind).sum() + PROOF * (kind != pictures))
        while proved := [kind for kind in kinds if not kind & chosen and proof(kind, chosen) > 0]:
            chosen = chosen | max(proved, key=lambda kind: proof(kind, chosen))
        return views(chosen)

    def probabilities(self, views: tuple[View, ...]) -> np.ndarray:
        """(videos, tags) from weights that are held out as well."""
        if views not in self._probabilities:
            _, evidence, kinds = self.evidence(views)

            def predict(train: np.ndarray, test: np.ndarray) -> np.ndarray:
                stack = fit_stack(
                    [evidence[row] for row in train], self.Y[train], self.groups[train], kinds, self.tested
                )
                return stack.probabilities([evidence[row] for row in test])

            self._probabilities[views] = probabilities = np.full(self.Y.shape, np.nan)
            for row, found in held_out(self.folds, predict).items():
                probabilities[row] = found
        return self._probabilities[views]

    def evidence(self, views: Sequence[View]) -> tuple[list[_Evidence], list[np.ndarray], np.ndarray]:
        """The views' sources, each video's rows of evidence, and the kind of each column."""
        for view in views:
            if view not in self._sources:
                self._sources[view] = self._fit_view(view)
        parts = [part for view in views for part in self._sources[view]]
        sources, kinds = [part.source for part in parts], np.concatenate([part.kinds for part in parts])
        if Kind.MAIN not in kinds:
            kinds[:] = Kind.MAIN
        evidence = []
        for row, video in enumerate(self.videos):
            tracks, scores = [part.tracks[row] for part in parts], [part.scores[row] for part in parts]
            timeline = next(iter(video.values())).timeline if video else _ONE_MOMENT
            evidence.append(line_up(sources, tracks, scores, self.Y.shape[1], timeline)[1])
        return parts, evidence, kinds

    def _fit_view(self, view: View) -> list[_Evidence]:
        tracks = [view.of(video) for video in self.videos]
        rows = np.flatnonzero([track is not None for track in tracks])
        bags, Y = [track.vectors for track in tracks if track], self.Y[rows]
        among = [tuple(np.isin(rows, part).nonzero()[0] for part in fold) for fold in self.folds]
        folds = [(train, test) for train, test in among if len(train) and len(test)]

        def evidence(scorer: Scorer, scores: Sequence[Scores], *kinds: Kind) -> _Evidence:
            by_row = dict(zip(rows.tolist(), scores, strict=True))
            return _Evidence(
                Source(view, scorer, len(kinds)), kinds, tracks, list(map(by_row.get, range(len(tracks))))
            )

        if not bags:
            return []
        embedding = _is_embedding(view)
        scorer, scores = self.learner.cross_fit(bags, Y, self.groups[rows], folds, embedding=embedding)
        scores = _completed(scorer, bags, scores, Y, tested_pairs(Y, folds))
        parts = [evidence(scorer, scores, Kind.MAIN if embedding else Kind.EXTRA)]
        if not embedding:
            return parts

        names = self.names[1] if self.names and self.names[0] == view.tracks[0] else None
        kinds = (Kind.LIKENESS, Kind.CONTRAST) if names else (Kind.LIKENESS,)
        tagged = (Y == 1).astype(np.float32)
        owners, tags = tagged.nonzero()
        critical = np.zeros((len(tags), bags[0].shape[1]), np.float32)  # where each example shows its tag
        for mean, row, tag in zip(critical, owners, tags, strict=True):
            whole, each = scores[row]
            mean[:] = bags[row][each[:, tag] >= min(whole[tag], each[:, tag].max()) - 1e-6].mean(axis=0)

        def examples(train: np.ndarray) -> Scorer:
            sums, used = np.zeros((Y.shape[1], critical.shape[1]), np.float32), np.isin(owners, train)
            np.add.at(sums, tags[used], critical[used])
            return fit_examples(sums / np.maximum(tagged[train].sum(axis=0), 1)[:, None], names)

        def predict(train: np.ndarray, test: np.ndarray) -> list[Scores]:
            part, blank = examples(train), np.tile(np.where(tagged[train].any(axis=0), 0, np.nan), len(kinds))
            return [(whole + blank, each + blank) for whole, each in (part.score(bags[row]) for row in test)]

        scorer, found = examples(np.arange(len(bags))), held_out(folds, predict)
        scores = [found.get(row) for row in range(len(bags))]
        parts.append(
            evidence(scorer, _completed(scorer, bags, scores, np.tile(Y, len(kinds)), False), *kinds)
        )
        if names:
            scorer = names.scorer((tagged.T @ tagged == 0) & ~np.eye(Y.shape[1], dtype=bool))
            parts.append(evidence(scorer, list(map(scorer.score, bags)), Kind.NAME))
        return parts


_ONE_MOMENT = Timeline(np.zeros(1), np.array([[0.0, 1.0]]), np.zeros(1, int))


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
