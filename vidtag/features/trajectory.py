"""The `trajectory` track: how a small subject moves, in the half second after it is sighted.

A few pixels have no shape to speak of, but a bird still flaps, and an airplane still creeps. Optical flow on
small frames sees neither. Most values are relative to the subject's size, so they hold at any distance.
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from itertools import islice
from pathlib import Path

import numpy as np

from vidtag.features.sightings import Describer, Sighting
from vidtag.features.subjects import Subject
from vidtag.media.frames import Playback, play

STEPS = 5
STEP_SECONDS = 0.1  # or a frame, if that is longer
FASTEST = 1.0  # short sides a second; anything further off is another subject
STILL = 0.002  # short sides a second
STEADY = 0.02  # a smaller relative change is noise


@contextmanager
def follower(path: Path) -> Iterator[Describer]:
    """It reads the video once more, and only from the first sighting on."""
    with ExitStack() as stack:
        playback = cache(lambda: stack.enter_context(play(path)))
        yield lambda sighting: describe_trajectory(follow(playback(), sighting))


def follow(playback: Playback, sighting: Sighting) -> list[tuple[float, Subject]]:
    """The subject at its sighting, and at each of the next steps that shows it."""
    seen = [(sighting.time, sighting.subject)]
    for time, frame in islice(playback.every(STEP_SECONDS, sighting.time), 1, STEPS + 1):
        then, last = seen[-1]
        reach = last.size + FASTEST * (time - then)
        if subject := sighting.scene.subject_near(sighting.painter.grey(frame), last.centroid, reach):
            seen.append((time, subject))
    return seen


def describe_trajectory(seen: Sequence[tuple[float, Subject]]) -> np.ndarray | None:
    """None for fewer than three places. Medians bear with a step that took something else for the subject."""
    if len(seen) < 3:
        return None
    times, subjects = zip(*seen, strict=True)
    strengths, _, _, sizes, centroids, spreads = map(np.array, zip(*subjects, strict=True))
    velocities = np.diff(centroids, axis=0) / np.diff(times)[:, None]
    velocity, size = _slope(np.array(times), centroids), np.median(sizes)
    speed = np.linalg.norm(velocity) + STILL
    swerve = np.median(np.linalg.norm(velocities - velocity, axis=1)) / size
    widths, heights = spreads.T
    aspects = np.log(widths / heights)
    flutter = np.median(np.abs(np.diff([np.log(strengths), aspects])), axis=1)
    return np.r_[
        np.log([size, speed, speed / size]),
        abs(velocity[1]) / speed,
        np.log(STEADY + np.r_[swerve, flutter]),
        np.median(aspects),
    ]


def _slope(times: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Theil and Sen's: the median over all pairs, so that a recorder's repeated frames are no standstill."""
    first, second = np.triu_indices(len(times), 1)
    return np.median((places[second] - places[first]) / (times[second] - times[first])[:, None], axis=0)
