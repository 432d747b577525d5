"""Tracks with known answers, shaped like real ones: unit embeddings, a look, and sound."""

from pathlib import Path

import numpy as np

from vidtag import features
from vidtag.bags import Bag, Timeline, Track
from vidtag.decision.words import Names
from vidtag.jobs.dataset import assemble
from vidtag.labels import LabelledVideo

WIDTH = 96
COMMON = WIDTH - 1  # the direction that all pictures share
SUBJECTS = 60  # subject k lies along direction k, and is a concept; the first few are the tags


def timeline(count, seconds=1.0):
    starts = seconds * np.arange(count)
    return Timeline(starts + seconds / 2, np.column_stack([starts, starts + seconds]), np.arange(count))


def tracks_of(**vectors):
    keyframes = timeline(len(next(iter(vectors.values()))))
    return {name: Track(np.asarray(each, np.float16), keyframes) for name, each in vectors.items()}


def clip(rng, *subjects, keyframes=3, cast=False, strength=0.25, sound=None):
    """One scene that shows all of `subjects`. `sound` is None for silence, 0 for noise, or a kind."""
    embedding = rng.normal(0, 0.03, WIDTH) + rng.normal(0, 0.012, (keyframes, WIDTH))
    embedding[:, COMMON] = 0.9
    embedding[:, list(subjects)] += strength
    look = rng.normal(0, 1, 12) + rng.normal(0, 0.3, (keyframes, 12))
    look[:, :3] += 4 * cast
    tracks = tracks_of(siglip2=embedding / np.linalg.norm(embedding, axis=1, keepdims=True), histogram=look)
    if sound is not None:
        heard = rng.normal(0, 1, (2, 12))
        heard[:, 3 * sound : 3 * sound + 3] += 5 * bool(sound)
        tracks["sound"] = Track(heard, timeline(2, keyframes / 2))
    return tracks


def stranger(rng, **options):
    """A clip of something that is no tag."""
    return clip(rng, rng.integers(10, SUBJECTS), **options)


def clips(rng, tags, each, **options):
    """`each` clips for every tag, with exactly one tag a clip."""
    subjects = np.repeat(np.arange(tags), each)
    return [clip(rng, subject, **options) for subject in subjects], np.eye(tags)[subjects]


def joined(parts):
    return tracks_of(**{name: np.vstack([part[name].vectors for part in parts]) for name in parts[0]})


def names(subjects):
    """Tag j is named after `subjects[j]`, with a general word."""
    axes = np.eye(WIDTH, dtype=np.float32)
    return "siglip2", Names(axes[:, list(subjects)], np.zeros(len(subjects)), axes[:, :SUBJECTS], 32, 0.075)


def bag_of(rng, shows, digest):
    """A second for each of `shows`: "a", "b", both or neither, in the `moments` track."""
    vectors = rng.normal(0, 0.3, (len(shows), 8)) + 3 * np.array(
        [["a" in s, "b" in s] for s in shows]
    ).repeat(4, 1)
    tracks = tracks_of(moments=vectors)
    return Bag("ok", digest=digest, duration=len(shows), keyframes=tracks["moments"].timeline, tracks=tracks)


def dataset_of(rng, rows):
    """Each row is what a video shows, its tags, and perhaps more arguments for `LabelledVideo`."""
    videos = [LabelledVideo(Path(f"{i}.mp4"), tuple(row[1]), **dict(*row[2:])) for i, row in enumerate(rows)]
    bags = [bag_of(rng, row[0], str(i)) for i, row in enumerate(rows)]
    tags = sorted({tag for video in videos for tag in video.tags})
    return assemble(videos, bags, tags, features.choose("moments"))
