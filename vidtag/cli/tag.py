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
    from vidtag.model import Model
    from vidtag.results import TaggedVideo

log = logging.getLogger(__name__)


def tag(
    paths: options.Paths,
    model: Annotated[
        Path | None, Option("--model", metavar="MODEL", help=f"Default: {defaults.MODEL}.")
    ] = None,
    tags: Annotated[str | None, Option(metavar="A,B,C", help="Score these words; no model needed.")] = None,
    format: Annotated[
        str | None, Option("--format", metavar="FORMAT", help=f"{', '.join(export.FORMATS)}.")
    ] = None,
    output: options.Output = None,
    write: Annotated[
        str | None, Option(metavar="xmp,nfo,vtt", help="Put sidecars beside the videos.")
    ] = None,
    jobs: options.Jobs = None,
    cluster: options.Cluster = None,
    no_cache: options.NoCache = False,
    weights: options.Weights = None,
) -> None:
    """Say which tags videos have, and when."""
    from vidtag.extraction import Resources

    format = options.choose_format(format, output, export.FORMATS, export.EXTENSIONS)
    sidecars = (
        [options.one_of(kind, export.SIDECARS, "--write") for kind in write.split(",")] if write else []
    )
    resources = Resources(**options.resources(jobs, cluster, no_cache, weights))
    found = options.videos_in(paths)
    tagger = _choose_model(model, tags, bool(sidecars), weights)
    tally, unwritten = Tally(), 0

    def videos() -> Iterator["TaggedVideo"]:
        nonlocal unwritten
        for video in tagger.tag_videos(found, resources, thumbnails=format == "html"):
            tally.add(video.result.status)
            if video.result.status == "error" and (output or format not in ("table", "csv", "jsonl")):
                log.warning("Could not read %r: %s.", video.result.path, video.result.message)
            unwritten += sum(not _write_sidecar(kind, video) for kind in sidecars)
            yield video

    thresholds, folder = list(tagger.thresholds.values()), output.parent if output else Path()
    context = export.Context(tagger.tags, thresholds, folder, tagger.trained_on)
    with destination(output, [*found, model or defaults.MODEL]) as out:
        export.write(format, videos(), out, context)
    status = tally.finish()
    if unwritten:
        log.warning("%s could not be written.", count(unwritten, "sidecar"))
    raise Exit(1 if unwritten else status)


def _choose_model(path: Path | None, words: str | None, sidecars: bool, weights: Path | None) -> "Model":
    from vidtag.model import from_words, load

    if words is not None:
        if path is not None:
            raise VidtagError("Give --model or --tags, not both.")
        return from_words(words, weights=weights)
    if path is not None or defaults.MODEL.exists():
        return load(path or defaults.MODEL)
    if sidecars:
        raise VidtagError(
            f"There is no {defaults.MODEL} in this folder, and tags from the built-in vocabulary are not "
            "written beside videos. Give --model or --tags."
        )
    log.info(
        "There is no %s here, so using the built-in vocabulary. For your own tags, give --model or --tags.",
        defaults.MODEL,
    )
    return from_words(weights=weights)


def _write_sidecar(kind: str, video: "TaggedVideo") -> bool:
    try:
        export.write_sidecar(kind, video)
    except VidtagError as error:
        log.warning("%s", error)
    except OSError as error:
        log.warning("Could not write %r: %s.", str(error.filename), error.strerror)
    else:
        return True
    return False
