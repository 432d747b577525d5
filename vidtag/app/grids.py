"""The moments that fill the pages' grids: groups, searches, feeds, and what a threshold changes."""

import math
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from vidtag.app import feeds
from vidtag.app.history import Tag
from vidtag.app.library import Stack, Video
from vidtag.app.live_model import Fit
from vidtag.app.session import Session
from vidtag.app.verdicts import WHOLE, Snapshot, Span, Verdict, clamped
from vidtag.decision.words import query
from vidtag.errors import VidtagError
from vidtag.jobs.search import GOOD_MATCH, beyond_chance, find_moments, like_query
from vidtag.scoring.scorer import unit
from vidtag.text import printable, tag_key

Data = dict[str, Any]

_PAGE = 24
_SEARCH_PAGES = 10


def _verdicts(said: Snapshot, stack: Stack, tag: Tag) -> dict[int, Verdict]:
    """By the number of each video about which something was said."""
    found = ((stack.by_path.get(path), Verdict.of(video, tag.name)) for path, video in said.videos.items())
    return {video.number: verdict for video, verdict in found if video and verdict}


def tagged_videos(said: Snapshot, fit: Fit, tag: Tag, threshold: float | None = None) -> np.ndarray:
    """(videos,) bool. The person's answers come first, and moments that they denied do not count."""
    stack, column = fit.stack, fit.column(tag.name)
    if threshold is None:
        threshold = fit.threshold(tag)
    tagged = np.zeros(len(stack.videos), bool) if column is None else fit.videos[:, column] >= threshold
    for number, verdict in _verdicts(said, stack, tag).items():
        if verdict.whole is not None:
            tagged[number] = verdict.whole
        elif tagged[number] and column is not None:
            video = stack.videos[number]
            scores = fit.keyframes[stack.keyframes(video), column]
            likely = np.flatnonzero(scores >= min(threshold, scores.max()))
            tagged[number] = any(verdict.at(feeds.span_of(video.bag, k)) is None for k in likely.tolist())
    return tagged


def path_of(session: Session, video: Video) -> Path:
    """Of several copies, the one that has labels."""
    labelled = session.labelling.said.videos
    return next((path for path in video.real_paths if path in labelled), video.real_paths[0])


def said_of(session: Session, video: Video, tag: str, span: Span) -> bool | None:
    whole = span[0] <= 0 and span[1] >= video.bag.duration
    return session.labelling.said.verdict(path_of(session, video), tag).at(WHOLE if whole else span)


def _moment(
    session: Session, stack: Stack, number: int, tag: str = "", span: Span | None = None, **more: Any
) -> Data:
    """A tile for the stack's keyframe `number`. An answer on it is about `span`, by default its own."""
    video = stack.videos[stack.owners[number]]
    keyframe = int(number - stack.offsets[video.number])
    start, end = span or feeds.span_of(video.bag, keyframe)
    return more | {
        "video": video.bag.digest,
        "name": printable(str(video.paths[0])),
        "keyframe": keyframe,
        "time": float(video.bag.keyframes.times[keyframe]),
        "start": start,
        "end": end,
        "said": said_of(session, video, tag, (start, end)) if tag else None,
    }


def groups(session: Session) -> list[Data]:
    stack, found = session.groups()
    listed = []
    for names, keyframes in found:
        moments = [_moment(session, stack, number) for number in keyframes[:3]]
        listed.append(
            {
                "name": names[0] if names else "",
                "also": names[1:],
                "videos": len(set(stack.owners[keyframes].tolist())),
                "moments": moments,
            }
        )
    return listed


