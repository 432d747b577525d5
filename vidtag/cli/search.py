import os
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from vidtag.cli import options
from vidtag.cli.output import print_table
from vidtag.errors import VidtagError
from vidtag.text import clock, json_line


def search(
    words: Annotated[
        list[str],
        Argument(metavar="TEXT PATH...", help="What to look for (optional with --like), then where."),
    ],
    like: Annotated[Path | None, Option(metavar="IMAGE", help="Look for this picture.")] = None,
    top: Annotated[int, Option(min=1, metavar="N", help="How many videos to list.")] = 10,
    format: options.TableOrLines = "table",
    jobs: options.Jobs = None,
    cluster: options.Cluster = None,
    no_cache: options.NoCache = False,
    weights: options.Weights = None,
) -> None:
    """Find the videos and moments that match a text or a picture."""
    from vidtag.jobs import search as searching

    as_table = options.is_table(format)
    no_text = like is not None and (len(words) == 1 or (words[0] and os.path.exists(words[0])))  # noqa: PTH110
    text, paths = (None, words) if no_text else (words[0], words[1:])
    if not paths:
        raise VidtagError('Give a text and then videos or folders: vidtag search "a dog on a beach" videos/')
    result = searching.search(
        text, *paths, like=like, top=top, **options.resources(jobs, cluster, no_cache, weights)
    )
    if not result.hits and not result.unread:
        raise options.no_videos(paths)
    if as_table:
        rows = [
            (f"{hit.score:.2f}", clock(hit.best_time), f"{clock(hit.start)}-{clock(hit.end)}", hit.path)
            for hit in result.hits
        ]
        print_table([("score", "best", "range", "video"), *rows], figures=range(3))
    else:
        for hit in result.hits:
            print(json_line(asdict(hit)))
    raise Exit(1 if result.unread else 0)
