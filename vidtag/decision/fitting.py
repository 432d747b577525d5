"""Fit the decision model around any learner: which tracks to use, their weights, and the thresholds."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import xlogy
from threadpoolctl import ThreadpoolController

from vidtag.bags import Timeline
from vidtag.decision.evidence import Evidence, Learner, Training, fit_view
from vidtag.decision.folds import N_FOLDS, held_out, make_folds, tested_pairs, weights_of
from vidtag.decision.moments import CLOSEUPS, Tracks, View
from vidtag.decision.predictor import Predictor, Stack, line_up
from vidtag.decision.stacking import Kind, fit_stack
from vidtag.decision.words import Names, untrained
from vidtag.errors import VidtagError
from vidtag.features.feature_set import CLASSIC, OF_SUBJECTS

PROOF = 3.0
"""The fall in held-out log loss for which another track is worth its cost: a likelihood ratio of 20."""
LEAST_THRESHOLD = 0.3
"""A weak tag would reach its best F1 by being given to most videos."""

_THREADS = ThreadpoolController()
_ONE_MOMENT = Timeline(np.zeros(1), np.array([[0.0, 1.0]]), np.zeros(1, int))


@dataclass(frozen=True, eq=False)
class Fitted:
    predictor: Predictor
    thresholds: np.ndarray
    held_out: np.ndarray
    """(videos, tags) probabilities from scorers and weights that saw nothing of the video's group, or NaN."""
    reliance: dict[View | None, np.ndarray]
    """(tags,) the share of each view in telling a tag's videos from the others. None is the name."""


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
    # A tag with no counter-example is still tested, by its likeness to the other examples.
    scored = tested | ((Y == 1).sum(axis=0) > 1) & ~(Y == 0).any(axis=0) & bool(folds)
    if not (scored & (Y == 1)).any():  # each tag is within one group: split them to weigh, but claim nothing
        groups, scored = np.arange(len(Y)), np.zeros_like(scored)
        folds = make_folds(Y, groups, N_FOLDS, seed)
    with _THREADS.limit(limits=1):  # linear algebra rounds differently on several threads
        fitter = _Fitter(learner, Training(videos, Y, groups, folds), features, names)
        chosen = _select(fitter, scored) if select else features
        parts, rows, kinds = fitter.evidence(chosen)
        stack = fit_stack(rows, Y, groups, kinds, fitter.tested)
        probabilities = np.where(scored, fitter.probabilities(chosen)[0], np.nan)
    return Fitted(
        Predictor(tuple(part.source for part in parts), stack),
        _thresholds(np.where(np.isnan(Y), np.nan, probabilities), Y),
        probabilities,
        _reliance(stack, parts, rows, Y == 1),
    )


class _Fitter:
    """Held-out scores for any subset of the features. Each learner is fitted once, however many are tried."""

    def __init__(
        self, learner: Learner, data: Training, features: Sequence[str], names: tuple[str, Names] | None
    ) -> None:
        self.learner, self.data, self.features = learner, data, features
        self.word_track = names[0] if names else ""
        self.names = names[1] if names else None
        self.tested = (tested_pairs(data.Y, data.folds) & (data.Y == 1)).any(axis=0)
        self._sources: dict[View, list[Evidence]] = {}
        self._probabilities: dict[frozenset[str], np.ndarray] = {}

    def views(self, chosen: Collection[str]) -> list[View]:
        """Colour and texture are learned together. Close-ups count with their pictures, and alone."""
        ordered = [name for name in self.features if name in chosen]
        classic = tuple(name for name in ordered if name in CLASSIC)
        closeups = {self.word_track: CLOSEUPS} if CLOSEUPS in ordered else {}
        single = [View((name,), closeups.get(name)) for name in ordered if name not in classic]
        return [View(classic), *single] if classic else single

    def evidence(self, chosen: Collection[str]) -> tuple[list[Evidence], list[np.ndarray], np.ndarray]:
        """The sources, each video's rows of evidence, and the kind of each column."""
        parts = []
        for view in self.views(chosen):
            if view not in self._sources:
                names = self.names if view.tracks[0] == self.word_track else None
                self._sources[view] = fit_view(self.learner, self.data, view, names)
            parts += self._sources[view]
        if not parts:
            raise VidtagError(f"No video has {' or '.join(self.features)} to learn from. Use other features.")
        sources, kinds = [part.source for part in parts], np.concatenate([part.kinds for part in parts])
        if Kind.MAIN not in kinds:
            kinds[:] = Kind.MAIN
        rows = []
        for row, video in enumerate(self.data.videos):
            tracks, scores = [part.tracks[row] for part in parts], [part.scores[row] for part in parts]
            timeline = next(iter(video.values())).timeline if video else _ONE_MOMENT
            rows.append(line_up(sources, tracks, scores, self.data.Y.shape[1], timeline)[1])
        return parts, rows, kinds

    def probabilities(self, chosen: Collection[str]) -> np.ndarray:
        """(2, videos, tags) from weights that are held out as well: with doubt of strangers, and without."""
        if (key := frozenset(chosen)) not in self._probabilities:
            (_, rows, kinds), Y, groups = self.evidence(chosen), self.data.Y, self.data.groups

            def predict(train: np.ndarray, test: np.ndarray) -> np.ndarray:
                stack = fit_stack(
                    [rows[i] for i in train], Y[train], groups[train], kinds, self.tested, rough=True
                )
                both = stack, replace(stack, novelty=None)
                return np.stack([each.probabilities([rows[i] for i in test]) for each in both], axis=1)

            found: dict[int, np.ndarray] = held_out(self.data.folds, predict)
            unknown = np.full((2, Y.shape[1]), np.nan)
            self._probabilities[key] = np.stack([found.get(row, unknown) for row in range(len(Y))], axis=1)
        return self._probabilities[key]


