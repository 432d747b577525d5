"""Turn a picture into numbers: colour and texture features, and pretrained encoders."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from vidtag import defaults
from vidtag.errors import VidtagError
from vidtag.features.encoders import sessions, store
from vidtag.features.encoders.published import PUBLISHED
from vidtag.features.encoders.texts import embed_texts

__all__ = ["blocks", "describe", "embed_texts", "fingerprint", "load", "parse", "prepare"]

CLASSIC = {"moments": 384, "histogram": 512, "tamura": 512}
CLASSIC_VERSION = 1  # raise it when the numbers of a classic feature change
SIZES = CLASSIC | {name: encoder.width for name, encoder in PUBLISHED.items()}


@dataclass(frozen=True)
class Encoder:
    """A pretrained encoder with its weights."""

    name: str
    weights: Path | None = None

    @property
    def fingerprint(self) -> str:
        return store.prepare(self.name, self.weights).name

    def embed_picture(self, picture: np.ndarray) -> np.ndarray:
        prepare([self.name], self.weights)
        return describe(picture, [self.name])

    def embed_texts(self, texts: Sequence[str]) -> np.ndarray:
        return embed_texts(texts, self.weights)


@dataclass(frozen=True)
class FeatureSet:
    """The tracks to compute, with the encoders that they need."""

    names: tuple[str, ...] = ()
    weights: Path | None = None

    @property
    def fingerprints(self) -> dict[str, str]:
        """For each track, a text that is equal on any two machines where its vectors mean the same."""
        prepare(self.names, self.weights)
        return {name: fingerprint([name]) for name in self.names}

    @property
    def words(self) -> Encoder | None:
        """The encoder that also reads words, if there is one. Its name is that of its track."""
        return Encoder("siglip", self.weights) if "siglip" in self.names else None

    def only(self, names: Iterable[str]) -> "FeatureSet":
        kept = set(names)
        return FeatureSet(tuple(name for name in self.names if name in kept), self.weights)


def choose(spec: str | None = None, weights: Path | None = None) -> FeatureSet:
    """The features that `--features` and `--weights` name. None is the default."""
    return FeatureSet(parse(spec or defaults.FEATURES), weights)


def restore(fingerprints: Mapping[str, str], weights: Path | None = None) -> FeatureSet:
    """The features that a model was trained on, or an error if they cannot be had."""
    features = FeatureSet(tuple(fingerprints), weights)
    if (here := features.fingerprints) != fingerprints:
        raise VidtagError(
            f"The model was trained on other encoder weights or features ({'+'.join(fingerprints.values())}) "
            f"than those in use ({'+'.join(here.values())}). Name the same folder with --weights, "
            "or train again."
        )
    return features


def parse(spec: str) -> tuple[str, ...]:
    """Return the features that a text such as `classic+siglip` names, each once and in a fixed order."""
    asked = {part.strip().lower() for part in spec.split("+")}
    if unknown := sorted(asked - {"classic", *SIZES}):
        raise VidtagError(
            f"There is no feature {unknown[0]!r} (in {spec!r}). "
            f"Join any of classic, {', '.join(SIZES)} with '+', as in {defaults.FEATURES}."
        )
    return tuple(name for name in SIZES if name in asked or (name in CLASSIC and "classic" in asked))


def blocks(names: Sequence[str]) -> dict[str, slice]:
    """Return the columns that each feature takes in the result of `describe`."""
    columns, start = {}, 0
    for name in names:
        columns[name] = slice(start, start + SIZES[name])
        start += SIZES[name]
    return columns


def prepare(names: Sequence[str], weights: Path | None = None) -> None:
    """Download and convert the encoders among `names`, unless that has been done.

    A `weights` folder replaces the download, and stays in force for this process and those it starts.
    """
    for name in names:
        if name in PUBLISHED:
            store.prepare(name, weights)


def load(names: Sequence[str]) -> None:
    """Load the encoders among `names` now, so that the first picture does not wait for them."""
    for name in names:
        if name in PUBLISHED:
            sessions.image_encoder(name)


def fingerprint(names: Sequence[str]) -> str:
    """Return a text that is equal on any two machines where `describe` means the same."""
    return "+".join(
        store.folder(name).name if name in PUBLISHED else f"{name}-v{CLASSIC_VERSION}" for name in names
    )


def describe(picture: np.ndarray, names: Sequence[str]) -> np.ndarray:
    """Return the float32 features of an (h, w, 3) RGB uint8 picture of any size. Safe from any thread."""
    from vidtag.features import extractors  # imports OpenCV

    return extractors.describe(picture, names)
