"""Keep converted encoders on disk, in one folder for each set of weights."""

import json
import logging
import multiprocessing
import os
import shutil
from contextlib import suppress
from functools import cache
from pathlib import Path

import xxhash
from platformdirs import user_data_path

from vidtag.errors import VidtagError
from vidtag.features.encoders import sources
from vidtag.features.encoders.published import PUBLISHED
from vidtag.files import replacing

log = logging.getLogger(__name__)

VERSION = 3  # raise it when the numbers that a converted encoder gives change
CHECKSUMS = "checksums.json"  # written last, so a folder without it is an interrupted conversion


def prepare(name: str, weights: Path | None = None) -> Path:
    """Put `weights` in force if given, convert if need be, and return the converted encoder's folder."""
    _locate.cache_clear()
    weights = _named_weights() if weights is None else Path(weights).expanduser().absolute()
    target = _locate(name, _root(), weights)
    if not (target / CHECKSUMS).exists():
        _convert(name, weights, target)
    if weights:
        os.environ["VIDTAG_WEIGHTS"] = str(weights)  # inherited by workers
    return target


def folder(name: str) -> Path:
    """Return where the weights in force are kept once converted. The folder's name identifies them."""
    return _locate(name, _root(), _named_weights())


def sound_file(name: str, file: str) -> Path:
    """Return a converted file, converting again if it, or the data beside it, is missing or damaged."""
    path = folder(name) / file
    if not _is_sound(path.parent, path.stem):
        _convert(name, _named_weights(), path.parent)
    return path


def _root() -> Path:
    named = os.environ.get("VIDTAG_ENCODERS")
    return Path(named).expanduser() if named else user_data_path("vidtag", appauthor=False) / "encoders"


def _named_weights() -> Path | None:
    named = os.environ.get("VIDTAG_WEIGHTS")
    return Path(named).expanduser() if named else None


def _folder_name(name: str, digest: str) -> str:
    return f"{name}-v{VERSION}-{digest}"


@cache
def _locate(name: str, root: Path, weights: Path | None) -> Path:
    if weights:
        return root / _folder_name(name, _digest(sources.in_folder(PUBLISHED[name], weights), root))
    published = root / _folder_name(name, PUBLISHED[name].digest)
    converted = list(root.glob(f"{_folder_name(name, '*')}/{CHECKSUMS}"))
    if (published / CHECKSUMS).exists() or not converted:
        return published
    latest = max(converted, key=os.path.getmtime).parent
    _warn_not_published(name, latest)
    return latest


@cache
def _warn_not_published(name: str, target: Path) -> None:
    if multiprocessing.parent_process() is None:
        log.warning(
            "Using the %s weights that --weights named earlier. To use the published ones, delete '%s'.",
            PUBLISHED[name].title,
            target,
        )


def _digest(files: list[Path], root: Path) -> str:
    """Return `sources.digest`, reading the files only if they have changed."""
    state = [(path.resolve(), (s := path.stat()).st_size, s.st_mtime_ns, s.st_ctime_ns) for path in files]
    note = root / "digests" / xxhash.xxh3_128_hexdigest(ascii(state).encode())
    with suppress(OSError, ValueError):
        return json.loads(note.read_bytes())
    digest = sources.digest(files)
    with suppress(OSError):
        note.parent.mkdir(parents=True, exist_ok=True)
        with replacing(note) as draft:
            draft.write_text(json.dumps(digest))
    return digest


def _is_sound(target: Path, prefix: str = "") -> bool:
    try:
        checksums = json.loads((target / CHECKSUMS).read_bytes())
        files = [file for file in checksums if file.startswith(prefix)]
        return bool(files) and all(sources.digest([target / file]) == checksums[file] for file in files)
    except (OSError, ValueError):
        return False


def _convert(name: str, weights: Path | None, target: Path) -> None:
    from filelock import FileLock

    title = PUBLISHED[name].title
    if (target / CHECKSUMS).exists():
        log.warning("The converted %s in '%s' is damaged, and will be made again.", title, target)
    else:
        log.info("Preparing %s. This happens once.", title)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{target}.lock"):
            if not _is_sound(target):  # or another process was first
                _write(name, _source_files(name, weights, target), target)
    except OSError as error:
        raise VidtagError(
            f"{title} could not be saved in '{target.parent}': {error.strerror}. "
            "Set VIDTAG_ENCODERS to a writable folder with 300 MB free."
        ) from error


def _source_files(name: str, weights: Path | None, target: Path) -> list[Path]:
    encoder = PUBLISHED[name]
    if weights:
        return sources.in_folder(encoder, weights)
    if target.name != _folder_name(name, encoder.digest):
        raise VidtagError(f"'{target}' was made from your own {encoder.title}. Name it again with --weights.")
    return sources.download(encoder)


def _write(name: str, files: list[Path], target: Path) -> None:
    from safetensors import SafetensorError

    from vidtag.features.encoders.architectures import convert

    shutil.rmtree(target, ignore_errors=True)  # not overwritten: other processes may have its files mapped
    target.mkdir(exist_ok=True)
    try:
        convert(name, files, target)
    except (SafetensorError, TypeError, ValueError) as error:
        shutil.rmtree(target)
        raise sources.unusable(PUBLISHED[name], f"'{files[0].parent}' cannot be used: {error}.") from error
    checksums = {path.name: sources.digest([path]) for path in target.iterdir() if path.is_file()}
    with replacing(target / CHECKSUMS) as draft:
        draft.write_text(json.dumps(checksums))
