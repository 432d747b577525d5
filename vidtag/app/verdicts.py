"""What a person has said about each tag in each video, and how one more answer changes that."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from vidtag.app.answer_table import Answer
from vidtag.app.history import Tag
from vidtag.errors import VidtagError
from vidtag.labels import LabelledVideo
from vidtag.text import tag_key

Span = tuple[float, float]
Range = tuple[float, float, bool]
"""A start, an end, and whether the tag is there."""

WHOLE: Span = (0.0, math.inf)


def clamped(span: Span, duration: float) -> Span:
    """A range in a person's table may end, or even start, after the video does."""
    return min(span[0], duration), min(span[1], duration)


@dataclass(frozen=True)
class Verdict:
    """About one tag in one video. A video that lacks the tag has one range: a no for `WHOLE`."""

    somewhere: bool = False
    """Whether the video was said to have the tag, apart from any range."""
    ranges: tuple[Range, ...] = ()

    def __bool__(self) -> bool:
        return self.somewhere or bool(self.ranges)

    @staticmethod
    def of(video: LabelledVideo | None, tag: str) -> Verdict:
        has = video.has(tag) if video else None
        if video is None or has is False or not video.ranges:
            return _PLAIN[has]
        ranges = tuple((each.start, each.end, each.present) for each in video.ranges if each.tag == tag)
        return Verdict(tag in video.tags and not any(present for *_, present in ranges), ranges)

    @cached_property
    def whole(self) -> bool | None:
        """Whether the video has the tag."""
        return self.at(WHOLE)

    def at(self, span: Span) -> bool | None:
        """Whether the tag is in this part of the video; None if that was not said."""
        (start, end), middle = span, sum(span) / 2
        if span == WHOLE and (self.somewhere or any(present for *_, present in self.ranges)):
            return True
        if any(present and (a <= middle <= b or start <= (a + b) / 2 < end) for a, b, present in self.ranges):
            return True
        return False if any(not yes and a <= start and end <= b for a, b, yes in self.ranges) else None

    def answered(self, present: bool | None, span: Span = WHOLE, duration: float = math.inf) -> Verdict:
        """With one more answer, which replaces whatever it contradicts. None takes back what was said."""
        if span == WHOLE or (span[0] <= 0 and span[1] >= duration):
            if present:
                return Verdict(True, () if self.whole is False else self.ranges)
            return Verdict(ranges=() if present is None else ((*WHOLE, False),))
        start, end = span
        earlier = () if present and self.whole is False else self.ranges
        kept = []
        for a, b, there in earlier:
            a, b = clamped((a, b), duration)
            if there is present and a <= end and start <= b:  # it agrees and touches: join them
                start, end = min(start, a), max(end, b)
            elif a < span[1] and span[0] < b:  # it disagrees: keep what lies outside
                kept += [part for part in ((a, span[0], there), (span[1], b, there)) if part[0] < part[1]]
            elif not span[0] <= a == b <= span[1]:  # an instant inside the span goes too
                kept.append((a, b, there))
        if present is False and start <= 0 and end >= duration:
            return self.answered(False)
        if present is not None:
            kept.append((start, end, present))
        return Verdict(self.somewhere, tuple(sorted(kept)))

    def merged(self, other: Verdict) -> Verdict:
        """What both say, as of one tag. A yes beats a no."""
        merged = Verdict()
        for start, end, present in sorted({*self.ranges, *other.ranges}, key=lambda each: each[2]):
            if present or merged.whole is not False:
                merged = merged.answered(present, (start, end))
        return merged.answered(True) if self.somewhere or other.somewhere else merged

    def rows(self) -> list[Answer]:
        if self.whole is False:
            return [Answer(False)]
        rows = [Answer(there, a, b) for a, b, there in self.ranges]
        return [Answer(True), *rows] if self.somewhere else rows


_PLAIN = {None: Verdict(), True: Verdict(True), False: Verdict(ranges=((*WHOLE, False),))}


@dataclass(frozen=True, eq=False)
class Snapshot:
    """What has been said, at one time. A change makes a new one, so any thread may keep it."""

    version: int = 0
    videos: Mapping[Path, LabelledVideo] = field(default_factory=dict)
    """By real path."""
    tags: Mapping[str, Tag] = field(default_factory=dict)
    """By `tag_key`."""

    def tag(self, name: str) -> Tag:
        if tag_key(name) not in self.tags:
            raise VidtagError(f"There is no tag “{name}”. It may have been renamed or deleted.")
        return self.tags[tag_key(name)]

    def verdict(self, video: Path, name: str) -> Verdict:
        tag = self.tags.get(tag_key(name))
        return Verdict.of(self.videos.get(video), tag.name) if tag else Verdict()
