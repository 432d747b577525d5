from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from vidtag import defaults
from vidtag.cli import options
from vidtag.cli.output import destination
from vidtag.errors import VidtagError

_EXTENSIONS = {".txt": "table", ".json": "json", ".html": "html", ".htm": "html"}


def evaluate(
    videos: options.Videos,
    tags: options.TagFile = None,
    model: Annotated[
        Path | None, Option("--model", metavar="MODEL", help="Score this model instead of training.")
    ] = None,
    features: options.Features = defaults.FEATURES,
    learner: Annotated[str, Option(metavar="L,L...", help=f"Any of {options.LEARNERS}.")] = defaults.LEARNER,
    folds: Annotated[int, Option(min=2, metavar="N", help="Folds of cross-validation.")] = 5,
    seed: options.Seed = 0,
    format: Annotated[str | None, Option(metavar="table|json|html", help="How to print.")] = None,
    output: options.Output = None,
    file_column: options.FileColumn = None,
    tag_columns: options.TagColumns = None,
    group_column: options.GroupColumn = None,
    jobs: options.Jobs = None,
    cluster: options.Cluster = None,
    no_cache: options.NoCache = False,
    weights: options.Weights = None,
) -> None:
    """Score a model on labelled videos, or compare learners."""
    from vidtag import evaluation

    if model and (features, learner) != (defaults.FEATURES, defaults.LEARNER):
        raise VidtagError(
            "A model has its own features and learner. Give --model, or --features and --learner."
        )
    format = options.choose_format(format, output, evaluation.FORMATS, _EXTENSIONS)
    with destination(output, filter(None, (tags, model))) as out:
        result = evaluation.evaluate(
            videos,
            tags,
            model=model,
            features=features,
            learners=[options.one_of(name, defaults.LEARNERS, "--learner") for name in learner.split(",")],
            folds=folds,
            seed=seed,
            file_column=file_column,
            tag_columns=tag_columns or (),
            group_column=group_column,
            **options.resources(jobs, cluster, no_cache, weights),
        )
        out.write(evaluation.render(result, format))
    raise Exit(1 if result.failed else 0)
