"""Learn how unlike its examples a video can be and still have a tag."""

import numpy as np

from vidtag.learners.folds import Fold
from vidtag.learners.separation import Separation
from vidtag.scoring.familiarity import Familiarity

LEAST_SPREAD = 0.05  # of cosine similarity: new videos vary this much even where the examples do not
UNRELATED = 0.5  # the usual cosine similarity of unrelated pictures
ALLOWED = 1.25  # spreads below the examples' similarity before doubt begins
STEEPNESS = 2.5


def fit_familiarity(
    embeddings: np.ndarray, Y: np.ndarray, folds: list[Fold], exempt: np.ndarray
) -> tuple[Familiarity, np.ndarray]:
    """From each video's mean embedding. Also returns the (videos, tags) doubt of each video when held out.

    Doubt fades for a tag whose videos are no more alike than any others. `exempt` tags have none: a colour
    cast can be on any subject.
    """
    similarity = np.full(Y.shape, np.nan, np.float32)
    for train, test in folds:
        prototypes = _prototypes(embeddings[train], Y[train])
        similarity[test] = np.where(Y[train].any(axis=0), embeddings[test] @ prototypes, np.nan)
    classes = Separation.of(similarity[:, None], Y)
    spread = np.maximum(np.nan_to_num(classes.spread[0], posinf=0), LEAST_SPREAD)
    high = classes.tagged_centre[0]
    low = np.where(classes.untagged[0] > 0, classes.centre[0], UNRELATED)
    gap = np.where((classes.tagged[0] > 0) & ~exempt, np.maximum(0, high - low) / spread, 0)
    lowest = high - spread * np.maximum(ALLOWED, gap / 2)
    familiarity = Familiarity(_prototypes(embeddings, Y), lowest, STEEPNESS * np.minimum(gap, 2) / spread)
    return familiarity, np.nan_to_num(familiarity.doubt(similarity))


def _prototypes(embeddings: np.ndarray, Y: np.ndarray) -> np.ndarray:
    return embeddings.T @ (Y / np.maximum(1, Y.sum(axis=0))).astype(np.float32)
