"""Turn HDR pictures (ITU-R BT.2100) into ordinary ones, with reference white at 203 nits."""

from functools import cache

import cv2
import numpy as np

PQ, HLG = 16, 18
"""FFmpeg's numbers for the two transfer curves."""

_WHITE_NITS = 203
_KNEE = 0.8
_LUMINANCE = np.array([0.2627, 0.6780, 0.0593], np.float32)
_BT2020_TO_BT709 = np.array(
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]], np.float32
)


def tone_map(signal: np.ndarray, transfer: int) -> np.ndarray:
    """Map (h, w, 3) 16-bit BT.2020 to 8-bit BT.709, rolling highlights off and leaving the rest alone."""
    light = _linear_light(transfer)[signal >> 4]
    if transfer == HLG:  # the system gamma of a 1000-nit display
        light *= (light @ _LUMINANCE)[..., None] ** 0.2 * (1000 / _WHITE_NITS)
    light = np.maximum(cv2.transform(light, _BT2020_TO_BT709), 0)
    peak = np.maximum(np.maximum(light[..., 0], light[..., 1]), np.maximum(light[..., 2], _KNEE))
    over = (peak - _KNEE) / (1 - _KNEE)
    light *= ((_KNEE + (1 - _KNEE) * over / (1 + over)) / peak)[..., None]
    return (255 * light ** (1 / 2.4) + 0.5).astype(np.uint8)


@cache
def _linear_light(transfer: int) -> np.ndarray:
    code = np.linspace(0, 1, 4096)
    if transfer == PQ:
        root = code ** (1 / 78.84375)
        nits = 10000 * (np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)) ** (1 / 0.1593017578)
        return (nits / _WHITE_NITS).astype(np.float32)
    bright = (np.exp((code - 0.55991073) / 0.17883277) + 0.28466892) / 12
    return np.where(code <= 0.5, code**2 / 3, bright).astype(np.float32)
