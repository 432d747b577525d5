"""Describe how things move in windows of about three seconds, from dense optical flow.

The flow between two frames is split into the camera's part, an affine fit, and the rest, the subject's.
Speeds are in picture heights (or short sides) a second, and left and right count the same. Most values are
shares of the window's movement, so that they carry over to another scene or distance.
"""

import math
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np

from vidtag.bags import Bag, Timeline, Track
from vidtag.media.frames import bursts

WINDOW_SECONDS = 3.0
LONGEST_PERIOD_SECONDS = 12.0
DECODED_PIXEL_SECONDS = 1920 * 1080 * 60
"""A video of about this size is still decoded whole. Past it, windows move apart."""

_RATE, _SHORT_SIDE, _CELL = 10, 96, 3  # frames a second, pixels, pixels
_FEWEST_FRAMES = 4
_STILL = 0.002  # slower than this is noise
_VISIBLE_CHANGE = 6  # grey levels
_LEAST_MATCH = 0.5  # correlation of a frame with the next, moved back by the flow; below it is a cut
_DIRECTIONS = np.linspace(0, np.pi, 5)  # from up to down
_SPEEDS = np.log([0.02, 0.06, 0.15, 0.4, 1])
_HEIGHTS = (-1 / 3, 0, 1 / 3)
_HERTZ = (0.5, 1.1, 1.9, 2.9, 4.2)  # among them the steps of a walk and of a run
_FREQUENCIES = np.linspace(0, 5, 33)


def motion_track(path: Path, bag: Bag, heartbeat: Callable[[], object] = lambda: None) -> Track | None:
    """A vector for each window. Where windows lie apart, each also stands for the time that is nearest."""
    length = bag.duration / max(1, round(bag.duration / WINDOW_SECONDS))
    period = length * bag.width * bag.height * bag.duration / DECODED_PIXEL_SECONDS
    period = min(period, LONGEST_PERIOD_SECONDS) if period > 1.5 * length else length
    vectors: list[np.ndarray] = []
    spans = []
    for times, frames in bursts(path, length, period, _RATE, _SHORT_SIDE):
        heartbeat()
        is_remnant = vectors and times[-1] - times[0] < length / 3
        if len(times) >= _FEWEST_FRAMES and not is_remnant:
            vectors.append(np.concatenate([*describe_window(times, frames).values()]))
            spans.append((times[0], times[-1]))
    if not vectors:
        return None
    starts, ends = np.array(spans).T
    borders = np.r_[0, (ends[:-1] + starts[1:]) / 2, bag.duration]
    widened = np.c_[np.maximum(borders[:-1], starts - period), np.minimum(borders[1:], ends + period)]
    timeline = Timeline(((starts + ends) / 2).round(3), widened.round(3), np.arange(len(vectors)))
    return Track(np.array(vectors, np.float16), timeline)


def describe_window(times: np.ndarray, frames: np.ndarray) -> dict[str, np.ndarray]:
    """The groups of values for (n, h, w) grey frames."""
    flow, visible = _flow(times, _brightened(frames))
    steps, height, width = visible.shape
    y, x = (np.mgrid[:height, :width].reshape(2, -1) - [[height / 2 - 0.5], [width / 2 - 0.5]]) / min(
        height, width
    )
    camera, flow = _split_camera(flow.reshape(steps, -1, 2), x, y)
    across, down = flow[..., 0], flow[..., 1]
    visible, speed = visible.reshape(steps, -1), np.hypot(across, down)
    direction = _soft_bins(np.arctan2(abs(across), -down), _DIRECTIONS)

    # The subject is what changes visibly and moves faster than most of the picture.
    activity = visible * np.maximum(speed - 2 * np.median(speed, axis=1, keepdims=True), 0)
    subject = _subject_weights(activity.reshape(steps, height, width), visible)
    velocity = np.einsum("tc,tcd->td", subject, flow)
    velocity[:, 0] *= math.copysign(1, velocity[:, 0].sum())

    histograms = (direction * visible[..., None]).mT @ _soft_bins(np.log(speed + 1e-4), _SPEEDS)[..., 1:]
    by_height = _soft_bins(y, _HEIGHTS).T @ np.einsum("tc,tcd->cd", activity, direction)
    return {
        "camera": _camera(camera),
        "flow histogram": np.sqrt(histograms.reshape(steps, -1) / len(x)).std(axis=0),
        "directions by height": np.sqrt(by_height.ravel() / (activity.sum() + 0.01 * _STILL * activity.size)),
        "path": _path(velocity, (subject * speed).sum(axis=1).mean()),
        "peaks": _peaks(velocity[:, 1], times),
        "cadence": _cadence(flow[..., 1], subject, times),
        "bounce": _autocorrelation(velocity[:, 1], times),
    }


def _brightened(frames: np.ndarray) -> np.ndarray:
    """One curve for the whole window, which lifts the shadows."""
    white = max(16, np.percentile(frames[::3, ::2, ::2], 99))
    return (255 * np.sqrt(np.minimum(np.arange(256) / white, 1))).astype(np.uint8)[frames]


