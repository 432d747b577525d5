import logging
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from vidtag import defaults, export
from vidtag.cli import options
from vidtag.cli.output import Tally, destination
from vidtag.errors import VidtagError
from vidtag.text import count

if TYPE_CHECKING:
    from vidtag.results import TaggedVideo

log = logging.getLogger(__name__)

_SHOW_FAILURES = ("table", "csv", "jsonl", "json")


def tag(
    paths: options.Paths,
    tagging: options.Tagging,
    reading: options.Reading,
    format: options.Format = None,
    output: options.Output = None,
    write: Annotated[
        str | None, Option(metavar="xmp,nfo,vtt", help="Put sidecars beside the videos.")
    ] = None,
) -> None:
    """Say which tags videos have, and when."""
    format = options.choose_format(format, output, export.FORMATS, export.EXTENSIONS)
    kinds = write.split(",") if write else []
    sidecars = [options.one_of(kind, export.SIDECARS, "--write") for kind in kinds]
    found = options.videos_in(paths)
    model = tagging.load(reading.weights, vocabulary=not sidecars)
    tally, unwritten = Tally(), 0

    def tagged() -> Iterator[TaggedVideo]:
        nonlocal unwritten
        videos = model.tag_videos(found, reading.resources, thumbnails=format == "html")
        for video in tally.watch(videos, warn=output is not None or format not in _SHOW_FAILURES):
            unwritten += sum(not _write_sidecar(kind, video) for kind in sidecars)
            yield video

    thresholds, folder = list(model.thresholds.values()), output.parent if output else Path()
    context = export.Context(model.tags, thresholds, folder, model.trained_on)
    videos = tagged()
    try:
        with destination(output, [*found, tagging.model or defaults.MODEL]) as out:
            export.write(format, videos, out, context)
    except BrokenPipeError:
        if sidecars:  # they are wanted even though `head` has seen enough
            for _ in videos:
                pass
        raise
    status = tally.finish()
    if unwritten:
        log.warning("%s could not be written.", count(unwritten, "sidecar"))
    raise Exit(1 if unwritten else status)


def _write_sidecar(kind: str, video: TaggedVideo) -> bool:
    try:
        export.write_sidecar(kind, video)
    except VidtagError as error:
        log.warning("%s", error)
    except OSError as error:
        log.warning("Could not update the sidecar %r: %s.", str(error.filename), error.strerror)
    else:
        return True
    return False