def videos(session: Session, name: str, tag_name: str, count: int) -> Data:
    """The first `count` videos whose paths hold `name`: all by path, or those with a tag by score."""
    said, fit = session.labelling.said, session.live.fit
    if tag_name:
        tag = said.tag(tag_name)
        stack, column = fit.stack, fit.column(tag.name)
        shown = [stack.videos[number] for number in np.flatnonzero(tagged_videos(said, fit, tag)).tolist()]
        if column is not None:
            shown.sort(key=lambda video: -fit.videos[video.number, column])
    else:
        stack, column = session.library.stack, None
        shown = sorted(stack.videos, key=lambda video: str(video.paths[0]))
    if wanted := tag_key(name):
        shown = [video for video in shown if any(wanted in tag_key(str(path)) for path in video.paths)]
    tagged = {tag.name: tagged_videos(said, fit, tag) for tag in said.tags.values()}
    moments = []
    for video in shown[:count]:
        keyframes, fitted = stack.keyframes(video), fit.stack.by_digest.get(video.bag.digest)
        tags = [each for each, has in tagged.items() if fitted and has[fitted.number]]
        if column is None:
            number, score = (keyframes.start + keyframes.stop) // 2, None
        else:
            number, score = fit.best_keyframe(video, column), float(fit.videos[video.number, column])
        moments.append(_moment(session, stack, number, tags=tags, score=score))
    unread = [[printable(str(path)), printable(why)] for path, why in session.library.unread.items()]
    return {"moments": moments, "total": len(shown), "unread": unread[:1000]}


def search(session: Session, text: str, page: int, tag: str) -> Data:
    stack, encoder = session.library.stack, session.features.words
    if not encoder:
        raise VidtagError(
            "These features cannot read words. Use “More like this”, or start without --features."
        )
    if not stack.videos:
        return {"moments": [], "pages": 0, "note": None}
    scores = query(encoder, text[:1000])(stack.tracks[encoder.name])
    found = _page(session, stack, _best_moments(stack, scores, context=True), page, tag)
    if scores.max() < beyond_chance(len(stack.videos)):
        found["note"] = "Nothing matches well. These come closest."
    return found


def similar(session: Session, video: Video, seconds: float, page: int, tag: str) -> Data:
    stack = session.library.stack
    like = stack.vectors[stack.keyframe_at(stack.by_digest[video.bag.digest], seconds)]
    if session.features.words:
        scores = like_query(like[None])(stack.vectors)
    else:
        scores = np.clip(unit(stack.vectors) @ unit(like), 0, 1)
    return _page(session, stack, _best_moments(stack, scores, context=False), page, tag)


def group(session: Session, video: Video, seconds: float, page: int, tag: str) -> Data:
    """Groups change as videos are read, so one is known by its most typical moment."""
    stack, found = session.groups()
    number = stack.keyframe_at(stack.by_digest[video.bag.digest], seconds)
    if members := next((each.keyframes.tolist() for each in found if number in each.keyframes), None):
        return _page(session, stack, members, page, tag)
    return similar(session, video, seconds, page, tag)


def _best_moments(stack: Stack, scores: np.ndarray, context: bool) -> list[int]:
    """Separate moments: the good matches first, and among equals each video's best before any second."""
    wanted = _PAGE * _SEARCH_PAGES
    leading = np.argsort(-np.maximum.reduceat(scores, stack.offsets[:-1]), kind="stable")[:wanted]
    found = []
    for video in (stack.videos[number] for number in leading):
        moments = find_moments(video.bag.keyframes, scores[stack.keyframes(video)], _PAGE, context=context)
        for turn, each in enumerate(moments):
            found.append(
                (each.score < GOOD_MATCH, turn, -each.score, stack.keyframe_at(video, each.best_time))
            )
    return list(dict.fromkeys(number for *_, number in sorted(found)))[:wanted]


def _page(session: Session, stack: Stack, keyframes: Sequence[int], page: int, tag: str) -> Data:
    moments = [
        _moment(session, stack, number, tag) for number in keyframes[page * _PAGE : (page + 1) * _PAGE]
    ]
    return {"moments": moments, "pages": math.ceil(len(keyframes) / _PAGE), "note": None}


def feed(session: Session, name: str, kind: str, skip: Collection[str]) -> Data:
    """A screen of moments, leaving out the videos in `skip`. The `note` is shown if there are none."""
    said, stack = session.labelling.said, session.library.stack
    tag = said.tag(name)
    if not stack.videos:
        return {"moments": [], "note": "The first videos will appear here in a moment."}
    if kind == "disagrees":
        moments = _doubted(session, tag, skip)
        return {"moments": moments, "note": "The model disagrees with none of your labels."}
    verdicts = _verdicts(said, stack, tag)
    skipped = {stack.by_digest[digest].number for digest in skip if digest in stack.by_digest}
    if kind == "answered":
        return {"moments": _answered(session, stack, tag, verdicts, skipped), "note": "No answers yet."}
    test = (stack.by_path.get(path) for path, video in said.videos.items() if video.split == "test")
    skipped.update(video.number for video in test if video)
    scores, threshold = (None, 0.5) if kind == "random" else session.live.scores(tag, stack)
    chosen = feeds.choose(kind, stack, scores, threshold, verdicts, skipped, np.random.default_rng())
    moments = [
        _moment(session, stack, number, tag.name, score=None if scores is None else float(scores[number]))
        for number in chosen
    ]
    return {"moments": moments, "note": "Every video has an answer for this tag."}


