"""Kernel-based relevance modelling, reconstructed from section 5.4 of Ulges, Schulze and Breuel."""

from itertools import product
from numbers import Real

import numpy as np
from scipy import sparse

from vidtag.learners.base import Learner
from vidtag.learners.checks import check_setting
from vidtag.learners.cross_fitting import Trainer, TrainingSet
from vidtag.learners.preparation import typical_squared_distance
from vidtag.scoring.distances import squared_distances
from vidtag.scoring.kernels import DensityScorer, relative_gaussian

NEIGHBOURS = 64
STEPS = 5
FAR = 1e20
SMOOTHING = 0.01
"""Share of the density of all frames that is added to both densities. It bounds their ratio."""
ALPHAS = (0.5, 0.75, 0.25)
WIDTHS = (0.1, 0.05, 0.2, 0.025)
"""In median squared distances."""


class KRM(Learner):
    """Two kernel densities for each tag: p1 of relevant frames and p0 of all others.

    The relevance β of a frame is 0 in videos without the tag. Elsewhere it starts at α, and EM updates it:

        p1(x) = Σ β_i K(x, x_i) / Σ β_i          p0(x) = Σ (1 - β_i) K(x, x_i) / Σ (1 - β_i)
        β_i <- α p1(x_i) / (α p1(x_i) + (1 - α) p0(x_i))

    `alpha` is the share of a tagged video's frames that show the tag; 1 is plain kernel density estimation.
    The kernel's width, and `alpha` unless given, are chosen by cross-validation.
    """

    budget = (5000, 15_000)

    def __init__(self, alpha: float | None = None, random_state: int = 0) -> None:
        self.alpha = alpha
        self.random_state = random_state

    def settings(self) -> np.ndarray:
        valid = self.alpha is None or (isinstance(self.alpha, Real) and 0 < self.alpha <= 1)
        check_setting("alpha", self.alpha, valid, "above 0 and at most 1, or None to have it chosen")
        return np.array(list(product(WIDTHS, ALPHAS if self.alpha is None else [self.alpha])))

    def _trainer(self, data: TrainingSet) -> Trainer:
        frames, owners = np.concatenate(data.bags), np.repeat(np.arange(len(data.bags)), data.sizes)
        unit = typical_squared_distance(frames)
        graphs = neighbour_graphs(frames, data.groups[owners], [unit * width for width in WIDTHS])

        def train(rows: np.ndarray, Y: np.ndarray, settings: np.ndarray) -> DensityScorer:
            labels = np.full((len(data.bags), Y.shape[1]), np.nan, np.float32)
            labels[rows] = Y
            used = np.isin(owners, rows)
            labels, (widths, alphas) = labels[owners[used]], settings.T
            relevant, background = np.empty((2, *labels.shape), np.float32)
            for width, graph in zip(WIDTHS, graphs, strict=True):
                if (own := widths == width).any():
                    weights = estimate(graph[used][:, used], labels[:, own], alphas[own])
                    relevant[:, own], background[:, own] = weights
            return DensityScorer(frames[used], relevant, background, unit * widths)

        return train


def neighbour_graphs(frames: np.ndarray, groups: np.ndarray, widths: list[float]) -> list[sparse.csr_array]:
    """For each width, the kernel between every frame and its nearest frames in other groups."""
    shape = len(frames), min(NEIGHBOURS, len(frames))
    neighbours, distances = np.empty(shape, np.int32), np.empty(shape, np.float32)
    for part, piece in squared_distances(frames, frames):
        piece[groups[part, None] == groups] = FAR
        neighbours[part] = piece.argpartition(shape[1] - 1, axis=1)[:, : shape[1]]
        distances[part] = np.take_along_axis(piece, neighbours[part], axis=1)
    layout = neighbours.ravel(), np.arange(len(frames) + 1) * shape[1]
    kernels = (np.where(distances < FAR, relative_gaussian(distances, width), 0) for width in widths)
    return [sparse.csr_array((kernel.ravel(), *layout), (len(frames), len(frames))) for kernel in kernels]


def estimate(graph: sparse.csr_array, labels: np.ndarray, alpha: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The frames' weights in p1 and in p0 after EM, for each column of their `labels` with its α."""
    tagged, known = labels == 1, ~np.isnan(labels)
    known |= ~known.any(axis=0)  # nothing is learned for such a column, but its ratio must be defined
    smoothing = (SMOOTHING * known / known.sum(axis=0)).astype(np.float32)

    def shares(weights: np.ndarray) -> np.ndarray:
        return weights / np.maximum(weights.sum(axis=0), 1e-9) + smoothing

    alpha = alpha.astype(np.float32)
    beta = alpha * tagged
    for _ in range(STEPS if alpha.min() < 1 else 0):
        relevant, background = alpha * (graph @ shares(beta)), (1 - alpha) * (graph @ shares(known - beta))
        np.divide(relevant, relevant + background, out=beta, where=tagged & (relevant > 0))
    return shares(beta), shares(known - beta)
