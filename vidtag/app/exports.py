"""The Export dialog: downloads, sidecars, and the commands that do the same in a terminal."""

import math
import shlex
from collections.abc import Iterable

from vidtag import defaults, export
from vidtag.app.session import Session
from vidtag.errors import VidtagError
from vidtag.model import Model
from vidtag.results import TaggedVideo
from vidtag.text import count, printable

_FORMATS = {
    "csv": "CSV",
    "segments": "Time ranges (CSV)",
    "xlsx": "Excel",
    "json": "JSON",
    "html": "Page to share",
    "fcpxml": "Final Cut Pro",
    "premiere": "Premiere Pro",
    "resolve": "DaVinci Resolve",
}
_SIDECARS = {"xmp": "XMP", "nfo": "NFO", "vtt": "WebVTT"}


def offer(session: Session) -> dict[str, object]:
    model = session.keeper.target
    return {
        "formats": _FORMATS,
        "sidecars": _SIDECARS,
        "train": _command("train", *_train_arguments(session)),
        "tag": _command("tag", "VIDEOS", *([] if model == defaults.MODEL else ["--model", model])),
    }


def download(session: Session, format: str) -> bytes:
    model, videos = _tagged(session, thumbnails=format == "html")
    context = export.Context(model.tags, list(model.thresholds.values()), None, model.trained_on)
    return export.to_bytes(format, videos, context)


def write_sidecars(session: Session, kind: str) -> str:
    """Returns what to tell the person."""
    _, videos = _tagged(session)
    written, failures = 0, []
    for video in videos:
        try:
            export.write_sidecar(kind, video)
            written += video.result.status != "error"
        except (VidtagError, OSError) as error:
            failures.append(error)
    failed = f" {len(failures):,} could not be written: {failures[0]}" if failures else ""
    return printable(f"Updated the {_SIDECARS[kind]} sidecars of {count(written, 'video')}.{failed}")


def _tagged(session: Session, *, thumbnails: bool = False) -> tuple[Model, Iterable[TaggedVideo]]:
    """What `vidtag tag` would give."""
    library = session.library
    if library.is_reading or library.problem:
        raise VidtagError(library.problem or "The videos are still being read. Export when that is done.")
    said, fit = session.labelling.said, session.live.current(patience=math.inf)
    if (model := fit.model) is None or fit.said.version < said.version:
        raise VidtagError(session.live.problem or "There is nothing to export yet. Teach a tag first.")
    paths = sorted([*(path for video in library.stack.videos for path in video.paths), *library.unread])
    return model, model.tag_videos(paths, library.resources, thumbnails=thumbnails)


def _train_arguments(session: Session) -> list[object]:
    """Those with which `vidtag train` reads the labels that the app shows."""
    labelling = session.labelling
    source, columns = labelling.brought.source or labelling.table.path, labelling.brought.columns
    # The answers in a folder of tags name their videos. Any other folder's name would become a tag.
    arguments: list[object] = [source] if source.is_dir() else [*labelling.locator.folders, source]
    options = [("--features", session.keeper.spec)]
    if labelling.brought.source and not source.is_dir():
        options += [("--file-column", columns.file), ("--group-column", columns.group)]
        options += [("--tag-column", column) for column in columns.tags]
    if session.features.words:
        described = (tag for tag in labelling.said.tags.values() if tag.description)
        options += [("--describe", f"{tag.name}={tag.description}") for tag in described]
    for option, value in options:
        if value:
            arguments += [option, value]
    return arguments


def _command(*arguments: object) -> str:
    return printable(shlex.join(["vidtag", *map(str, arguments)]))
