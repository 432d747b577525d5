"""Keep converted encoders on disk, in one folder for each set of weights, and load their graphs."""

import json
import logging
import os
import shutil
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from platformdirs import user_data_path

from vidtag.errors import VidtagError
from vidtag.features.encoders import sources
from vidtag.features.encoders.published import Published
from vidtag.files import replacing
from vidtag.stamps import stamp

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

log = logging.getLogger(__name__)

CHECKSUMS = "checksums.json"  # written last, so a folder without it is an interrupted conversion
CPU = "CPUExecutionProvider"


def root() -> Path:
    named = os.environ.get("VIDTAG_ENCODERS")
    return Path(named).expanduser() if named else user_data_path("vidtag", appauthor=False) / "encoders"


def is_complete(folder: Path) -> bool:
    return (folder / CHECKSUMS).exists()


def is_intact(folder: Path, prefixes: tuple[str, ...] = ("",)) -> bool:
    """Whether the files whose names begin so match their checksums."""
    try:
        checksums = json.loads((folder / CHECKSUMS).read_bytes())
        files = [file for file in checksums if file.startswith(prefixes)]
        return bool(files) and all(
            _checksum(folder / file, stamp([folder / file])) == checksums[file] for file in files
        )
    except OSError, ValueError:
        return False


@lru_cache
def _checksum(path: Path, _stamp: tuple) -> str:
    return sources.digest([path])


def convert(
    published: Published, find_files: Callable[[], list[Path]], folder: Path, force: bool = False
) -> None:
    """Make `folder` from the weights. Without `force`, not if another process does so first."""
    from filelock import FileLock

    title = published.title
    if is_complete(folder):
        log.warning("The converted %s in '%s' is damaged, and will be made again.", title, folder)
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{folder}.lock"):
            _checksum.cache_clear()
            if force or not is_intact(folder):
                files = find_files()
                log.info("Preparing %s. This happens once.", title)
                _write(published, files, folder)
    except OSError as error:
        raise VidtagError(
            f"{title} could not be saved in '{folder.parent}': {error.strerror}. "
            f"Set VIDTAG_ENCODERS to a writable folder with {max(500, published.megabytes // 3):,} MB free."
        ) from error


def _write(published: Published, files: list[Path], folder: Path) -> None:
    from safetensors import SafetensorError

    from vidtag.features.encoders import architectures

    shutil.rmtree(folder, ignore_errors=True)  # not overwritten: other processes may have its files mapped
    folder.mkdir(exist_ok=True)
    try:
        architectures.convert(published, files, folder)
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        shutil.rmtree(folder)
        raise sources.unusable(published, f"'{files[0].parent}' cannot be used: {error}.") from error
    checksums = {path.name: sources.digest([path]) for path in folder.iterdir() if path.is_file()}
    with replacing(folder / CHECKSUMS) as draft:
        draft.write_text(json.dumps(checksums))


def open_graph(path: Path, provider: str = CPU) -> InferenceSession:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # or ONNX Runtime reports to Microsoft, from its import on
    try:
        import onnxruntime
    except ImportError as error:
        raise VidtagError(
            f"ONNX Runtime cannot be loaded: {error}. On Windows it needs Microsoft's Visual C++ "
            "Redistributable: install it from https://aka.ms/vs/17/release/vc_redist.x64.exe. "
            "--features classic does without."
        ) from error

    onnxruntime.disable_telemetry_events()  # in case the caller's program imported it first
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # sharing out whole pictures is more efficient
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    # The graphs are written fused already. Left alone, they load sooner and are the same in every version.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(path, options, providers=[provider])
