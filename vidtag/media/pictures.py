"""Turn decoded frames into small RGB arrays that look as they would in a player."""

import cv2
import numpy as np
from av import VideoFrame
from av.video.reformatter import Colorspace, VideoReformatter

from vidtag.media import hdr

SKETCH_SIZE = (64, 36)
_BAR_LEVELS = np.zeros(3), np.full(3, 20.0)  # from and to, in each band
_UNSPECIFIED = 2


class Painter:
    """Converts the frames of one video. Not thread-safe: each decoder has its own."""

    def __init__(self, pixel_aspect: float, short_side: int) -> None:
        self._pixel_aspect, self._short_side = pixel_aspect, short_side
        self._sketcher, self._scaler = VideoReformatter(), VideoReformatter()
        self._matrix: np.ndarray | None = None

    def sketch(self, frame: VideoFrame) -> np.ndarray:
        """A (36, 64, 3) picture in the stored orientation, cheap enough to make of every frame."""
        width, height = SKETCH_SIZE
        return _convert(self._sketcher, frame, (4 * width, 4 * height), "POINT", SKETCH_SIZE)

    def picture(self, frame: VideoFrame) -> np.ndarray:
        """An upright picture in the right proportions, no larger than the source."""
        width, height = frame.width * self._pixel_aspect, frame.height
        scale = min(1, self._short_side / min(width, height), 4 * self._short_side / max(width, height))
        scale = 1 if scale > 0.78 else scale  # shrinking a little costs more than it saves
        size = max(1, round(width * scale)), max(1, round(height * scale))
        picture = _convert(self._scaler, frame, size, "AREA", size)
        (a, b), (c, d) = self._display_matrix(frame)
        if abs(b) > abs(a):
            picture, a, d = picture.swapaxes(0, 1), c, b
        return np.ascontiguousarray(picture[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1])

    def display_size(self, frame: VideoFrame) -> tuple[int, int]:
        size = round(frame.width * self._pixel_aspect), frame.height
        a, b = self._display_matrix(frame)[0]
        return size[::-1] if abs(b) > abs(a) else size

    def _display_matrix(self, frame: VideoFrame) -> np.ndarray:
        """The turn and mirroring that the file asks for. `frame.rotation` would miss the mirroring."""
        if self._matrix is None:
            stored = frame.side_data.get("DISPLAYMATRIX")
            self._matrix = (
                np.eye(2) if stored is None else np.frombuffer(bytes(stored), np.int32)[[[0, 1], [3, 4]]]
            )
        return self._matrix


def _convert(
    scaler: VideoReformatter, frame: VideoFrame, via: tuple[int, int], method: str, size: tuple[int, int]
) -> np.ndarray:
    is_hdr = frame.color_trc in (hdr.PQ, hdr.HLG)
    untagged_hd = frame.colorspace == _UNSPECIFIED and frame.height > 576 and not frame.format.is_rgb
    rgb: np.ndarray = scaler.reformat(
        frame,
        *via,
        "rgb48le" if is_hdr else "rgb24",
        src_colorspace=Colorspace.ITU709 if untagged_hd else None,
        interpolation=method,
        threads=1,
    ).to_ndarray()
    if frame.interlaced_frame:  # FFmpeg scales the two fields apart, so one can still be dropped
        rgb = rgb[::2]
    if rgb.shape[1::-1] != size:
        rgb = cv2.resize(rgb, size, interpolation=cv2.INTER_AREA if via != size else cv2.INTER_LINEAR)
    return hdr.tone_map(rgb, frame.color_trc) if is_hdr else rgb


def sharpness(picture: np.ndarray) -> float:
    """The spread of the Laplacian: low for blurred and for dark pictures."""
    return float(cv2.meanStdDev(cv2.Laplacian(cv2.extractChannel(picture, 1), cv2.CV_16S))[1][0, 0])


def inside_bars(picture: np.ndarray) -> tuple[slice, slice]:
    """The rows and columns between black bars.

    Bars come in pairs and end in a straight edge, which tells them from a night sky or a title on black.
    """
    lit = cv2.inRange(picture, *_BAR_LEVELS) == 0
    rows = _between_bars(lit.mean(axis=1))
    return rows, _between_bars(lit[rows].mean(axis=0))


def _between_bars(lit_share: np.ndarray) -> slice:
    lit = np.flatnonzero(lit_share > 0.02)
    if lit.size:
        bar = int(min(lit[0], len(lit_share) - 1 - lit[-1]))
        inner = lit_share[bar : len(lit_share) - bar]
        if bar and len(inner) > max(4, len(lit_share) / 5) and max(*inner[:3], *inner[-3:]) > 0.25:
            return slice(bar + 1, len(lit_share) - bar - 1)  # the edge line is half bar
    return slice(None)
