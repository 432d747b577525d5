"""Learn how unlike its examples a video can be and still have a tag."""

import numpy as np

from vidtag.learners.folds import Fold
from vidtag.learners.separation import Separation
from vidtag.scoring.familiarity import Familiarity

LEAST_SPREAD = 0.05  # of cosine similarity: new videos vary this much even where the examples do not
UNRELATED = 0.5  # the usual cosine similarity of unrelated pictures
SLACK = 1.0  # log odds of doubt that are forgiven


def fit_familiarity(
    embeddings: np.ndarray, Y: np.ndarray, folds: list[Fold]
) -> tuple[Familiarity, np.ndarray]:
    """From each video's mean embedding. Also returns the (videos, tags) doubt of each video when held out.

    The doubt is the log likelihood ratio of two normal classes of similarity. It vanishes for a tag whose
    videos are no more alike than any others, such as a colour cast.
    """
    similarity = np.full(Y.shape, np.nan, np.float32)
    for train, test in folds:
        prototypes = _prototypes(embeddings[train], Y[train])
        similarity[test] = np.where(Y[train].any(axis=0), embeddings[test] @ prototypes, np.nan)
    tagged, untagged = (Separation.of(similarity[:, None], labels) for labels in (~Y, Y))
    spread = np.maximum(np.nan_to_num(tagged.spread[0], posinf=0), LEAST_SPREAD)
    high = tagged.centre[0]
    low = np.where(untagged.untagged[0] > 0, untagged.centre[0], np.minimum(high, UNRELATED))
    slope = np.where(tagged.untagged[0] > 0, np.maximum(0, high - low) / spread**2, 0)
    familiarity = Familiarity(_prototypes(embeddings, Y), (high + low) / 2 - SLACK / (slope + 1e-6), slope)
    return familiarity, np.nan_to_num(familiarity.doubt(similarity))


def _prototypes(embeddings: np.ndarray, Y: np.ndarray) -> np.ndarray:
    return embeddings.T @ (Y / np.maximum(1, Y.sum(axis=0))).astype(np.float32)
