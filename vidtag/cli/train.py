import logging
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from vidtag import defaults
from vidtag.cli import options
from vidtag.cli.info import print_figures
from vidtag.cli.output import print_table
from vidtag.text import count, json_line, printable

if TYPE_CHECKING:
    from vidtag.labels import Labels

log = logging.getLogger(__name__)


def train(
    sources: Annotated[
        list[str],
        Argument(
            metavar="VIDEOS... [TAGS...]",
            help="Folders of videos, and tables of their tags. With no table, folder names are the tags.",
        ),
    ],
    reading: options.Reading,
    output: Annotated[
        Path, Option("--output", "-o", metavar="MODEL", help="Where to save it.")
    ] = defaults.MODEL,
    blank: Annotated[str | None, Option(metavar="TAG", help="The tag that means none of the others.")] = None,
    describe: options.Describe = None,
    features: options.Features = None,
    learner: Annotated[str, Option(metavar="L", help=f"One of {options.LEARNERS}.")] = defaults.LEARNER,
    seed: options.Seed = 0,
    dry_run: Annotated[bool, Option("--dry-run", help="Show the tags as understood, and stop.")] = False,
    format: Annotated[str, Option(metavar="table|jsonl", help="How to print.")] = "table",
    file_column: options.FileColumn = None,
    tag_columns: options.TagColumns = None,
    group_column: options.GroupColumn = None,
) -> None:
    """Learn tags from labelled videos, and save a model."""
    from vidtag.labels import read_labels

    as_table = options.one_of(format, ("table", "jsonl"), "--format") == "table"
    descriptions = options.descriptions(describe)
    learner = options.one_of(learner, defaults.LEARNERS, "--learner")
    labels = read_labels(
        options.listed(sources),
        file_column=file_column,
        tag_columns=tag_columns or (),
        group_column=group_column,
    )
    log.info("Read %s", labels.description)
    if dry_run:
        _print_labels(labels, as_table)
        return

    from vidtag import model_file
    from vidtag.jobs.train import train_on

    model_file.check_target(output)
    model = train_on(labels, features, learner, seed, reading.resources, blank, descriptions)
    model.save(output)
    print_figures(model, as_table)
    log.info(
        "Saved %s, trained on %s with %s.",
        output,
        count(len(model.trained_on), "video"),
        "+".join(model.features),
    )
    if model.unread:
        log.warning("%d more could not be read.", len(model.unread))
        raise Exit(1)


def _print_labels(labels: Labels, as_table: bool) -> None:
    if not as_table:
        for video in labels.videos:
            print(json_line({"path": str(video.path), "tags": video.tags}))
        return
    for video in labels.videos:
        print(printable(f"{video.path}: {video.summary()}"))
    examples = Counter(tag for video in labels.videos for tag in video.tags)
    print()
    print_table([("tag", "examples"), *((tag, str(examples[tag])) for tag in labels.tags)], figures=[1])
