"""The tracks that can be computed, and a set of them with its encoders."""

import logging
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np

from vidtag.bags import Bag, Track
from vidtag.errors import VidtagError
from vidtag.features.encoders import Encoder
from vidtag.features.encoders.published import PUBLISHED

log = logging.getLogger(__name__)

CLASSIC = {"moments": 384, "histogram": 512, "tamura": 512}
KEYFRAME_WIDTHS = CLASSIC | {
    name: entry.width for name, entry in PUBLISHED.items() if entry.medium == "image"
}
"""The features that have one vector a keyframe."""
OF_SUBJECTS = ("closeups", "trajectory")
"""The features of a small subject before a steady camera, which one search of the video serves."""
TIMELINES = ("motion", "sound", *OF_SUBJECTS)
"""The features that have times of their own."""
NAMES = (*KEYFRAME_WIDTHS, *TIMELINES)
VERSIONS = {"moments": 1, "histogram": 1, "tamura": 1, "motion": 2, "closeups": 4, "trajectory": 3}
"""Raise one when the numbers of that feature change. An encoder has its own."""
WORD_ENCODERS = tuple(name for name in reversed(PUBLISHED) if PUBLISHED[name].words)
"""The default first."""


@dataclass(frozen=True)
class FeatureSet:
    """The tracks to compute, with their encoders. Get one from `choose`, `for_words` or `restore`."""

    names: tuple[str, ...] = ()
    encoders: Mapping[str, Encoder] = field(default_factory=dict)
    """By the name of the track."""
    optional: bool = False
    """Whether the tracks came by default. Then any may be left out, as `sound` is without its encoder."""

    @property
    def fingerprints(self) -> dict[str, str]:
        """For each track, a text that is equal on any two machines where its vectors mean the same."""
        return {name: self._fingerprint(name) for name in self.names}

    @property
    def keyframe_names(self) -> tuple[str, ...]:
        return tuple(name for name in self.names if name in KEYFRAME_WIDTHS)

    @property
    def timeline_names(self) -> tuple[str, ...]:
        return tuple(name for name in self.names if name in TIMELINES)

    @property
    def words(self) -> Encoder | None:
        """The encoder that also reads words, if there is one."""
        by_name = {encoder.name: encoder for encoder in self.encoders.values()}
        return next((by_name[name] for name in WORD_ENCODERS if name in by_name), None)

    @property
    def word_tracks(self) -> tuple[str, ...]:
        """The tracks whose vectors can be compared with the texts of `words`."""
        return tuple(name for name, encoder in self.encoders.items() if encoder == self.words)

    def only(self, names: Iterable[str]) -> FeatureSet:
        kept = set(names)
        return replace(
            self,
            names=tuple(name for name in self.names if name in kept),
            encoders={name: encoder for name, encoder in self.encoders.items() if name in kept},
        )

    def prepare(self, has_sound: Callable[[], bool] = lambda: True) -> FeatureSet:
        """Download, convert or repair the encoders, which may take minutes. Return what can be computed.

        `has_sound` is asked only when the sound encoder would have to be fetched.
        """
        for name, encoder in self.encoders.items():
            if name != "sound":
                encoder.prepare()
        sound = self.encoders.get("sound")
        if sound and (sound.is_converted or has_sound()):
            try:
                sound.prepare()
            except VidtagError as error:
                if not self.optional:
                    raise
                log.warning("Going on without sound. %s", error)
                return self.only(set(self.names) - {"sound"})
        return self

    def load(self) -> None:
        """Load the keyframes' encoders now, so that the first picture does not wait for them."""
        for name in self.keyframe_names:
            if name in self.encoders:
                self.encoders[name].session()

    def describe(self, picture: np.ndarray) -> dict[str, np.ndarray]:
        """Each keyframe feature of an (h, w, 3) RGB uint8 picture, in float32. Safe from any thread."""
        from vidtag.features import classic  # imports OpenCV

        plain = classic.describe(picture, [name for name in self.names if name in CLASSIC])
        return {
            name: plain[name] if name in plain else self.encoders[name].embed_picture(picture)
            for name in self.keyframe_names
        }

    def timeline_tracks(
        self, path: Path, bag: Bag, threads: int = 1, heartbeat: Callable[[], object] = lambda: None
    ) -> dict[str, Track]:
        """Those of `timeline_names` that a video has. Its facts and keyframes are in `bag`.

        Motion, sound and the subjects each read the video in their own way, so they share the `threads`.
        """
        from vidtag.features import motion, sound  # they import the decoder

        def read(name: str) -> Mapping[str, Track | None]:
            if name == "motion":
                return {name: motion.motion_track(path, bag, heartbeat)}
            if name == "sound":
                return {name: sound.sound_track(path, bag, self.encoders[name], heartbeat)}
            return self._subject_tracks(path, bag, heartbeat)

        readings = {"subjects" if name in OF_SUBJECTS else name: None for name in self.timeline_names}
        with ThreadPoolExecutor(threads) as pool:
            found = {name: track for tracks in pool.map(read, readings) for name, track in tracks.items()}
        return {name: track for name in self.timeline_names if (track := found.get(name))}

    def _subject_tracks(self, path: Path, bag: Bag, heartbeat: Callable[[], object]) -> dict[str, Track]:
        from vidtag.features import closeups, sightings, trajectory

        with trajectory.follower(path) as follow:
            describers = {"trajectory": follow} if "trajectory" in self.names else {}
            if "closeups" in self.names:
                describers["closeups"] = partial(closeups.closeup, self.encoders["closeups"])
            return sightings.subject_tracks(path, bag, describers, heartbeat)

    def _fingerprint(self, name: str) -> str:
        parts = [f"{name}-v{VERSIONS[name]}"] if name in VERSIONS else []
        return "-".join([*parts, self.encoders[name].fingerprint] if name in self.encoders else parts)
