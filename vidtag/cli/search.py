from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from vidtag import export
from vidtag.cli import options
from vidtag.cli.output import destination
from vidtag.errors import VidtagError
from vidtag.text import aligned, clock, json_line


def search(
    words: Annotated[
        list[str],
        Argument(metavar="TEXT PATH...", help="What to look for (optional with --like), then where."),
    ],
    reading: options.Reading,
    like: Annotated[Path | None, Option(metavar="IMAGE_OR_VIDEO", help="Look for what this shows.")] = None,
    top: Annotated[int, Option(min=1, metavar="N", help="How many moments to list.")] = 10,
    per_video: Annotated[
        int | None, Option(min=1, metavar="N", help="Let the best videos have up to N moments each.")
    ] = None,
    min_score: Annotated[
        float | None, Option(min=0, max=1, metavar="P", help="List only moments that score this much.")
    ] = None,
    format: options.Format = None,
    output: options.Output = None,
) -> None:
    """Find the moments that match a text, a picture or a video."""
    from vidtag.jobs.search import GOOD_MATCH, query_name, search_videos

    format = options.choose_format(format, output, export.FORMATS, export.EXTENSIONS)
    no_text = like is not None and (len(words) == 1 or Path(words[0]).exists())
    text, paths = (None, words) if no_text else (words[0], words[1:])
    if not paths:
        raise VidtagError('Give a text and then videos or folders: vidtag search "a dog on a beach" videos/')
    found = options.videos_in(paths)
    with destination(output, filter(None, [*found, like])) as out:
        result, videos = search_videos(
            text, found, reading.resources, like, top, per_video, min_score, thumbnails=format == "html"
        )
        if format == "table":
            rows = [
                (f"{hit.score:.2f}", clock(hit.best_time), f"{clock(hit.start)}-{clock(hit.end)}", hit.path)
                for hit in result.hits
            ]
            lines = aligned([("score", "best", "range", "video"), *rows], figures=range(3)) if rows else []
            out.writelines(f"{line}\n" for line in lines)
        elif format == "jsonl":
            out.writelines(f"{json_line(asdict(hit))}\n" for hit in result.hits)
        elif format == "json":
            out.write(f"{json_line(list(map(asdict, result.hits)))}\n")
        else:
            threshold = GOOD_MATCH if min_score is None else min_score
            context = export.Context(
                [query_name(text, like)], [threshold], output.parent if output else Path()
            )
            export.write(format, videos, out, context)
    raise Exit(1 if result.unread else 0)
