"""From keyframe scores to time ranges."""

from itertools import groupby

import numpy as np

from vidtag.bags import Bag
from vidtag.results import Segment


def find_segments(tag: str, bag: Bag, scores: np.ndarray, relevant: np.ndarray) -> list[Segment]:
    """Join the neighbouring spans of the `relevant` keyframes. Both arrays are (keyframes,)."""
    segments = []
    for is_relevant, group in groupby(
        range(len(bag.keyframes.spans)), lambda span: relevant[bag.keyframes.rows[span]]
    ):
        if is_relevant:
            spans = np.fromiter(group, int)
            start, end = bag.keyframes.spans[spans[0], 0], bag.keyframes.spans[spans[-1], 1]
            keyframes = bag.keyframes.rows[spans]
            best = int(scores[keyframes].argmax())
            keyframe = int(keyframes[best])
            time = bag.keyframes.times[keyframe]
            if not start <= time < end:  # the picture is a repeat of one from elsewhere in the video
                time = bag.keyframes.spans[spans[best]].mean().round(3)
            segments.append(Segment(tag, float(start), float(end), rounded(scores[keyframe]), float(time)))
    return segments


def rounded(probability: float) -> float:
    """Six significant digits: short to read, and small scores keep their order."""
    return float(f"{probability:.6g}")
