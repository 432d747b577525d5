"""Find the moments that match a text, a picture or a video."""

import heapq
import logging
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, zip_longest
from pathlib import Path
from typing import NamedTuple, Unpack

import numpy as np

from vidtag.bags import Bag, Timeline
from vidtag.decision import words
from vidtag.decision.moments import View, moment_at
from vidtag.errors import VidtagError
from vidtag.extraction.batch import extract
from vidtag.extraction.settings import ResourceOptions, Resources
from vidtag.features import FeatureSet, for_words
from vidtag.files import exists
from vidtag.results import Segment, TaggedVideo, TagResult
from vidtag.scan import VIDEO_EXTENSIONS, Paths, extension, find_videos
from vidtag.scoring import sigmoid
from vidtag.segments import rounded

log = logging.getLogger(__name__)

GOOD_MATCH = 0.5

# Chosen by the mean AP of tag names as queries, on clips alone and inside long stretches of something else.
_CONTEXT_SECONDS = 7.5
"""A moment's log odds are averaged with their mean over this long before and after."""
_MOST_FROM_CONTEXT = 1.0
"""The most that this moves them, so that a brief event in a long video is not drowned."""
_TIE = 1.0
"""Neighbours within these log odds of a moment always belong to it."""
# The logistic fit of whether two Kinetics clips show one action to the cosine of their pictures.
_LIKENESS_SLOPE, _LIKENESS_EVEN_ODDS = 22.0, 0.85

Query = Callable[[np.ndarray], np.ndarray]
"""From (n, d) embeddings to the (n,) probabilities that they match."""


@dataclass(frozen=True)
class Hit:
    """A moment, and the range around it that matches nearly as well."""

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
    matched: bool
    """False if the hits are only the nearest of poor matches."""


class _Scored(NamedTuple):
    best: float
    """The log odds of the video's best moment."""
    path: Path
    bag: Bag
    timeline: Timeline
    scores: np.ndarray


def search(
    text: str | None,
    *paths: Paths,
    like: str | os.PathLike | None = None,
    top: int = 10,
    per_video: int | None = None,
    min_score: float | None = None,
    **options: Unpack[ResourceOptions],
) -> SearchResult:
    """Find the `top` moments that show `text`, or look `like` a picture or a video, or both.

    Each video that matches well gets a place before any gets a second. With `per_video`, the best videos
    take up to that many each instead.
    """
    return search_videos(text, find_videos(paths), Resources(**options), like, top, per_video, min_score)[0]


def search_videos(
    text: str | None,
    paths: Sequence[Path],
    resources: Resources,
    like: str | os.PathLike | None,
    top: int,
    per_video: int | None,
    min_score: float | None,
    *,
    thumbnails: bool = False,
) -> tuple[SearchResult, list[TaggedVideo]]:
    """The hits, and the same as the writers take them: the best video first, tagged with the query."""
    text = (text or "").strip()
    if not text and like is None:
        raise VidtagError('Say what to look for, as in "a dog on a beach", or give a picture with --like.')
    if top < 1 or (per_video is not None and per_video < 1) or not 0 <= (min_score or 0) <= 1:
        raise VidtagError("`top` and `per_video` are at least 1, and `min_score` is from 0 to 1.")
    features = for_words(resources.weights)
    assert features.words
    queries = [] if like is None else [like_query(_embeddings(Path(like), features, resources))]
    queries += [words.query(features.words, text)] if text else []
    # A picture is compared with whole pictures, and one frame that equals it is enough.
    context = like is None
    view = View.for_words(features) if context else View(features.word_tracks[:1])
    name, unread = query_name(text, like), []

    def scored() -> Iterator[_Scored]:
        for path, bag in zip(paths, extract(paths, features, resources, thumbnails=thumbnails), strict=True):
            if track := view.of(bag.tracks):
                scores = np.mean([query(track.vectors) for query in queries], axis=0)
                best = _log_odds(track.timeline, scores, context)[1].max()
                yield _Scored(best, path, bag, track.timeline, scores)
            else:
                log.warning("Could not read %r: %s.", str(path), bag.message)
                unread.append(str(path))

    videos = heapq.nlargest(top, scored(), key=lambda video: video.best)
    moments = [
        find_moments(v.timeline, v.scores, min(per_video or top, top), min_score, context) for v in videos
    ]
    shown: dict[int, list[Segment]] = {}
    for number, moment in _best_places(moments, top, in_turns=per_video is None):
        shown.setdefault(number, []).append(replace(moment, tag=name))
    tagged = _with_exact_edges([_tagged(videos[n], found) for n, found in shown.items()], features, resources)
    hits = [
        Hit(v.result.path, s.score, s.start, s.end, s.best_time) for v in tagged for s in v.result.segments
    ]
    matched = any(hit.score >= beyond_chance(len(paths)) for hit in hits)
    result = SearchResult(sorted(hits, key=lambda hit: -hit.score), unread, matched)
    if videos and not hits:
        best = sigmoid(np.array(videos[0].best))
        log.warning("Nothing scores %g or more: the best is %.2f.", min_score, best)
    elif videos and not result.matched:
        log.warning("Nothing matches well: the best score is %.2f. These come nearest.", result.hits[0].score)
    return result, tagged


