"""Bags with known answers, shaped like real ones: a look block and a unit embedding."""

import numpy as np

LOOK, WIDTH = 12, 96
BLOCKS = {"histogram": slice(0, LOOK), "siglip": slice(LOOK, LOOK + WIDTH)}
COMMON = WIDTH - 1  # the direction that all pictures share
SUBJECTS = 40  # subject k lies along direction k; the first few are the tags


def clip(rng, *subjects, keyframes=3, cast=False, strength=0.6):
    """Keyframes of one scene that shows all of `subjects`."""
    embedding = rng.normal(0, 0.055, WIDTH) + rng.normal(0, 0.025, (keyframes, WIDTH))
    embedding[:, COMMON] = 0.7
    embedding[:, list(subjects)] += strength
    look = rng.normal(0, 1, LOOK) + rng.normal(0, 0.3, (keyframes, LOOK))
    look[:, 0] += 5 * cast
    return np.hstack([look, embedding / np.linalg.norm(embedding, axis=1, keepdims=True)]).astype(np.float16)


def stranger(rng):
    """A clip of something that is no tag."""
    return clip(rng, rng.integers(10, SUBJECTS))


def clips(rng, tags, each, **options):
    """`each` clips for every tag, with exactly one tag a clip."""
    subjects = np.repeat(np.arange(tags), each)
    return [clip(rng, subject, **options) for subject in subjects], np.eye(tags, dtype=bool)[subjects]


def plain(seed, videos=60, signal=5.0):
    """Three independent tags on bare arrays. A tag shows in the first of a video's keyframes at least."""
    rng = np.random.default_rng(seed)
    Y = rng.random((videos, 3)) < 0.35
    bags = [rng.standard_normal((rng.integers(1, 6), 8)) for _ in Y]
    for bag, tags in zip(bags, Y, strict=True):
        bag[: (len(bag) + 1) // 2, :3] += signal * tags
    return bags, Y.astype(int)