def _select(fitter: _Fitter, scored: np.ndarray) -> set[str]:
    """Forward selection: start with the best kind of track, and add others while they prove themselves.

    The encoders' pictures also know names and strangers, which the training videos cannot put to the test. So
    only motion or sound can take their place, where they leave most of the labels unexplained, and only by
    doing better than guessing.
    """
    Y, counts = fitter.data.Y, scored * weights_of(fitter.data.groups)
    views = fitter.views({name for video in fitter.data.videos for name in video})
    pictures = {view.tracks[0] for view in views if view.is_pictures}
    subjects = {view.tracks[0] for view in views} & set(OF_SUBJECTS)
    others = (set(view.tracks) - pictures - subjects for view in views)
    kinds = [kind for kind in (pictures, *others, subjects) if kind]
    with_subjects = np.mean([not subjects.isdisjoint(video) for video in fitter.data.videos])

    def loss(chosen: set[str]) -> float:
        p = np.clip(fitter.probabilities(chosen)[1], 1e-4, 1 - 1e-4)  # no stranger is here to reward doubt
        return -np.nansum(counts * (Y * np.log(p) + (1 - Y) * np.log(1 - p)))

    def proof(kind: set[str], rest: set[str]) -> float:
        """The tracks of small subjects need the less, the more of the videos have one."""
        return loss(rest) - loss(rest | kind) - PROOF * (1 - with_subjects * (kind == subjects))

    yes, no = (counts.sum(axis=0, where=label == Y) for label in (1, 0))
    guessing = -np.sum(xlogy(yes, yes / (yes + no + 1e-9)) + xlogy(no, no / (yes + no + 1e-9)))
    firsts = kinds[:1]
    if yes.all() and loss(kinds[0]) > guessing / 2:
        rivals = (kind for kind in kinds[1:] if not kind & {*OF_SUBJECTS, *CLASSIC})
        firsts += [kind for kind in rivals if loss(kind) + PROOF < guessing]
    chosen = min(firsts, key=lambda kind: loss(kind) + PROOF * (kind != pictures))
    while proved := [kind for kind in kinds if not kind & chosen and proof(kind, chosen) > 0]:
        chosen = chosen | max(proved, key=lambda kind: proof(kind, chosen))
    return chosen


def _thresholds(probabilities: np.ndarray, Y: np.ndarray) -> np.ndarray:
    """Half of each tag's best expected F1, which is the threshold that reaches it (Lipton et al., 2014)."""
    ranked = -np.sort(-np.nan_to_num(probabilities), axis=0)
    halves = ranked.cumsum(axis=0) / (np.arange(1, len(Y) + 1)[:, None] + ranked.sum(axis=0))
    tested = ((Y == 1) & ~np.isnan(probabilities)).any(axis=0) & (Y == 0).any(axis=0)
    return np.where(tested, np.clip(halves.max(axis=0), LEAST_THRESHOLD, 0.5), 0.5)


def _reliance(
    stack: Stack, parts: list[Evidence], rows: list[np.ndarray], tagged: np.ndarray
) -> dict[View | None, np.ndarray]:
    """Each view's share of the log odds by which a tag's examples lead the other videos."""
    owners = [
        None if kind in (Kind.NAME, Kind.CONTRAST) else part.source.view
        for part in parts
        for kind in part.kinds
    ]
    leads = np.einsum("nkt,nt->kt", np.nan_to_num([each[0] - stack.absent for each in rows]), tagged)
    by_name = np.array([owner is None for owner in owners])[:, None]
    shares = np.where(tagged.any(axis=0), np.maximum(stack.odds.weights * leads, 0), by_name)
    shares /= np.maximum(shares.sum(axis=0), 1e-9)
    return {view: shares[[owner == view for owner in owners]].sum(axis=0) for view in owners}
