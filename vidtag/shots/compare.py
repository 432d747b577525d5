"""How much two sketches differ, once motion and lighting are allowed for."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from vidtag.media.pictures import inside_bars

ALIKE = 0.2
"""Below this difference, two frames are taken to show the same shot."""
UNRELATED = 0.42
"""Motion within a second or two seldom gives a difference above this; nearly every cut does."""
BLANK = 4
"""Below this spread, a frame is black, white or one flat colour."""
FAINT = 15
"""Below this spread, a frame may be part of a fade."""

GRID = (32, 18)
_WHITE, _MOST_GAIN = 230, 8
_REACH_X, _REACH_Y = 5, 3
_CHROMA_GAIN = np.array([[1, 0, 0, 0], [0, 2, 0, -112], [0, 0, 2, -112]], np.float32)  # grey sits mid-bin


def difference(first: np.ndarray, second: np.ndarray, *, brightened: bool = False) -> float:
    """0 for the same picture, about 0.7 for unrelated ones.

    The geometric mean of two measures that fail in different ways: what block matching cannot explain,
    and the distance between colour histograms. A dim pair is brightened first, unless that has been done.
    """
    first, second = (first, second) if brightened else brighten([first, second])
    box = inside_bars(np.maximum(first, second))
    first, second = shrink(first[box]), shrink(second[box])
    padded = cv2.copyMakeBorder(second, _REACH_Y, _REACH_Y, _REACH_X, _REACH_X, cv2.BORDER_REPLICATE)
    shifted = sliding_window_view(padded, first.shape).astype(np.int16)
    errors = (
        np.abs(shifted - first).reshape(-1, 3, 6, 4, 8 * 3).sum(axis=2, dtype=np.int16)
    )  # in 3 x 4 blocks
    unexplained = max(0, errors.mean(axis=3).min(axis=0).mean() / 6 - 2)
    contrast = (np.abs(_centred(first)).mean() + np.abs(_centred(second)).mean()) / 2 + 8
    relit = min(1, 6 * (1 - correlation(first, second)))
    colours = np.sqrt(max(0, 1 - palette(first) @ palette(second)))
    return float(np.sqrt(unexplained / contrast * colours) * relit)


def correlation(first: np.ndarray, second: np.ndarray) -> float:
    """Near 1 for the same layout in any light, and 0 if either picture is blank."""
    a, b = _centred(first), _centred(second)
    return float(np.vdot(a, b) / (np.linalg.norm(a) * np.linalg.norm(b) + 1e3))


def brighten(sketches: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Dim sketches, all made brighter by one factor; others as they are."""
    brightest = max(cv2.norm(shrink(sketch), cv2.NORM_INF) for sketch in sketches[:: len(sketches) // 50 + 1])
    gain = min(_WHITE / max(brightest, 1), _MOST_GAIN)
    return [cv2.convertScaleAbs(sketch, alpha=gain) if gain > 1 else sketch for sketch in sketches]


def palette(picture: np.ndarray) -> np.ndarray:
    """The colours of the upper and the lower half, as a unit vector."""
    colours = cv2.transform(cv2.cvtColor(picture, cv2.COLOR_RGB2YCrCb), _CHROMA_GAIN)
    half = len(colours) // 2
    counts = [
        cv2.calcHist([part], [0, 1, 2], None, [6, 8, 8], [0, 256] * 3)
        for part in (colours[:half], colours[half:])
    ]
    return np.sqrt(np.ravel(counts) / (colours.size / 3))


def shrink(sketch: np.ndarray) -> np.ndarray:
    return cv2.resize(sketch, GRID, interpolation=cv2.INTER_AREA)


def spread(sketch: np.ndarray) -> float:
    """Contrast: the standard deviation of the band that varies most."""
    return float(cv2.meanStdDev(sketch)[1].max())


def _centred(picture: np.ndarray) -> np.ndarray:
    return cv2.subtract(picture, cv2.mean(picture), dtype=cv2.CV_32F)  # type: ignore[call-overload]
