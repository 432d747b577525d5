"""Score models of format 1 as vidtag 0.1 did. Only the loader uses this.

That format left some numbers in the code, so they are here and must never change. Its learners' scorers are
converted to today's; its calibration lives on only in this module.
"""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from vidtag.errors import VidtagError
from vidtag.scoring import storage
from vidtag.scoring.distances import ClassToBagScorer
from vidtag.scoring.kernels import DensityScorer, Kernel, KernelScorer
from vidtag.scoring.networks import LinearScorer, NetworkScorer, RadialUnits, top_mean
from vidtag.scoring.scorer import PoolingScorer, Scorer, Standardiser, TrackScorer, Transform, sigmoid

Tracks = Mapping[str, np.ndarray]

LENGTH_CREDIT = 0.5  # a video k times as long as usual has √k times the odds of a tag
LONGEST_CREDITED = 10
MOST_LOST_TO_RIVALS = 3.0  # log odds
WINDOW = 512  # keyframes that are smoothed together
SAME_SCENE = 0.82  # the cosine similarity at which another keyframe counts half
SOFTNESS = 0.06
MOST_SMOOTHED = 5.0  # log odds


@dataclass(frozen=True, eq=False)
class Format1Predictor:
    """Keeps the file's own description and arrays, so that it can be saved again in a newer format."""

    features: tuple[str, ...]
    description: str
    """JSON."""
    arrays: Mapping[str, np.ndarray]

    @cached_property
    def _predictor(self) -> _Predictor:
        predictor = storage.restore(json.loads(self.description), self.arrays, _BUILDERS)
        if not isinstance(predictor, _Predictor):
            raise VidtagError("The model is damaged (it has no predictor). Train it again.")
        return predictor

    @property
    def thresholds(self) -> np.ndarray:
        """(tags,) a tag is chosen when its probability is at least this."""
        return self._predictor.thresholds

    def predict(self, tracks: Tracks) -> tuple[np.ndarray, np.ndarray]:
        """Probabilities from each feature's (n, d) vectors: the video (tags,), its keyframes (n, tags)."""
        return self._predictor.predict(self._joined(tracks))

    def instances(self, tracks: Tracks) -> np.ndarray:
        """(n, tags) probabilities of keyframes that may come from many videos, each judged alone."""
        return sigmoid(self._predictor.keyframe_logits(self._joined(tracks)))

    def _joined(self, tracks: Tracks) -> np.ndarray:
        return np.hstack([tracks[name] for name in self.features])


