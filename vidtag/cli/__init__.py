"""The `vidtag` command. Each command parses its options, calls one function and prints.

Heavy modules are imported inside the commands, so that `--help` and every other command skip them.
"""

import io
import logging
import os
import sys
from typing import Annotated

import typer

from vidtag import __version__
from vidtag.cli import cache, evaluate, info, search, shots, tag, train
from vidtag.errors import VidtagError
from vidtag.text import printable

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for command in (train.train, tag.tag, search.search, evaluate.evaluate, shots.shots, info.info):
    app.command()(command)
app.add_typer(cache.app, name="cache")


@app.callback(invoke_without_command=True)
def root(version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False) -> None:
    """Learn your own tags from whole-video labels, then find which tags a new video has, and when."""
    if version:
        print(f"vidtag {__version__}")
        raise typer.Exit


def main() -> None:
    # The work is shared out by video. Threads inside NumPy would only spin on the workers' cores.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", newline="")
    handler = logging.StreamHandler()
    handler.setFormatter(_Plain())
    log = logging.getLogger("vidtag")
    log.handlers, log.propagate = [handler], False
    log.setLevel(logging.INFO)
    try:
        try:
            app(prog_name="vidtag")
        finally:
            sys.stdout.flush()
    except VidtagError as error:
        log.error("%s", error)
        sys.exit(2)
    except OSError as error:
        if not isinstance(error, BrokenPipeError):
            log.error(
                "%s%s.", f"{str(error.filename)!r}: " if error.filename else "", error.strerror or error
            )
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python tries to flush again
        sys.exit(2)


class _Plain(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        prefix = "" if record.levelno < logging.WARNING else f"{record.levelname.capitalize()}: "
        return prefix + "\n".join(map(printable, record.getMessage().split("\n")))
