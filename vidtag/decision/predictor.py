"""From a video's tracks to the probability of each tag, in the video and in each of its moments."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from vidtag.bags import Timeline, Track
from vidtag.decision.moments import Tracks, View, moments_of, resample
from vidtag.scoring.scorer import Scorer, Scores, sigmoid

WHOLE_SHARE = 0.8
"""The weight of the video as a whole, whose scores are less noisy than those of its moments."""
POWER = 2.0
"""One moment in k costs a tag √k of its odds: a mean would lose brief visitors, and a maximum is noisy."""
MOST_DOUBT = 1.5
"""Enough to put any tag below its threshold, and little enough to keep the order of the doubted videos."""


@dataclass(frozen=True, eq=False)
class Source:
    """A scorer, and what it looks at. It gives `kinds` scores for each tag."""

    view: View
    scorer: Scorer
    kinds: int = 1


@dataclass(frozen=True, eq=False)
class Linear:
    weights: np.ndarray
    """(kinds, tags)"""
    bias: np.ndarray

    def __call__(self, evidence: np.ndarray) -> np.ndarray:
        return np.einsum("nkt,kt->nt", evidence, self.weights) + self.bias


@dataclass(frozen=True, eq=False)
class Stack:
    """Turns the sources' scores, (rows, kinds, tags), into log odds. A row is a whole video or a moment."""

    odds: Linear
    """Of each tag against "none of these", in logs."""
    absent: np.ndarray
    """(kinds, tags) stands in for a missing track: the mean score of videos without the tag."""
    rivals: Any = None
    """(tags, tags) bool: the tags that avoid each other."""
    lift: float = 1.0
    """How often rivals meet, over how often chance would have it. 0 makes them a softmax."""
    novelty: Linear | None = None
    """Where positive, by how much the log probability falls because the picture is unlike the examples."""
    most_doubt: float = MOST_DOUBT
    whole_share: float = WHOLE_SHARE
    power: float = POWER

    def logits(self, evidence: np.ndarray, sizes: np.ndarray | None = None) -> np.ndarray:
        """`sizes` is as for `pool`. No moment is doubted more than its video as a whole."""
        evidence = np.where(np.isnan(evidence), self.absent, evidence)
        logits = self.odds(evidence).astype(float)
        if self.rivals is not None:
            logits -= self.rivalry(logits)[2]
        if self.novelty:
            doubt = np.clip(self.novelty(evidence), 1e-12, self.most_doubt).astype(float)
            if sizes is not None:
                doubt = np.minimum(doubt, doubt[np.cumsum(sizes) - sizes].repeat(sizes, axis=0))
            logits = -doubt - np.logaddexp(-logits, np.log(-np.expm1(-doubt)))
        return logits

    def rivalry(self, logits: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each tag's odds, the sum of its rivals' odds, and the log odds that it loses to them."""
        odds = np.exp(np.clip(logits, -30, 20))
        against = np.maximum(odds @ self.rivals, 0)
        return odds, against, np.log((1 + against) / (1 + self.lift * against))

    def pool(self, logits: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each video's log odds, a weighted power mean of its rows' odds; and each row's share in it.

        A video has `sizes[i]` rows: first itself as a whole, then its moments.
        """
        starts = np.cumsum(sizes) - sizes
        weights = np.repeat((1 - self.whole_share) / (sizes - 1), sizes)
        weights[starts] = self.whole_share
        top = np.maximum.reduceat(logits, starts)
        exponents = np.maximum(self.power * (logits - top.repeat(sizes, axis=0)), -40)  # subnormals are slow
        terms = weights[:, None].astype(logits.dtype) * np.exp(exponents)
        totals = np.add.reduceat(terms, starts)
        return top + np.log(totals) / self.power, terms / totals.repeat(sizes, axis=0)

    def probabilities(self, evidence: Sequence[np.ndarray]) -> np.ndarray:
        """(videos, tags) from each video's rows."""
        sizes = np.array([len(rows) for rows in evidence])
        return sigmoid(self.pool(self.logits(np.concatenate(evidence), sizes), sizes)[0])


@dataclass(frozen=True, eq=False)
class Predictor:
    sources: tuple[Source, ...]
    stack: Stack

    def predict(self, tracks: Tracks, keyframes: Timeline) -> tuple[np.ndarray, Timeline, np.ndarray]:
        """The video's probabilities (tags,), its m moments, and their probabilities (m, tags)."""
        views = {view: view.of(tracks) for view in dict.fromkeys(source.view for source in self.sources)}
        seen = [views[source.view] for source in self.sources]
        scores = [s.scorer.score(t.vectors) if t else None for s, t in zip(self.sources, seen, strict=True)]
        grid, evidence = line_up(self.sources, seen, scores, len(self.stack.odds.bias), keyframes)
        sizes = np.array([len(evidence)])
        logits = self.stack.logits(evidence, sizes)
        return sigmoid(self.stack.pool(logits, sizes)[0][0]), grid, sigmoid(logits[1:])

    def instances(self, vectors: Mapping[str, np.ndarray]) -> np.ndarray:
        """(n, tags) probabilities of keyframes from any number of videos, by the tracks that are given."""
        n, n_tags = len(next(iter(vectors.values()))), len(self.stack.odds.bias)
        evidence = np.full((n, *self.stack.absent.shape), np.nan, np.float32)
        for source, kinds in zip(self.sources, kind_slices(self.sources), strict=True):
            if set(source.view.tracks) <= set(vectors) and self._counts(kinds):
                scores = source.scorer.instances(
                    source.view.join([vectors[name] for name in source.view.tracks])
                )
                evidence[:, kinds] = scores.reshape(n, -1, n_tags)
        return sigmoid(self.stack.logits(evidence))

    def _counts(self, kinds: slice) -> bool:
        return any(part.weights[kinds].any() for part in (self.stack.odds, self.stack.novelty) if part)


def kind_slices(sources: Iterable[Source]) -> list[slice]:
    """Where each source's scores are along the second axis of the evidence."""
    sizes = [source.kinds for source in sources]
    return [slice(end - size, end) for end, size in zip(np.cumsum(sizes).tolist(), sizes, strict=True)]


def line_up(
    sources: Sequence[Source],
    tracks: Sequence[Track | None],
    scores: Sequence[Scores | None],
    n_tags: int,
    keyframes: Timeline,
) -> tuple[Timeline, np.ndarray]:
    """A video's m moments, and its evidence: (1 + m, kinds, tags), NaN where a track is missing."""
    grid = moments_of([keyframes, *(track.timeline for track in tracks if track)])
    slices = kind_slices(sources)
    evidence = np.full((1 + len(grid.times), slices[-1].stop, n_tags), np.nan, np.float32)
    for kinds, track, scored in zip(slices, tracks, scores, strict=True):
        if track and scored:
            rows = np.vstack([scored[0], resample(scored[1], track.timeline, grid)])
            evidence[:, kinds] = rows.reshape(len(rows), -1, n_tags)
    return grid, evidence
