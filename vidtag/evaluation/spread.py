"""How much the figures depend on which videos happened to be scored.

A sample of the videos is a row of counts: how often each is in it. Folds and bootstrap samples are both that,
and all of them are measured at once; calling scikit-learn for each tag of each sample would take minutes.
"""

import numpy as np

from vidtag.measures import MEASURES, video_measures

RESAMPLES = 400


def bootstrap(groups: np.ndarray, seed: int) -> np.ndarray:
    """(samples, videos) counts. Whole groups are drawn, as their videos are not independent."""
    names, group_of = np.unique(groups, return_inverse=True)
    samples = RESAMPLES if len(names) > 1 else 1
    shares = np.full(len(names), 1 / len(names))
    return np.random.default_rng(seed).multinomial(len(names), shares, samples)[:, group_of]


def spreads(
    Y: np.ndarray, proba: np.ndarray, chosen: np.ndarray, counts: np.ndarray
) -> tuple[dict[str, float], list[float]]:
    """Standard deviation over the samples of each measure, and of each tag's AP."""
    counts = counts.astype(float)
    videos = [video_measures(*rows) for rows in zip(Y[:, None], proba[:, None], chosen[:, None], strict=True)]
    with np.errstate(invalid="ignore"):  # 0 / 0 marks what a sample leaves undefined
        ap = np.array([_average_precision(*tag, counts) for tag in zip(Y.T, proba.T, strict=True)]).T
        examples = counts @ Y
        f1 = 2 * (counts @ (Y & chosen)) / (examples + counts @ chosen)
        sampled = {"mAP": _mean(ap, examples > 0), "F1": _mean(f1, examples > 0)}
        for name in MEASURES.keys() - sampled:
            values = np.array([video.get(name, np.nan) for video in videos])
            sampled[name] = _mean(values, counts * ~np.isnan(values))
    return {name: _deviation(sampled[name]) for name in MEASURES}, [_deviation(tag) for tag in ap.T]


def _average_precision(labels: np.ndarray, scores: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """For each sample, the mean over its examples of the precision among videos that score as high."""
    order = np.argsort(-scores)
    labels, negated, counts = labels[order], -scores[order], counts[:, order]
    last_tie = np.searchsorted(negated, negated[labels], side="right") - 1
    precision = np.cumsum(counts * labels, axis=1)[:, last_tie] / np.cumsum(counts, axis=1)[:, last_tie]
    return _mean(precision, counts[:, labels])


def _mean(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.nansum(values * weights, axis=1) / weights.sum(axis=1)


def _deviation(values: np.ndarray) -> float:
    defined = values[~np.isnan(values)]
    return float(defined.std(ddof=1)) if len(defined) > 1 else np.nan
