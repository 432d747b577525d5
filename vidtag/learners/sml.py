"""Supervised manifold learning, the frame-level baseline of the M-C2B paper. A reconstruction."""

from dataclasses import replace

import numpy as np

from vidtag.learners.base import Learner
from vidtag.learners.checks import check_count
from vidtag.learners.cross_fitting import Trainer, TrainingSet
from vidtag.scoring.distances import NeighbourScorer, squared_distances, thin

PAIRED_FRAMES = 1000
"""V is learned from the pairs of at most this many frames."""
PARTNERS = 5
"""Each is paired with this many of its nearest frames, and with as many drawn at random."""
MOST_STEPS = 30


class SML(Learner):
    """Embeds frames by an orthonormal V, and classifies each by its nearest training frames there.

    V maximises Σ w_ij ‖Vᵀ(x_i - x_j)‖₁ over neighbouring frames, with w = exp(-‖x_i - x_j‖₁ / σ), and over
    frames whose labels differ, with w = 1. Every frame has its video's tags, and a video scores the mean of
    its frames. V has `dimensions` columns, and `neighbours` frames vote.
    """

    budget = (5000, 15_000)

    def __init__(self, dimensions: int = 10, neighbours: int = 9, random_state: int = 0) -> None:
        self.dimensions = dimensions
        self.neighbours = neighbours
        self.random_state = random_state

    def settings(self) -> np.ndarray:
        check_count("dimensions", self.dimensions)
        check_count("neighbours", self.neighbours)
        return super().settings()

    def _trainer(self, data: TrainingSet) -> Trainer:
        def train(rows: np.ndarray, Y: np.ndarray, _: np.ndarray) -> NeighbourScorer:
            part = replace(data.subset(rows), Y=Y)
            frames, labels = np.concatenate(part.bags), Y.repeat(part.sizes, axis=0).astype(np.float32)
            rng = np.random.default_rng(self.random_state)
            edges = weighted_edges(thin(frames, PAIRED_FRAMES), thin(labels, PAIRED_FRAMES), rng)
            basis = widest_directions(edges, min(self.dimensions, frames.shape[1]))
            return NeighbourScorer(basis, frames @ basis, labels, int(self.neighbours))

        return train


def weighted_edges(frames: np.ndarray, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The rows e = w (x_i - x_j). σ is the mean distance between neighbours."""
    distances = np.concatenate([piece for _, piece in squared_distances(frames, frames)])
    np.fill_diagonal(distances, np.inf)
    closest = distances.argsort(axis=1, kind="stable")[:, : min(PARTNERS, max(1, len(frames) - 1))]
    local = (frames[:, None] - frames[closest]).reshape(-1, frames.shape[1])
    lengths = np.abs(local).sum(axis=1, keepdims=True)
    one, other = (
        np.arange(len(frames)).repeat(PARTNERS),
        rng.integers(len(frames), size=PARTNERS * len(frames)),
    )
    gaps = labels[one] - labels[other]
    differ = (abs(gaps) == 1).any(axis=1)
    return np.vstack(
        [local * np.exp(-lengths / (lengths.mean() or 1)), (frames[one] - frames[other])[differ]]
    )


def widest_directions(edges: np.ndarray, count: int) -> np.ndarray:
    """Orthonormal columns v, each a local maximum of Σ |vᵀe| over what the earlier ones leave of `edges`.

    A column is zero if they leave nothing.
    """
    edges, basis = edges.copy(), np.zeros((edges.shape[1], count), edges.dtype)
    negligible = 1e-4 * np.abs(edges).max()
    for column in range(count):
        if np.abs(edges).max() <= negligible:
            break
        signs = np.sign(edges @ edges[np.abs(edges).sum(axis=1).argmax()])
        for _ in range(MOST_STEPS):
            v = signs @ edges
            v /= np.linalg.norm(v)
            signs, before = np.sign(edges @ v), signs
            if np.array_equal(signs, before):
                break
        basis[:, column] = v
        edges -= np.outer(edges @ v, v)
    return basis
