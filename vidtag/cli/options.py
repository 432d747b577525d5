"""Arguments and options that several commands share."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from vidtag import defaults
from vidtag.errors import VidtagError

if TYPE_CHECKING:
    from vidtag.extraction import ResourceOptions

Paths = Annotated[list[str], Argument(metavar="PATH...", help="Videos, or folders to search recursively.")]
Videos = Annotated[Path, Argument(metavar="VIDEOS", help="The folder of videos.")]
TagFile = Annotated[
    Path | None,
    Argument(metavar="[TAGS]", help="A CSV or .xlsx of tags. Without one: folder names, or yt-dlp's files."),
]
Features = Annotated[
    str,
    Option(
        metavar="F",
        help="Any of moments, histogram, tamura (together: classic), siglip, dinov2, joined by +.",
    ),
]
LEARNERS = ", ".join(defaults.LEARNERS)
Seed = Annotated[int, Option(min=0, max=2**32 - 1, metavar="N", help="The same seed gives the same result.")]
FileColumn = Annotated[str | None, Option(metavar="NAME", help="The column of videos: header or number.")]
TagColumns = Annotated[
    list[str] | None, Option("--tag-column", metavar="NAME", help="A column of tags; repeatable.")
]
GroupColumn = Annotated[str | None, Option(metavar="NAME", help="The column that marks related videos.")]
Output = Annotated[
    Path | None, Option("--output", "-o", metavar="FILE", help="Its extension picks the format.")
]
TableOrLines = Annotated[str, Option(metavar="table|jsonl", help="How to print.")]
Jobs = Annotated[
    int | None, Option("--jobs", "-j", min=1, metavar="N", help="Worker processes. Default: all cores.")
]
Cluster = Annotated[str | None, Option(metavar="ADDRESS", help="Read videos on this Dask cluster.")]
NoCache = Annotated[bool, Option("--no-cache", help="Neither use nor keep cached keyframes.")]
Weights = Annotated[
    Path | None, Option(metavar="DIR", help="Take the encoder from this folder, not the network.")
]


def resources(
    jobs: int | None, cluster: str | None, no_cache: bool, weights: Path | None
) -> "ResourceOptions":
    return {"jobs": jobs, "cluster": cluster, "cache": not no_cache, "weights": weights, "progress": True}


def one_of(value: str, choices: Collection[str], option: str) -> str:
    if (choice := value.strip().lower()) not in choices:
        raise VidtagError(f"{option} takes {', '.join(choices)}; not {value!r}.")
    return choice


def choose_format(
    format: str | None, output: Path | None, formats: Collection[str], extensions: Mapping[str, str]
) -> str:
    """The format that is named, or else the one that the output's extension stands for, or else a table."""
    if output and not format and not (format := extensions.get(output.suffix.lower())):
        raise VidtagError(
            f"Cannot tell a format from the name {str(output)!r}. "
            f"End it in one of {', '.join(extensions)}, or give --format."
        )
    return one_of(format or "table", formats, "--format")


def is_table(format: str) -> bool:
    return one_of(format, ("table", "jsonl"), "--format") == "table"


def videos_in(paths: list[str]) -> list[Path]:
    from vidtag.scan import find_videos

    if not (found := find_videos(paths)):
        raise no_videos(paths)
    return found


def no_videos(paths: list[str]) -> VidtagError:
    return VidtagError(f"There are no videos in {', '.join(map(repr, paths))}.")
