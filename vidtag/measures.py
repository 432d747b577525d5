"""How well probabilities and chosen tags match the labels.

Every argument is (videos, tags): the labels `Y`, the probabilities `proba`, the decisions `chosen`, and
where the labels are `known`. A pair that is unknown, or is NaN in `Y` or `proba`, counts in no figure.
A figure that is not defined is NaN.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import nan
from typing import NamedTuple

import numpy as np

from vidtag.trust import Trust, trust

MEASURES = {
    "mAP": "mAP ↑",
    "F1": "F1 ↑",
    "hamming_loss": "Hamming loss ↓",
    "one_error": "one-error ↓",
    "coverage": "coverage ↓",
    "ranking_loss": "ranking loss ↓",
    "average_precision": "avg. precision ↑",
    "calibration_error": "calibration ↓",
}
"""The keys of `measures`, and their headings. The arrow points to better."""

_RANKING = ("one_error", "coverage", "ranking_loss", "average_precision")
_BINS = 10
_RESAMPLES = 400


@dataclass(frozen=True)
class TagFigures:
    """How well one tag is found. Precision is 0 if it is never chosen.

    All three figures need a scored example, and precision and AP a counter-example too.
    """

    tag: str
    examples: int
    precision: float
    recall: float
    ap: float
    counter_examples: int

    @property
    def trust(self) -> Trust:
        return trust(self.examples, self.counter_examples, self.precision, self.recall, self.ap)


class Bin(NamedTuple):
    """The pairs of a video and a tag that were given about the same probability."""

    predicted: float
    observed: float
    pairs: int


def tag_figures(
    tags: Sequence[str], Y: np.ndarray, proba: np.ndarray, chosen: np.ndarray, known: np.ndarray | None = None
) -> list[TagFigures]:
    """Figures for each tag, in the order given. The two counts include videos that were not scored."""
    known = np.ones(np.shape(Y), bool) if known is None else known
    examples, others = ((known & (np.asarray(Y) == label)).sum(axis=0) for label in (1, 0))
    Y, proba, chosen, known = _counted(Y, proba, chosen, known)
    hits = (Y & chosen).sum(axis=0)
    aps = _tag_aps(Y, proba, known, np.ones((1, len(Y))))[0]
    precision = np.where(np.isnan(aps), nan, hits / np.maximum(chosen.sum(axis=0), 1))
    recall = np.where(Y.any(axis=0), hits / np.maximum(Y.sum(axis=0), 1), nan)
    columns = (examples, precision, recall, aps, others)
    return [TagFigures(*row) for row in zip(tags, *(column.tolist() for column in columns), strict=True)]


def measures(
    Y: np.ndarray, proba: np.ndarray, chosen: np.ndarray, known: np.ndarray | None = None
) -> dict[str, float]:
    """The means of AP and F1 over the tags that have an AP, the M-C2B paper's five, and calibration error."""
    figures, _ = sampled_measures(Y, proba, chosen, known, np.ones((1, len(Y))))
    return {name: float(figures[name][0]) for name in MEASURES}


def standard_errors(
    Y: np.ndarray, proba: np.ndarray, chosen: np.ndarray, known: np.ndarray, groups: np.ndarray, seed: int
) -> tuple[dict[str, float], list[float]]:
    """The standard error of each measure, and of each tag's AP, by a bootstrap of whole groups.

    A bootstrap sees no spread in n cases without a mistake, where Laplace's rule of succession leaves
    1 / (n + 2). The two add up as independent errors.
    """
    names, group_of = np.unique(groups, return_inverse=True)
    shares = np.full(len(names), 1 / len(names))
    counts = np.random.default_rng(seed).multinomial(len(names), shares, _RESAMPLES)[:, group_of]
    figures, aps = sampled_measures(Y, proba, chosen, known, counts.astype(float))
    Y, _, _, known = _counted(Y, proba, chosen, known)
    cases = dict.fromkeys(MEASURES, known.sum()) | dict.fromkeys(("mAP", "F1", *_RANKING), Y.sum())

    def error(values: np.ndarray, cases: int) -> float:
        defined = values[~np.isnan(values)]
        return float(np.hypot(defined.std(), 1 / (cases + 2))) if len(defined) and len(names) > 1 else nan

    by_tag = list(map(error, aps.T, Y.sum(0), strict=True))
    return {name: error(figures[name], cases[name]) for name in MEASURES}, by_tag


