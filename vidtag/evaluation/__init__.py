"""How well a model or a learner does on labelled videos."""

from vidtag.evaluation.job import evaluate
from vidtag.evaluation.reports import FORMATS, render

__all__ = ["FORMATS", "evaluate", "render"]
