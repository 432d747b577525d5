"""How well probabilities and chosen tags match the labels.

Every argument is (videos, tags): the labels `Y`, the probabilities `proba` and the decisions `chosen`.
A row of NaN in `proba` is a video that was not scored, and is ignored. A figure that is not defined is NaN.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import nan

import numpy as np
from sklearn import metrics

MEASURES = {
    "mAP": "mAP ↑",
    "F1": "F1 ↑",
    "hamming_loss": "Hamming loss ↓",
    "one_error": "one-error ↓",
    "coverage": "coverage ↓",
    "ranking_loss": "ranking loss ↓",
    "average_precision": "avg. precision ↑",
}
"""The keys of `measures`, and their headings. The arrow points to better."""


@dataclass(frozen=True)
class TagFigures:
    """How well one tag is found. Precision is 0 if it is never chosen; all three need a scored example."""

    tag: str
    examples: int
    precision: float
    recall: float
    ap: float


def tag_figures(
    tags: Sequence[str], Y: np.ndarray, proba: np.ndarray, chosen: np.ndarray
) -> list[TagFigures]:
    """Figures for each tag, in the order given. `examples` counts unscored videos too."""
    examples = np.count_nonzero(Y, axis=0)
    Y, proba, chosen = _scored(Y, proba, chosen)
    hits = (Y & chosen).sum(axis=0)
    precision = np.where(Y.any(axis=0), hits / np.maximum(chosen.sum(axis=0), 1), nan)
    recall = np.where(Y.any(axis=0), hits / np.maximum(Y.sum(axis=0), 1), nan)
    columns = (examples, precision, recall, _average_precisions(Y, proba))
    return [TagFigures(*row) for row in zip(tags, *(column.tolist() for column in columns), strict=True)]


def measures(Y: np.ndarray, proba: np.ndarray, chosen: np.ndarray) -> dict[str, float]:
    """The means of AP and F1 over the tags that have an example, and the M-C2B paper's five measures."""
    Y, proba, chosen = _scored(Y, proba, chosen)
    figures = dict.fromkeys(MEASURES, nan) | video_measures(Y, proba, chosen)
    if (present := Y.any(axis=0)).any():
        figures["mAP"] = float(_average_precisions(Y, proba)[present].mean())
        hits, attempts = (Y & chosen).sum(axis=0), Y.sum(axis=0) + chosen.sum(axis=0)
        figures["F1"] = float(np.mean(2 * hits[present] / attempts[present]))
    return figures


def video_measures(Y: np.ndarray, proba: np.ndarray, chosen: np.ndarray) -> dict[str, float]:
    """Those of the paper's five means over videos that are defined. `Y` is bool and every video is scored.

    The four that rank tags within a video count only videos with some of the tags but not all, as any order
    is right for the others. Ties count against the learner.
    """
    figures = {"hamming_loss": np.mean(chosen != Y)} if Y.size else {}
    if (mixed := Y.any(axis=1) & ~Y.all(axis=1)).any():
        Y, proba = Y[mixed], proba[mixed]
        figures["one_error"] = np.mean((~Y & (proba == proba.max(axis=1, keepdims=True))).any(axis=1))
        # The paper follows Schapire and Singer, who count steps down the list; scikit-learn counts tags.
        figures["coverage"] = metrics.coverage_error(Y, proba) - 1
        figures["ranking_loss"] = metrics.label_ranking_loss(Y, proba)
        figures["average_precision"] = metrics.label_ranking_average_precision_score(Y, proba)
    return {name: float(value) for name, value in figures.items()}


def _average_precisions(Y: np.ndarray, proba: np.ndarray) -> np.ndarray:
    return np.array(
        [
            metrics.average_precision_score(labels, scores) if labels.any() else nan
            for labels, scores in zip(Y.T, proba.T, strict=True)
        ]
    )


def _scored(Y: np.ndarray, proba: np.ndarray, chosen: np.ndarray) -> tuple[np.ndarray, ...]:
    rows = ~np.isnan(proba).any(axis=1)
    return np.asarray(Y, bool)[rows], np.asarray(proba, float)[rows], np.asarray(chosen, bool)[rows]
