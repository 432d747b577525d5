"""How well a model or a learner does on labelled videos."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from vidtag.errors import VidtagError

if TYPE_CHECKING:
    from vidtag.evaluation.job import evaluate
    from vidtag.evaluation.results import Evaluation

__all__ = ["FORMATS", "evaluate", "render"]

FORMATS = {"table": "table", "json": "document", "html": "page"}


def render(evaluation: "Evaluation", format: str) -> str:
    """The whole text in one of `FORMATS`, fit to be saved as UTF-8."""
    if format not in FORMATS:
        raise VidtagError(f"Unknown format {format!r}. Choose from {', '.join(FORMATS)}.")
    return import_module(f"{__name__}.{FORMATS[format]}").render(evaluation)


def __getattr__(name: str) -> Any:
    # The job needs training, and training needs this package's measures.
    if name != "evaluate":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return import_module(f"{__name__}.job").evaluate
