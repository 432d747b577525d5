"""Decide how much each source of evidence counts for each tag."""

import numpy as np

from vidtag.learners.separation import Separation
from vidtag.scoring.calibration import sigmoid

USUAL_VARIETY = 0.3  # standard deviation of a source's true gap among ordinary tags
ODD_VARIETY = 2.0  # and among the others,
ODD_SHARE = 0.05  # which are this share of all
CHANCE = 0.5  # standard errors taken off an odd tag's gaps, which were picked for standing out
DOUBT = 0.5  # weight of the belief that a source is useless, in examples
WEAK = 0.4  # a source with less than this share of the best gap adds more noise than it can gain
RIDGE = 0.3


def correlations(standard: np.ndarray, Y: np.ndarray, separation: Separation) -> np.ndarray:
    """(sources, sources): how alike the errors of the standardised scores are, over all tags."""
    residuals = np.nan_to_num(standard - Y[:, None] * separation.gap.astype(np.float32), copy=False)
    products = np.einsum("nst,nrt->sr", residuals, residuals, dtype=float) + 10 * np.eye(standard.shape[1])
    return products / np.sqrt(np.outer(products.diagonal(), products.diagonal()))


def weigh(gaps: np.ndarray, correlation: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(sources, tags) weights for standardised scores, and the (tags,) gap of their sum, whose spread is 1.

    This is Fisher's discriminant without negative weights: a source that misleads counts for nothing.
    """
    useful = gaps >= WEAK * gaps.max(axis=0)
    weights = np.zeros_like(gaps)
    for _ in range(20):  # coordinate descent
        for source, row in enumerate(correlation):
            step = (gaps[source] - row @ weights - RIDGE * weights[source]) / (1 + RIDGE)
            weights[source] = np.maximum(0, weights[source] + step) * useful[source]
    weights += 1e-3  # where nothing works, videos are still ranked
    weights /= np.sqrt(np.einsum("st,sr,rt->t", weights, correlation, weights))
    return weights, np.maximum(0, (weights * gaps).sum(axis=0))


def trusted_gaps(separation: Separation) -> np.ndarray:
    """The gaps to expect on new videos. A gap measured on a few examples is mostly noise.

    Most tags are like the others, and take each source's usual gap. Some are not, such as a colour cast
    among tags about content, and keep their own. The result is the mean under that mixture.
    """
    gaps, noise = separation.gap, separation.noise
    votes = 1 / (noise + USUAL_VARIETY**2)
    usual = (votes * gaps).sum(axis=1, keepdims=True) / (votes.sum(axis=1, keepdims=True) + DOUBT)

    def explain(mean: np.ndarray | float, variety: float) -> tuple[np.ndarray, np.ndarray]:
        variance = noise + variety**2
        log_likelihood = -((gaps - mean) ** 2 / variance + np.log(variance)).sum(axis=0) / 2
        return log_likelihood, mean + (gaps - mean) * variety**2 / variance

    (like_others, shared), (unlike, own) = explain(usual, USUAL_VARIETY), explain(0, ODD_VARIETY)
    odd = sigmoid(unlike - like_others + np.log(ODD_SHARE / (1 - ODD_SHARE)))
    own -= CHANCE * np.minimum(1, np.sqrt(noise)) * (own > 0)
    return (shared + odd * (own - shared)) * ((separation.untagged > 0) & np.isfinite(separation.spread))
