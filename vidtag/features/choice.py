"""Find the features and encoders that `--features` and `--weights`, or a model, ask for."""

import logging
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from vidtag.errors import VidtagError
from vidtag.features.encoders import Encoder, sources, weights_folder
from vidtag.features.encoders.published import PUBLISHED
from vidtag.features.feature_set import CLASSIC, NAMES, TIMELINES, WORD_ENCODERS, FeatureSet

log = logging.getLogger(__name__)

Folder = str | os.PathLike | None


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
    """Whether this is the sound encoder's own folder, which need hold no other."""
    return folder.is_dir() and any(
        file.parent == folder for file in sources.in_folder(PUBLISHED["sound"], folder)
    )


def _word_encoder(folder: Path | None) -> Encoder:
    """The first encoder of words in the folder. Without one: the default or, if that fails, another."""
    if folder and not _is_for_sound(folder):
        held = (name for name in WORD_ENCODERS if sources.in_folder(PUBLISHED[name], folder))
        return _encoder(next(held, WORD_ENCODERS[0]), folder)
    default = Encoder.usual(WORD_ENCODERS[0])
    others = (encoder for encoder in map(Encoder.usual, WORD_ENCODERS[1:]) if encoder.is_converted)
    if not default.is_converted and (fallback := next(others, None)):
        try:
            default.prepare()
        except VidtagError as error:
            log.warning("Going on with %s, which is on this machine. %s", fallback.published.title, error)
            return fallback
    return default
