"""Made-up footage of a steady camera, with a small subject in it."""

from dataclasses import replace

import cv2
import films
import numpy as np

from vidtag.bags import Bag, Timeline
from vidtag.features import FeatureSet

SIZE = (320, 240)
LOSSLESS = {"g": "10", "crf": "0"}  # x264 does not lose the same detail every time


def scene(index, place=None, radius=12, *, size=SIZE, noise=3.0, drift=0.0, contrast=70, clock=False, pan=0):
    """A grey view with sensor noise, and perhaps a pale disc at `place`."""
    texture = np.random.default_rng(0).normal(90, 25, (12, 32))
    picture = cv2.resize(texture, (2 * size[0], size[1]))[:, pan * index :][:, : size[0]].copy()
    if place:
        picture += cv2.circle(np.zeros_like(picture), place, radius, contrast, -1)
    picture = picture * (1 + drift * index) + np.random.default_rng(index).normal(0, noise, picture.shape)
    picture = picture.clip(0, 255).astype(np.uint8)
    if clock:
        cv2.putText(picture, f"21:07:{11 * index:02}", (200, size[1] - 4), 0, 0.5, 255, 2)
    return picture


class Recorder:
    """Stands in for the encoder."""

    def __init__(self):
        self.crops = []

    def embed_picture(self, picture):
        self.crops.append(picture)
        return np.ones(4)


def subject_tracks(path, frames, rate, keyframes=None, names=("closeups", "trajectory"), **facts):
    """The tracks of a film of these frames, and the crops that were embedded."""
    films.write(path, (np.dstack([frame] * 3) for frame in frames), rate=rate, options=LOSSLESS)
    duration, (height, width) = len(frames) / rate, frames[0].shape
    times, edges = keyframes or ([0.0], [0.0, duration])
    timeline = Timeline(np.array(times), np.c_[edges[:-1], edges[1:]], np.arange(len(times)))
    bag = Bag("ok", duration=duration, width=width, height=height, keyframes=timeline, steady=True)
    recorder = Recorder()
    return FeatureSet(names, {"closeups": recorder}).timeline_tracks(
        path, replace(bag, **facts)
    ), recorder.crops
