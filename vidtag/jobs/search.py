"""Rank videos by how well they match a text or a picture."""

import heapq
import logging
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

import numpy as np

from vidtag import defaults, features, names
from vidtag.bags import Bag
from vidtag.errors import VidtagError
from vidtag.extraction import ResourceOptions, Resources, extract
from vidtag.scan import find_videos
from vidtag.segments import find_segments

log = logging.getLogger(__name__)

_FEATURES = features.parse(defaults.FEATURES)  # the default's, so that bags are shared with `tag`
_COLUMNS = slice(None)
_NEARLY_AS_GOOD = 0.85

Query = Callable[[np.ndarray], np.ndarray]
"""From the (keyframes, d) features of a bag to (keyframes,) scores between 0 and 1."""


@dataclass(frozen=True)
class Hit:
    """A video's best moment, and the range around it that matches nearly as well."""

    path: str
    score: float
    start: float
    end: float
    best_time: float


@dataclass(frozen=True)
class SearchResult:
    hits: list[Hit]
    """Best first."""
    unread: list[str]
    """Videos that could not be read."""


def search(
    text: str | None,
    *paths: str | os.PathLike,
    like: str | os.PathLike | None = None,
    top: int = 10,
    **options: Unpack[ResourceOptions],
) -> SearchResult:
    """Find the `top` videos that show `text`, or look `like` a picture, or both."""
    resources, text = Resources(**options), (text or "").strip()
    if not text and like is None:
        raise VidtagError('Say what to look for, as in "a dog on a beach", or give a picture with --like.')
    found = find_videos(paths)
    queries = [] if like is None else [_picture_query(Path(like), resources.weights)]
    if text:
        queries.append(names.query_scorer(text, _COLUMNS, resources.weights))
    unread = []

    def scored() -> Iterator[tuple[Path, Bag, np.ndarray]]:
        for path, bag in zip(
            found, extract(found, features.FeatureSet(_FEATURES, resources.weights), resources), strict=True
        ):
            if bag.status == "error":
                log.warning("Could not read %r: %s.", str(path), bag.message)
                unread.append(str(path))
            else:
                yield (
                    path,
                    bag,
                    np.add.reduce([query(bag.tracks["siglip"].vectors) for query in queries]) / len(queries),
                )

    best = heapq.nlargest(top, scored(), key=lambda video: video[2].max())
    return SearchResult([_hit(*video) for video in best], unread)


def _hit(path: Path, bag: Bag, scores: np.ndarray) -> Hit:
    segments = find_segments("", bag, scores, scores >= _NEARLY_AS_GOOD * scores.max())
    moment = bag.keyframes.times[scores.argmax()]
    best = max(segments, key=lambda segment: (segment.score, segment.best_time == moment))
    return Hit(str(path), best.score, best.start, best.end, best.best_time)


def _picture_query(path: Path, weights: Path | None) -> Query:
    import cv2

    data = np.frombuffer(path.read_bytes(), np.uint8)
    picture = cv2.imdecode(data, cv2.IMREAD_COLOR_RGB) if data.size else None
    if picture is None:
        raise VidtagError(f"{str(path)!r} is not a picture that can be read. Give a JPEG, PNG, WebP or TIFF.")
    features.prepare(["siglip"], weights)
    embedding = features.describe(picture, ["siglip"])
    return lambda bag: np.clip(bag[:, _COLUMNS] @ embedding, 0, 1)
