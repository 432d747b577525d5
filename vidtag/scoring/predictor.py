"""From a bag to calibrated probabilities, for the video and for each keyframe."""

from dataclasses import dataclass

import numpy as np

from vidtag.scoring.calibration import Calibration, sigmoid
from vidtag.scoring.familiarity import Familiarity
from vidtag.scoring.scenes import smooth
from vidtag.scoring.scorer import Scorer

LENGTH_CREDIT = 0.5
MOST_CLIPS = 10


@dataclass(frozen=True, eq=False)
class Predictor:
    sources: tuple[Scorer, ...]
    calibration: Calibration
    thresholds: np.ndarray
    """(tags,) a tag is chosen when its probability is at least this."""
    embedding: tuple[int, int] | None = None
    """First and past-the-last column of the encoder's features, if there are any."""
    familiarity: Familiarity | None = None
    usual_keyframes: float = 1.0
    """How many keyframes a training video had."""
    margin: float = 0.0
    """By how many log odds a part of a video beats the whole by chance."""

    def predict(self, bag: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Probabilities of an (n, d) bag: (tags,) for the video and (n, tags) for its keyframes."""
        whole, part, keyframes = self.logits(bag)
        return sigmoid(np.maximum(whole, part - self.margin)), sigmoid(keyframes)

    def logits(self, bag: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Log odds that the whole video shows each tag, that some part does, and that each keyframe does.

        A part's odds are the mean of the keyframes' odds. Unlike their maximum, that does not grow by chance
        with a video's length, and it is the same for any video in which the tag takes the same share.
        """
        bag = np.asarray(bag, np.float32)
        scores = np.stack([np.vstack(source.score(bag)) for source in self.sources], axis=1, dtype=float)
        doubt = np.zeros(1)
        if self.embedding:
            embeddings = bag[:, slice(*self.embedding)]
            scores[1:] = smooth(scores[1:], embeddings)
            if self.familiarity:
                similarity = smooth(embeddings @ self.familiarity.prototypes, embeddings)
                doubt = self.familiarity.doubt(np.vstack([similarity.mean(axis=0), similarity]))
        logits = self.calibration.logits(scores) - doubt
        clips = np.clip(len(bag) / self.usual_keyframes, 1, MOST_CLIPS)
        part = np.logaddexp.reduce(logits[1:], axis=0) - np.log(len(bag)) + LENGTH_CREDIT * np.log(clips)
        return logits[0], part, logits[1:]

    def relevant(self, keyframe_probabilities: np.ndarray) -> np.ndarray:
        """(n, tags) bool: the keyframes that make up a chosen tag's time ranges; at least the best one."""
        return keyframe_probabilities >= np.minimum(self.thresholds, keyframe_probabilities.max(axis=0))
