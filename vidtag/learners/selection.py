"""Choose among a learner's settings by their held-out scores."""

import numpy as np
from scipy.stats import rankdata


def learnable(Y: np.ndarray) -> np.ndarray:
    """(tags,) bool: the tags that some rows have and some lack."""
    return np.ptp(Y.astype(np.int8), axis=0) > 0


def best_setting(Y: np.ndarray, held_out: np.ndarray) -> int:
    """The index in (settings, bags, tags) scores with the highest mean ROC AUC; the first of equals."""
    areas = np.zeros(len(held_out))
    for tag, tagged in enumerate(Y.T):
        known = np.isfinite(held_out[:, :, tag]).all(axis=0)
        positives, negatives = np.count_nonzero(tagged & known), np.count_nonzero(~tagged & known)
        if positives and negatives:
            ranks = rankdata(held_out[:, known, tag], axis=1)
            areas += ranks[:, tagged[known]].sum(axis=1) / (positives * negatives)
    return int(areas.argmax())
