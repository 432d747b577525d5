"""The classic features against slow, literal versions of their definitions, and on known pictures."""

import math
from fractions import Fraction

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage import data

from vidtag.features import classic
from vidtag.features.classic import colour_histogram, colour_moments, tamura_texture

ROWS, COLUMNS = np.indices((128, 128))
PHOTO = cv2.resize(data.astronaut(), (128, 128), interpolation=cv2.INTER_AREA)
PATCH = PHOTO[10:42, 40:64]
GREY = cv2.cvtColor(PATCH, cv2.COLOR_RGB2GRAY)


def coloured(grey):
    return np.dstack([grey.astype(np.uint8)] * 3)


def chessboard(dark=0, light=255):
    return np.where((ROWS + COLUMNS) % 2, light, dark).astype(np.uint8)


def at_each_pixel(measure, grey):
    """`measure(window)`, where `window(down, across, size)` is the square with its corner at that offset."""
    padded = np.pad(grey.astype(int), 32, mode="symmetric")

    def windows(y, x):
        return lambda down, across, size: padded[y + down :, x + across :][:size, :size]

    return np.array([[measure(windows(y, x)) for x in 32 + np.arange(24)] for y in 32 + np.arange(32)])


def literal_coarseness(window):
    differences = []
    for size in classic.SIZES:
        centred = -(size // 2)
        across = window(centred, 0, size).sum() - window(centred, -size, size).sum()
        down = window(0, centred, size).sum() - window(-size, centred, size).sum()
        of_means = Fraction(int(max(abs(across), abs(down))), size * size)
        differences.append(of_means**2 / size)  # squared, to stay exact
    return max(index for index, difference in enumerate(differences) if difference == max(differences))


def literal_contrast(window):
    side = classic.CONTRAST_WINDOW
    values = window(-(side // 2), -(side // 2), side)
    kurtosis = ((values - values.mean()) ** 4).mean() / values.var() ** 2
    return values.std() / kurtosis**0.25


def literal_direction(window):
    values = window(-1, -1, 3)
    across, down = values[:, 2].sum() - values[:, 0].sum(), values[2].sum() - values[0].sum()
    return round(math.degrees(math.atan2(down, across)) / 22.5) % 8


def test_moments_match_their_definition():
    expected = np.zeros((2, 8, 8, 3))
    for row, column, band in np.ndindex(8, 8, 3):
        cell = PHOTO[16 * row : 16 * row + 16, 16 * column : 16 * column + 16, band] / 255
        expected[:, row, column, band] = cell.mean(), 4 * cell.var()
    np.testing.assert_allclose(colour_moments(PHOTO), expected.ravel(), atol=1e-6)


def test_histogram_matches_its_definition():
    counts = np.zeros((8, 8, 8))
    for red, green, blue in PHOTO.reshape(-1, 3):
        counts[red // 32, green // 32, blue // 32] += 1
    np.testing.assert_allclose(colour_histogram(PHOTO) ** 2, counts.ravel() / 128**2, atol=1e-6)


def test_tamura_matches_its_definition():
    coarseness, contrast, direction = (
        at_each_pixel(measure, GREY) for measure in (literal_coarseness, literal_contrast, literal_direction)
    )
    np.testing.assert_array_equal(classic.coarseness(GREY), coarseness)
    np.testing.assert_allclose(classic.contrast(GREY), contrast, rtol=1e-5)
    np.testing.assert_array_equal(classic.direction(GREY), direction)
    counts = np.zeros((8, 8, 8))
    np.add.at(counts, (coarseness, np.digitize(contrast, classic.CONTRAST_EDGES), direction), 1)
    np.testing.assert_allclose(tamura_texture(PATCH) ** 2, counts.ravel() / GREY.size, atol=1e-6)


def test_larger_squares_are_coarser():
    greys = np.random.default_rng(0).integers(256, size=(128, 128), dtype=np.uint8)
    means = [classic.coarseness(greys[ROWS // side, COLUMNS // side]).mean() for side in (1, 2, 4, 8, 16, 32)]
    assert classic.coarseness(chessboard()).mean() < 0.01
    assert np.all(np.diff(means) > 0)


@pytest.mark.parametrize("amplitude", [2, 20, 100])
def test_contrast_of_two_equally_common_greys_is_half_their_difference(amplitude):
    board = chessboard(128 - amplitude, 128 + amplitude)
    np.testing.assert_allclose(classic.contrast(board), amplitude, rtol=0.01)


@pytest.mark.parametrize("eighths", range(8))
def test_stripes_fall_in_the_bin_of_their_angle(eighths):
    angle = eighths * np.pi / 8
    stripes = 128 + 100 * np.sin((COLUMNS * np.cos(angle) + ROWS * np.sin(angle)) / 2)
    shares = (tamura_texture(coloured(stripes)).reshape(8, 8, 8) ** 2).sum(axis=(0, 1))
    assert shares[eighths] > 0.9


@pytest.mark.parametrize("level", [0, 77, 255])
def test_a_plain_picture_is_coarse_and_has_no_contrast(level):
    assert tamura_texture(np.full((128, 128, 3), level, np.uint8)).reshape(8, 8, 8)[7, 0, 0] == 1


@given(st.integers(0, 2**32 - 1), st.integers(0, 255), st.integers(0, 255), st.integers(1, 128))
def test_values_lie_between_0_and_1_and_histograms_have_unit_length(seed, one, other, side):
    noise = np.random.default_rng(seed).integers(min(one, other), max(one, other) + 1, (side, side, 3))
    picture = cv2.resize(noise.astype(np.uint8), (128, 128), interpolation=cv2.INTER_NEAREST)
    moments, *histograms = (block(picture) for block in (colour_moments, colour_histogram, tamura_texture))
    for values, size in zip([moments, *histograms], [384, 512, 512], strict=True):
        assert (values.shape, values.dtype) == ((size,), np.float32)
        assert 0 <= values.min() <= values.max() <= 1
    np.testing.assert_allclose(np.linalg.norm(histograms, axis=1), 1, rtol=1e-5)
