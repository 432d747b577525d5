"""From a bag to calibrated probabilities, for the video and for each keyframe."""

from dataclasses import dataclass

import numpy as np

from vidtag.scoring.calibration import Calibration, sigmoid
from vidtag.scoring.familiarity import Familiarity
from vidtag.scoring.scenes import smooth
from vidtag.scoring.scorer import Scorer

LENGTH_CREDIT = 0.5  # before looking, a video k times as long as usual has √k times the odds of a tag
LONGEST_CREDITED = 10


@dataclass(frozen=True, eq=False)
class Predictor:
    sources: tuple[Scorer, ...]
    calibration: Calibration
    thresholds: np.ndarray
    """(tags,) a tag is chosen when its probability is at least this."""
    usual_keyframes: float
    """How many keyframes a training video had."""
    embedding: tuple[int, int] | None = None
    """First and past-the-last column of an encoder's features, if there are any."""
    familiarity: Familiarity | None = None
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
        scores = np.stack([np.vstack(source.score(bag)) for source in self.sources], axis=1, dtype=float)
        logits = self.calibration.logits(scores)
        whole, keyframes = logits[0], logits[1:]
        if self.embedding:
            embeddings = bag[:, slice(*self.embedding)].astype(np.float32)
            if self.familiarity:
                similarity = embeddings @ self.familiarity.prototypes
                whole = whole - self.familiarity.doubt(similarity.mean(axis=0))
                keyframes = keyframes - self.familiarity.doubt(similarity)
            keyframes = smooth(keyframes, embeddings)
        credit = LENGTH_CREDIT * np.log(np.clip(len(bag) / self.usual_keyframes, 1, LONGEST_CREDITED))
        return whole, np.logaddexp.reduce(keyframes) - np.log(len(bag)) + credit, keyframes

    def relevant(self, keyframe_probabilities: np.ndarray) -> np.ndarray:
        """(n, tags) bool: the keyframes that make up a chosen tag's time ranges; at least the best one."""
        return keyframe_probabilities >= np.minimum(self.thresholds, keyframe_probabilities.max(axis=0))