def _best_places(moments: list[list[Segment]], top: int, *, in_turns: bool) -> list[tuple[int, Segment]]:
    """The `top` of the videos' moments, each with its video's number, in the order of the videos.

    Good matches come first. Among them, each video gives all that it has, or one at a time if `in_turns`.
    """
    by_video = [[(number, moment) for moment in found] for number, found in enumerate(moments)]
    places = filter(None, chain(*(zip_longest(*by_video) if in_turns else by_video)))
    best = sorted(places, key=lambda place: place[1].score < GOOD_MATCH)[:top]
    return sorted(best, key=lambda place: place[0])


def beyond_chance(videos: int) -> float:
    """The score that the best of so many videos seldom reaches if none shows the query: 0.5 to 0.82.

    Absent things stayed below it in four searches of five, among 10, 100 and 300 YouTube clips.
    """
    return float(sigmoid(np.clip(np.log(max(videos, 1) / 10) / 2, 0, 1.5)))


def query_name(text: str | None, like: str | os.PathLike | None) -> str:
    """The tag that the hits have in a table or an editor."""
    return " ".join(filter(None, [(text or "").strip(), f"like {Path(like).name}" if like else ""]))


def like_query(embeddings: np.ndarray) -> Query:
    """Match whichever of the (k, d) `embeddings` is nearest."""
    examples = embeddings.astype(np.float32).T
    return lambda x: sigmoid(
        _LIKENESS_SLOPE * ((x @ examples).max(axis=1).astype(float) - _LIKENESS_EVEN_ODDS)
    )


def find_moments(
    timeline: Timeline, scores: np.ndarray, most: int, min_score: float | None = None, context: bool = True
) -> list[Segment]:
    """One video's separate moments, best first, from the probability of each instance of `timeline`.

    They are those that reach `min_score` or, without one, the best and the others that match well. A moment
    takes in its neighbours while they are more likely than not and nearer to it than to the video's worst, or
    are within `_TIE` of it. A peak whose range would reach a better moment is part of that one.
    """
    own, ranked = _log_odds(timeline, scores, context)
    spans, probabilities, worst = timeline.spans, sigmoid(ranked), own.min()
    moments: list[Segment] = []
    taken = np.zeros(len(own), bool)
    for peak in np.argsort(-ranked, kind="stable"):
        usual_least = GOOD_MATCH if moments else 0
        if len(moments) == most or probabilities[peak] < (usual_least if min_score is None else min_score):
            break
        if taken[peak]:
            continue
        level = min(max((own[peak] + worst) / 2, 0), own[peak] - _TIE)
        first = last = peak
        while first > 0 and own[first - 1] >= level and not taken[first]:
            first -= 1
        while last + 1 < len(own) and own[last + 1] >= level and not taken[last]:
            last += 1
        touches = taken[max(first - 1, 0) : last + 2].any()
        taken[first : last + 1] = True
        if not touches:
            time = timeline.times[timeline.rows[peak]]
            if not spans[peak, 0] <= time < spans[peak, 1]:  # The picture is a repeat of one from elsewhere.
                time = spans[peak].mean().round(3)
            start, end = float(spans[first, 0]), float(spans[last, 1])
            moments.append(Segment("", start, end, rounded(probabilities[peak]), float(time)))
    return moments


