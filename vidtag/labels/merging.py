"""How the labels of several sources add up, and how answers correct them."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from vidtag.labels.records import (
    LabelledVideo,
    Labels,
    Statement,
    TimeRange,
    agreed,
    collect,
    commonest_spellings,
    labels_of,
)
from vidtag.text import count, quoted, some, tag_key

log = logging.getLogger(__name__)


def combine(sources: Sequence[Labels]) -> Labels:
    """Add up complete sources. A video has a tag if any gives it.

    A source says nothing about the tags that only the others use.
    """
    given = [tag for source in sources for video in source.videos for tag in video.tags]
    mentioned = {tag for source in sources for tag in _mentioned(source.videos)}
    spelling = commonest_spellings([*given, *sorted(mentioned)])
    by_path = defaultdict(list)
    for source in sources:
        videos = [_respelled(video, spelling) for video in source.videos]
        foreign = frozenset(spelling.values()).difference(_mentioned(videos))
        for video in videos:
            by_path[video.path].append(_with_unknown(video, foreign))
    description = " ".join(source.description for source in sources)
    return labels_of(map(_union, by_path.values()), description)


def _union(same: list[LabelledVideo]) -> LabelledVideo:
    """One video, from what each source says about it."""
    if len(same) == 1:
        return same[0]
    path = same[0].path
    tags = tuple(dict.fromkeys(tag for video in same for tag in video.tags))
    return LabelledVideo(
        path,
        tags,
        group=agreed(path, "group", [video.group for video in same]),
        split=agreed(path, "split", [video.split for video in same]),
        denied=frozenset(tag for video in same for tag in video.denied).difference(tags),
        unknown=frozenset.intersection(*(video.unknown for video in same)),
        ranges=tuple(sorted({each for video in same for each in video.ranges})),
    )


def correct(labels: Labels, statements: Iterable[Statement]) -> Labels:
    """Let each statement replace what `labels` says about its video and tag, and nothing else.

    An answer is passed over if the labels have been changed since it was given.
    """
    videos = {video.path: video for video in labels.videos}
    old_tags = set(_mentioned(labels.videos))
    tag_by_key = {tag_key(tag): tag for tag in old_tags}

    def is_current(said: Statement, tag: str) -> bool:
        video, old_tag = videos.get(said.path), tag_by_key.get(tag_key(tag))
        return said.was is None or not video or not old_tag or video.has(old_tag) in (None, said.was)

    current = [said._replace(tags=tuple(t for t in said.tags if is_current(said, t))) for said in statements]
    answers = collect(current, labels.description, complete=False).videos
    spelling = {tag: tag_by_key.setdefault(tag_key(tag), tag) for tag in _mentioned(answers)}
    if new_tags := frozenset(spelling.values()) - old_tags:
        videos = {path: _with_unknown(video, new_tags) for path, video in videos.items()}
    for answer in answers:
        old = videos.get(answer.path, LabelledVideo(answer.path, (), complete=False))
        videos[answer.path] = _corrected(old, _respelled(answer, spelling))
    asked = [spelling[tag] for answer in answers for tag in answer.denied]
    return labels_of(videos.values(), labels.description, asked)


def _corrected(old: LabelledVideo, answer: LabelledVideo) -> LabelledVideo:
    withdrawn, located = answer.denied | answer.unknown, _located(answer.ranges)
    kept = [r for r in old.ranges if r.tag not in withdrawn and not (r.present and r.tag in located)]
    for new in answer.ranges:
        kept = [part for each in kept for part in _outside(each, new)]
    withdrawn |= _located(old.ranges) - _located(kept) - set(answer.tags)  # All of its time is denied.
    newly_located = located - _located(old.ranges)  # One moment was seen; the tag may be in others too.
    unknown = (old.unknown | answer.unknown | newly_located) - answer.denied
    return replace(
        old,
        tags=tuple(dict.fromkeys([*(tag for tag in old.tags if tag not in withdrawn), *answer.tags])),
        group=old.group or answer.group,
        split=old.split or answer.split,
        denied=old.denied.difference(answer.tags, answer.unknown) | answer.denied,
        unknown=unknown if old.complete else frozenset(),
        ranges=tuple(sorted({*kept, *answer.ranges})),
    )


def _located(ranges: Iterable[TimeRange]) -> set[str]:
    """The tags that are present in some range."""
    return {each.tag for each in ranges if each.present}


def _outside(old: TimeRange, new: TimeRange) -> list[TimeRange]:
    """The parts of `old` that `new` does not contradict."""
    if old.tag != new.tag or old.present == new.present or old.end <= new.start or new.end <= old.start:
        return [old]
    return [p for p in (replace(old, end=new.start), replace(old, start=new.end)) if p.start < p.end]


def warn_of_disagreements(sources: Sequence[Labels], merged: Labels) -> None:
    """Name each label in `merged` that is the opposite of what one of its sources says."""
    merged_videos = {video.path: video for video in merged.videos}
    tag_by_key = {tag_key(tag): tag for tag in merged.tags}
    outcomes = set()
    for source in sources:
        own_spelling = {tag_by_key.get(tag_key(tag), tag): tag for tag in source.tags}
        for video in source.videos:
            final = merged_videos[video.path]
            for tag in own_spelling.keys() & {*final.tags, *final.denied}:
                if video.has(own_spelling[tag]) not in (None, final.has(tag)):
                    verb = "has" if final.has(tag) else "lacks"
                    outcomes.add(f"{quoted(video.path)} {verb} {quoted(tag)}")
    if outcomes:
        log.warning(
            "The sources disagree about %s. A tag that one gives and another leaves out is kept, and a "
            "`present` column has the last word: %s.",
            count(len(outcomes), "label"),
            some(sorted(outcomes)),
        )


def _with_unknown(video: LabelledVideo, tags: frozenset[str]) -> LabelledVideo:
    # Videos with no unknowns of their own share `tags`, which may be large.
    return replace(video, unknown=video.unknown | tags if video.unknown else tags)


def _mentioned(videos: Iterable[LabelledVideo]) -> Iterator[str]:
    for video in videos:
        yield from (*video.tags, *video.denied, *video.unknown, *(each.tag for each in video.ranges))


def _respelled(video: LabelledVideo, spelling: dict[str, str]) -> LabelledVideo:
    return replace(
        video,
        tags=tuple(spelling[tag] for tag in video.tags),
        denied=frozenset(spelling[tag] for tag in video.denied),
        unknown=frozenset(spelling[tag] for tag in video.unknown),
        ranges=tuple(replace(each, tag=spelling[each.tag]) for each in video.ranges),
    )
