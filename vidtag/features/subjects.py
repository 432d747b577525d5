"""Find a small subject before a steady camera, by background subtraction.

The background is the median of a few frames, and the noise is measured from them.
"""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike

FEWEST_CORNERS = 8  # that must agree on the camera's drift
SIGNIFICANT = 4.0  # times the noise
LEAST_NOISE = 1.0  # grey levels
LEAST_STRENGTH = 3.0  # summed over a subject's pixels, in units of noise beyond the significant
PIXEL_VARIANCE = 1 / 12  # of a place within one pixel
CELLS = (48, 36)
BUSY_LEVELS, BUSY_SHARE = 6.0, 0.05
"""If more of the cells change by so many grey levels, the camera moves or the subject is not small."""
LARGEST_SUBJECT = 0.3  # of the short side; the whole picture shows anything larger well enough
CAPTION_BAND = 0.1  # of the height, at the top and the bottom, where cameras print a running clock


class Subject(NamedTuple):
    """Places and lengths are shares of the picture's short side."""

    strength: float
    x: float
    y: float
    size: float
    """These three are of its box in the frame."""
    centroid: np.ndarray
    """(x, y) in the scene, which does not sway with the camera."""
    spread: np.ndarray
    """Its standard deviations across and down."""


class Scene:
    """What some grey frames of one view have in common, and the subject that each of them shows."""

    def __init__(self, frames: Sequence[np.ndarray]) -> None:
        cells = np.array([_cells(frame) for frame in frames])
        most_usual = np.abs(cells - np.median(cells, axis=0)).sum(axis=(1, 2)).argmin()
        self._reference, self._cells = frames[most_usual], cells[most_usual]
        self._corners = cv2.goodFeaturesToTrack(self._reference, 80, 0.01, min(self._reference.shape) / 16)
        smooth, drifts = zip(*map(self._registered, frames), strict=True)
        self._background = _median(smooth)
        changes = list(map(self._change, smooth))
        # Leaves and water never rest, and edges flicker.
        unrest = cv2.blur(_median(np.abs(changes)), (41, 41))
        edges = cv2.morphologyEx(self._background, cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8))
        self._noise = LEAST_NOISE + 2 * unrest + edges / 16
        self.subjects = [
            _strongest(change, self._noise, drift) for change, drift in zip(changes, drifts, strict=True)
        ]

    def subject_near(self, frame: np.ndarray, centroid: np.ndarray, distance: float) -> Subject | None:
        """The subject of any frame of this view, if it has one within `distance` of `centroid`."""
        if frame.shape != self._reference.shape:  # a broadcast can change its size
            return None
        smooth, drift = self._registered(frame)
        return _strongest(self._change(smooth), self._noise, drift, centroid, distance)

    def _registered(self, frame: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The frame, smoothed, at the reference's exposure and position; and its drift."""
        frame = cv2.convertScaleAbs(frame, alpha=float(np.median(self._cells / _cells(frame))))
        drift = _drift(self._reference, self._corners, frame)
        return _aligned(frame, drift, self._reference), drift

    def _change(self, registered: np.ndarray) -> np.ndarray:
        change = registered - self._background
        return change - _shading(change)


def _cells(frame: np.ndarray) -> np.ndarray:
    return cv2.resize(frame, CELLS, interpolation=cv2.INTER_AREA) + 1.0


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


def _strongest(
    change: np.ndarray, noise: np.ndarray, drift: np.ndarray, near: ArrayLike = 0, distance: float = np.inf
) -> Subject | None:
    """A subject reaches as far as the picture is busy, so that a foot is not taken apart from its walker."""
    busy = np.abs(cv2.resize(change, CELLS, interpolation=cv2.INTER_AREA)) > BUSY_LEVELS
    if busy.mean() > BUSY_SHARE:
        return None
    significance = np.abs(change) / noise
    side, changed = min(change.shape), significance > SIGNIFICANT
    body = cv2.resize(busy.view(np.uint8), change.shape[::-1], interpolation=cv2.INTER_NEAREST) | changed
    reach = 2 * (side // 64) + 1  # joins the parts of one body
    joined = cv2.morphologyEx(body, cv2.MORPH_CLOSE, np.ones((reach, reach), np.uint8))
    count, labels, boxes, centres = cv2.connectedComponentsWithStats(joined)
    strengths = np.bincount(labels[changed], significance[changed] - SIGNIFICANT, count)
    tops, heights = boxes[:, [cv2.CC_STAT_TOP, cv2.CC_STAT_HEIGHT]].T / len(significance)
    strengths[(tops + heights < CAPTION_BAND) | (tops > 1 - CAPTION_BAND)] = 0
    strengths[np.linalg.norm(centres / side - near, axis=1) > distance] = 0
    left, top, width, height, _ = boxes[strengths.argmax()] / side
    if strengths.max() < LEAST_STRENGTH or max(width, height) > LARGEST_SUBJECT:
        return None
    x, y = drift @ [left + width / 2, top + height / 2, 1 / side]
    rows, columns = np.divmod(np.flatnonzero(changed & (labels == strengths.argmax())), change.shape[1])
    pixels, weights = np.array([columns, rows]), significance[rows, columns] - SIGNIFICANT
    centroid = np.average(pixels, axis=1, weights=weights)
    variance = np.average((pixels - centroid[:, None]) ** 2, axis=1, weights=weights) + PIXEL_VARIANCE
    return Subject(strengths.max(), x, y, max(width, height), centroid / side, np.sqrt(variance) / side)
