"""Choose among a learner's settings by their held-out scores."""

import numpy as np
from sklearn.metrics import roc_auc_score


def learnable(Y: np.ndarray) -> np.ndarray:
    """(tags,) bool: the tags that some rows have and some lack."""
    return np.ptp(Y.astype(np.int8), axis=0) > 0


def best_setting(Y: np.ndarray, held_out: np.ndarray) -> int:
    """The index in (settings, bags, tags) scores with the highest mean ROC AUC; the first of equals."""
    areas = np.zeros(len(held_out))
    for tag, tagged in enumerate(Y.T):
        known = np.isfinite(held_out[:, :, tag]).all(axis=0)
        if len(set(tagged[known])) == 2:
            areas += [roc_auc_score(tagged[known], scores) for scores in held_out[:, known, tag]]
    return int(areas.round(9).argmax())
