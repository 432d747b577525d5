"""What the pages are told: plain data about the session, its tags, and one video."""

import time
from collections import Counter
from functools import lru_cache

import numpy as np

from vidtag.app.grids import Data, path_of, tagged_videos
from vidtag.app.history import Tag
from vidtag.app.library import Video
from vidtag.app.live_model import Fit
from vidtag.app.session import Session
from vidtag.app.verdicts import WHOLE, Snapshot, Verdict
from vidtag.export.page import timelines
from vidtag.results import TaggedVideo, TagResult
from vidtag.text import printable, tag_key
from vidtag.trust import trust

_TIMELINES = 8
_MOST_KEYFRAMES = 120
_ENOUGH_NOES = 10
_LEVELS = ("untested", "poor", "fair", "good")
_BIASED = "Figures from chosen examples are biased; the Random feed is a fair check."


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


@lru_cache(maxsize=1)
def _tags(said: Snapshot, fit: Fit, _fits: int) -> list[Data]:
    """Kept until either changes, as every page asks each second."""
    yes = Counter(name for video in said.videos.values() for name in video.tags)
    listed = []
    for number, tag in enumerate(said.tags.values()):
        tagged = int(tagged_videos(said, fit, tag).sum())
        others = (video for video in said.videos.values() if tag.name not in video.tags)
        listed.append(
            {
                "name": tag.name,
                "number": number,
                "description": tag.description,
                "threshold": fit.threshold(tag),
                "own_threshold": tag.threshold is not None,
                "yes": yes[tag.name],
                "no": sum(bool(Verdict.of(video, tag.name).ranges) for video in others),
                "videos": tagged,
                "trust": _trust(fit, tag, len(fit.stack.videos) - tagged),
            }
        )
    return listed


def _trust(fit: Fit, tag: Tag, untagged: int) -> Data:
    column, model = fit.column(tag.name), fit.model
    figures = model.figures[column] if model and model.figures and column is not None else {}
    examples, others = figures.get("examples", 0), figures.get("counter_examples", 0)
    # The noes are the hardest of many videos, so guessing would do worse than their number suggests.
    if others >= _ENOUGH_NOES:
        others = max(others, untagged)
    judged = trust(examples, others, figures.get("precision"), figures.get("recall"), figures.get("ap"))
    return {
        "level": _LEVELS.index(judged.level),
        "title": judged.words.capitalize(),
        "text": judged.sentence,
        "advice": judged.advice,
        "caveat": "" if judged.level == "untested" else _BIASED,
    }


def one_video(session: Session, video: Video, first: str) -> Data:
    """Its keyframes, and a row for the tag `first`, for each that it has, and for the likeliest others."""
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
        verdicts, key=lambda n: (tag_key(n) != tag_key(first), not is_shown(n), -scores.get(n, 0))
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
            "answers": _ranges(verdicts[name]),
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


def _ranges(verdict: Verdict) -> list[Data]:
    return [{"start": a, "end": b, "present": there} for a, b, there in verdict.ranges if (a, b) != WHOLE]
