"""Arguments and options that several commands share."""

import logging
import os
import re
import sys
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from vidtag import defaults, export
from vidtag.errors import VidtagError
from vidtag.text import some

if TYPE_CHECKING:
    from vidtag.extraction.settings import ResourceOptions, Resources
    from vidtag.model import Model

log = logging.getLogger(__name__)

Paths = Annotated[
    list[str],
    Argument(metavar="PATH", help="Videos, or folders to search recursively; - reads a list from stdin."),
]
Features = Annotated[
    str | None,
    Option(
        metavar="F",
        help="Any of moments, histogram, tamura (together: classic), siglip2, siglip2-large (more "
        "accurate, but slow), siglip, dinov2, motion, sound, closeups, trajectory, joined by +. By default, "
        "training chooses.",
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
    Path | None, Option("--output", "-o", metavar="FILE", help="Its extension picks the format; - is stdout.")
]
Format = Annotated[str | None, Option("--format", metavar="FORMAT", help=f"{', '.join(export.FORMATS)}.")]
Describe = Annotated[
    list[str] | None,
    Option("--describe", metavar="TAG=TEXT", help='What a tag looks like: "Oma=an old woman"; repeatable.'),
]
Jobs = Annotated[
    int | None, Option("--jobs", "-j", min=1, metavar="N", help="Worker processes. Default: all cores.")
]
Weights = Annotated[
    Path | None, Option(metavar="DIR", help="Take the encoder from this folder, not the network.")
]


@dataclass(frozen=True)
class Decoding:
    """The options of every command that reads videos."""

    jobs: Jobs = None
    cluster: Annotated[str | None, Option(metavar="ADDRESS", help="Read videos on this Dask cluster.")] = None
    no_cache: Annotated[bool, Option("--no-cache", help="Neither use nor fill the cache.")] = False
    quiet: Annotated[bool, Option("--quiet", "-q", help="No progress or summary; only warnings.")] = False

    def __post_init__(self) -> None:
        if self.quiet:
            logging.getLogger("vidtag").setLevel(logging.WARNING)

    @property
    def options(self) -> ResourceOptions:
        """As the public functions take them."""
        return {
            "jobs": self.jobs,
            "cluster": self.cluster,
            "cache": not self.no_cache,
            "progress": not self.quiet,
        }

    @property
    def resources(self) -> Resources:
        from vidtag.extraction.settings import Resources

        return Resources(**self.options)


@dataclass(frozen=True)
class Reading(Decoding):
    """The options of those that also run an encoder."""

    weights: Weights = None

    @property
    def options(self) -> ResourceOptions:
        return super().options | {"weights": self.weights}


@dataclass(frozen=True)
class Tagging:
    """The options that say which tags to give."""

    model: Annotated[Path | None, Option("--model", metavar="MODEL", help=f"Default: {defaults.MODEL}.")] = (
        None
    )
    tags: Annotated[str | None, Option(metavar="A,B,C", help="Score these words; no model needed.")] = None
    describe: Describe = None
    threshold: Annotated[
        list[str] | None,
        Option(metavar="[TAG=]P", help="Give every tag, or this one, from probability P up; repeatable."),
    ] = None
    recall: Annotated[
        float | None, Option(metavar="R", help="Set thresholds that find this share of each tag's videos.")
    ] = None

    def load(self, weights: Path | None, *, vocabulary: bool = False) -> Model:
        """The model with the user's thresholds.

        With no model and no words, it is the built-in vocabulary if `vocabulary` allows that. Commands that
        make files do not, since the user may only be in the wrong folder.
        """
        every, each = self._thresholds()
        model = self._model(weights, vocabulary)
        return model.with_thresholds(every, recall=self.recall).with_thresholds(each)

    def _model(self, weights: Path | None, vocabulary: bool) -> Model:
        from vidtag.model import from_words, load

        if self.model and self.tags is not None:
            raise VidtagError("Give --model or --tags, not both.")
        if self.tags is not None:
            return from_words(self.tags, descriptions=descriptions(self.describe), weights=weights)
        if self.describe:
            raise VidtagError("--describe goes with --tags. A model's tags are described when training it.")
        if self.model or defaults.MODEL.exists():
            return load(self.model or defaults.MODEL)
        if not vocabulary:
            raise VidtagError(
                f"There is no {defaults.MODEL} in this folder, and tags from the built-in vocabulary are not "
                "written beside videos or made into folders. Give --model or --tags."
            )
        log.info(
            "There is no %s here, so using the built-in vocabulary. For your tags, give --model or --tags.",
            defaults.MODEL,
        )
        return from_words(weights=weights)

    def _thresholds(self) -> tuple[float | None, dict[str, float]]:
        """The threshold for all tags, and those for single tags."""
        given = {}
        for text in self.threshold or ():
            tag, _, number = text.rpartition("=")
            if not re.fullmatch(r"\s*(\d+\.?\d*|\.\d+)([eE]-\d+)?\s*", number) or float(number) > 1:
                raise VidtagError(f"--threshold takes 0 to 1, as in 0.3 or fox=0.2; not {text!r}.")
            given[tag.strip()] = float(number)
        if "" in given and self.recall is not None:
            raise VidtagError("Give --recall or a --threshold for all tags, not both.")
        return given.pop("", None), given


def descriptions(given: list[str] | None) -> dict[str, str]:
    """The prompts of `--describe`, by tag."""
    described = {}
    for text in given or ():
        tag, _, prompt = map(str.strip, text.partition("="))
        if not tag or not prompt:
            raise VidtagError(f'--describe takes a tag and a text, as in "Oma=an old woman"; not {text!r}.')
        described[tag] = prompt
    return described


def one_of(value: str, choices: Collection[str], option: str) -> str:
    if (choice := value.strip().lower()) not in choices:
        raise VidtagError(f"{option} takes {', '.join(choices)}; not {value!r}.")
    return choice


def choose_format(
    format: str | None, output: Path | None, formats: Collection[str], extensions: Mapping[str, str]
) -> str:
    """The format that is named, or else the one that the output's extension stands for, or else a table."""
    from vidtag.files import is_stream

    if output and not format:
        format = extensions.get(output.suffix.lower())
    if output and not format and not is_stream(output):
        raise VidtagError(
            f"Cannot tell a format from the name {str(output)!r}. "
            f"End it in one of {', '.join(extensions)}, or give --format."
        )
    return one_of(format or "table", formats, "--format")


def listed(paths: list[str]) -> list[str]:
    """The paths, with those of standard input in place of `-`: one a line, or each ended by a NUL."""
    if "-" not in paths:
        return paths
    text = os.fsdecode(sys.stdin.buffer.read()).removeprefix("\ufeff")
    piped = filter(None, re.split("\0" if "\0" in text else "\r?\n", text))
    at = paths.index("-")
    return [*paths[:at], *piped, *(path for path in paths[at:] if path != "-")]


def videos_in(paths: list[str]) -> list[Path]:
    from vidtag.scan import find_videos

    if not (found := find_videos(listed(paths))):
        places = ["standard input" if path == "-" else repr(path) for path in paths]
        raise VidtagError(f"There are no videos in {some(places)}.")
    return found
