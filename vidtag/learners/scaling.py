"""Split the features into views, and scale each to a total variance of 1."""

from dataclasses import replace

import numpy as np

from vidtag.features import CLASSIC
from vidtag.features.encoders.published import PUBLISHED
from vidtag.scoring import NamePrior
from vidtag.scoring.view import Scaling

EMPHASIS_RANK = 64
EMPHASIS = 2.0  # the strongest direction of the concepts is enlarged by this many times its length
SAMPLED_BAGS = 500  # to measure the variance after emphasis


def scalings(
    bags: list[np.ndarray], blocks: dict[str, slice] | None, prior: NamePrior | None
) -> list[Scaling]:
    """One view for each encoder, and one for all classic blocks with equal variance for each.

    Without blocks, the units of the features are unknown, so each feature gets the same variance.
    """
    mean, variance = _moments(bags)
    columns = np.arange(len(mean))
    if not blocks:
        return [_unit_scaling(columns, mean, variance, variance)]
    views = []
    if classic := [columns[block] for name, block in blocks.items() if name in CLASSIC]:
        totals = np.concatenate([np.full(len(block), variance[block].sum()) for block in classic])
        views.append(_unit_scaling(np.concatenate(classic), mean, variance, totals))
    for block in (columns[block] for name, block in blocks.items() if name not in CLASSIC):
        view = _unit_scaling(block, mean, variance, np.ones(len(block)))
        if prior and prior.concepts is not None and (block[0], block[-1] + 1) == prior.columns:
            view = _emphasise(view, prior.concepts, bags)
        views.append(view)
    return views


def embedding_columns(blocks: dict[str, slice] | None, n_features: int) -> tuple[int, int] | None:
    """First and past-the-last column of the first encoder's block, if there is one."""
    encoders = [block for name, block in (blocks or {}).items() if name in PUBLISHED]
    return encoders[0].indices(n_features)[:2] if encoders else None


def mean_embeddings(bags: list[np.ndarray], columns: tuple[int, int]) -> np.ndarray:
    return np.array([bag[:, slice(*columns)].mean(axis=0, dtype=np.float32) for bag in bags])


def _moments(bags: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Each feature's mean and variance, with every bag counting once."""
    origin = bags[0][0].astype(float)  # makes a constant feature's variance exactly zero
    first, second = np.zeros((2, len(origin)))
    for bag in bags:
        offsets = bag - origin
        first += offsets.sum(axis=0) / (len(bag) * len(bags))
        second += np.einsum("ij,ij->j", offsets, offsets) / (len(bag) * len(bags))
    return origin + first, np.maximum(0, second - first**2)


def _unit_scaling(columns: np.ndarray, mean: np.ndarray, variance: np.ndarray, units: np.ndarray) -> Scaling:
    """Divide the variance of `columns` by `units`, and then by its total."""
    squares = np.divide(1, units, out=np.zeros(len(units)), where=units > 0)
    return Scaling(columns, mean[columns], np.sqrt(squares / (squares @ variance[columns] or 1)))


def _emphasise(view: Scaling, concepts: np.ndarray, bags: list[np.ndarray]) -> Scaling:
    """Enlarge the directions that words describe: with few examples, they are likelier to carry a tag."""
    _, lengths, directions = np.linalg.svd(concepts, full_matrices=False)
    gains = np.sqrt(EMPHASIS * lengths / lengths[0])
    view = replace(view, emphasis=(gains[:, None] * directions)[:EMPHASIS_RANK].astype(np.float32))
    sample = bags[:: -(-len(bags) // SAMPLED_BAGS)]
    total = np.mean([np.square(view.apply(bag)).sum(axis=1).mean() for bag in sample])
    return replace(view, factor=view.factor / np.sqrt(total or 1))
