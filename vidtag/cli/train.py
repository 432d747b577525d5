import logging
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from vidtag import defaults
from vidtag.cli import options
from vidtag.cli.info import print_figures
from vidtag.cli.output import print_table
from vidtag.text import json_line, printable

if TYPE_CHECKING:
    from vidtag.labels import Labels

log = logging.getLogger(__name__)


def train(
    videos: options.Videos,
    tags: options.TagFile = None,
    output: Annotated[
        Path, Option("--output", "-o", metavar="MODEL", help="Where to save it.")
    ] = defaults.MODEL,
    features: options.Features = defaults.FEATURES,
    learner: Annotated[str, Option(metavar="L", help=f"One of {options.LEARNERS}.")] = defaults.LEARNER,
    seed: options.Seed = 0,
    dry_run: Annotated[bool, Option("--dry-run", help="Show the tags as understood, and stop.")] = False,
    format: options.TableOrLines = "table",
    file_column: options.FileColumn = None,
    tag_columns: options.TagColumns = None,
    group_column: options.GroupColumn = None,
    jobs: options.Jobs = None,
    cluster: options.Cluster = None,
    no_cache: options.NoCache = False,
    weights: options.Weights = None,
) -> None:
    """Learn tags from labelled videos, and save a model."""
    from vidtag.labels import read_labels

    as_table = options.is_table(format)
    learner = options.one_of(learner, defaults.LEARNERS, "--learner")
    labels = read_labels(
        videos, tags, file_column=file_column, tag_columns=tag_columns or (), group_column=group_column
    )
    log.info("Read %s", labels.description)
    if dry_run:
        _show(labels, as_table)
        return

    from vidtag import model_file
    from vidtag.extraction import Resources
    from vidtag.jobs.train import train_on

    model_file.check_target(output)
    model = train_on(
        labels, features, learner, seed, Resources(**options.resources(jobs, cluster, no_cache, weights))
    )
    model.save(output)
    print_figures(model, as_table)
    log.info("Saved %s, trained on %s videos.", output, f"{len(model.trained_on):,}")
    if model.unread:
        log.warning("%d more could not be read.", len(model.unread))
        raise Exit(1)


def _show(labels: "Labels", as_table: bool) -> None:
    for video in labels.videos:
        if as_table:
            print(printable(f"{video.path}: {'; '.join(video.tags) or '(no tags)'}"))
        else:
            print(json_line({"path": str(video.path), "tags": video.tags}))
    if as_table:
        examples = Counter(tag for video in labels.videos for tag in video.tags)
        print()
        print_table([("tag", "examples"), *((tag, str(examples[tag])) for tag in labels.tags)], figures=[1])
