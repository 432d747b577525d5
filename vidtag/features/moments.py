"""Grid colour moments, the feature of the M-C2B paper: which colours are where."""

import cv2
import numpy as np

GRID = 8
LARGEST_VARIANCE = 0.25  # of values between 0 and 1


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
