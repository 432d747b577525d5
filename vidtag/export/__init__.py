"""Results as text, as files for editors, as a page, and as sidecars beside the videos.

Each format is one module with a `write` function, imported only when that format is asked for.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

if TYPE_CHECKING:
    from vidtag.results import TaggedVideo

FORMATS = {
    "table": "vidtag.export.table",
    "csv": "vidtag.export.spreadsheet",
    "jsonl": "vidtag.export.jsonl",
    "html": "vidtag.export.page",
    "fcpxml": "vidtag.export.fcpxml",
    "resolve": "vidtag.export.resolve",
}
SIDECARS = {
    "xmp": "vidtag.export.sidecars.xmp",
    "nfo": "vidtag.export.sidecars.nfo",
    "vtt": "vidtag.export.sidecars.vtt",
}
EXTENSIONS = {
    ".txt": "table",
    ".csv": "csv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".html": "html",
    ".htm": "html",
    ".fcpxml": "fcpxml",
}


@dataclass(frozen=True)
class Context:
    """What a writer knows before the first video: the model's tags, and the folder its output lands in."""

    tags: list[str]
    thresholds: list[float]
    folder: Path
    labelled: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """`Model.trained_on`: the user's own tags, by the digest of a video."""


def write(format: str, videos: Iterable["TaggedVideo"], out: TextIO, context: Context) -> None:
    """Write each video as it arrives. `out` is UTF-8, opened with `newline=""`."""
    import_module(FORMATS[format]).write(videos, out, context)


def write_sidecar(kind: str, video: "TaggedVideo") -> None:
    """Merge a video's tags into the sidecar beside it. After a failed read nothing is touched.

    A `VidtagError` or `OSError` concerns this one file, which is then left as it was.
    """
    if video.result.status != "error":
        import_module(SIDECARS[kind]).write(video.result)
