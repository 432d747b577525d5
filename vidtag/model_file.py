"""The model file: a safetensors file of arrays, with one JSON document as its metadata. Never a pickle."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy
import xxhash

from vidtag import files
from vidtag.errors import VidtagError

FORMAT_VERSION = 2
_KEY = "vidtag"


def write(path: Path, facts: Mapping[str, Any], arrays: dict[str, np.ndarray]) -> None:
    """Replace the file in one step. The model that it held is kept as a backup."""
    check_target(path)
    document = {"format": FORMAT_VERSION, "checksum": _checksum(facts, arrays), "model": facts}
    with files.output(path, backup=True) as draft:
        draft.write_bytes(safetensors.numpy.save(arrays, {_KEY: json.dumps(document)}))


def check_target(path: Path) -> None:
    """Refuse to save over anything but a model, or where nothing can be written."""
    files.check_output(path)
    if files.exists(path) and path.stat().st_size and path.suffix != ".vidtag" and not _starts_as_model(path):
        raise VidtagError(f"{str(path)!r} exists and is not a vidtag model. Save under another name.")


def read(path: Path) -> tuple[int, dict[str, Any], dict[str, np.ndarray]]:
    """The format's version, the facts and the arrays."""
    name = repr(str(path))
    if not (files.exists(path) and path.is_file()):
        raise VidtagError(f"There is no model file {name}. `vidtag train` makes one.")
    if not _starts_as_model(path):
        raise VidtagError(f"{name} is not a vidtag model.")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            document = json.loads(file.metadata()[_KEY])
            if document["format"] > FORMAT_VERSION:
                raise VidtagError(
                    f"{name} was made by a newer vidtag (model format {document['format']}; this one reads "
                    f"up to {FORMAT_VERSION}). Upgrade vidtag."
                )
            arrays = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
        if document["checksum"] != _checksum(document["model"], arrays) or document["format"] < 1:
            raise ValueError("wrong checksum or format")
    except (safetensors.SafetensorError, ValueError, KeyError, TypeError, RecursionError) as error:
        raise damaged(path) from error
    return document["format"], document["model"], arrays


def damaged(path: Path) -> VidtagError:
    return VidtagError(f"The model {str(path)!r} is cut off or damaged. Copy it again, or train again.")


def _starts_as_model(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(64)[8:].startswith(f'{{"__metadata__":{{"{_KEY}":'.encode())


def _checksum(facts: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> str:
    digest = xxhash.xxh3_64(json.dumps(facts).encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name}{array.dtype}{array.shape}".encode() + array.tobytes())
    return digest.hexdigest()
