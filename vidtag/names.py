"""Score pictures against words: tag names as evidence, tagging without training, and search."""

import re
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

import numpy as np

from vidtag import features
from vidtag.scoring import NamePrior, Predictor
from vidtag.scoring.calibration import Calibration
from vidtag.scoring.prior import NameScorer

PROMPTS = ("a photo of {}", "a frame from a video about {}")
VAGUE = (
    "something",
    "things",
    "stuff",
    "life",
    "various topics",
    "everyday life",
    "entertainment",
    "an activity",
    "a scene",
    "misc",
    "people and things",
    "culture",
)


def vocabulary() -> list[str]:
    """The built-in everyday concepts."""
    return files("vidtag").joinpath("vocabulary.txt").read_text("utf-8").splitlines()


def _unit(a):
    return a / np.linalg.norm(a, axis=-1, keepdims=True)


def embed(words, weights=None):
    return _unit(
        np.mean(
            [
                features.embed_texts([p.format(re.sub("[_/]", " ", w)) for w in words], weights)
                for p in PROMPTS
            ],
            axis=0,
        )
    )


def name_prior(tags: Sequence[str], columns: slice, weights: Path | None = None) -> NamePrior:
    concepts = embed(vocabulary(), weights)
    Q = np.linalg.qr(np.c_[concepts.mean(0), embed(VAGUE, weights).mean(0)])[0]
    T = embed(tags, weights)
    return NamePrior(
        (columns.start, columns.stop), _unit(T - T @ Q @ Q.T).T, _unit(concepts - concepts @ Q @ Q.T)
    )
