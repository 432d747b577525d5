"""Coarseness, contrast and direction of the texture around each pixel.

The measures are those of Tamura, Mori and Yamawaki (1978), kept for each pixel and counted jointly instead
of averaged. The picture is mirrored beyond its edges.
"""

import cv2
import numpy as np

from vidtag.features.histogram import BINS, joint_histogram

SIZES = (1, 2, 3, 4, 6, 8, 12, 16)
"""Sides of the windows that coarseness compares, in pixels: one for each bin."""
CONTRAST_WINDOW = 13
CONTRAST_EDGES = (3, 6, 10, 15, 21, 29, 40)
"""In grey levels; about the octiles of real footage."""


def tamura_texture(picture: np.ndarray) -> np.ndarray:
    """512 values, ordered by coarseness, contrast and direction bin, for an RGB uint8 picture."""
    grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)
    strength = contrast(grey)
    contrast_bin = sum((strength >= edge).view(np.uint8) for edge in CONTRAST_EDGES)
    return joint_histogram(np.dstack([coarseness(grey), contrast_bin, direction(grey)]))


def coarseness(grey: np.ndarray) -> np.ndarray:
    """Index in `SIZES` of the size at which two windows that meet at the pixel differ most in their mean.

    They lie side by side or one above the other. Each difference is divided by the root of the size;
    otherwise half the pixels of real footage choose the largest. That one wins ties: plain is coarse.
    """
    height, width = grey.shape
    margin = SIZES[-1]
    padded = cv2.copyMakeBorder(grey, margin, margin, margin, margin, cv2.BORDER_REFLECT)
    integral = cv2.integral(padded)
    largest, chosen = np.zeros(grey.shape), np.zeros(grey.shape, np.uint8)
    for index, size in enumerate(SIZES):
        strips = integral[size:] - integral[:-size]
        sums = strips[:, size:] - strips[:, :-size]  # by each window's top left corner
        before, centred, after = margin - size, margin - size // 2, margin
        rows, columns = sums[centred : centred + height], sums[:, centred : centred + width]
        across = cv2.absdiff(rows[:, before : before + width], rows[:, after : after + width])
        down = cv2.absdiff(columns[before : before + height], columns[after : after + height])
        difference = np.maximum(across, down) / size**2.5
        np.maximum(chosen, (difference >= largest) * np.uint8(index), out=chosen)
        np.maximum(largest, difference, out=largest)
    return chosen


def contrast(grey: np.ndarray) -> np.ndarray:
    """Standard deviation over the fourth root of kurtosis, in the window around each pixel."""
    values = grey.astype(np.float64)
    squares = values * values
    mean, second, third, fourth = (
        cv2.blur(power, (CONTRAST_WINDOW, CONTRAST_WINDOW), borderType=cv2.BORDER_REFLECT)
        for power in (values, squares, squares * values, squares * squares)
    )
    mean_squared = mean * mean
    variance = np.maximum(second - mean_squared, 0)
    fourth_central = fourth - 4 * mean * third + mean_squared * (6 * second - 3 * mean_squared)
    return variance / np.sqrt(np.sqrt(np.maximum(fourth_central, 1e-3)))


def direction(grey: np.ndarray) -> np.ndarray:
    """Angle of the Prewitt gradient in eighths of a half turn: 0 at upright edges, 4 at level ones."""
    step, ones = np.array([-1.0, 0.0, 1.0]), np.ones(3)
    across = cv2.sepFilter2D(grey, cv2.CV_32F, step, ones, borderType=cv2.BORDER_REFLECT)
    down = cv2.sepFilter2D(grey, cv2.CV_32F, ones, step, borderType=cv2.BORDER_REFLECT)
    return (np.rint(np.arctan2(down, across) * (BINS / np.pi)).astype(np.int8) % BINS).astype(np.uint8)
