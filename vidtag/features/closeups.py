"""The `closeups` track: crops around a small subject before a steady camera, at the source's resolution.

An encoder sees 224 pixels a side, of which an animal at a trail camera may fill a dozen. The subject is found
by background subtraction: the background is the median of a few frames, and the noise is measured from them.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby, pairwise
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from av import VideoFrame

from vidtag.bags import Bag, Timeline, Track
from vidtag.features.encoders import Encoder
from vidtag.media.frames import ROUNDING, Playback, play
from vidtag.media.pictures import Painter
from vidtag.scoring.scorer import unit

SAMPLES = 8  # frames that one background is made from
PER_SHORT_SHOT = 3  # close-ups
LONG_SECONDS = 10.0
"""The longest step between samples, and between crops; also the length from which a shot is looked at."""
SEARCH_SIDE = 540  # pixels

FEWEST_CORNERS = 8  # that must agree on the camera's drift
SIGNIFICANT = 4.0  # times the noise
LEAST_NOISE = 1.0  # grey levels
LEAST_STRENGTH = 10.0  # summed over a subject's pixels, in units of noise beyond the significant
CELLS = (48, 36)
BUSY_LEVELS, BUSY_SHARE = 6.0, 0.05
"""If more of the cells change by so many grey levels, the camera moves or the subject is not small."""
LARGEST_SUBJECT = 0.3  # of the short side; the whole picture shows anything larger well enough
CAPTION_BAND = 0.1  # of the height, at the top and the bottom, where cameras print a running clock
MARGIN = 2.0  # a crop's side over its subject's
SMALLEST_CROPS = (96, 48)
"""In pixels. A tiny subject is cropped twice, and the two vectors are averaged."""


class Subject(NamedTuple):
    strength: float
    x: float
    y: float
    size: float
    """These three are shares of the picture's short side."""


class Sighting(NamedTuple):
    time: float
    frame: VideoFrame
    span: np.ndarray
    subject: Subject


def closeups_track(path: Path, bag: Bag, encoder: Encoder, heartbeat: Callable[[], object]) -> Track | None:
    """A vector for each close-up. It stands for the times around it at which a subject was seen."""
    shortest = min(LONG_SECONDS, bag.duration / 2)
    shots = [shot for shot in pairwise([0.0, *bag.cuts, bag.duration]) if shot[1] - shot[0] >= shortest > 0]
    if not (bag.steady and shots and min(bag.width, bag.height) > max(SMALLEST_CROPS)):
        return None
    times: list[float] = []
    vectors, spans, rows = [], [], []
    with play(path) as playback:
        painter = Painter(playback.pixel_aspect, None)
        for start, end in shots:
            for sightings in _sightings(playback, bag, start, end, heartbeat):
                best = max(sightings, key=lambda sighting: sighting.subject.strength)
                spans += [sighting.span for sighting in sightings]
                rows += [len(times)] * len(sightings)
                times.append(best.time)
                squares = crops(painter.picture(best.frame), best.subject)
                vectors.append(unit(np.sum([encoder.embed_picture(square) for square in squares], axis=0)))
                heartbeat()
    if not vectors:
        return None
    timeline = Timeline(np.round(times, 3), np.round(spans, 3), np.array(rows))
    return Track(np.array(vectors, np.float16), timeline)


