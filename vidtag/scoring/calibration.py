"""Weigh the raw scores of several sources into log odds, and let tags compete."""

from dataclasses import dataclass

import numpy as np


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -logits))


def outbidding(logits: np.ndarray, rivals: np.ndarray) -> np.ndarray:
    """By how much each tag's rivals are more likely than it is, in log odds; rows are videos or keyframes.

    Subtracting this would be a softmax, but for two things: it is never negative, so a tag gains nothing
    from weak rivals, and it fades as the tag's own evidence grows, so two clear tags both stand.
    """
    top = logits.max(axis=1, keepdims=True)
    against = np.log(np.exp(logits - top).astype(np.float32) @ rivals + 1e-30) + top
    return np.logaddexp(0, against - logits) * sigmoid(-logits)


@dataclass(frozen=True, eq=False)
class Calibration:
    weights: np.ndarray
    """(sources, tags), none negative."""
    bias: np.ndarray
    """(tags,)"""
    rivals: np.ndarray
    """(tags, tags) bool: pairs that seldom go together."""
    competition: float = 0.0
    """How much of `outbidding` counts."""
    refund: float = 0.0
    """Added to all log odds, so that competition leaves the probabilities as high on the whole."""

    def alone(self, scores: np.ndarray) -> np.ndarray:
        """(n, tags) log odds before competition, from (n, sources, tags) raw scores."""
        return np.einsum("nst,st->nt", scores, self.weights) + self.bias

    def logits(self, scores: np.ndarray) -> np.ndarray:
        logits = self.alone(scores)
        if self.competition:
            logits += self.refund - self.competition * outbidding(logits, self.rivals)
        return logits