def _flow(times: np.ndarray, frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each step and cell, the velocity, and from 0 to 1 how visibly it changed.

    A step over a cut, or through mere noise, is a copy of the last good one.
    """
    height, width = (max(side, 32) for side in frames.shape[1:])  # the least that the method takes
    pictures = [cv2.resize(frame, (width, height)) for frame in frames]
    cells = width // _CELL, height // _CELL
    pixels = np.dstack(np.meshgrid(np.arange(width), np.arange(height))).astype(np.float32)
    method = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    method.setFinestScale(1)
    flows = np.zeros((len(frames) - 1, cells[1], cells[0], 2), np.float32)
    changes = np.zeros(flows.shape[:3], np.float32)
    for step, ((first, second), seconds) in enumerate(zip(pairwise(pictures), np.diff(times), strict=True)):
        flow = method.calc(first, second, None)  # type: ignore[call-overload]
        moved_back = cv2.remap(second, pixels + flow, None, cv2.INTER_NEAREST, None, cv2.BORDER_REPLICATE)
        if cv2.matchTemplate(first, moved_back, cv2.TM_CCOEFF_NORMED)[0, 0] > _LEAST_MATCH:
            flows[step] = cv2.resize(flow, cells, interpolation=cv2.INTER_AREA) / (
                min(height, width) * seconds
            )
            changes[step] = cv2.resize(cv2.absdiff(first, second), cells, interpolation=cv2.INTER_AREA)
        elif step:
            flows[step], changes[step] = flows[step - 1], changes[step - 1]
    return flows, changes**2 / (changes**2 + _VISIBLE_CHANGE**2)


def _split_camera(flow: np.ndarray, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(steps, 3, 2) affine coefficients, by reweighted least squares (Geman-McClure), and the flow left."""
    basis = np.c_[np.ones_like(x), x, y].astype(np.float32)
    rest = flow - np.median(flow, axis=1, keepdims=True)
    for _ in range(4):
        errors = np.hypot(rest[..., 0], rest[..., 1])
        weights = 1 / (1 + (errors / (np.median(errors, axis=1, keepdims=True) + _STILL)) ** 2) ** 2
        weighted = weights[:, None] * basis.T
        camera = np.linalg.solve(weighted @ basis, weighted @ flow)
        rest = flow - basis @ camera
    return camera, rest


def _camera(affine: np.ndarray) -> np.ndarray:
    """Pan, tilt, zoom and shake."""
    shift, zoom = affine[:, 0], (affine[:, 1, 0] + affine[:, 2, 1]) / 2
    shake = np.median(np.linalg.norm(np.diff(shift, axis=0), axis=1))
    return np.sqrt(np.r_[np.abs(shift.mean(axis=0)), abs(zoom.mean()), shake])


def _subject_weights(activity: np.ndarray, visible: np.ndarray) -> np.ndarray:
    """(steps, cells), summing to 1 in each step. Smoothing keeps hold of a subject while it turns back."""
    shares = activity / (activity.sum(axis=(1, 2), keepdims=True) + 1e-4)
    smooth = np.stack([cv2.GaussianBlur(each, (0, 0), 1) for each in shares]).reshape(len(shares), -1)
    weights = _smoothed(smooth, 1) * visible + 1e-9
    return weights / weights.sum(axis=1, keepdims=True)


def _path(velocity: np.ndarray, speed: float) -> np.ndarray:
    """The shares of the subject's movement that lead down, up, sideways, and back and forth on each axis."""
    sideways, down = velocity.mean(axis=0)
    back_and_forth = np.abs(velocity).mean(axis=0) - [sideways, abs(down)]
    return np.r_[max(down, 0), max(-down, 0), sideways, back_and_forth] / (speed + _STILL)


def _peaks(vertical: np.ndarray, times: np.ndarray) -> np.ndarray:
    """The subject's top speeds down and up, the lesser of the two, and the greatest change in 0.1 s."""
    down, up = vertical.max(), -vertical.min()
    return np.r_[down, up, min(down, up), 0.1 * np.abs(np.diff(vertical) / np.diff(times[1:])).max()]


def _cadence(vertical: np.ndarray, subject: np.ndarray, times: np.ndarray) -> np.ndarray:
    """The spectrum of the subject's vertical acceleration, and the bands that stand out in it."""
    acceleration = np.diff(vertical, axis=0) * (subject[1:] * subject[:-1]) ** 0.25
    acceleration /= np.sqrt(np.linalg.norm(acceleration, axis=1, keepdims=True)) + 1e-6  # no step dominates
    frequencies = _FREQUENCIES[2 * np.median(np.diff(times)) * _FREQUENCIES < 1.01]  # up to half the rate
    waves = np.exp(2j * np.pi * np.outer(frequencies, times[1:-1]))
    power = (np.abs(waves @ acceleration) ** 2).sum(axis=1) @ _soft_bins(frequencies, _HERTZ)
    shares = power / (power.sum() + _STILL)
    return np.r_[shares, np.maximum(shares - 0.25, 0)]


def _autocorrelation(vertical: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Of the subject's quick vertical movement, at lags of 0.1 to 0.7 seconds."""
    even = np.interp(np.arange(0, min(times[-2] - times[0] + 0.05, 10), 0.1), times[:-1] - times[0], vertical)
    quick = even - _smoothed(even[:, None], 1.5).ravel()
    quick = np.sign(quick) * np.sqrt(np.abs(quick))
    return np.array([quick[lag:] @ quick[:-lag] for lag in range(1, 8)]) / (quick @ quick + _STILL)


def _smoothed(rows: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(rows, (1, 0), 0, sigmaY=sigma)


def _soft_bins(values: np.ndarray, centres: np.ndarray | tuple[float, ...]) -> np.ndarray:
    """A further axis, on which each value is shared between the two nearest centres."""
    places = np.interp(values, centres, np.arange(len(centres))).astype(np.float32)
    return np.maximum(0, 1 - np.abs(places[..., None] - np.arange(len(centres), dtype=np.float32)))
