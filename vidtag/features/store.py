"""Keep converted encoders on disk, one folder for each set of weights, and load them."""

import json
import logging
import os
import shutil
import threading
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import xxhash
from platformdirs import user_data_path

from vidtag.atomic import replacing
from vidtag.errors import VidtagError
from vidtag.features import sources
from vidtag.features.published import PUBLISHED

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

log = logging.getLogger(__name__)

VERSION = 2  # raise it when the numbers that a converted encoder gives change
CHECKSUMS = "checksums.json"  # written last, so a folder without it is an interrupted conversion

_loading = threading.Lock()


def prepare(name: str, weights: Path | None = None) -> Path:
    """Return the folder of the converted encoder, converting first if need be."""
    _locate.cache_clear()
    if weights is not None:
        weights = Path(weights).expanduser().absolute()
        sources.in_folder(PUBLISHED[name], weights)
        os.environ["VIDTAG_WEIGHTS"] = str(weights)  # inherited by workers
    target = folder(name)
    if not (target / CHECKSUMS).exists():
        _convert(name, target)
    return target


def folder(name: str) -> Path:
    """Return where the weights now in force are kept once converted. Its name identifies them."""
    root = os.environ.get("VIDTAG_ENCODERS") or user_data_path("vidtag", appauthor=False) / "encoders"
    return _locate(name, Path(root).expanduser(), _named_weights())


def sound_folder(name: str, part: str) -> Path:
    """Return the converted folder, converting again if a file whose name starts with `part` is damaged."""
    target = folder(name)
    if not _is_sound(target, part):
        _convert(name, target)
    return target


def session(name: str, part: str, threads: int) -> "InferenceSession":
    """Return the loaded `image` or `text` graph of an encoder."""
    with _loading:
        return _session(name, folder(name), part, threads)


def open_graph(path: Path, threads: int) -> "InferenceSession":
    """Load a graph on ONNX Runtime."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


@cache
def _session(name: str, target: Path, part: str, threads: int) -> "InferenceSession":
    return open_graph(sound_folder(name, part) / f"{part}.onnx", threads)


def _named_weights() -> Path | None:
    named = os.environ.get("VIDTAG_WEIGHTS")
    return Path(named).expanduser() if named else None


@cache
def _locate(name: str, root: Path, weights: Path | None) -> Path:
    if weights:
        return (
            root
            / f"{name}-v{VERSION}-{_remembered_digest(sources.in_folder(PUBLISHED[name], weights), root)}"
        )
    return root / f"{name}-v{VERSION}-{PUBLISHED[name].digest}"


def _remembered_digest(files: list[Path], root: Path) -> str:
    """Hash large files only when they have changed."""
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


def _is_sound(target: Path, part: str = "") -> bool:
    try:
        checksums = json.loads((target / CHECKSUMS).read_bytes())
        return all(
            sources.digest([target / file]) == checksum
            for file, checksum in checksums.items()
            if file.startswith(part)
        )
    except (OSError, ValueError):
        return False


def _convert(name: str, target: Path) -> None:
    from filelock import FileLock

    from vidtag.features.architectures import convert

    encoder, weights = PUBLISHED[name], _named_weights()
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{target}.lock"):
            if _is_sound(target):  # another process was first
                return
            if (target / CHECKSUMS).exists():
                log.warning("The converted %s in '%s' is damaged; making it again.", encoder.title, target)
            files = sources.in_folder(encoder, weights) if weights else sources.download(encoder)
            log.info("Converting %s for this tool. This happens once.", encoder.title)
            shutil.rmtree(target, ignore_errors=True)
            target.mkdir(exist_ok=True)
            convert(name, files, target)
            checksums = {path.name: sources.digest([path]) for path in target.iterdir() if path.is_file()}
            with replacing(target / CHECKSUMS) as draft:
                draft.write_text(json.dumps(checksums))
    except OSError as error:
        raise VidtagError(
            f"{encoder.title} could not be saved in '{target.parent}': {error.strerror}. "
            "Set VIDTAG_ENCODERS to a writable folder with 300 MB free."
        ) from error
