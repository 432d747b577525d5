"""From a bag to calibrated probabilities."""

from dataclasses import dataclass

import numpy as np

from vidtag.scoring.scorer import Scorer


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -logits))


@dataclass(frozen=True, eq=False)
class Predictor:
    sources: tuple[Scorer, ...]
    weights: np.ndarray
    bias: np.ndarray
    thresholds: np.ndarray

    def predict(self, bag: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Probabilities of an (n, d) bag: (tags,) for the video and (n, tags) for its keyframes."""
        video, keyframes = zip(
            *(source.score(np.asarray(bag, np.float32)) for source in self.sources), strict=True
        )
        return (
            sigmoid(np.einsum("st,st->t", np.array(video), self.weights) + self.bias),
            sigmoid(np.einsum("snt,st->nt", np.array(keyframes), self.weights) + self.bias),
        )

    def relevant(self, keyframe_probabilities: np.ndarray) -> np.ndarray:
        """(n, tags) bool: the keyframes that make up a chosen tag's time ranges; at least the best one."""
        return keyframe_probabilities >= np.minimum(self.thresholds, keyframe_probabilities.max(axis=0))