def sampled_measures(
    Y: np.ndarray, proba: np.ndarray, chosen: np.ndarray, known: np.ndarray | None, counts: np.ndarray
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Each measure, and each tag's AP, in many samples. `counts` is how often each holds each video."""
    Y, proba, chosen, known = _counted(Y, proba, chosen, known)
    with np.errstate(invalid="ignore"):  # 0 / 0 marks what a sample leaves undefined.
        aps, examples, pairs = _tag_aps(Y, proba, known, counts), counts @ Y, counts @ known.sum(axis=1)
        f1 = 2 * (counts @ (Y & chosen)) / (examples + counts @ chosen)
        figures = {"mAP": _mean(aps, ~np.isnan(aps)), "F1": _mean(f1, ~np.isnan(aps))}
        figures["hamming_loss"] = counts @ (chosen != Y).sum(axis=1) / pairs
        by_video = [
            _ranking(labels[at], scores[at]) for labels, scores, at in zip(Y, proba, known, strict=True)
        ]
        for name, values in zip(_RANKING, np.reshape(by_video, (-1, len(_RANKING))).T, strict=True):
            figures[name] = _mean(values, counts * ~np.isnan(values))
        gaps, bins = np.where(known, proba - Y, 0), _bins(proba)
        figures["calibration_error"] = (
            sum(abs(counts @ (gaps * (bins == b)).sum(1)) for b in range(_BINS)) / pairs
        )
    return figures, aps


def calibration(Y: np.ndarray, proba: np.ndarray, known: np.ndarray) -> list[Bin]:
    """The bins of the calibration error that are not empty: ten of equal width, over all tags together."""
    members = (known & (_bins(proba) == number) for number in range(_BINS))
    return [Bin(float(proba[at].mean()), float(Y[at].mean()), int(at.sum())) for at in members if at.any()]


def _counted(
    Y: np.ndarray, proba: np.ndarray, chosen: np.ndarray, known: np.ndarray | None
) -> tuple[np.ndarray, ...]:
    """The four arrays, with False and 0 wherever a pair does not count."""
    Y, proba = np.asarray(Y, float), np.asarray(proba, float)
    known = ~np.isnan(Y + proba) & (True if known is None else known)
    return known & (Y == 1), np.where(known, proba, 0), known & np.asarray(chosen, bool), known


def _tag_aps(Y: np.ndarray, proba: np.ndarray, known: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """(samples, tags): the mean, over a tag's examples, of the precision among videos that score as high."""
    aps = np.empty((len(counts), Y.shape[1]))
    for tag, rows in enumerate(map(np.flatnonzero, known.T)):
        rows = rows[np.argsort(-proba[rows, tag])]
        labels, negated, weights = Y[rows, tag], -proba[rows, tag], counts[:, rows]
        last_tie = np.searchsorted(negated, negated[labels], side="right") - 1
        with np.errstate(invalid="ignore"):
            precision = np.cumsum(weights * labels, axis=1)[:, last_tie] / weights.cumsum(axis=1)[:, last_tie]
            aps[:, tag] = _mean(precision, weights[:, labels])
    return np.where(counts @ (known & ~Y) > 0, aps, nan)


def _ranking(labels: np.ndarray, scores: np.ndarray) -> tuple[float, ...]:
    """The measures of `_RANKING` for one video. Ties count against the learner.

    Any order is right for a video with no tag or every tag, so it has none.
    """
    right, wrong = np.sort(-scores[labels]), np.sort(-scores[~labels])
    if not len(right) or not len(wrong):
        return nan, nan, nan, nan
    right_above, wrong_above = (np.searchsorted(each, right, side="right") for each in (right, wrong))
    ranks = right_above + wrong_above
    # For coverage the paper follows Schapire and Singer, who count steps down the list, not tags.
    return wrong_above[0] > 0, ranks[-1] - 1, wrong_above.mean() / len(wrong), (right_above / ranks).mean()


def _bins(proba: np.ndarray) -> np.ndarray:
    return np.clip(proba * _BINS, 0, _BINS - 1).astype(int)


def _mean(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.nansum(values * weights, axis=1) / weights.sum(axis=1)
