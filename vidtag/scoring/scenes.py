"""Let keyframes of one scene vouch for each other."""

import numpy as np

WINDOW = 512  # keyframes compared at once, which keeps time and memory linear in a video's length
SAME_SCENE = 0.82  # the cosine similarity at which another keyframe counts half
SOFTNESS = 0.06
MOST_CHANGE = 3.0  # in log odds: a clear subject stands, however many empty frames share its background


def smooth(logits: np.ndarray, embeddings: np.ndarray) -> np.ndarray:
    """Move each keyframe's log odds towards the mean over the keyframes that look like it."""
    n_parts = -(-len(logits) // WINDOW)
    means = []
    for rows, part in zip(np.array_split(logits, n_parts), np.array_split(embeddings, n_parts), strict=True):
        shares = 1 + np.tanh((part @ part.T - SAME_SCENE) / SOFTNESS)
        np.fill_diagonal(shares, 2)
        means.append(shares @ rows / shares.sum(axis=1, keepdims=True))
    return np.clip(np.concatenate(means), logits - MOST_CHANGE, logits + MOST_CHANGE)
