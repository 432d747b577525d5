"""Bring a picture to the size that each feature wants, and compute the feature."""

from collections.abc import Sequence

import cv2
import numpy as np

from vidtag.features.encoders import sessions
from vidtag.features.histogram import colour_histogram
from vidtag.features.moments import colour_moments
from vidtag.features.tamura import tamura_texture

CLASSIC_SIDE = 128
EXTRACTORS = {"moments": colour_moments, "histogram": colour_histogram, "tamura": tamura_texture}


def describe(picture: np.ndarray, names: Sequence[str]) -> np.ndarray:
    """Return the named features of a picture, joined."""
    small = cv2.resize(picture, (CLASSIC_SIDE, CLASSIC_SIDE), interpolation=cv2.INTER_AREA)
    parts = [EXTRACTORS[name](small) if name in EXTRACTORS else _embed(picture, name) for name in names]
    return np.concatenate(parts, dtype=np.float32)


def _embed(picture: np.ndarray, encoder: str) -> np.ndarray:
    session = sessions.image_encoder(encoder)
    side = session.get_inputs()[0].shape[0]
    interpolation = cv2.INTER_AREA if max(picture.shape[:2]) >= side else cv2.INTER_CUBIC
    square = cv2.resize(picture, (side, side), interpolation=interpolation)
    return session.run(None, {"picture": square})[0].ravel()