def _answered(
    session: Session, stack: Stack, tag: Tag, verdicts: dict[int, Verdict], skipped: Collection[int]
) -> list[Data]:
    """A moment for each range, or for the whole video; those with the tag first."""
    fit, moments = session.live.fit, []
    column = fit.column(tag.name) if fit.stack is stack else None
    for number in sorted(verdicts.keys() - skipped, key=lambda n: (not verdicts[n].whole, n))[: 2 * _PAGE]:
        video, verdict = stack.videos[number], verdicts[number]
        for start, end, _ in verdict.ranges or [(*WHOLE, True)]:
            start, end = clamped((start, end), video.bag.duration)
            keyframe = stack.keyframe_at(video, (start + end) / 2)
            if column is not None and end - start == video.bag.duration:
                keyframe = fit.best_keyframe(video, column)
            moments.append(_moment(session, stack, keyframe, tag.name, span=(start, end)))
    return moments


def _doubted(session: Session, tag: Tag, skip: Collection[str]) -> list[Data]:
    """Labels that a model which had not seen them gets wrong, the surest mistake first."""
    fit = session.live.current(patience=20)
    if not fit.model or not (held := fit.model.held_out) or (column := fit.column(tag.name)) is None:
        return []
    chances, labels = held.probabilities[:, column], held.labels[:, column]
    wrong = np.flatnonzero(~np.isnan(chances + labels) & ((chances >= fit.threshold(tag)) != (labels == 1)))
    moments: dict[str, Data] = {}
    for row in wrong[np.argsort(-np.abs(chances - labels)[wrong], kind="stable")]:
        labelled, bag = fit.examples[held.videos[row]]
        if (video := fit.stack.by_digest.get(bag.digest)) and bag.digest not in {*skip, *moments}:
            has = bool(labels[row])
            span = next(((a, b) for a, b, yes in Verdict.of(labelled, tag.name).ranges if yes == has), WHOLE)
            if span == WHOLE:
                number = fit.best_keyframe(video, column)
            else:
                number = fit.stack.keyframe_at(video, sum(span) / 2)
            span, note = clamped(span, bag.duration), f"You said {'yes' if has else 'no'}"
            moments[bag.digest] = _moment(
                session, fit.stack, number, tag.name, span, score=float(chances[row]), note=note
            )
        if len(moments) == feeds.SCREEN:
            break
    return list(moments.values())


def threshold(session: Session, name: str, value: float) -> Data:
    """What comes in and drops out at another threshold; at the present one, the nearest on either side."""
    said, fit = session.labelling.said, session.live.current(patience=5)
    tag = said.tag(name)
    column = fit.column(tag.name)
    now, then = tagged_videos(said, fit, tag), tagged_videos(said, fit, tag, value)
    coming, going = then & ~now, now & ~then
    if value == fit.threshold(tag):
        is_unanswered = tagged_videos(said, fit, tag, 0) & ~tagged_videos(said, fit, tag, math.inf)
        coming, going = now & is_unanswered, ~now & is_unanswered

    def listed(chosen: np.ndarray) -> Data:
        if column is None:
            return {"count": 0, "moments": []}
        numbers, scores = np.flatnonzero(chosen), fit.videos[:, column]
        moments = []
        for number in numbers[np.argsort(np.abs(scores[numbers] - value))[: feeds.SCREEN]]:
            best = fit.best_keyframe(fit.stack.videos[number], column)
            moments.append(_moment(session, fit.stack, best, score=float(scores[number])))
        return {"count": len(numbers), "moments": moments}

    return {"videos": int(then.sum()), "coming": listed(coming), "going": listed(going)}
