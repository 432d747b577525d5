"""Which moments to ask about next."""

from collections.abc import Collection, Mapping

import numpy as np

from vidtag.app.library import Stack
from vidtag.app.verdicts import Span, Verdict
from vidtag.bags import Bag
from vidtag.decision.moments import moment_at

SCREEN = 12


def span_of(bag: Bag, keyframe: int) -> Span:
    """The stretch that a keyframe was taken from."""
    spans, time = bag.keyframes.spans[bag.keyframes.rows == keyframe], bag.keyframes.times[keyframe]
    start, end = spans[moment_at(spans[:, 0], time)].tolist()
    return start, end


def choose(
    feed: str,
    stack: Stack,
    scores: np.ndarray | None,
    threshold: float,
    verdicts: Mapping[int, Verdict],
    skipped: Collection[int],
    rng: np.random.Generator,
    count: int = SCREEN,
) -> np.ndarray:
    """Keyframes about which nothing has been said, for the suggested, likely, borderline or random feed.

    `verdicts` and `skipped` go by the numbers of videos. A video is asked about at its best moment, since one
    moment is enough to give it the tag, and is not asked about again before the others have had their turn.
    """
    is_open, asked = np.ones(len(stack.owners), bool), np.zeros(len(stack.videos), int)
    for number, verdict in verdicts.items():
        video = stack.videos[number]
        if verdict.somewhere or verdict.whole is False:
            is_open[stack.keyframes(video)] = False
        elif verdict.ranges:
            starts, ends, _ = np.array(verdict.ranges).T
            times = video.bag.keyframes.times[:, None]
            said = ((starts <= times) & (times <= ends)).any(axis=1)
            is_open[stack.keyframes(video)], asked[number] = ~said, max(said.sum(), 1)
    is_open &= ~np.isin(stack.owners, list(skipped))

    if scores is None or feed == "random":
        feed, scores = "random", rng.random(len(is_open))
    keyframes = np.flatnonzero(is_open)
    keyframes = keyframes[np.lexsort((-scores[keyframes], stack.owners[keyframes]))]
    owners, chances = stack.owners[keyframes], scores[keyframes]
    turn = asked[owners] + np.arange(len(owners)) - np.searchsorted(owners, owners)

    def ranked(cost: np.ndarray) -> np.ndarray:
        return keyframes[np.lexsort((cost, turn))]

    if feed == "random":
        return ranked(rng.random(len(keyframes)))[:count]
    # Examples of a tag are what is scarce. Once they outnumber the noes, the line between them matters more.
    lead = sum(1 if verdict.whole else -1 for verdict in verdicts.values())
    likely = {"likely": count, "borderline": 0, "suggested": int(np.clip(count - lead, 0, count))}[feed]
    borderline = ranked(np.abs(_logit(chances) - _logit(threshold)))[: 2 * count]
    return np.array(list(dict.fromkeys([*ranked(-chances)[:likely], *borderline]))[:count], int)


def _logit(probability: np.ndarray | float) -> np.ndarray:
    clipped = np.clip(probability, 1e-12, 1 - 1e-7)
    return np.log(clipped / (1 - clipped))
