"""Weigh the raw scores of several sources into log odds, and let tags compete."""

from dataclasses import dataclass

import numpy as np

MOST_OUTBID = 3.0
CLEAR = 2.0  # log odds at which a tag is half immune to its rivals


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -logits))


def outbidding(logits: np.ndarray, rivals: np.ndarray | None, clear: float = CLEAR) -> np.ndarray:
    """The log odds that each tag loses to its rivals. Rows are videos or keyframes.

    This is a softmax with a class for "none", but the loss is bounded, and it fades as the tag's own
    evidence grows: two clear tags both stand, even if they never met in training.
    """
    odds = np.exp(np.clip(logits, -30, 10))
    against = odds.sum(axis=1, keepdims=True) - odds if rivals is None else odds.astype(np.float32) @ rivals
    return np.minimum(np.log1p(against), MOST_OUTBID) * sigmoid(clear - logits)


@dataclass(frozen=True, eq=False)
class Weighing:
    weights: np.ndarray
    """(sources, tags), none negative."""
    bias: np.ndarray
    """(tags,)"""

    def logits(self, scores: np.ndarray) -> np.ndarray:
        """(n, tags) log odds from (n, sources, tags) raw scores."""
        return np.einsum("nst,st->nt", scores, self.weights) + self.bias


@dataclass(frozen=True, eq=False)
class Competition:
    rivals: np.ndarray | None
    """(tags, tags) bool: pairs that seldom go together. None is every pair."""
    strength: float
    """How much of `outbidding` counts."""
    refund: float = 0.0
    """Added to all log odds, so that the probabilities stay as high on the whole."""
    clear: float = CLEAR

    def apply(self, logits: np.ndarray) -> np.ndarray:
        return logits + self.refund - self.strength * outbidding(logits, self.rivals, self.clear)


@dataclass(frozen=True, eq=False)
class Calibration:
    weighing: Weighing
    competition: Competition | None = None
    name_alone: Weighing | None = None
    """A second way to a tag: a name that has proved itself, and fits beyond doubt, is enough."""

    def logits(self, scores: np.ndarray) -> np.ndarray:
        """(n, tags) log odds from (n, sources, tags) raw scores."""
        logits = self.weighing.logits(scores)
        if self.competition:
            logits = self.competition.apply(logits)
        if self.name_alone:
            logits = np.maximum(logits, self.name_alone.logits(scores))
        return logits
