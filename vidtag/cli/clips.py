import logging
import math
from collections import Counter
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from vidtag.cells import split_tags
from vidtag.cli import options
from vidtag.cli.output import Tally
from vidtag.errors import VideoError, VidtagError
from vidtag.text import count, some, tag_key

log = logging.getLogger(__name__)


def clips(
    paths: options.Paths,
    to: Annotated[Path, Option(metavar="DIR", help="Gets a folder of clips for each tag.")],
    tagging: options.Tagging,
    reading: options.Reading,
    only: Annotated[str | None, Option(metavar="TAG,...", help="Cut only these tags.")] = None,
    pad: Annotated[float, Option(min=0, metavar="SECONDS", help="Add this much before and after.")] = 0.0,
) -> None:
    """Cut each tag's time ranges out as clips."""
    from av import FFmpegError

    from vidtag.files import check_folder
    from vidtag.jobs.clips import cut_clips

    if math.isnan(pad):
        raise VidtagError("--pad takes a number of seconds.")
    check_folder(to)
    found = options.videos_in(paths)
    model, tally, failures = tagging.load(reading.weights), Tally(), 0
    chosen = None if only is None else _chosen(only, model.tags)
    outcomes: Counter[str] = Counter()
    for video in tally.watch(model.tag_videos(found, reading.resources)):
        try:
            outcomes.update(outcome for _, outcome in cut_clips(video, to, only=chosen, pad=pad))
        except (VideoError, OSError, FFmpegError) as error:
            log.warning("Could not cut %r: %s.", video.result.path, getattr(error, "strerror", None) or error)
            failures += 1
    status = tally.finish()
    how = ", ".join(f"{number:,} {outcome}" for outcome, number in outcomes.most_common())
    log.info("%s in %s%s.", count(outcomes.total(), "clip"), to, how and f": {how}")
    raise Exit(1 if failures else status)


def _chosen(only: str, tags: list[str]) -> set[str]:
    known = {tag_key(tag): tag for tag in tags}
    names = [only] if tag_key(only) in known else split_tags(only)
    if unknown := [name for name in names or [only] if tag_key(name) not in known]:
        raise VidtagError(f"--only takes some of {some(tags, 20)}; not {some(unknown, show=repr)}.")
    return {known[tag_key(name)] for name in names}