def _log_odds(timeline: Timeline, scores: np.ndarray, context: bool) -> tuple[np.ndarray, np.ndarray]:
    """For each span, its own log odds, and those by which it ranks."""
    scores = np.clip(scores[timeline.rows].astype(float), 1e-15, 1 - 1e-15)
    own, edges = np.log(scores / (1 - scores)), np.append(timeline.spans[:, 0], timeline.spans[-1, 1])
    if not context or len(own) == 1 or edges[0] == edges[-1]:
        return own, own
    integral = np.append(0, np.cumsum(own * np.diff(edges)))
    window = np.clip(timeline.spans.mean(axis=1) + _CONTEXT_SECONDS * np.array([[-1], [1]]), *edges[[0, -1]])
    around = np.subtract(*np.interp(window, edges, integral)) / np.subtract(*window)
    return own, own + np.clip((around - own) / 2, -_MOST_FROM_CONTEXT, _MOST_FROM_CONTEXT)


def _embeddings(path: Path, features: FeatureSet, resources: Resources) -> np.ndarray:
    """(k, d): of a picture, or of each keyframe of a video."""
    import cv2

    assert features.words
    if not (exists(path) and path.is_file()):
        raise VidtagError(f"There is no file {str(path)!r}. Give --like a picture or a video.")
    if extension(path.name) in VIDEO_EXTENSIONS:
        (bag,) = extract([path], features.only([features.words.name]), resources)
        if bag.status == "error":
            raise VidtagError(f"Could not read {str(path)!r}: {bag.message}.")
        return bag.tracks[features.words.name].vectors
    data = np.frombuffer(path.read_bytes(), np.uint8)
    if (picture := cv2.imdecode(data, cv2.IMREAD_COLOR_RGB) if data.size else None) is None:
        raise VidtagError(f"{str(path)!r} is not a picture that can be read. Give a JPEG, PNG, WebP or TIFF.")
    features.words.prepare()
    return features.words.embed_picture(picture)[None]


def _tagged(video: _Scored, moments: list[Segment]) -> TaggedVideo:
    bag, timeline, name = video.bag, video.timeline, moments[0].tag
    scores, segments = {name: moments[0].score}, sorted(moments, key=lambda moment: moment.start)
    result = TagResult(str(video.path), bag.status, bag.message, bag.duration, scores, [name], segments)
    rows = timeline.rows[moment_at(timeline.spans[:, 0], bag.keyframes.times)]
    return TaggedVideo(replace(result, recorded=bag.recorded), bag, video.scores[rows, None])


def _with_exact_edges(
    videos: list[TaggedVideo], features: FeatureSet, resources: Resources
) -> list[TaggedVideo]:
    """Where frames were skipped, decode around the edges of the few ranges that are shown."""
    rough = [video for video in videos if len(video.bag.gaps)]
    edges: dict[str, list[float]] = {}
    for video in rough:
        for segment in video.result.segments:
            edges.setdefault(video.bag.digest, []).extend([segment.start, segment.end])
    paths, quietly = [Path(video.result.path) for video in rough], replace(resources, progress=False)
    bags = extract(paths, features, quietly, edges=lambda bag: edges.get(bag.digest, []))
    located = {bag.digest: bag.located for bag in bags}

    def exact(video: TaggedVideo) -> TaggedVideo:
        at, segments = located.get(video.bag.digest, {}), []
        for old in video.result.segments:
            start, end = at.get(old.start, old.start), at.get(old.end, old.end)
            segments.append(replace(old, start=start, end=end) if start <= old.best_time <= end else old)
        return replace(video, result=replace(video.result, segments=segments))

    return list(map(exact, videos))
