"""Tell a fixed camera's empty scene from its visitors, which the examples alone may not teach.

If every example of a tag came from one camera, its empty scene looks like the tag too, only less so.
"""

from collections.abc import Container

import numpy as np

from vidtag.bags import Bag, Timeline
from vidtag.decision.moments import CLOSEUPS, moment_at, resample


def moments_at_rest(bag: Bag, moments: Timeline, features: Container[str]) -> np.ndarray:
    """(moments,) bool: a steady camera sees nothing move, not even a subject too small for a keyframe."""
    if not (bag.steady and len(bag.at_rest)):
        return np.zeros(len(moments.spans), bool)
    at_rest = bag.at_rest[moment_at(bag.keyframes.spans[:, 0], moments.spans[:, 0])]
    if CLOSEUPS in features and (closeups := bag.tracks.get(CLOSEUPS)):
        at_rest &= np.isnan(resample(closeups.vectors[:, :1], closeups.timeline, moments))[:, 0]
    return at_rest


def empty_scene(curve: np.ndarray, seconds: np.ndarray, at_rest: np.ndarray, contrast: float) -> float:
    """The highest of a tag's probabilities that belongs to the empty scene, or -1 if the video shows none.

    Otsu's method splits the log odds into two levels. The lower is the empty scene if its odds are `contrast`
    times lower, it is mostly at rest, and most of what moves is in the upper one.
    """
    order = np.argsort(curve)
    order = order[seconds[order] > 0]
    curve, seconds, at_rest = curve[order].astype(float), seconds[order], at_rest[order]
    if at_rest.all() or not at_rest.any():
        return -1
    bounded = np.clip(curve, 1e-9, 1 - 1e-9)
    sums, below = np.cumsum(seconds * np.log(bounded / (1 - bounded))), np.cumsum(seconds)
    above = below[-1] - below[:-1]
    gaps = (sums[-1] - sums[:-1]) / above - sums[:-1] / below[:-1]
    last = np.argmax(below[:-1] * above * gaps**2)
    moving = np.cumsum(seconds * ~at_rest)
    if gaps[last] < np.log(contrast) or 2 * moving[last] >= min(below[last], moving[-1]):
        return -1
    return float(curve[: last + 1].max(where=at_rest[: last + 1], initial=0))
