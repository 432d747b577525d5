"""Get hold of an encoder's published files: from a folder of the user's, or from Hugging Face."""

import logging
from collections.abc import Sequence
from pathlib import Path

import xxhash

from vidtag.errors import VidtagError
from vidtag.features.published import Published

log = logging.getLogger(__name__)

# One model's folder, a folder of such folders, and the same two in a copy of Hugging Face's cache.
LAYOUTS = ("", "*/", "snapshots/*/", "*/snapshots/*/")


def digest(files: Sequence[Path]) -> str:
    """Return a hash of the files' contents."""
    state = xxhash.xxh3_64()
    for path in files:
        with path.open("rb") as file:
            while chunk := file.read(1 << 18):
                state.update(chunk)
    return state.hexdigest()


def in_folder(encoder: Published, folder: Path) -> list[Path]:
    """Return the encoder's files in or below `folder`, which is recognised by its tensors."""
    for layout in LAYOUTS:
        found = [path for path in sorted(folder.glob(layout + encoder.files[0])) if _holds(path, encoder)]
        if len(found) > 1:
            raise VidtagError(
                f"'{folder}' holds several {encoder.title} models, such as '{found[0].parent}' and "
                f"'{found[1].parent}'. Give --weights one of them."
            )
        if found:
            files = [found[0].with_name(name) for name in encoder.files]
            if missing := [path for path in files if not path.is_file()]:
                raise VidtagError(f"'{missing[0]}' is missing. {_advice(encoder)}")
            return files
    problem = f"holds no complete {encoder.title} model of width {encoder.width}"
    raise VidtagError(
        f"The weights folder '{folder}' {problem if folder.is_dir() else 'is not a folder'}. {_advice(encoder)}"
    )


def download(encoder: Published) -> list[Path]:
    """Return the pinned files from Hugging Face's cache, fetching those that it lacks."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    repository, revision = encoder.repository, encoder.revision
    cached = [try_to_load_from_cache(repository, name, revision=revision) for name in encoder.files]
    if not all(isinstance(path, str) for path in cached):
        log.info(
            "Downloading %s (%d MB) from huggingface.co/%s. This happens once; "
            "--features classic needs no download.",
            *(encoder.title, encoder.megabytes, repository),
        )
    try:
        files = [
            Path(path if isinstance(path, str) else hf_hub_download(repository, name, revision=revision))
            for name, path in zip(encoder.files, cached, strict=True)
        ]
    except Exception as error:  # the hub, its HTTP client and its transfer library share no base class
        raise VidtagError(
            f"{encoder.title} could not be downloaded ({type(error).__name__}). Connect to the internet "
            f"and try again. {_advice(encoder)}"
        ) from error
    if digest(files) != encoder.digest:
        raise VidtagError(
            f"The download of {encoder.title} is damaged. Delete '{files[0].parents[2]}' and try again."
        )
    return files


def _holds(path: Path, encoder: Published) -> bool:
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(path, "numpy") as tensors:
            return tensors.get_slice(encoder.marker).get_shape()[-1] == encoder.width
    except (SafetensorError, OSError):
        return False


def _advice(encoder: Published) -> str:
    return (
        f"To work offline, put {' and '.join(encoder.files)} from "
        f"https://huggingface.co/{encoder.repository}/tree/{encoder.revision} in a folder and give it as "
        "--weights, or use --features classic, which needs no download."
    )
