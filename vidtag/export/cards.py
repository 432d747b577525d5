"""What the page is told about one video: little enough for thousands of them, however long."""

import os
from hashlib import sha256
from pathlib import Path
from urllib.parse import quote

import numpy as np
from numpy.typing import ArrayLike

from vidtag.cells import protect
from vidtag.export import Context
from vidtag.results import TaggedVideo
from vidtag.text import printable

_MOST_STEPS = 120
_UNCHOSEN_TIMELINES = 10
_LONG_SECONDS = 1800


def card(video: TaggedVideo, keyframes: list[int], context: Context) -> dict[str, object]:
    """Tags are indices into `context.tags`, and scores are in thousandths."""
    result, bag = video.result, video.bag
    about: dict[str, object] = {
        "id": sha256(os.fsencode(result.path) + bag.digest.encode()).hexdigest()[:16],
        "name": printable(result.path),
        "cell": protect(result.path),
        "status": result.status,
        "message": printable(result.message or ""),
        "scores": thousandths(list(result.scores.values())),
        "chosen": _chosen(video),
    }
    if result.status == "error":
        return about
    steps, timelines = _timelines(video, context)
    return about | {
        "url": _url(Path(result.path), context.folder),
        "duration": round(bag.duration, 3),
        "times": _seconds(bag.keyframes.times[keyframes]),
        "steps": steps,
        "timelines": timelines,
        "labelled": context.labelled.get(bag.digest),
    }


def choose_keyframes(video: TaggedVideo, usual: int, context: Context) -> list[int]:
    """The best moments of the likeliest tags, then whichever keyframes are furthest from those.

    A short video gets the `usual` number, and a long one up to four times as many.
    """
    times = video.bag.keyframes.times
    count = min(int(usual * (1 + 3 * min(video.bag.duration / _LONG_SECONDS, 1))), len(times))
    if count == 0:
        return []
    leading = _ranked(video, context)[: len(video.result.tags) + 1]
    picked = list(dict.fromkeys(video.keyframe_scores[:, leading].argmax(axis=0).tolist()))[:count]
    while len(picked) < count:
        picked.append(int(np.abs(times[:, None] - times[picked]).min(axis=1).argmax()))
    return sorted(picked)


def thousandths(probabilities: ArrayLike) -> list[int]:
    return np.rint(np.asarray(probabilities, float) * 1000).astype(int).tolist()


def _chosen(video: TaggedVideo) -> list[int]:
    columns = {tag: column for column, tag in enumerate(video.result.scores)}
    return [columns[tag] for tag in video.result.tags]


def _ranked(video: TaggedVideo, context: Context) -> list[int]:
    """The chosen tags, then the others, nearest to their thresholds first."""
    shares = np.array(list(video.result.scores.values())) / np.maximum(context.thresholds, 1e-9)
    return list(dict.fromkeys(_chosen(video) + np.argsort(-shares, kind="stable").tolist()))


def _timelines(video: TaggedVideo, context: Context) -> tuple[list[float], dict[int, object]]:
    """When each step starts, and the leading tags' scores by step. Joined spans keep their peak."""
    bag, tags = video.bag, context.tags
    starts = bag.keyframes.spans[:, 0]
    firsts = np.arange(len(starts))
    if len(starts) > _MOST_STEPS:
        firsts = np.unique((starts / bag.duration * _MOST_STEPS).astype(int), return_index=True)[1]
    timelines: dict[int, object] = {}
    for column in _ranked(video, context)[: len(video.result.tags) + _UNCHOSEN_TIMELINES]:
        scores = video.keyframe_scores[:, column]
        ranges = [(part.start, part.end) for part in video.result.segments if part.tag == tags[column]]
        timelines[column] = {
            "levels": thousandths(np.maximum.reduceat(scores[bag.keyframes.rows], firsts)),
            "best": round(float(bag.keyframes.times[scores.argmax()]), 3),
            "ranges": _seconds(ranges),
        }
    return _seconds(starts[firsts]), timelines


def _seconds(times: ArrayLike) -> list[float]:
    return np.round(np.asarray(times, float), 3).tolist()


def _url(path: Path, folder: Path) -> str:
    """Relative, so that the page and the videos can move together."""
    if path.absolute().drive != folder.absolute().drive:
        return path.absolute().as_uri()
    return quote(os.fsencode(Path(os.path.relpath(path, folder)).as_posix()))
