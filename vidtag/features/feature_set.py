"""The tracks that can be computed, and the choice among them that a command or a model makes."""

import logging
import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from vidtag.bags import Bag, Track
from vidtag.errors import VidtagError
from vidtag.features.encoders import Encoder, sources, weights_folder
from vidtag.features.encoders.published import PUBLISHED

log = logging.getLogger(__name__)

CLASSIC = {"moments": 384, "histogram": 512, "tamura": 512}
KEYFRAME_WIDTHS = CLASSIC | {
    name: entry.width for name, entry in PUBLISHED.items() if entry.medium == "image"
}
"""The features that have one vector a keyframe."""
TIMELINES = ("motion", "sound", "closeups")
"""The features that have times of their own."""
NAMES = (*KEYFRAME_WIDTHS, *TIMELINES)
VERSIONS = {"moments": 1, "histogram": 1, "tamura": 1, "motion": 2, "closeups": 2}
"""Raise one when the numbers of that feature change. An encoder has its own."""
WORD_ENCODERS = tuple(name for name in reversed(PUBLISHED) if PUBLISHED[name].words)
"""The newest first."""

Folder = str | os.PathLike | None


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

    def only(self, names: Iterable[str]) -> "FeatureSet":
        kept = set(names)
        return replace(
            self,
            names=tuple(name for name in self.names if name in kept),
            encoders={name: encoder for name, encoder in self.encoders.items() if name in kept},
        )

    def prepare(self, has_sound: Callable[[], bool] = lambda: True) -> "FeatureSet":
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

    def track(
        self, name: str, path: Path, bag: Bag, heartbeat: Callable[[], object] = lambda: None
    ) -> Track | None:
        """One of `timeline_names` for a video whose facts and keyframes are in `bag`; None if it has none."""
        from vidtag.features import closeups, motion, sound  # they import the decoder

        if name == "motion":
            return motion.motion_track(path, bag, heartbeat)
        compute = {"sound": sound.sound_track, "closeups": closeups.closeups_track}[name]
        return compute(path, bag, self.encoders[name], heartbeat)

    def _fingerprint(self, name: str) -> str:
        parts = [f"{name}-v{VERSIONS[name]}"] if name in VERSIONS else []
        return "-".join([*parts, self.encoders[name].fingerprint] if name in self.encoders else parts)


def choose(spec: str | None = None, weights: Folder = None) -> FeatureSet:
    """The features that `--features` and `--weights` name. None is every kind of evidence."""
    folder = weights_folder(weights)
    if spec is not None:
        names = parse(spec)
        return FeatureSet(names, _encoders(names, folder))
    names = parse("+".join(["classic", _word_encoder(folder).name, *TIMELINES]))
    return FeatureSet(names, _encoders(names, folder), optional=True)


def for_words(weights: Folder = None) -> FeatureSet:
    """The features that can be compared with words alone, as `--tags` and `search` do."""
    return choose(f"{_word_encoder(weights_folder(weights)).name}+closeups", weights)


def restore(fingerprints: Mapping[str, str], weights: Folder = None) -> FeatureSet:
    """The features that a model was trained on. Its fingerprints say which converted encoders to use."""
    folder, encoders = weights_folder(weights), {}
    for name, fingerprint in fingerprints.items():
        if name not in NAMES:
            raise VidtagError(f"The model needs the feature {name!r}, which this vidtag lacks. Upgrade it.")
        kinds = WORD_ENCODERS if name == "closeups" else [name] if name in PUBLISHED else []
        if kinds:
            found = re.search(rf"\b({'|'.join(kinds)})-v\d+-([0-9a-f]+)$", fingerprint)
            kind, digest = found.groups() if found else (kinds[0], PUBLISHED[kinds[0]].digest)
            named = Encoder.in_folder(kind, folder) if weights and folder else None
            encoders[name] = named or Encoder(kind, digest, folder)
    features = FeatureSet(tuple(fingerprints), encoders)
    if (here := features.fingerprints) != fingerprints:
        raise VidtagError(
            f"The model was trained on other encoder weights or features ({'+'.join(fingerprints.values())}) "
            f"than those in use ({'+'.join(here.values())}). Name the same folder with --weights, "
            "or train again."
        )
    return features


def parse(spec: str) -> tuple[str, ...]:
    """Return the features that a text such as `classic+siglip2` names, each once and in a fixed order."""
    asked = {part.strip().lower() for part in spec.split("+")}
    if unknown := sorted(asked - {"classic", *NAMES}):
        raise VidtagError(
            f"There is no feature {unknown[0]!r} (in {spec!r}). "
            f"Join any of classic, {', '.join(NAMES)} with '+', as in classic+{WORD_ENCODERS[0]}."
        )
    return tuple(name for name in NAMES if name in asked or (name in CLASSIC and "classic" in asked))


def _encoders(names: Iterable[str], folder: Path | None) -> dict[str, Encoder]:
    encoders = {name: _encoder(name, folder) for name in names if name in PUBLISHED}
    if "closeups" in names:
        chosen = next((encoders[name] for name in WORD_ENCODERS if name in encoders), None)
        encoders["closeups"] = chosen or _word_encoder(folder)
    return encoders


def _encoder(name: str, folder: Path | None) -> Encoder:
    """Weights in a folder are converted at once, so that it has to be named only once."""
    if folder and (encoder := Encoder.in_folder(name, folder)):
        if not encoder.is_converted:
            encoder.prepare()
        return encoder
    if folder and name != "sound" and not _is_for_sound(folder):  # pictures and sound may be named apart
        entry = PUBLISHED[name]
        raise sources.unusable(
            entry, f"'{folder}' holds no complete {entry.title} of width {entry.channels}."
        )
    return Encoder.usual(name)


def _is_for_sound(folder: Path) -> bool:
    return folder.is_dir() and any(
        file.parent == folder for file in sources.in_folder(PUBLISHED["sound"], folder)
    )


def _word_encoder(folder: Path | None) -> Encoder:
    """The newest that the folder holds. Without a folder the newest, unless only an older can be had."""
    if folder and not _is_for_sound(folder):
        held = (name for name in WORD_ENCODERS if sources.in_folder(PUBLISHED[name], folder))
        return _encoder(next(held, WORD_ENCODERS[0]), folder)
    newest = Encoder.usual(WORD_ENCODERS[0])
    older = (encoder for encoder in map(Encoder.usual, WORD_ENCODERS[1:]) if encoder.is_converted)
    if not newest.is_converted and (fallback := next(older, None)):
        try:
            newest.prepare()
        except VidtagError as error:
            log.warning("Going on with %s, which is on this machine. %s", fallback.published.title, error)
            return fallback
    return newest
