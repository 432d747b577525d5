"""Let runs of brief shots share a keyframe, so that fast cutting costs no more to describe."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from vidtag.shots.compare import BLANK, spread
from vidtag.shots.spans import Span

_MONTAGE_SECONDS = 1.5


def thin_montages(spans: Iterable[Span]) -> Iterator[Span]:
    """The same spans. Brief shots in a row have the keyframe of the longest that is not blank."""
    montage: list[Span] = []

    def flush() -> Iterator[Span]:
        if montage:
            best = max(montage, key=lambda span: (spread(span.keyframe.look) > BLANK, span.end - span.start))
            yield from (replace(span, keyframe=best.keyframe) for span in montage)
            montage.clear()

    for span in spans:
        if montage and (not span.brief or span.start - montage[0].start >= _MONTAGE_SECONDS):
            yield from flush()
        if span.brief:
            montage.append(span)
        else:
            yield span
    yield from flush()
