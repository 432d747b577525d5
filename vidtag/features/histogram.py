"""Joint histograms of three quantities a pixel, and the one of colour."""

import cv2
import numpy as np

BINS = 8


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
