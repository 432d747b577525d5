"""Turn decoded frames into small RGB arrays that look as they would in a player."""

import math

import cv2
import numpy as np
from av import VideoFrame

from vidtag.media.colour import Converter

SKETCH_SIZE = (64, 36)
_BAR_LEVEL = 20.0
_BAR_RANGE = np.zeros(3), np.full(3, _BAR_LEVEL)


class Painter:
    """Converts the frames of one video. Not thread-safe: each decoder has its own."""

    def __init__(self, pixel_aspect: float, short_side: int | None) -> None:
        self._pixel_aspect, self._short_side = pixel_aspect, short_side or math.inf
        self._quick, self._fine = Converter("POINT"), Converter("AREA")
        self._matrix: np.ndarray | None = None

    def sketch(self, frame: VideoFrame, size: tuple[int, int] = SKETCH_SIZE) -> np.ndarray:
        """A tiny picture in the stored orientation, cheap enough to make of every frame."""
        return self._quick.rgb(frame, (4 * size[0], 4 * size[1]), size)

    def picture(self, frame: VideoFrame, *, shrunk: bool = True) -> np.ndarray:
        """An upright picture in the right proportions, no larger than the source."""
        scale = self._scale(frame) if shrunk else 1
        size = self._size(frame, 1 if scale > 0.78 else scale)  # shrinking a little costs more than it saves
        return self._upright(frame, self._fine.rgb(frame, size, size))

    def grey(self, frame: VideoFrame) -> np.ndarray:
        """As `picture`, but grey, quicker, and never larger than was asked."""
        width, height = size = self._size(frame, self._scale(frame))
        via = (4 * width, 4 * height) if frame.height > 4 * height else size
        rgb = (self._fine if via == size else self._quick).rgb(frame, via, size)
        return self._upright(frame, cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY))

    def display_size(self, frame: VideoFrame) -> tuple[int, int]:
        size = round(frame.width * self._pixel_aspect), frame.height
        a, b = self._display_matrix(frame)[0]
        return size[::-1] if abs(b) > abs(a) else size

    def _scale(self, frame: VideoFrame) -> float:
        sides = frame.width * self._pixel_aspect, frame.height
        return min(1, self._short_side / min(sides), 4 * self._short_side / max(sides))

    def _size(self, frame: VideoFrame, scale: float) -> tuple[int, int]:
        return max(1, round(frame.width * self._pixel_aspect * scale)), max(1, round(frame.height * scale))

    def _upright(self, frame: VideoFrame, picture: np.ndarray) -> np.ndarray:
        (a, b), (c, d) = self._display_matrix(frame)
        if abs(b) > abs(a):
            picture, a, d = picture.swapaxes(0, 1), c, b
        return np.ascontiguousarray(picture[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1])

    def _display_matrix(self, frame: VideoFrame) -> np.ndarray:
        """The turn and mirroring that the file asks for. `frame.rotation` would miss the mirroring."""
        if self._matrix is None:
            stored = frame.side_data.get("DISPLAYMATRIX")
            self._matrix = (
                np.eye(2) if stored is None else np.frombuffer(bytes(stored), np.int32)[[[0, 1], [3, 4]]]
            )
        return self._matrix


def sharpness(picture: np.ndarray) -> float:
    """The spread of the Laplacian: low for blurred and for dark pictures."""
    return float(cv2.meanStdDev(cv2.Laplacian(cv2.extractChannel(picture, 1), cv2.CV_16S))[1][0, 0])


def inside_bars(picture: np.ndarray) -> tuple[slice, slice]:
    """The rows and columns between black bars.

    Bars come in pairs and end in a straight edge, which tells them from a night sky or a title on black.
    """
    lit = picture > _BAR_LEVEL if picture.ndim == 2 else cv2.inRange(picture, *_BAR_RANGE) == 0
    rows = _between_bars(lit.mean(axis=1))
    return rows, _between_bars(lit[rows].mean(axis=0))


def without_bars(picture: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(picture[inside_bars(picture)])


def _between_bars(lit_share: np.ndarray) -> slice:
    lit = np.flatnonzero(lit_share > 0.02)
    if lit.size:
        bar = int(min(lit[0], len(lit_share) - 1 - lit[-1]))
        inner = lit_share[bar : len(lit_share) - bar]
        if bar and len(inner) > max(4, len(lit_share) / 5) and max(*inner[:3], *inner[-3:]) > 0.25:
            return slice(bar + 1, len(lit_share) - bar - 1)  # the edge line is half bar
    return slice(None)
