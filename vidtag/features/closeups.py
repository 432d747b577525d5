"""The `closeups` track: crops around a small subject before a steady camera, at the source's resolution.

An encoder sees 224 pixels a side, of which an animal at a trail camera may fill a dozen.
"""

from collections.abc import Iterator

import numpy as np

from vidtag.features.encoders import Encoder
from vidtag.features.sightings import LEAST_SIDE, Sighting
from vidtag.features.subjects import Subject
from vidtag.scoring.scorer import unit

MARGIN = 2.0  # a crop's side over its subject's
SMALLEST_CROPS = (LEAST_SIDE, LEAST_SIDE // 2)
"""In pixels. A tiny subject is cropped twice, and the two vectors are averaged."""


def closeup(encoder: Encoder, sighting: Sighting) -> np.ndarray:
    picture = sighting.painter.picture(sighting.frame, shrunk=False)
    return unit(
        np.sum([encoder.embed_picture(square) for square in crops(picture, sighting.subject)], axis=0)
    )


def crops(picture: np.ndarray, subject: Subject) -> Iterator[np.ndarray]:
    """Squares around the subject, the widest first, each moved to lie within the picture."""
    height, width = picture.shape[:2]
    short = min(height, width)
    wanted = round(MARGIN * subject.size * short)
    for side in dict.fromkeys(min(short, max(smallest, wanted)) for smallest in SMALLEST_CROPS):
        top = np.clip(round(subject.y * short - side / 2), 0, height - side)
        left = np.clip(round(subject.x * short - side / 2), 0, width - side)
        yield picture[top : top + side, left : left + side]
