"""How much the figures depend on which videos happened to be scored.

A sample of the videos is a row of counts: how often each is in it. Folds and bootstrap samples are both that,
and all of them are measured at once; calling scikit-learn for each tag of each sample would take minutes.
"""

import numpy as np

from vidtag.measures import MEASURES, sampled_measures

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
    sampled, ap = sampled_measures(Y, proba, chosen, None, counts.astype(float))
    return {name: _deviation(sampled[name]) for name in MEASURES}, [_deviation(tag) for tag in ap.T]


def _deviation(values: np.ndarray) -> float:
    defined = values[~np.isnan(values)]
    return float(defined.std(ddof=1)) if len(defined) > 1 else np.nan
