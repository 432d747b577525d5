"""Turn pictures, movement and sound into vectors.

vidtag itself passes a `FeatureSet` around. The functions here do the same by name, for a user's script.
"""

import os
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from vidtag.errors import VidtagError
from vidtag.features.choice import Folder, choose, for_words, parse, restore
from vidtag.features.encoders import Encoder, converted, weights_folder
from vidtag.features.feature_set import CLASSIC, KEYFRAME_WIDTHS, FeatureSet

__all__ = [
    "CLASSIC",
    "Encoder",
    "FeatureSet",
    "blocks",
    "choose",
    "describe",
    "embed_texts",
    "fingerprint",
    "for_words",
    "load",
    "parse",
    "prepare",
    "restore",
]


def blocks(names: Sequence[str]) -> dict[str, slice]:
    """Return the columns that each feature takes in the result of `describe`."""
    columns, start = {}, 0
    for name in names:
        if name not in KEYFRAME_WIDTHS:
            raise VidtagError(f"{name!r} is not a feature of one picture: {', '.join(KEYFRAME_WIDTHS)} are.")
        columns[name] = slice(start, start + KEYFRAME_WIDTHS[name])
        start += KEYFRAME_WIDTHS[name]
    return columns


def describe(picture: np.ndarray, names: Sequence[str]) -> np.ndarray:
    """Return the float32 features of an (h, w, 3) RGB uint8 picture of any size. Safe from any thread."""
    picture, order = np.asarray(picture), blocks(names)
    if picture.dtype != np.uint8 or picture.shape[2:] != (3,) or not picture.size:
        raise VidtagError(
            f"The picture has shape {picture.shape} and type {picture.dtype}. "
            "Give a (height, width, 3) array of RGB values in uint8."
        )
    vectors = _named(names).describe(picture)
    return np.concatenate([vectors[name] for name in order], dtype=np.float32)


def embed_texts(texts: Sequence[str], weights: Folder = None, *, encoder: str = "siglip") -> np.ndarray:
    """Return a unit vector for each text, to compare with that encoder's block of `describe`."""
    if not (words := choose(encoder, weights).words):
        raise VidtagError(f"{encoder!r} does not read words.")
    return words.embed_texts(texts)


def prepare(names: Sequence[str], weights: Folder = None) -> None:
    """Download and convert the encoders among `names`. `weights` sets VIDTAG_WEIGHTS, as the user could."""
    _chosen.cache_clear()
    if names:
        choose("+".join(names), weights).prepare()
    if weights:
        os.environ["VIDTAG_WEIGHTS"] = str(weights_folder(weights))


def load(names: Sequence[str]) -> None:
    """Load the encoders among `names` now, so that the first picture does not wait for them."""
    _named(names).load()


def fingerprint(names: Sequence[str]) -> str:
    """Return a text that is equal on any two machines where `describe` means the same."""
    return "+".join(map(_named(names).fingerprints.__getitem__, names))


def _named(names: Sequence[str]) -> FeatureSet:
    return _chosen("+".join(names), weights_folder(None), converted.root()) if names else FeatureSet()


@lru_cache(maxsize=8)
def _chosen(spec: str, weights: Folder, _converted: Folder) -> FeatureSet:
    """Cached, because `choose` is slower than describing a picture. `_converted` is only part of the key."""
    return choose(spec, weights)
