"""Bags with known answers."""

import numpy as np

LOOK, WIDTH = 12, 96
BLOCKS = {"histogram": slice(0, LOOK), "siglip": slice(LOOK, LOOK + WIDTH)}


def clips(rng, tags, each):
    """`each` clips for every tag, shaped like real ones: colours that say nothing, and a unit embedding."""
    subjects, bags = np.repeat(np.arange(tags), each), []
    for subject in subjects:
        embedding = rng.normal(0, 0.055, WIDTH) + rng.normal(0, 0.025, (3, WIDTH))
        embedding[:, -1] = 0.7  # the direction that all pictures share
        embedding[:, subject] += 0.6
        embedding /= np.linalg.norm(embedding, axis=1, keepdims=True)
        look = rng.normal(0, 1, LOOK) + rng.normal(0, 0.3, (3, LOOK))
        bags.append(np.hstack([look, embedding]).astype(np.float16))
    return bags, np.eye(tags, dtype=bool)[subjects]


def plain(seed, videos=60, signal=5.0):
    """Three independent tags on bare arrays. A tag shows in the first of a video's keyframes at least."""
    rng = np.random.default_rng(seed)
    Y = rng.random((videos, 3)) < 0.35
    bags = [rng.standard_normal((rng.integers(1, 6), 8)) for _ in Y]
    for bag, tags in zip(bags, Y, strict=True):
        bag[: (len(bag) + 1) // 2, :3] += signal * tags
    return bags, Y.astype(int)