def _sightings(
    playback: Playback, bag: Bag, start: float, end: float, heartbeat: Callable[[], object]
) -> Iterator[list[Sighting]]:
    """For each part of a shot that gets one close-up, the samples in it that show a subject."""
    painter = Painter(playback.pixel_aspect, SEARCH_SIDE)
    part = min((end - start) / PER_SHORT_SHOT, LONG_SECONDS)
    wanted, begins = _sample_times(bag, start, end), start
    for group in np.array_split(np.arange(len(wanted)), len(wanted) // SAMPLES):
        frames: dict[float, VideoFrame] = {}
        for index in group:
            due, wait = wanted[index]
            time, frame = next(playback.since(playback.keyframe_near(due, wait) if wait else due))
            if begins - ROUNDING <= time < end:
                frames[time] = frame
            heartbeat()
        ends = wanted[group[-1] + 1][0] if group[-1] + 1 < len(wanted) else end
        pictures = [painter.grey(frame) for frame in frames.values()]
        if len(pictures) >= 3 and len({picture.shape for picture in pictures}) == 1:
            spans = _spans(np.array(list(frames)), begins, ends, bag.keyframes.spans)
            samples = zip(frames, frames.values(), spans, find_subjects(pictures), strict=True)
            seen = [Sighting(time, frame, span, subject) for time, frame, span, subject in samples if subject]
            yield from (list(same) for _, same in groupby(seen, lambda each: (each.time - start) // part))
        begins = ends


def _sample_times(bag: Bag, start: float, end: float) -> list[tuple[float, float]]:
    """When to look, and how long to wait there for a codec keyframe, which is cheaper to decode.

    Evenly spread times catch what is too small to have a keyframe, and the keyframes catch brief visits.
    """
    count = max(SAMPLES, math.ceil((end - start) / LONG_SECONDS))
    even, step = np.linspace(start, end, count, endpoint=False, retstep=True)
    keyframes = bag.keyframes.times[(start <= bag.keyframes.times) & (bag.keyframes.times < end)]
    keyframes = keyframes[np.unique(keyframes // (step / 2), return_index=True)[1]]
    times = np.union1d(even, keyframes)
    waits = np.where(np.isin(times, keyframes), 0, np.diff(times, append=end) / 2)
    return list(zip(times, waits, strict=True))


def _spans(times: np.ndarray, start: float, end: float, keyframe_spans: np.ndarray) -> np.ndarray:
    """The time that is nearest to each sample, and that has the same keyframe."""
    borders = np.r_[start, (times[1:] + times[:-1]) / 2, end]
    same = keyframe_spans[np.searchsorted(keyframe_spans[:, 0], times + ROUNDING, "right") - 1]
    return np.c_[np.maximum(borders[:-1], same[:, 0]), np.minimum(borders[1:], same[:, 1])]


def find_subjects(frames: Sequence[np.ndarray]) -> list[Subject | None]:
    """For each grey frame of one view, what differs most from the background, if it is small."""
    cells = np.array([cv2.resize(frame, CELLS, interpolation=cv2.INTER_AREA) for frame in frames], float) + 1
    most_usual = np.abs(cells - np.median(cells, axis=0)).sum(axis=(1, 2)).argmin()
    gains = np.median(cells[most_usual] / cells, axis=(1, 2))  # the exposure may change
    frames = [cv2.convertScaleAbs(frame, alpha=gain) for frame, gain in zip(frames, gains, strict=True)]
    reference = frames[most_usual]
    corners = cv2.goodFeaturesToTrack(reference, 80, 0.01, min(reference.shape) / 16)
    drifts = [_drift(reference, corners, frame) for frame in frames]
    smooth = np.array(
        [_aligned(frame, drift, reference) for frame, drift in zip(frames, drifts, strict=True)]
    )
    background = _median(smooth)
    changes = [change - _shading(change) for change in smooth - background]
    # Leaves and water never rest, and edges flicker.
    unrest = cv2.blur(_median(np.abs(changes)), (41, 41))
    edges = cv2.morphologyEx(background, cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8))
    noise = LEAST_NOISE + 2 * unrest + edges / 16
    return [_strongest(change, noise, drift) for change, drift in zip(changes, drifts, strict=True)]


def _drift(reference: np.ndarray, corners: np.ndarray | None, frame: np.ndarray) -> np.ndarray:
    """The (2, 3) map from the reference to a frame. Even a steady camera sways by a few pixels."""
    if corners is not None and len(corners) >= FEWEST_CORNERS:
        moved, found, _ = cv2.calcOpticalFlowPyrLK(reference, frame, corners, None)  # type: ignore[call-overload]
        before, after = corners[found == 1], moved[found == 1]
        if len(before) >= FEWEST_CORNERS:
            drift, agreeing = cv2.estimateAffinePartial2D(before, after, ransacReprojThreshold=1)
            agreed = before[agreeing.ravel() == 1]
            # Against a plain sky, the only corners may be the subject's own.
            if len(agreed) >= FEWEST_CORNERS and np.ptp(agreed, axis=0).max() > min(frame.shape) / 2:
                return drift
    return np.eye(2, 3)


def _aligned(frame: np.ndarray, drift: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """The frame, smoothed and moved onto the reference, which fills in what it does not reach."""
    flags, canvas = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, reference.copy()
    cv2.warpAffine(frame, drift, frame.shape[::-1], canvas, flags, cv2.BORDER_TRANSPARENT)
    return cv2.GaussianBlur(canvas.astype(np.float32), (0, 0), 1)


def _median(pictures: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
    """By a sorting network, which for so few is much faster than `np.median`."""
    ranked = list(pictures)
    for turn in range(len(ranked)):
        for i in range(turn % 2, len(ranked) - 1, 2):
            ranked[i], ranked[i + 1] = cv2.min(ranked[i], ranked[i + 1]), cv2.max(ranked[i], ranked[i + 1])
    return ranked[len(ranked) // 2]


def _shading(change: np.ndarray) -> np.ndarray:
    """The part of a change that is too broad to be a subject, such as a cloud's shadow."""
    coarse = cv2.medianBlur(cv2.resize(change, (10, 8), interpolation=cv2.INTER_AREA), 5)
    return cv2.resize(coarse, change.shape[::-1])


def _strongest(change: np.ndarray, noise: np.ndarray, drift: np.ndarray) -> Subject | None:
    """A subject reaches as far as the picture is busy, so that a foot is not taken apart from its walker."""
    busy = np.abs(cv2.resize(change, CELLS, interpolation=cv2.INTER_AREA)) > BUSY_LEVELS
    if busy.mean() > BUSY_SHARE:
        return None
    significance = np.abs(change) / noise
    side, changed = min(change.shape), significance > SIGNIFICANT
    body = cv2.resize(busy.view(np.uint8), change.shape[::-1], interpolation=cv2.INTER_NEAREST) | changed
    reach = 2 * (side // 64) + 1  # joins the parts of one body
    joined = cv2.morphologyEx(body, cv2.MORPH_CLOSE, np.ones((reach, reach), np.uint8))
    count, labels, boxes, _ = cv2.connectedComponentsWithStats(joined)
    strengths = np.bincount(labels[changed], significance[changed] - SIGNIFICANT, count)
    tops, heights = boxes[:, [cv2.CC_STAT_TOP, cv2.CC_STAT_HEIGHT]].T / len(significance)
    strengths[(tops + heights < CAPTION_BAND) | (tops > 1 - CAPTION_BAND)] = 0
    left, top, width, height, _ = boxes[strengths.argmax()] / side
    if strengths.max() < LEAST_STRENGTH or max(width, height) > LARGEST_SUBJECT:
        return None
    x, y = drift @ [left + width / 2, top + height / 2, 1 / side]
    return Subject(strengths.max(), x, y, max(width, height))


def crops(picture: np.ndarray, subject: Subject) -> Iterator[np.ndarray]:
    """Squares around the subject, the widest first, each moved to lie within the picture."""
    height, width = picture.shape[:2]
    short = min(height, width)
    wanted = round(MARGIN * subject.size * short)
    for side in dict.fromkeys(min(short, max(smallest, wanted)) for smallest in SMALLEST_CROPS):
        top = np.clip(round(subject.y * short - side / 2), 0, height - side)
        left = np.clip(round(subject.x * short - side / 2), 0, width - side)
        yield picture[top : top + side, left : left + side]
