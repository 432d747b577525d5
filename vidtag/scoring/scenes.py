"""Let keyframes of one scene vouch for each other."""

import numpy as np

WINDOW = 512  # keyframes compared at once, which keeps time and memory linear in a video's length
SAME_SCENE = 0.82  # the cosine similarity at which another keyframe counts half
SOFTNESS = 0.06
MOST_CHANGE = 5.0  # in log odds


def smooth(logits: np.ndarray, embeddings: np.ndarray) -> np.ndarray:
    """Move each keyframe's log odds towards the mean over the keyframes that look like it.

    The more of the video looks like it, the less it moves: before a fixed camera, the few keyframes with a
    subject differ little from the empty ones, and that difference is all that matters.
    """
    n_parts = -(-len(logits) // WINDOW)
    smoothed = []
    for rows, part in zip(np.array_split(logits, n_parts), np.array_split(embeddings, n_parts), strict=True):
        alike = (1 + np.tanh((part @ part.T - SAME_SCENE) / SOFTNESS)) / 2
        np.fill_diagonal(alike, 1)
        scene = alike.sum(axis=1, keepdims=True)
        limit = MOST_CHANGE * (1 - scene / len(rows))
        smoothed.append(rows + np.clip(alike @ rows / scene - rows, -limit, limit))
    return np.concatenate(smoothed)
