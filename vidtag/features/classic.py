"""The papers' features of a picture: colour moments, a colour histogram and Tamura's texture measures."""

from collections.abc import Iterable

import cv2
import numpy as np

SIDE = 128  # pixels
BINS = 8
GRID = 8
LARGEST_VARIANCE = 0.25  # of values between 0 and 1
SIZES = (1, 2, 3, 4, 6, 8, 12, 16)
"""Sides of the windows that coarseness compares, in pixels: one for each bin."""
CONTRAST_WINDOW = 13
CONTRAST_EDGES = (3, 6, 10, 15, 21, 29, 40)
"""In grey levels; about the octiles of real footage."""


def describe(picture: np.ndarray, names: Iterable[str]) -> dict[str, np.ndarray]:
    """Return the named features of an RGB uint8 picture of any size."""
    features = {"moments": colour_moments, "histogram": colour_histogram, "tamura": tamura_texture}
    small = cv2.resize(picture, (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    return {name: features[name](small) for name in names}


def colour_moments(picture: np.ndarray) -> np.ndarray:
    """Mean and variance of each band in each cell of an 8x8 grid, both scaled to 0..1.

    `picture` is (128, 128, 3) RGB uint8. The 384 values are ordered by moment, row, column and band.
    """
    values = picture / 255.0
    mean, mean_square = (
        cv2.resize(power, (GRID, GRID), interpolation=cv2.INTER_AREA) for power in (values, values * values)
    )
    variance = (mean_square - mean * mean) / LARGEST_VARIANCE
    return np.clip([mean, variance], 0, 1).astype(np.float32).ravel()


def joint_histogram(levels: np.ndarray) -> np.ndarray:
    """Square root of the share of pixels in each of 8x8x8 bins; `levels` is (h, w, 3) uint8 in 0..7.

    The root gives unit length and makes Euclidean distance the Hellinger distance, so that one large
    plain area does not drown the rest.
    """
    counts = cv2.calcHist([levels], [0, 1, 2], None, [BINS] * 3, [0, BINS] * 3).ravel()
    return np.sqrt(counts / counts.sum())


def colour_histogram(picture: np.ndarray) -> np.ndarray:
    """512 values, ordered by red, green and blue bin, for an RGB uint8 picture."""
    return joint_histogram(picture // (256 // BINS))


def tamura_texture(picture: np.ndarray) -> np.ndarray:
    """512 values, ordered by coarseness, contrast and direction bin, for an RGB uint8 picture.

    The measures are those of Tamura, Mori and Yamawaki (1978), kept for each pixel and counted jointly
    instead of averaged. The picture is mirrored beyond its edges.
    """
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
