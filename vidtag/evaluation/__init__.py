"""How well a model or a learner does on labelled videos."""

from importlib import import_module

from vidtag.errors import VidtagError
from vidtag.evaluation.job import evaluate
from vidtag.evaluation.results import Evaluation

__all__ = ["FORMATS", "evaluate", "render"]

FORMATS = {"table": "table", "json": "document", "html": "page"}


def render(evaluation: Evaluation, format: str) -> str:
    """The whole text in one of `FORMATS`, fit to be saved as UTF-8."""
    if format not in FORMATS:
        raise VidtagError(f"Unknown format {format!r}. Choose from {', '.join(FORMATS)}.")
    return import_module(f"{__name__}.{FORMATS[format]}").render(evaluation)
