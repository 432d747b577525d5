"""Whether two frames show the same, measured against their own contrast and noise, and in any exposure."""

from dataclasses import dataclass
from functools import reduce

import cv2
import numpy as np

from vidtag.media.pictures import inside_bars

SLIDE_CELLS = 20
"""A pointer or a clock changes fewer cells than this, and the next slide more."""

_SURROUND = (15, 15)  # in cells
_BLACK = 8  # levels added to a brightness before anything is divided by it
_EXPOSURE_RANGE = 2.5


@dataclass(frozen=True)
class Sensitivity:
    """How much a cell of a sketch must change to count. scripts/keyframe_sweep.py tries other values."""

    contrast: float = 0.2
    """As a share of the picture's standard deviation."""
    levels: float = 3.0
    """In levels out of 255, which is what compression alone can do."""
    noise: float = 6.0
    """As a multiple of what the cell changes from one sample to the next when it is calm."""
    detail: float = 0.3
    """On top of the largest of those, as a share of how far the cell stands out. Edges shimmer."""
    cells: int = 4
    """Two pictures differ once this many of their 2,304 cells do."""


@dataclass(frozen=True, eq=False)
class Looks:
    """Sketches with their exposure taken out. Values are in units of each sketch's mean brightness."""

    detail: np.ndarray
    """(n, 3, cells) how far each cell stands out from its surround."""
    colour: np.ndarray
    """(n, 3) the mean colour, in levels."""
    contrast: np.ndarray
    """(n,)"""
    shape: tuple[int, int]

    @classmethod
    def of(cls, *sketches: np.ndarray) -> Looks:
        colour = np.array([cv2.mean(sketch)[:3] for sketch in sketches], np.float32) + _BLACK
        contrast = np.array([cv2.meanStdDev(s[inside_bars(s)])[1].mean() for s in sketches], np.float32)
        detail = np.stack([s - cv2.boxFilter(s, cv2.CV_32F, _SURROUND) for s in sketches])
        detail = np.ascontiguousarray(detail.reshape(len(sketches), -1, 3).swapaxes(1, 2))
        brightness = colour.mean(axis=1)
        return cls(detail / brightness[:, None, None], colour, contrast / brightness, sketches[0].shape[:2])

    def __getitem__(self, rows: np.ndarray | list[int] | slice) -> Looks:
        return Looks(self.detail[rows], self.colour[rows], self.contrast[rows], self.shape)

    def noise(self) -> np.ndarray:
        """(cells,) the lower quartile of each cell's steps: grain, but also leaves and water."""
        if len(self.detail) < 5:
            return np.zeros(self.detail.shape[2], np.float32)
        steps = np.abs(np.diff(self.detail, axis=0)).max(axis=1)
        smooth = np.stack([cv2.blur(step.reshape(self.shape), (3, 3)).ravel() for step in steps], axis=1)
        return np.sort(smooth, axis=1)[:, len(steps) // 4]


def changed_cells(
    first: Looks,
    second: Looks,
    noise: np.ndarray | float = 0.0,
    sensitivity: Sensitivity = Sensitivity(),
) -> np.ndarray:
    """(n,) how many cells differ, pair by pair. Either side may be a single look."""
    contrast = np.minimum(first.contrast, second.contrast)[:, None]
    brightness = np.minimum(first.colour.mean(axis=1), second.colour.mean(axis=1))[:, None]
    # Noise excuses no more than the picture's own contrast, or a moving camera would pass for a noisy one.
    allowed = reduce(
        np.maximum,
        [sensitivity.contrast * contrast, sensitivity.levels / brightness],
        np.minimum(sensitivity.noise * np.float32(noise), contrast),
    )
    standing_out = np.maximum(np.abs(first.detail), np.abs(second.detail))
    excess = (np.abs(first.detail - second.detail) - sensitivity.detail * standing_out).max(axis=1)
    relit = np.abs(np.log(first.colour / second.colour)).max(axis=1) > np.log(_EXPOSURE_RANGE)
    return np.where(relit, excess.shape[1], (excess > allowed).sum(axis=1))


def is_steady(cells: np.ndarray | int) -> np.ndarray | bool:
    """Whether so few cells changed that the camera must have stood still."""
    return cells < 0.12 * 64 * 36
