"""Find dissolves, wipes and fades. `small` holds one shrunken sketch for each of the `times`."""

from collections.abc import Iterator

import numpy as np

from vidtag.shots.compare import BLANK, FAINT, correlation, difference, spread

_TICK_SECONDS = 0.1
_DISSOLVE_TICKS = (4, 8, 12, 20)
_DISSOLVE_DIFFERENCE = 0.35
_DISSOLVE_OVERSHOOT = 0.2
_DISSOLVE_CORRELATION = 0.55
_FADE_SECONDS = 1.0


def dissolves(times: np.ndarray, small: np.ndarray) -> list[tuple[int, int, int]]:
    """The first, middle and last sample of each gradual change within an uncut run."""
    found: list[tuple[int, int, int]] = []
    refused: list[tuple[int, int]] = []
    for _, needed, first, middle, last in sorted(_possible_dissolves(times, small), reverse=True):
        if any(first < b and a < last for a, _, b in found) or sum(a <= middle <= b for a, b in refused) >= 8:
            continue
        ends = small[first], small[last]
        if (
            correlation(*ends) < _DISSOLVE_CORRELATION
            and difference(*ends, brightened=True) > needed
            and not _same_backdrop(*ends)
        ):
            found.append((int(first), int(middle), int(last)))
        else:
            refused.append((first, last))
    return found


def _same_backdrop(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether a third of the picture keeps its pattern, as around a passing lorry, in any exposure."""
    a, b = (each.mean(axis=2).reshape(3, 6, 8, 4).swapaxes(1, 2).reshape(24, -1) for each in (first, second))
    a, b = a - a.mean(axis=1, keepdims=True), b - b.mean(axis=1, keepdims=True)
    correlations = (a * b).sum(axis=1) / np.sqrt((a * a).sum(axis=1) * (b * b).sum(axis=1) + 1)
    return bool((correlations > 0.8).mean() >= 1 / 3)


def _possible_dissolves(times: np.ndarray, small: np.ndarray) -> Iterator[tuple[float, float, int, int, int]]:
    """Quality, the difference needed between the ends, and the first, middle and last sample.

    In a dissolve, fade or wipe every pixel stays between its first and its last value. Under motion it
    overshoots them.
    """
    if len(times) < 5:
        return
    at = np.searchsorted(times, np.arange(times[0], times[-1] + _TICK_SECONDS, _TICK_SECONDS) + 1e-3) - 1
    pixels = small.reshape(len(small), -1).astype(np.int16)
    for length in (length for length in _DISSOLVE_TICKS if length < len(at)):
        points = np.stack([at[quarter * length // 4 :][: len(at) - length] for quarter in range(5)], axis=1)
        points = points[(np.diff(points) > 0).all(axis=1)]
        change = np.abs(pixels[points[:, 4]] - pixels[points[:, 0]]).mean(axis=1)
        points, change = points[change > 12], change[change > 12]
        first, inner, last = pixels[points[:, :1]], pixels[points[:, 1:4]], pixels[points[:, 4:]]
        gone = np.abs(inner - first).mean(axis=2) / change[:, None]
        left = np.abs(last - inner).mean(axis=2) / change[:, None]
        overshoot = (gone + left - 1).mean(axis=1) / 2
        fits = (overshoot < _DISSOLVE_OVERSHOOT) & (np.abs(gone - left)[:, 1] < 0.4)
        quality = change * (1 - overshoot / (1.25 * _DISSOLVE_OVERSHOOT))
        # The more motion there is, and the longer it has had, the more the ends must differ.
        needed = _DISSOLVE_DIFFERENCE + np.maximum(0, overshoot - 0.05) * length / 4
        yield from zip(quality[fits], needed[fits], *points[fits, ::2].T, strict=True)


def fades(times: np.ndarray, small: np.ndarray) -> Iterator[tuple[int, int, int]]:
    """The first, faintest and last sample wherever the picture briefly drains to black or white."""
    contrast = np.array([spread(picture) for picture in small])
    since, until = np.searchsorted(times, [times - _FADE_SECONDS, times + _FADE_SECONDS])
    last = -1
    for index in np.flatnonzero(contrast < FAINT).tolist():
        before, after = contrast[since[index] : index + 1][::-1], contrast[index : until[index]]
        opens = since[index] == 0 and before.max() <= BLANK
        closes = until[index] == len(times) and after.max() <= BLANK
        peaks = [side.max() for side, at_end in ((before, opens), (after, closes)) if not at_end]
        if index > last and peaks and 4 * max(contrast[index], 1) < min(peaks):
            first = 0 if opens else index - int(np.argmax(before >= 0.7 * before.max()))
            last = len(times) - 1 if closes else index + int(np.argmax(after >= 0.7 * after.max()))
            yield first, first + int(np.argmin(contrast[first : last + 1])), last
