from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from vidtag import defaults
from vidtag.cli import options
from vidtag.cli.output import destination
from vidtag.errors import VidtagError

_EXTENSIONS = {".txt": "table", ".json": "json", ".html": "html", ".htm": "html"}


def evaluate(
    sources: Annotated[list[str], Argument(metavar="VIDEOS... [TAGS...]", help="As for `train`.")],
    reading: options.Reading,
    model: Annotated[
        Path | None, Option("--model", metavar="MODEL", help="Score this model instead of training.")
    ] = None,
    features: options.Features = None,
    learner: Annotated[str, Option(metavar="L,L...", help=f"Any of {options.LEARNERS}.")] = defaults.LEARNER,
    folds: Annotated[int, Option(min=2, metavar="N", help="Folds of cross-validation.")] = 5,
    seed: options.Seed = 0,
    blank: Annotated[str | None, Option(metavar="TAG", help="The tag that means none of the others.")] = None,
    describe: options.Describe = None,
    format: Annotated[str | None, Option(metavar="table|json|html", help="How to print.")] = None,
    output: options.Output = None,
    file_column: options.FileColumn = None,
    tag_columns: options.TagColumns = None,
    group_column: options.GroupColumn = None,
) -> None:
    """Score a model on labelled videos, or compare learners."""
    from vidtag import evaluation
    from vidtag.labels import sort_sources

    if model and (features or learner != defaults.LEARNER or blank or describe):
        raise VidtagError(
            "A model has its own features and learner. "
            "Give --model, or --features, --learner, --blank and --describe."
        )
    format = options.choose_format(format, output, evaluation.FORMATS, _EXTENSIONS)
    videos, tables = sort_sources(options.listed(sources))
    with destination(output, filter(None, (*tables, model))) as out:
        result = evaluation.evaluate(
            videos,
            tables,
            model=model,
            features=features,
            learners=[options.one_of(name, defaults.LEARNERS, "--learner") for name in learner.split(",")],
            folds=folds,
            seed=seed,
            blank=blank,
            descriptions=options.descriptions(describe),
            file_column=file_column,
            tag_columns=tag_columns or (),
            group_column=group_column,
            **reading.options,
        )
        out.write(evaluation.render(result, format))
    raise Exit(1 if result.failed else 0)