def restore(facts: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> Format1Predictor:
    """From the facts and arrays of `model_file.read`."""
    restored = Format1Predictor(tuple(facts["features"]), json.dumps(facts["predictor"]), arrays)
    if len(restored.thresholds) != len(facts["tags"]):
        raise VidtagError("The model is damaged (its tags and thresholds differ in number). Train it again.")
    return restored


@dataclass(frozen=True, eq=False)
class _Predictor:
    sources: tuple[Scorer, ...]
    calibration: _Calibration
    thresholds: np.ndarray
    usual_keyframes: float
    embedding: tuple[int, int] | None
    """First and past-the-last column of an encoder's features."""
    familiarity: _Familiarity | None
    margin: float
    """By how many log odds a part of a video beats the whole by chance."""

    def predict(self, bag: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A video gets the higher of its own odds and the mean of its keyframes' odds."""
        scores = np.stack([np.vstack(source.score(bag)) for source in self.sources], axis=1, dtype=float)
        logits = self.calibration.logits(scores)
        whole, keyframes = logits[0], logits[1:]
        if self.embedding:
            embeddings = bag[:, slice(*self.embedding)].astype(np.float32)
            if self.familiarity:
                whole = whole - self.familiarity.penalty(embeddings.mean(axis=0))
                keyframes = keyframes - self.familiarity.penalty(embeddings)
            keyframes = _smooth(keyframes, embeddings)
        credit = LENGTH_CREDIT * np.log(np.clip(len(bag) / self.usual_keyframes, 1, LONGEST_CREDITED))
        part = np.logaddexp.reduce(keyframes) - np.log(len(bag)) + credit
        return sigmoid(np.maximum(whole, part - self.margin)), sigmoid(keyframes)

    def keyframe_logits(self, x: np.ndarray) -> np.ndarray:
        logits = self.calibration.logits(
            np.stack([each.instances(x) for each in self.sources], 1, dtype=float)
        )
        if self.embedding and self.familiarity:
            logits -= self.familiarity.penalty(x[:, slice(*self.embedding)].astype(np.float32))
        return logits


def _smooth(logits: np.ndarray, embeddings: np.ndarray) -> np.ndarray:
    """Move each keyframe's log odds towards the mean of those that look like it; less if most do."""
    n_parts = -(-len(logits) // WINDOW)
    smoothed = []
    for rows, part in zip(np.array_split(logits, n_parts), np.array_split(embeddings, n_parts), strict=True):
        alike = (1 + np.tanh((part @ part.T - SAME_SCENE) / SOFTNESS)) / 2
        np.fill_diagonal(alike, 1)
        scene = alike.sum(axis=1, keepdims=True)
        limit = MOST_SMOOTHED * (1 - scene / len(rows))
        smoothed.append(rows + np.clip(alike @ rows / scene - rows, -limit, limit))
    return np.concatenate(smoothed)


@dataclass(frozen=True, eq=False)
class _Familiarity:
    """Lowers a tag's log odds for pictures that are less like its mean example than `lowest`."""

    prototypes: np.ndarray
    lowest: np.ndarray
    slope: np.ndarray

    def penalty(self, embeddings: np.ndarray) -> np.ndarray:
        return self.slope * np.maximum(0, self.lowest - embeddings @ self.prototypes)


@dataclass(frozen=True, eq=False)
class _Weighing:
    weights: np.ndarray
    bias: np.ndarray

    def logits(self, scores: np.ndarray) -> np.ndarray:
        return np.einsum("nst,st->nt", scores, self.weights) + self.bias


@dataclass(frozen=True, eq=False)
class _Competition:
    """A bounded softmax among `rivals` (None is all tags), which fades as a tag's log odds pass `clear`."""

    rivals: np.ndarray | None
    strength: float
    refund: float
    clear: float

    def apply(self, logits: np.ndarray) -> np.ndarray:
        odds = np.exp(np.clip(logits, -30, 10))
        if self.rivals is None:
            against = odds.sum(axis=1, keepdims=True) - odds
        else:
            against = odds.astype(np.float32) @ self.rivals
        lost = np.minimum(np.log1p(against), MOST_LOST_TO_RIVALS) * sigmoid(self.clear - logits)
        return logits + self.refund - self.strength * lost


@dataclass(frozen=True, eq=False)
class _Calibration:
    weighing: _Weighing
    competition: _Competition | None
    name_alone: _Weighing | None

    def logits(self, scores: np.ndarray) -> np.ndarray:
        """(n, tags) log odds from (n, sources, tags) scores."""
        logits = self.weighing.logits(scores)
        if self.competition:
            logits = self.competition.apply(logits)
        if self.name_alone:
            logits = np.maximum(logits, self.name_alone.logits(scores))
        return logits


@dataclass(frozen=True, eq=False)
class _Scaling:
    columns: np.ndarray
    mean: np.ndarray
    factor: np.ndarray
    emphasis: np.ndarray | None

    def apply(self, x: np.ndarray) -> np.ndarray:
        scaled = ((x.take(self.columns, axis=1) - self.mean) * self.factor).astype(np.float32)
        return scaled if self.emphasis is None else scaled + (scaled @ self.emphasis.T) @ self.emphasis


@dataclass(frozen=True, eq=False)
class _NameScorer(PoolingScorer):
    columns: tuple[int, int]
    names: np.ndarray
    alpha: np.ndarray

    def instances(self, x: np.ndarray) -> np.ndarray:
        return x[:, slice(*self.columns)] @ self.names

    def pool(self, bag: np.ndarray, scores: np.ndarray) -> np.ndarray:
        return top_mean(scores, self.alpha)


def _with_transform(transform: Transform, scorer: PoolingScorer | TrackScorer) -> TrackScorer:
    """The scorer, with one more transform applied first."""
    later, inner = (scorer.transforms, scorer.scorer) if isinstance(scorer, TrackScorer) else ((), scorer)
    return TrackScorer((transform, *later), inner, np.ones(1), np.zeros(1))


def _clipped(limits: np.ndarray, scorer: PoolingScorer) -> TrackScorer:
    return _with_transform(Standardiser(np.zeros_like(limits), np.ones_like(limits), limits), scorer)


def _class_to_bag(limits: np.ndarray, inside: tuple, outside: tuple, **same: Any) -> TrackScorer:
    inside = tuple(near if len(far) else far for near, far in zip(inside, outside, strict=True))
    return _clipped(limits, ClassToBagScorer(inside=inside, outside=outside, radius=0.5, floor=1e-4, **same))


def _density(limits: np.ndarray, width: float, **same: Any) -> TrackScorer:
    return _clipped(limits, DensityScorer(widths=np.full(same["relevant"].shape[1], width), **same))


def _kernel_machine(limits: np.ndarray, width: float, **same: Any) -> TrackScorer:
    return _clipped(limits, KernelScorer(kernel=Kernel(width, octaves=5), pooled_frames=1000, **same))


_BUILDERS: dict[str, Callable[..., Any]] = {
    "Calibration": _Calibration,
    "ClassToBagScorer": _class_to_bag,
    "Competition": _Competition,
    "DensityScorer": _density,
    "Familiarity": _Familiarity,
    "KernelScorer": _kernel_machine,
    "LinearScorer": LinearScorer,
    "NameScorer": _NameScorer,
    "NetworkScorer": NetworkScorer,
    "Predictor": _Predictor,
    "RadialScorer": lambda units, scorer: _with_transform(units, scorer),
    "RadialUnits": lambda centres, mixing: RadialUnits(centres, 1.5 * mixing, sharpness=1.5, direct=0.35),
    "Scaling": _Scaling,
    "View": lambda scaling, scorer: _with_transform(scaling, scorer),
    "Weighing": _Weighing,
}
