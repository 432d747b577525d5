"""Decide how much each source of evidence counts for each tag."""

import numpy as np

from vidtag.learners.separation import Separation

TAG_VARIETY = 0.15
MOST_SHRINKAGE = 2.0
RIDGE = 0.3
DOUBT = 0.5


def correlations(standard: np.ndarray, Y: np.ndarray, separation: Separation) -> np.ndarray:
    """(sources, sources): how alike the errors of the standardised scores are, over all tags."""
    residuals = np.nan_to_num(standard - Y[:, None] * separation.gap.astype(np.float32), copy=False)
    products = np.einsum("nst,nrt->sr", residuals, residuals, dtype=float) + 10 * np.eye(standard.shape[1])
    return products / np.sqrt(np.outer(products.diagonal(), products.diagonal()))


def weigh(gaps: np.ndarray, correlation: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(sources, tags) weights for standardised scores, and the (tags,) gap of their sum, whose spread is 1.

    This is Fisher's discriminant without negative weights: a source that misleads counts for nothing.
    """
    weights = np.zeros_like(gaps)
    for _ in range(20):
        for source, row in enumerate(correlation):
            step = (gaps[source] - row @ weights - RIDGE * weights[source]) / (1 + RIDGE)
            weights[source] = np.maximum(0, weights[source] + step)
    weights += 1e-3  # where nothing works, videos are still ranked
    weights /= np.sqrt(np.einsum("st,sr,rt->t", weights, correlation, weights))
    return weights, np.maximum(0, (weights * gaps).sum(axis=0))


def trusted_gaps(separation: Separation) -> np.ndarray:
    """The gaps, each drawn towards its source's usual gap by as much as chance could explain."""
    gaps = separation.gap
    precision = (
        separation.tagged * separation.untagged / np.maximum(1, separation.tagged + separation.untagged)
    )
    votes = precision / (1 + precision * TAG_VARIETY**2)
    usual = (votes * gaps).sum(axis=1, keepdims=True) / (votes.sum(axis=1, keepdims=True) + DOUBT)
    limit = MOST_SHRINKAGE / np.sqrt(precision + 1e-9)
    return gaps - np.clip((gaps - usual) / (1 + precision * TAG_VARIETY**2), -limit, limit)
