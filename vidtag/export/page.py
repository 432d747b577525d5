"""One self-contained page on which to look at results, built from the components of `vidtag review`.

The file holds, in order: the markup, each video's data, the script, and the pictures.
With the pictures last, a large page can be used before the browser has read all of it.
"""

import os
import shutil
from base64 import b64encode
from collections.abc import Iterable
from hashlib import sha256
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryFile
from typing import TextIO
from urllib.parse import quote

import numpy as np
from numpy.typing import ArrayLike

from vidtag.cells import protect
from vidtag.decision.moments import moment_at
from vidtag.export import Context
from vidtag.results import TaggedVideo
from vidtag.text import json_line, printable

_MODULES = ("dom.js", "video.js", "old_reviews.js", "report.js")
# As the page grows, later videos get fewer pictures: (megabytes so far, pictures of a short video).
_PICTURES = ((15, 6), (40, 4), (120, 2))
_LONG_SECONDS = 1800
_MOST_STEPS = 120
_UNCHOSEN_TIMELINES = 10


def write(videos: Iterable[TaggedVideo], out: TextIO, context: Context) -> None:
    from jinja2 import Environment, PackageLoader

    imports = json_line({"imports": {name: _module(name) for name in _MODULES}})
    template = Environment(loader=PackageLoader("vidtag.export")).get_template("page.html")
    out.write(template.render(imports=imports))
    with TemporaryFile("w+", encoding="ascii", newline="") as pictures:
        size = 0
        for number, video in enumerate(videos):
            usual = next((count for megabytes, count in _PICTURES if size < megabytes * 1e6), 1)
            columns = _timeline_columns(video, context)
            keyframes = _keyframes(video, usual, columns)
            out.write(_data("video", _card(video, keyframes, columns, context)))
            out.flush()
            encoded = " ".join(b64encode(video.bag.thumbnails[index]).decode() for index in keyframes)
            size += pictures.write(f'<script type="text/plain" id="pictures-{number}">{encoded}</script>\n')
        out.write(_data("model", {"tags": context.tags, "thresholds": _thousandths(context.thresholds)}))
        out.write('<script type="module" async>import "report.js";</script>\n')
        pictures.seek(0)
        shutil.copyfileobj(pictures, out)
    out.write("</body>\n</html>\n")


def timelines(video: TaggedVideo, columns: Iterable[int]) -> dict[str, object]:
    """What `video.js` draws: when each step starts, and some tags' scores by step, in thousandths."""
    result, keyframes, names = video.result, video.bag.keyframes, list(video.result.scores)
    starts = keyframes.spans[:, 0]
    firsts = np.arange(len(starts))
    if len(starts) > _MOST_STEPS:  # joined spans keep their peak
        firsts = np.unique((starts / video.bag.duration * _MOST_STEPS).astype(int), return_index=True)[1]

    def timeline(name: str, scores: np.ndarray) -> dict[str, object]:
        return {
            "name": name,
            "levels": _thousandths(np.maximum.reduceat(scores[keyframes.rows], firsts)),
            "best": _seconds(keyframes.times[scores.argmax()]),
            "ranges": _seconds([(part.start, part.end) for part in result.segments if part.tag == name]),
        }

    return {
        "duration": _seconds(video.bag.duration),
        "steps": _seconds(starts[firsts]),
        "timelines": [timeline(names[column], video.keyframe_scores[:, column]) for column in columns],
    }


def _card(
    video: TaggedVideo, keyframes: list[int], columns: list[int], context: Context
) -> dict[str, object]:
    result, bag = video.result, video.bag
    about: dict[str, object] = {
        "name": printable(result.path),
        "status": result.status,
        "message": printable(result.message or ""),
        "scores": _thousandths(list(result.scores.values())),
        "tags": result.tags,
        "ids": [],
    }
    if result.status == "error":
        return about
    about |= timelines(video, columns) | _for_old_reviews(video, context)
    return about | {
        "url": _url(Path(result.path), context.folder),
        "times": _seconds(bag.keyframes.times[keyframes]),
        "labelled": result.source == "label",
    }


def _for_old_reviews(video: TaggedVideo, context: Context) -> dict[str, object]:
    """The keys under which version 0.1 may have kept a review of the video, and its cells in reviews.csv."""
    path, digest = Path(video.result.path), video.bag.digest
    whole = path.absolute()
    spellings = {video.result.path, str(whole), path.name, str(Path(whole.parent.name, path.name))}
    group = context.labelled.get(digest, {}).get("group")
    return {
        "ids": sorted(sha256(os.fsencode(name) + digest.encode()).hexdigest()[:16] for name in spellings),
        "cell": protect(video.result.path),
        "group": "" if group is None else f"group-{group}",
    }


def _timeline_columns(video: TaggedVideo, context: Context) -> list[int]:
    """The columns of the video's tags, and then of those that came nearest to their thresholds."""
    if not (scores := video.result.scores):
        return []
    columns = {tag: column for column, tag in enumerate(scores)}
    chosen = [columns[tag] for tag in video.result.tags if tag in columns]
    shares = np.array(list(scores.values())) / np.maximum(context.thresholds, 1e-9)
    ranked = dict.fromkeys(chosen + np.argsort(-shares, kind="stable").tolist())
    return list(ranked)[: len(chosen) + _UNCHOSEN_TIMELINES]


def _keyframes(video: TaggedVideo, usual: int, columns: list[int]) -> list[int]:
    """The best moments of the likeliest tags, then of their other time ranges, then any; the furthest first.

    A short video gets the `usual` number, and a long one up to four times as many.
    """
    keyframes = video.bag.keyframes
    count = min(int(usual * (1 + 3 * min(video.bag.duration / _LONG_SECONDS, 1))), len(video.bag.thumbnails))
    if count == 0:
        return []
    best = video.keyframe_scores[:, columns[: len(video.result.tags) + 1]].argmax(axis=0).tolist()
    picked = list(dict.fromkeys(best))[:count]
    peaks = np.array([segment.best_time for segment in video.result.segments])
    is_peak = np.zeros(len(keyframes.times), bool)
    is_peak[keyframes.rows[moment_at(keyframes.spans[:, 0], peaks)]] = True
    while len(picked) < count:
        gaps = abs(keyframes.times[:, None] - keyframes.times[picked]).min(axis=1)
        picked.append(int(np.lexsort((gaps, is_peak & (gaps > 0)))[-1]))
    return sorted(picked)


def _module(name: str) -> str:
    """A page on disk may not import files, so each module becomes an address that holds it."""
    source = (files("vidtag.export") / "templates" / name).read_text("utf-8").replace('from "./', 'from "')
    return f"data:text/javascript;base64,{b64encode(source.encode()).decode()}"


def _data(kind: str, value: object) -> str:
    text = json_line(value, compact=True).replace("<", "\\u003c")  # so that no text can end the element
    return f'<script type="application/json" data-{kind}>{text}</script>\n'


def _thousandths(probabilities: ArrayLike) -> list[int]:
    return np.rint(np.asarray(probabilities, float) * 1000).astype(int).tolist()


def _seconds(times: ArrayLike) -> object:
    return np.round(np.asarray(times, float), 3).tolist()


def _url(path: Path, folder: Path | None) -> str:
    """Relative, so that the page and the videos can move together."""
    if folder is None or path.absolute().drive != folder.absolute().drive:
        return path.absolute().as_uri()
    return quote(os.fsencode(Path(os.path.relpath(path, folder)).as_posix()))
