"""What a person holds about one tag in one video, and how one more answer changes that."""

import math
from dataclasses import dataclass
from functools import cached_property

from vidtag.app.answer_table import Answer
from vidtag.labels import LabelledVideo

Span = tuple[float, float]
Range = tuple[float, float, bool]
"""A start, an end, and whether the tag is there."""

WHOLE: Span = (0.0, math.inf)


@dataclass(frozen=True)
class Verdict:
    """An end is infinite where it is the video's, so a video that lacks the tag has one range: `WHOLE`."""

    somewhere: bool = False
    """Whether the video was said to have the tag, apart from any range."""
    ranges: tuple[Range, ...] = ()

    def __bool__(self) -> bool:
        return self.somewhere or bool(self.ranges)

    @staticmethod
    def of(video: LabelledVideo | None, tag: str) -> "Verdict":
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

    def answered(self, present: bool | None, span: Span = WHOLE, duration: float = math.inf) -> "Verdict":
        """With one more answer, which replaces whatever it contradicts. None takes back what was said."""
        if span == WHOLE or (span[0] <= 0 and span[1] >= duration):
            if present:
                return Verdict(True, () if self.whole is False else self.ranges)
            return Verdict(ranges=() if present is None else ((*WHOLE, False),))
        start, end = span
        kept = []
        for a, b, there in () if present and self.whole is False else self.ranges:
            b = min(b, duration)
            if there is present and a <= end and start <= b:
                start, end = min(start, a), max(end, b)
            elif a < span[1] and span[0] < b:
                kept += [part for part in ((a, span[0], there), (span[1], b, there)) if part[0] < part[1]]
            elif a != b or not span[0] <= a <= span[1]:
                kept.append((a, b, there))
        if present is False and start <= 0 and end >= duration:
            return self.answered(False)
        return Verdict(
            self.somewhere, tuple(sorted(kept + [(start, end, bool(present))] * (present is not None)))
        )

    def merged(self, other: "Verdict") -> "Verdict":
        """What both say, as of one tag. A yes beats a no."""
        merged = Verdict()
        for start, end, present in sorted({*self.ranges, *other.ranges}, key=lambda each: each[2]):
            if present or merged.whole is not False:
                merged = merged.answered(present, (start, end))
        return merged.answered(True) if self.somewhere or other.somewhere else merged

    def rows(self) -> list[Answer]:
        if self.whole is False:
            return [Answer(False)]
        return [Answer(True)] * self.somewhere + [Answer(there, a, b) for a, b, there in self.ranges]


_PLAIN = {None: Verdict(), True: Verdict(True), False: Verdict(ranges=((*WHOLE, False),))}
