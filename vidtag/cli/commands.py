"""The Typer application: which commands there are, and how they share groups of options."""

import inspect
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from typing import Annotated, Any

import typer

from vidtag import __version__
from vidtag.cli import cache, clips, evaluate, info, review, search, shots, sort, tag, train

app = typer.Typer(
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


@app.callback(invoke_without_command=True)
def root(version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False) -> None:
    """Learn your own tags from whole-video labels, then find which tags a new video has, and when."""
    if version:
        print(f"vidtag {__version__}")
        raise typer.Exit


def _register(command: Callable[..., None]) -> None:
    """Add a command. A parameter whose type is a dataclass stands for an option for each of its fields."""
    declared = inspect.signature(command).parameters.values()
    groups: dict[str, Any] = {
        each.name: each.annotation for each in declared if is_dataclass(each.annotation)
    }
    parameters = [each for each in declared if each.name not in groups]
    for group in groups.values():
        parameters += inspect.signature(group).parameters.values()

    def run(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{field.name: values.pop(field.name) for field in fields(group)})
        command(**values)

    signature = inspect.Signature([each.replace(kind=each.KEYWORD_ONLY) for each in parameters])
    run.__signature__ = signature  # type: ignore[attr-defined]
    app.command(command.__name__, help=command.__doc__)(run)


_register(train.train)
_register(tag.tag)
_register(review.review)
_register(search.search)
_register(sort.sort)
_register(clips.clips)
_register(evaluate.evaluate)
_register(shots.shots)
_register(info.info)
app.add_typer(cache.app, name="cache")
