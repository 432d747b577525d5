"""Let keyframes of one scene vouch for each other."""

import numpy as np

WINDOW = 512  # keyframes compared at once, which keeps time and memory linear in a video's length
SAME_SCENE = 0.7  # the cosine similarity at which another keyframe counts half
SOFTNESS = 0.05


def smooth(scores: np.ndarray, embeddings: np.ndarray) -> np.ndarray:
    """Replace each keyframe's row of scores by a mean over the keyframes that look like it."""
    n_parts = -(-len(scores) // WINDOW)
    parts = []
    for rows, part in zip(np.array_split(scores, n_parts), np.array_split(embeddings, n_parts), strict=True):
        shares = 1 + np.tanh((part @ part.T - SAME_SCENE) / (2 * SOFTNESS))
        np.fill_diagonal(shares, 2)
        parts.append(np.tensordot(shares / shares.sum(axis=1, keepdims=True), rows, 1))
    return np.concatenate(parts)
