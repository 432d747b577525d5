import logging
from collections import Counter
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from vidtag.cli import options
from vidtag.cli.output import Tally
from vidtag.text import count

log = logging.getLogger(__name__)


def sort(
    paths: options.Paths,
    to: Annotated[Path, Option(metavar="DIR", help="Gets a folder for each tag, and one called untagged.")],
    tagging: options.Tagging,
    reading: options.Reading,
    copy: Annotated[bool, Option("--copy", help="Copy the videos instead of linking to them.")] = False,
) -> None:
    """Link or copy videos into a folder for each tag."""
    from vidtag.files import check_folder
    from vidtag.jobs.sort import sort_video

    check_folder(to)
    found = options.videos_in(paths)
    model, tally, unplaced = tagging.load(reading.weights), Tally(), 0
    is_new: Counter[bool] = Counter()
    for video in tally.watch(model.tag_videos(found, reading.resources)):
        try:
            is_new.update(sort_video(video.result, to, copy=copy))
        except OSError as error:
            log.warning("Could not sort %r: %r: %s.", video.result.path, str(error.filename), error.strerror)
            unplaced += 1
    status = tally.finish()
    made = count(is_new[True], "copied video" if copy else "link")
    log.info("Put %s into %s%s.", made, to, f"; {is_new[False]:,} there already" if is_new[False] else "")
    raise Exit(1 if unplaced else status)
