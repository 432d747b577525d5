"""What the pages are told: plain data about the session, its tags, and one video."""

import shlex
import time
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache

import numpy as np

from vidtag import defaults, export
from vidtag.app.grids import Data, path_of, tagged_videos
from vidtag.app.labelling import Snapshot
from vidtag.app.library import Video
from vidtag.app.live_model import Fit
from vidtag.app.session import Session
from vidtag.app.verdicts import WHOLE, Verdict
from vidtag.export.page import timelines
from vidtag.measures import trust
from vidtag.results import TaggedVideo, TagResult
from vidtag.text import printable, tag_key

_TIMELINES = 8
_MOST_KEYFRAMES = 120
_ENOUGH_NOES = 10
_LEVELS = ("untested", "poor", "fair", "good")
_BIASED = "Figures from chosen examples are biased; the Random feed is a fair check."
_FORMATS = {
    "csv": "CSV",
    "segments": "Time ranges (CSV)",
    "xlsx": "Excel",
    "json": "JSON",
    "html": "Page to share",
    "fcpxml": "Final Cut Pro",
    "premiere": "Premiere Pro",
    "resolve": "DaVinci Resolve",
}


def state(session: Session) -> Data:
    asked, labelling, library, live = time.time(), session.labelling, session.library, session.live
    history, reading = labelling.history, library.is_reading
    said, stack = labelling.said, library.stack
    notices = [text for key, text in labelling.notices.items() if key != "lost" or not reading]
    problem = labelling.problem or library.problem or live.problem
    return {
        "asked": asked,
        "revision": said.version,
        "fitted": live.fits,
        "learning": live.is_behind,
        "reading": reading,
        "found": library.found,
        "read": library.done,
        "videos": len(stack.videos),
        "unread": len(library.unread),
        "words": session.features.words is not None,
        "tags": _tags(said, live.fit, live.fits),
        "undo": history.undoable[-1].title if history.undoable else None,
        "redo": history.redoable[-1].title if history.redoable else None,
        "table": printable(str(labelling.table.path)),
        "problem": problem,
        "notices": list(filter(None, [*notices, session.keeper.notice])),
    }


def exports(session: Session) -> Data:
    labelling, model = session.labelling, session.keeper.target
    tags = labelling.said.tags.values()
    train = ["train", *labelling.folders[:5], *[labelling.source] * (not labelling.source.is_dir())]
    train += ["--features", session.keeper.spec] if session.keeper.spec else []
    train += [part for t in tags if t.description for part in ("--describe", f"{t.name}={t.description}")]
    tag = ["tag", "VIDEOS", *["--model", model] * (model != defaults.MODEL)]
    return {
        "formats": _FORMATS,
        "sidecars": dict(zip(export.SIDECARS, ("XMP", "NFO", "WebVTT"), strict=True)),
        "train": printable(shlex.join(["vidtag", *map(str, train)])),
        "tag": printable(shlex.join(["vidtag", *map(str, tag)])),
    }


@lru_cache(maxsize=1)
def _tags(said: Snapshot, fit: Fit, _fits: int) -> list[Data]:
    """Kept until either changes, as every page asks each second."""
    yes = Counter(name for video in said.videos.values() for name in video.tags)
    listed = []
    for number, tag in enumerate(said.tags.values()):
        column, model = fit.column(tag.name), fit.model
        figures = model.figures[column] if model and model.figures and column is not None else {}
        examples, others = (figures.get(name, 0) for name in ("examples", "counter_examples"))
        tagged = int(tagged_videos(said, fit, tag).sum())
        if (
            others >= _ENOUGH_NOES
        ):  # the noes are the hardest of many, and guessing would do worse than they suggest
            others = max(others, len(fit.stack.videos) - tagged)
        judged = trust(examples, others, *map(figures.get, ("precision", "recall", "ap")))
        verdicts = (
            Verdict.of(video, tag.name) for video in said.videos.values() if tag.name not in video.tags
        )
        listed.append(
            {
                "name": tag.name,
                "number": number,
                "description": tag.description,
                "threshold": fit.threshold(tag),
                "own_threshold": tag.threshold is not None,
                "yes": yes[tag.name],
                "no": sum(bool(verdict.ranges) for verdict in verdicts),
                "videos": tagged,
                "trust": {
                    "level": _LEVELS.index(judged.level),
                    "title": judged.words.capitalize(),
                    "text": judged.sentence,
                    "advice": judged.advice,
                    "caveat": _BIASED * (judged.level != "untested"),
                },
            }
        )
    return listed


def one_video(session: Session, video: Video, first: str | None) -> Data:
    said, model, bag = session.labelling.said, session.live.fit.model, video.bag
    blank = TaggedVideo(TagResult("", bag.status, None, bag.duration, {}, [], []), bag, np.empty((0, 0)))
    tagged = model.tag_bag(video.paths[0], bag) if model else blank
    scores, path = tagged.result.scores, path_of(session, video)
    verdicts = {tag.name: said.verdict(path, tag.name) for tag in said.tags.values()}

    def is_chosen(name: str) -> bool:
        return bool(name in tagged.result.tags if verdicts[name].whole is None else verdicts[name].whole)

    def is_shown(name: str) -> bool:
        return is_chosen(name) or (verdicts[name].whole is None and bool(verdicts[name].ranges))

    ranked = sorted(
        verdicts, key=lambda n: (tag_key(n) != tag_key(first or ""), not is_shown(n), -scores.get(n, 0))
    )
    names = ranked[: max(_TIMELINES, sum(map(is_shown, ranked)) + 1)]
    drawn: Data = timelines(tagged, [column for column, name in enumerate(scores) if name in names])
    by_name, numbers = {each["name"]: each for each in drawn.pop("timelines")}, list(verdicts)
    rows = [
        by_name.get(name, {"name": name, "levels": [], "ranges": [], "best": 0})
        | {
            "number": numbers.index(name),
            "score": scores.get(name),
            "chosen": is_chosen(name),
            "said": verdicts[name].whole,
            "answers": list(_ranges(verdicts[name])),
        }
        for name in names
    ]
    times = bag.keyframes.times
    some = np.unique(np.linspace(0, len(times) - 1, _MOST_KEYFRAMES).round().astype(int)).tolist()
    return drawn | {
        "id": bag.digest,
        "name": printable(str(video.paths[0])),
        "message": bag.message and printable(bag.message),
        "keyframes": [[keyframe, float(times[keyframe])] for keyframe in some],
        "tags": rows,
    }


def _ranges(verdict: Verdict) -> Iterable[Data]:
    return ({"start": a, "end": b, "present": there} for a, b, there in verdict.ranges if (a, b) != WHOLE)
