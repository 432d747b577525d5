"""Scale a frame and convert it to 8-bit BT.709 RGB, whatever its matrix, dynamic range or transparency.

HDR follows ITU-R BT.2100, with reference white at 203 nits.
"""

from functools import cache

import cv2
import numpy as np
from av import VideoFrame
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

# Transfer curves and matrices, by their numbers in ITU-T H.273.
PQ, HLG = 16, 18
_UNSPECIFIED, _YCGCO, _ICTCP, _IPT = 2, 8, 14, 15
_KNOWN_TO_SWSCALE = (0, 1, 4, 5, 6, 7, 9)

_BACKDROP = 128  # both black and white titles show on grey
_WHITE_NITS = 203
_KNEE = 0.8
_LUMINANCE = np.array([0.2627, 0.6780, 0.0593], np.float32)
_BT2020_TO_BT709 = np.array(
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]], np.float32
)
# For each matrix that swscale lacks: from the planes to the signal, and from its light to BT.2020.
_FROM_PLANES = {
    _YCGCO: np.array([[1, -1, 1], [1, 1, 0], [1, -1, -1]]),
    _ICTCP: np.linalg.inv(np.array([[2048, 2048, 0], [6610, -13613, 7003], [17933, -17390, -543]]) / 4096),
    _IPT: np.linalg.inv([[0.4, 0.4, 0.2], [4.455, -4.851, 0.396], [0.8056, 0.3572, -1.1628]]),
}
_FROM_LMS = {
    _ICTCP: np.linalg.inv(np.array([[1688, 2146, 262], [683, 2951, 462], [99, 309, 3688]]) / 4096),
    _IPT: np.array([[3.0644, -2.1660, 0.1016], [-0.6561, 1.7855, -0.1294], [0.0174, -0.0473, 1.0300]])
    @ np.linalg.inv(0.94 * np.eye(3) + 0.02),
}


class Converter:
    """Converts the frames of one video. Not thread-safe."""

    def __init__(self, interpolation: str) -> None:
        self._scaler, self._interpolation = VideoReformatter(), interpolation
        self._is_dolby_vision: bool | None = None

    def rgb(self, frame: VideoFrame, rough_size: tuple[int, int], size: tuple[int, int]) -> np.ndarray:
        """A picture of `size` (width, height). swscale scales to `rough_size`, and OpenCV from there."""
        if self._is_dolby_vision is None:
            self._is_dolby_vision = is_bare_dolby_vision(frame)
        matrix, transfer = (_IPT, PQ) if self._is_dolby_vision else (frame.colorspace, frame.color_trc)
        is_hdr = transfer in (PQ, HLG)
        own_matrix = matrix in _FROM_PLANES and not frame.format.is_rgb  # swscale lacks it
        has_alpha = frame.format.has_palette or any(part.is_alpha for part in frame.format.components)
        rgb_format = "rgb48le" if is_hdr else "rgba" if has_alpha else "rgb24"
        pixel_format = "yuv444p16le" if own_matrix else rgb_format
        assumed = _assumed_matrix(frame)
        pixels: np.ndarray = self._scaler.reformat(
            frame,
            *rough_size,
            pixel_format,
            src_colorspace=assumed,
            dst_colorspace=assumed if own_matrix else None,
            dst_color_range=ColorRange.JPEG if own_matrix else None,
            interpolation=self._interpolation,
            threads=1,
        ).to_ndarray()
        if frame.interlaced_frame:  # FFmpeg scales the two fields apart, so one can still be dropped
            pixels = pixels[::2]
        if pixel_format == "rgba":
            pixels = _flatten(pixels)
        if pixels.shape[1::-1] != size:
            pixels = cv2.resize(
                pixels, size, interpolation=cv2.INTER_AREA if rough_size != size else cv2.INTER_LINEAR
            )
        if own_matrix:
            centred = np.c_[_FROM_PLANES[matrix], _FROM_PLANES[matrix] @ [0, -32768, -32768]]
            pixels = cv2.transform(pixels, centred.astype(float))
        if is_hdr:
            return _tone_map(pixels, transfer, _FROM_LMS.get(matrix))
        return (pixels >> 8).astype(np.uint8) if own_matrix else pixels


def is_bare_dolby_vision(frame: VideoFrame) -> bool:
    """Whether this is Dolby Vision with no HDR10, HLG or SDR base layer (profiles 5 and 10.0).

    Its colours are converted with the usual matrices but without its curves for each scene.
    """
    if frame.colorspace != _UNSPECIFIED or frame.format.components[0].bits < 10:
        return frame.colorspace == _IPT
    return "DOVI_METADATA" in frame.side_data or "DOVI_RPU_BUFFER" in frame.side_data


def _assumed_matrix(frame: VideoFrame) -> Colorspace | None:
    """What players take a frame's matrix to be, where its own is missing or unknown to swscale."""
    if frame.colorspace in _KNOWN_TO_SWSCALE or frame.format.is_rgb:
        return None
    if frame.colorspace != _UNSPECIFIED and frame.color_trc in (PQ, HLG):
        return Colorspace.BT2020
    return Colorspace.ITU709 if frame.width >= 1280 or frame.height > 576 else Colorspace.ITU601


def _flatten(rgba: np.ndarray) -> np.ndarray:
    """Lay a picture over grey. Recorders that leave the alpha channel empty mean it to be opaque."""
    rgb, alpha = cv2.cvtColor(rgba, cv2.COLOR_RGBA2RGB), rgba[..., 3:]
    if alpha.min() == 255 or not alpha.any():
        return rgb
    return (_BACKDROP + 0.5 + (rgb - np.float32(_BACKDROP)) * alpha / 255).astype(np.uint8)


def _tone_map(signal: np.ndarray, transfer: int, from_lms: np.ndarray | None) -> np.ndarray:
    """Map (h, w, 3) 16-bit BT.2020 to 8-bit BT.709, rolling highlights off and leaving the rest alone."""
    light = _linear_light(transfer)[signal >> 4]
    if from_lms is not None:
        light = np.maximum(cv2.transform(light, from_lms), 0)
    if transfer == HLG:  # the system gamma of a 1000-nit display
        light *= (light @ _LUMINANCE)[..., None] ** 0.2 * (1000 / _WHITE_NITS)
    light = np.maximum(cv2.transform(light, _BT2020_TO_BT709), 0)
    red, green, blue = light[..., 0], light[..., 1], light[..., 2]
    peak = np.maximum(red, green)
    peak = np.maximum(peak, blue).clip(_KNEE)
    over = (peak - _KNEE) / (1 - _KNEE)
    light *= ((_KNEE + (1 - _KNEE) * over / (1 + over)) / peak)[..., None]
    return (255 * light ** (1 / 2.4) + 0.5).astype(np.uint8)


@cache
def _linear_light(transfer: int) -> np.ndarray:
    """A table from each 12-bit code to its light."""
    code = np.linspace(0, 1, 4096)
    if transfer == PQ:
        root = code ** (1 / 78.84375)
        nits = 10000 * (np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)) ** (1 / 0.1593017578)
        return (nits / _WHITE_NITS).astype(np.float32)
    bright = (np.exp((code - 0.55991073) / 0.17883277) + 0.28466892) / 12
    return np.where(code <= 0.5, code**2 / 3, bright).astype(np.float32)
