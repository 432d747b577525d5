import gc
import logging
from pathlib import Path
from typing import Annotated

from typer import Option

from vidtag import defaults
from vidtag.cli import options

log = logging.getLogger(__name__)


def review(
    paths: options.Paths,
    labels: Annotated[
        Path | None,
        Option(
            metavar="TAGS",
            help="Your tag file, a new CSV, or a folder with a folder per tag. Default: tags.csv.",
        ),
    ] = None,
    model: Annotated[
        Path, Option("--model", metavar="MODEL", help="Where to save what is learned.")
    ] = defaults.MODEL,
    port: Annotated[
        int | None, Option(min=0, max=65535, metavar="N", help="Default: 8438, or else any free one.")
    ] = None,
    no_browser: Annotated[bool, Option("--no-browser", help="Only print the address.")] = False,
    features: options.Features = None,
    file_column: options.FileColumn = None,
    tag_columns: options.TagColumns = None,
    group_column: options.GroupColumn = None,
    jobs: options.Jobs = None,
    weights: options.Weights = None,
) -> None:
    """Find, teach and correct tags in your browser. No labels are needed."""
    from vidtag.app.api import application
    from vidtag.app.server import listen, serve
    from vidtag.app.session import open_session
    from vidtag.extraction.settings import Resources
    from vidtag.labels.table import ColumnOptions

    def announce(address: str) -> None:
        print(address, flush=True)
        log.info(
            "Open that address to review. Answers go into %s. Ctrl-C stops.", session.labelling.table.path
        )

    gc.set_threshold(100_000)  # loading a library makes many objects, and next to no garbage
    paths = options.listed(paths)
    found = options.videos_in(paths)
    columns = ColumnOptions(file_column, tuple(tag_columns or ()), group_column)
    resources = Resources(jobs=jobs, weights=weights)
    with (
        listen(port) as listener,
        open_session(list(map(Path, paths)), found, labels, columns, model, features, resources) as session,
    ):
        try:
            serve(application(session), listener, announce, browser=not no_browser)
        except KeyboardInterrupt:
            log.info("Stopped. Every answer is in %s.", session.labelling.table.path)
