"""Kernel-based relevance modelling, reconstructed from section 5.4 of Ulges, Schulze and Breuel."""

from numbers import Real

import numpy as np
from scipy import sparse

from vidtag.learners.base import Learner
from vidtag.learners.budget import within_budget
from vidtag.learners.checks import InputError
from vidtag.learners.folds import TrainingSet
from vidtag.learners.selection import best_setting, learnable
from vidtag.learners.spread import feature_limits, typical_squared_distance
from vidtag.scoring.density import DensityScorer, gaussian, sum_rule
from vidtag.scoring.distances import squared_distances

MAX_VIDEOS = 5000
MAX_FRAMES = 15_000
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

    def __init__(self, alpha: float | None = None, random_state: int = 0) -> None:
        self.alpha = alpha
        self.random_state = random_state

    def _fit(self, data: TrainingSet) -> tuple[DensityScorer, np.ndarray]:
        if self.alpha is not None and not (isinstance(self.alpha, Real) and 0 < self.alpha <= 1):
            raise InputError(
                f"alpha is {self.alpha!r}. Give above 0 and at most 1, or None to have it chosen."
            )
        kept, sample = within_budget(data, MAX_VIDEOS, MAX_FRAMES, self.random_state)
        limits = feature_limits(np.concatenate(sample.bags))
        bags = [np.clip(bag, -limits, limits) for bag in sample.bags]
        frames = np.concatenate(bags)
        owners = np.repeat(np.arange(len(kept)), [len(bag) for bag in sample.bags])
        widths = np.multiply(WIDTHS, typical_squared_distance(frames)).tolist()
        graphs = neighbour_graphs(frames, sample.groups[owners], widths)
        alphas = ALPHAS if self.alpha is None else (self.alpha,)

        held_out = np.full((len(widths), len(alphas), *data.Y.shape), np.nan)
        for train, test in sample.folds:
            rows = np.flatnonzero(np.isin(owners, train))
            seen, tagged = frames[rows], sample.Y[owners[rows]]
            scorers = [
                DensityScorer(seen, *estimate(graph[rows][:, rows], tagged, alphas), limits, width)
                for graph, width in zip(graphs, widths, strict=True)
            ]
            scores = score_videos(scorers, [bags[i] for i in test])
            scores = scores.reshape(len(test), len(widths), len(alphas), -1).transpose(1, 2, 0, 3)
            held_out[:, :, kept[test]] = np.where(learnable(tagged), scores, np.nan)
        width, alpha = divmod(best_setting(data.Y, held_out.reshape(-1, *data.Y.shape)), len(alphas))
        weights = estimate(graphs[width], sample.Y[owners], (alphas[alpha],))
        return DensityScorer(frames, *weights, limits, widths[width]), held_out[width, alpha]


def neighbour_graphs(frames: np.ndarray, groups: np.ndarray, widths: list[float]) -> list[sparse.csr_array]:
    """For each width, the kernel between every frame and its nearest frames in other groups."""
    shape = len(frames), min(NEIGHBOURS, len(frames))
    neighbours, distances = np.empty(shape, np.int32), np.empty(shape, np.float32)
    for part, piece in squared_distances(frames, frames):
        piece[groups[part, None] == groups] = FAR
        neighbours[part] = piece.argpartition(shape[1] - 1, axis=1)[:, : shape[1]]
        distances[part] = np.take_along_axis(piece, neighbours[part], axis=1)
    layout = neighbours.ravel(), np.arange(len(frames) + 1) * shape[1]
    kernels = (np.where(distances < FAR, gaussian(distances, width), 0).ravel() for width in widths)
    return [sparse.csr_array((kernel, *layout), (len(frames), len(frames))) for kernel in kernels]


def estimate(
    graph: sparse.csr_array, tagged: np.ndarray, alphas: tuple[float, ...]
) -> tuple[np.ndarray, np.ndarray]:
    """The frames' weights in p1 and in p0 after EM: (frames, tags) for each α, side by side."""

    def shares(weights: np.ndarray) -> np.ndarray:
        return weights / np.maximum(weights.sum(axis=0), 1e-9) + SMOOTHING / len(weights)

    alpha = np.repeat(np.array(alphas, np.float32), tagged.shape[1])
    tagged = np.tile(tagged, len(alphas))
    beta = alpha * tagged
    for _ in range(STEPS if min(alphas) < 1 else 0):
        relevant, background = alpha * (graph @ shares(beta)), (1 - alpha) * (graph @ shares(1 - beta))
        np.divide(relevant, relevant + background, out=beta, where=tagged & (relevant > 0))
    return shares(beta), shares(1 - beta)


def score_videos(scorers: list[DensityScorer], bags: list[np.ndarray]) -> np.ndarray:
    """(bags, scorers, tags) from scorers that have the same frames, measuring each distance once."""
    pieces = squared_distances(np.concatenate(bags), scorers[0].frames)
    keyframes = np.concatenate([np.stack([s.log_ratios(piece) for s in scorers], 1) for _, piece in pieces])
    ends = np.cumsum([len(bag) for bag in bags])
    return np.array([sum_rule(video) for video in np.split(keyframes, ends[:-1])])
