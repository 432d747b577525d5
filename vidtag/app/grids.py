"""The moments that fill the pages' grids: groups, searches, feeds, and what a threshold changes."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from vidtag.app import feeds
from vidtag.app.history import Tag
from vidtag.app.labelling import Snapshot
from vidtag.app.library import Stack, Video
from vidtag.app.live_model import Fit
from vidtag.app.session import Session
from vidtag.app.verdicts import WHOLE, Span, Verdict
from vidtag.decision.moments import moment_at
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
    """(videos,) bool. What the person said comes first, and a best moment that they denied does not count."""
    stack, column = fit.stack, fit.column(tag.name)
    tagged = np.zeros(len(stack.videos), bool)
    if column is not None:
        tagged = fit.videos[:, column] >= (threshold or fit.threshold(tag))
    for number, verdict in _verdicts(said, stack, tag).items():
        if verdict.whole is not None:
            tagged[number] = verdict.whole
        elif tagged[number] and column is not None:
            video = stack.videos[number]
            scores = fit.keyframes[stack.keyframes(video), column]
            likely = np.flatnonzero(scores >= min(threshold or fit.threshold(tag), scores.max()))
            tagged[number] = any(verdict.at(feeds.span_of(video.bag, k)) is None for k in likely.tolist())
    return tagged


def path_of(session: Session, video: Video) -> Path:
    """Of several copies, the one that has labels."""
    return next(
        (path for path in video.real_paths if path in session.labelling.said.videos), video.real_paths[0]
    )


def said_of(session: Session, video: Video, tag: str, span: Span) -> bool | None:
    whole = span[0] <= 0 and span[1] >= video.bag.duration
    return session.labelling.said.verdict(path_of(session, video), tag).at(WHOLE if whole else span)


def _moment(session: Session, stack: Stack, number: int, tag: str | None = None, **more: Any) -> Data:
    """`number` counts keyframes through the stack."""
    video = stack.videos[stack.owners[number]]
    keyframe = int(number - stack.offsets[video.number])
    start, end = more.pop("span", None) or feeds.span_of(video.bag, keyframe)
    return more | {
        "video": video.bag.digest,
        "name": printable(str(video.paths[0])),
        "keyframe": keyframe,
        "time": float(video.bag.keyframes.times[keyframe]),
        "start": start,
        "end": end,
        "said": said_of(session, video, tag, (start, end)) if tag else None,
    }


def _keyframe_at(stack: Stack, video: Video, seconds: float) -> int:
    timeline = video.bag.keyframes
    span = moment_at(timeline.spans[:, 0], np.array(seconds))
    return int(stack.offsets[video.number] + timeline.rows[span])


def groups(session: Session) -> list[Data]:
    stack, found = session.groups()
    listed = []
    for names, keyframes in found:
        moments = [_moment(session, stack, number) for number in keyframes[:3]]
        about = {
            "name": "".join(names[:1]),
            "also": names[1:],
            "videos": len(set(stack.owners[keyframes].tolist())),
            "moments": moments,
        }
        listed.append(about | {"video": moments[0]["video"], "time": moments[0]["time"]})
    return listed


def videos(session: Session, name: str, tag_name: str | None, count: int) -> Data:
    said, fit = session.labelling.said, session.live.fit
    stack = fit.stack if tag_name else session.library.stack
    shown = np.argsort([str(video.paths[0]) for video in stack.videos])
    column = fit.column(said.tag(tag_name).name) if tag_name else None
    if tag_name:
        shown = np.flatnonzero(tagged_videos(said, fit, said.tag(tag_name)))
        shown = shown if column is None else shown[np.argsort(-fit.videos[shown, column], kind="stable")]
    if wanted := tag_key(name):
        shown = shown[
            [any(wanted in tag_key(str(p)) for p in stack.videos[n].paths) for n in shown.tolist()]
            or slice(0)
        ]
    tagged = {tag.name: tagged_videos(said, fit, tag) for tag in said.tags.values()}
    moments = []
    for video in (stack.videos[number] for number in shown[:count].tolist()):
        keyframes, fitted = stack.keyframes(video), fit.stack.by_digest.get(video.bag.digest)
        more: Data = {"tags": [tag for tag, has in tagged.items() if fitted and has[fitted.number]]}
        number = (keyframes.start + keyframes.stop) // 2
        if column is not None:
            number = keyframes.start + fit.keyframes[keyframes, column].argmax()
            more["score"] = float(fit.videos[video.number, column])
        moments.append(_moment(session, stack, number, **more))
    unread = [[printable(str(path)), printable(why)] for path, why in session.library.unread.items()]
    return {"moments": moments, "total": len(shown), "unread": unread[:1000]}


def search(session: Session, text: str, page: int, tag: str | None) -> Data:
    stack, encoder = session.library.stack, session.features.words
    if not encoder:
        raise VidtagError(
            "These features cannot read words. Use “More like this”, or start without --features."
        )
    if not stack.videos:
        return {"moments": [], "pages": 0, "note": None}
    scores = query(encoder, text[:1000])(stack.tracks[encoder.name])
    note = (
        "Nothing matches well. These come closest."
        if scores.max() < beyond_chance(len(stack.videos))
        else None
    )
    return _page(session, stack, _best_moments(stack, scores, context=True), page, tag) | {"note": note}


def similar(session: Session, video: Video, seconds: float, page: int, tag: str | None) -> Data:
    stack = session.library.stack
    like = stack.looks[_keyframe_at(stack, stack.by_digest[video.bag.digest], seconds)]
    if session.features.words:
        scores = like_query(like[None])(stack.looks)
    else:
        scores = np.clip(unit(stack.looks) @ unit(like), 0, 1)
    return _page(session, stack, _best_moments(stack, scores, context=False), page, tag)


def group(session: Session, video: Video, seconds: float, page: int, tag: str | None) -> Data:
    """Groups change as videos are read, so one is known by its most typical moment."""
    stack, found = session.groups()
    number = _keyframe_at(stack, stack.by_digest[video.bag.digest], seconds)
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
                (each.score < GOOD_MATCH, turn, -each.score, _keyframe_at(stack, video, each.best_time))
            )
    return list(dict.fromkeys(number for *_, number in sorted(found)))[:wanted]


def _page(session: Session, stack: Stack, keyframes: Sequence[int], page: int, tag: str | None) -> Data:
    moments = [
        _moment(session, stack, number, tag) for number in keyframes[page * _PAGE : (page + 1) * _PAGE]
    ]
    return {"moments": moments, "pages": -(-len(keyframes) // _PAGE), "note": None}


def feed(session: Session, name: str, kind: str, skip: Collection[str]) -> Data:
    said, stack = session.labelling.said, session.library.stack
    tag = said.tag(name)
    if not stack.videos:
        return {"moments": [], "note": "The first videos will appear here in a moment."}
    if kind == "disagrees":
        moments = _doubted(session, tag, skip)
        return {"moments": moments, "note": "The model has no quarrel with your labels."}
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
            end = min(end, video.bag.duration)
            keyframe = _keyframe_at(stack, video, (start + end) / 2)
            if column is not None and end - start == video.bag.duration:
                keyframe = stack.offsets[number] + fit.keyframes[stack.keyframes(video), column].argmax()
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
            keyframes, has = fit.stack.keyframes(video), bool(labels[row])
            number = keyframes.start + fit.keyframes[keyframes, column].argmax()
            span = next(((a, b) for a, b, yes in Verdict.of(labelled, tag.name).ranges if yes == has), WHOLE)
            number = number if span == WHOLE else _keyframe_at(fit.stack, video, sum(span) / 2)
            more = {"score": float(chances[row]), "note": f"You said {'yes' if has else 'no'}"}
            span = span[0], min(span[1], bag.duration)
            moments[bag.digest] = _moment(session, fit.stack, number, tag.name, span=span, **more)
        if len(moments) == feeds.SCREEN:
            break
    return list(moments.values())


def threshold(session: Session, name: str, value: float) -> Data:
    """What comes in and drops out at another threshold; at the present one, what is only just in or out."""
    said, fit = session.labelling.said, session.live.current(patience=5)
    tag = said.tag(name)
    now, then, column = (
        tagged_videos(said, fit, tag),
        tagged_videos(said, fit, tag, value),
        fit.column(tag.name),
    )
    coming, going = then & ~now, now & ~then
    if value == fit.threshold(tag):
        is_open = tagged_videos(said, fit, tag, 1e-300) & ~tagged_videos(said, fit, tag, 2)
        coming, going = now & is_open, ~now & is_open

    def listed(chosen: np.ndarray) -> Data:
        if column is None:
            return {"count": 0, "moments": []}
        numbers, scores = np.flatnonzero(chosen), fit.videos[:, column]
        moments = []
        for number in numbers[np.argsort(np.abs(scores[numbers] - value))[: feeds.SCREEN]]:
            keyframes = fit.stack.keyframes(fit.stack.videos[number])
            best = keyframes.start + fit.keyframes[keyframes, column].argmax()
            moments.append(_moment(session, fit.stack, best, score=float(scores[number])))
        return {"count": len(numbers), "moments": moments}

    return {"videos": int(then.sum()), "coming": listed(coming), "going": listed(going)}
