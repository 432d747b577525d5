"""The one thing that every fitted learner provides."""

from typing import Protocol

import numpy as np


class Scorer(Protocol):
    def score(self, bag: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Uncalibrated scores of an (n, d) bag: (tags,) for the video and (n, tags) for its keyframes.

        Higher is more likely. A keyframe's score is on the scale of a video that shows nothing else.
        """
        ...
