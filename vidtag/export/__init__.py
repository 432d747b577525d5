"""Results as text, as spreadsheets, as files for editors, as a page, and as sidecars beside the videos.

Each format is one function, imported only when that format is asked for.
"""

import io
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TextIO

if TYPE_CHECKING:
    from vidtag.results import TaggedVideo


class Format(NamedTuple):
    module: str
    function: str
    extension: str


FORMATS = {
    "table": Format("listings", "write_table", ".txt"),
    "csv": Format("spreadsheets", "write_csv", ".csv"),
    "segments": Format("spreadsheets", "write_segments", ".csv"),
    "xlsx": Format("spreadsheets", "write_xlsx", ".xlsx"),
    "json": Format("listings", "write_json", ".json"),
    "jsonl": Format("listings", "write_jsonl", ".jsonl"),
    "html": Format("page", "write", ".html"),
    "fcpxml": Format("editors", "write_fcpxml", ".fcpxml"),
    "premiere": Format("editors", "write_premiere", ".xml"),
    "resolve": Format("editors", "write_resolve", ".csv"),
}
EXTENSIONS = {
    **{format.extension: name for name, format in FORMATS.items()},
    **{".csv": "csv", ".ndjson": "jsonl", ".htm": "html"},
}
SIDECARS = ("xmp", "nfo", "vtt")


@dataclass(frozen=True)
class Context:
    """What a writer knows before the first video: the model's tags, and the folder its output lands in."""

    tags: list[str]
    thresholds: list[float]
    folder: Path | None
    """None for a download, which may land anywhere."""
    labelled: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """`Model.trained_on`: the user's own tags, by the digest of a video."""


def write(format: str, videos: Iterable[TaggedVideo], out: TextIO, context: Context) -> None:
    """Write each video as it arrives. `out` is UTF-8, opened with `newline=""`; xlsx uses its buffer."""
    module, function, _ = FORMATS[format]
    getattr(import_module(f"vidtag.export.{module}"), function)(videos, out, context)


def to_bytes(format: str, videos: Iterable[TaggedVideo], context: Context) -> bytes:
    out = io.TextIOWrapper(io.BytesIO(), encoding="utf-8", errors="backslashreplace", newline="")
    write(format, videos, out, context)
    return out.detach().getvalue()


def write_sidecar(kind: str, video: TaggedVideo) -> None:
    """Merge a video's tags into the sidecar beside it. After a failed read nothing is touched.

    A `VidtagError` or `OSError` concerns this one file, which is then left as it was.
    """
    if video.result.status != "error":
        with import_module("vidtag.export.sidecars").locked(Path(video.result.path).parent):
            import_module(f"vidtag.export.sidecars.{kind}").write(video)
