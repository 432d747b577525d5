"""Class-to-bag distance with a learned metric for each tag (Wang, Nie and Huang), and its ℓ2,1 solvers."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.extmath import randomized_svd

from vidtag.learners.base import Learner
from vidtag.learners.checks import InputError, check_count, check_setting
from vidtag.learners.cross_fitting import Trainer, TrainingSet
from vidtag.learners.preparation import thin_bags
from vidtag.scoring.distances import ClassToBagScorer, nearest, project, squared_lengths, thin

SOLVERS = ("eigen", "proximal", "algorithm1", None)
LEAST_GROUPS = 3
"""A tag with fewer keeps U = I: its folds could learn no metric, so their scores would differ in scale."""
PCA_FRAMES = 4000
SIDE_FRAMES = 1000
"""Most frames that each of the two mean distances is taken over."""
MAX_EDGES = 40_000
MAX_TARGETS = 400
BLOCK = 4096
# Lengths, at a total variance of about 1:
RADIUS = 0.5
SHORTEST_EDGE = 1e-3
SHORTEST_MEAN = 1e-4

Rows = Iterable[np.ndarray]
"""The rows of a matrix in blocks, so that it never has to exist as a whole. It can be read more than once."""


class MC2B(Learner):
    """Tags a video by how much nearer it is to the frames of tagged videos than to those of the others.

    For each tag, U minimises ‖AU‖₂,₁ / ‖BU‖₂,₁ (Eq. 6). A row of A is a frame of a tagged video minus its
    nearest frame in another tagged video; a row of B is the same towards an untagged video.

    Args:
        solver: "eigen" (one trace-ratio step), "proximal" (three damped steps of Algorithm 1 from the
            principal axes), "algorithm1" (as printed, from a random U) or None (U = I: C2B).
        squared: Square the distances that are averaged (S-C2B).
        dimensions: The number of principal components kept.
        rank: The paper's r, the number of columns of U. None lets "eigen" keep every direction that lowers
            the ratio, and gives the other solvers all.
        contrast: False ranks by the distance from the tag's frames alone, as the paper does (Eq. 3).
    """

    def __init__(
        self,
        solver: Literal["eigen", "proximal", "algorithm1"] | None = "eigen",
        squared: bool = False,
        dimensions: int = 64,
        random_state: int = 0,
        *,
        rank: int | None = None,
        contrast: bool = True,
    ) -> None:
        self.solver = solver
        self.squared = squared
        self.dimensions = dimensions
        self.random_state = random_state
        self.rank = rank
        self.contrast = contrast

    def settings(self) -> np.ndarray:
        check_setting(
            "solver", self.solver, self.solver in SOLVERS, f"one of {', '.join(map(repr, SOLVERS))}"
        )
        check_count("dimensions", self.dimensions)
        if self.rank is not None:
            check_count("rank", self.rank)
        return super().settings()

    def _trainer(self, data: TrainingSet) -> Trainer:
        sources = np.array([len(np.unique(data.groups[tagged])) for tagged in data.Y.T == 1])
        learn = (sources >= LEAST_GROUPS) & (self.solver is not None)
        return lambda rows, Y, _: self._train(replace(data.subset(rows), Y=Y), learn)

    def _train(self, data: TrainingSet, learn: np.ndarray) -> ClassToBagScorer:
        """`learn` says which tags get a metric of their own."""
        rng, sizes = np.random.default_rng(self.random_state), data.sizes
        basis = self._axes(thin(np.concatenate(thin_bags(data.bags, PCA_FRAMES, rng)), PCA_FRAMES))
        frames = np.concatenate([project(bag, basis, RADIUS) for bag in data.bags])
        bounds, groups = np.cumsum([0, *sizes]), np.repeat(data.groups, sizes)
        order = rng.permutation(len(frames))
        inside, outside, metrics = [], [], []
        for labels, learned in zip(data.Y.T, learn, strict=True):
            members, others = (order[np.repeat(labels == label, sizes)[order]] for label in (1, 0))
            inside.append(members[:SIDE_FRAMES].copy())
            outside.append(others[: SIDE_FRAMES if self.contrast else 0].copy())
            metric = np.eye(basis.shape[1])
            if learned:
                A, B = (
                    link(frames, bounds, groups, members, np.flatnonzero(labels == y), rng) for y in (1, 0)
                )
                if len(A) and len(B):
                    metric = self._solve(A, B, metric[:, : self.rank], rng)
            metrics.append(metric.astype(np.float32))
        used = np.unique(np.concatenate([order[:1], *inside, *outside]))
        near, far = (tuple(used.searchsorted(rows) for rows in side) for side in (inside, outside))
        shares = np.repeat(1 / sizes, sizes)[used].astype(np.float32)
        return ClassToBagScorer(
            basis, RADIUS, frames[used], shares, near, far, tuple(metrics), self.squared, SHORTEST_MEAN
        )

    def _axes(self, sample: np.ndarray) -> np.ndarray:
        """Principal axes that are whitened halfway, with a total variance of 1.

        Left as they are, the first few axes decide every distance; fully whitened, noise does.
        """
        _, lengths, axes = randomized_svd(sample, self.dimensions, n_iter=2, random_state=self.random_state)
        basis = axes.T / np.sqrt(lengths + (0.01 * lengths[0] or 1))
        return basis / (np.sqrt(squared_lengths(sample @ basis).mean()) or 1)

    def _solve(self, A: Rows, B: Rows, U: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        if self.solver == "eigen":
            return eigen_step(A, B, SHORTEST_EDGE, self.rank)
        if self.solver == "proximal":
            for _ in range(3):
                U = iterate(A, B, U, SHORTEST_EDGE, damping=10)
            return U
        U = rng.standard_normal(U.shape) / np.sqrt(len(U))
        for _ in range(20):
            U = iterate(A, B, U, SHORTEST_EDGE)
        return U


@dataclass(frozen=True, eq=False)
class Edges:
    """The `Rows` of A or B, `frames[sources] - frames[targets]`, kept as pairs of frame numbers."""

    frames: np.ndarray
    sources: np.ndarray
    targets: np.ndarray

    def __len__(self) -> int:
        return len(self.sources)

    def __iter__(self) -> Iterator[np.ndarray]:
        for start in range(0, len(self), BLOCK):
            part = slice(start, start + BLOCK)
            yield self.frames.take(self.sources[part], axis=0) - self.frames.take(self.targets[part], axis=0)


def link(
    frames: np.ndarray,
    bounds: np.ndarray,
    groups: np.ndarray,
    sources: np.ndarray,
    bags: np.ndarray,
    rng: np.random.Generator,
) -> Edges:
    """Edges from each frame in `sources` to its nearest frame in each of `bags`, or a sample of them.

    Bag b is `frames[bounds[b] : bounds[b + 1]]`, and `groups` has each frame's group. No edge stays within a
    group: a video's distance to itself, or to its copy, says nothing about a tag.
    """
    starts, ends = [np.empty(0, int)], [np.empty(0, int)]
    bags = rng.permutation(bags)[:MAX_TARGETS]
    for bag in bags:
        first, last = bounds[bag], bounds[bag + 1]
        share = MAX_EDGES // len(bags)
        chosen = sources if len(sources) <= share else sources[rng.integers(len(sources), size=share)]
        chosen = chosen[groups[chosen] != groups[first]]
        if len(chosen):
            starts.append(chosen)
            ends.append(first + nearest(frames.take(chosen, axis=0), frames[first:last]))
    return Edges(frames, np.concatenate(starts), np.concatenate(ends))


class Moments(NamedTuple):
    """Means over the rows e of a matrix."""

    length: float
    """Of ‖eU‖."""
    scatter: np.ndarray
    """Of eᵀe / ‖eU‖. Times the number of rows, this is 2AᵀDA for A, and times U it is BᵀS for B."""


def moments(rows: Rows, U: np.ndarray | None, floor: float) -> Moments:
    """No row is weighted as if ‖eU‖ were less than `floor`. U = None is the identity."""
    count, total = 0, 0.0
    scatter = np.zeros(())
    for block in rows:
        lengths = np.sqrt(squared_lengths(block if U is None else block @ U.astype(block.dtype)))
        weighted = block / np.sqrt(np.maximum(lengths, floor))[:, None]
        count += len(block)
        total += lengths.sum(dtype=np.float64)
        scatter = scatter + weighted.T @ weighted
    return Moments(total / count, scatter / count)


def eigen_step(A: Rows, B: Rows, floor: float, rank: int | None = None) -> np.ndarray:
    """One reweighted trace-ratio step from U = I, which keeps UᵀU = I.

    U is the `rank` lowest eigenvectors of the scatter of A less λ times that of B; by default, the negative.
    """
    within, between = moments(A, None, floor), moments(B, None, floor)
    ratio = within.length / max(between.length, floor)
    values, vectors = np.linalg.eigh(within.scatter - ratio * between.scatter)
    return vectors[:, : rank or max(1, np.count_nonzero(values < 0))]


def iterate(A: Rows, B: Rows, U: np.ndarray, floor: float, damping: float = 0.0) -> np.ndarray:
    """Steps 2 to 5 of Algorithm 1. With `damping`, the proximal form, which stays near U.

    U keeps its size, which the objective does not depend on.
    """
    within, between = moments(A, U, floor), moments(B, U, floor)
    ratio = within.length / max(between.length, floor)
    pull = damping * np.trace(within.scatter) / len(U) * np.eye(len(U))
    new = np.linalg.lstsq(within.scatter + pull, (ratio * between.scatter + pull) @ U)[0]
    size = np.linalg.norm(new)
    return new * (np.linalg.norm(U) / size) if size > 0 else U


def l21_minmax(
    A: ArrayLike, B: ArrayLike, rank: int | None = None, *, steps: int = 30, random_state: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Algorithm 1: from a random start, lower Σ‖aU‖ / Σ‖bU‖ over the rows a of A and b of B.

    Returns U, of shape (d, rank), and the objective at the start and after each step. By Theorem 1 it never
    rises. Nothing keeps the columns of U apart, so they tend towards one direction. Where AᵀDA is singular,
    the step uses its pseudo-inverse and the theorem does not apply.
    """
    a, b = np.asarray(A, np.float64), np.asarray(B, np.float64)
    if a.ndim != 2 or a.shape[1:] != b.shape[1:]:
        raise InputError(f"A has shape {a.shape} and B {b.shape}. Give two matrices of the same width.")
    if not (np.isfinite(a).all() and np.isfinite(b).all() and a.any() and b.any()):
        raise InputError("A and B must each hold finite numbers that are not all zero.")
    if rank is not None and rank < 1:
        raise InputError(f"rank is {rank!r}. Give 1 or more.")
    U = np.random.default_rng(random_state).standard_normal((a.shape[1], rank or a.shape[1]))
    unit_a, unit_b = a / np.abs(a).max(), b / np.abs(b).max()
    objective = []
    for step in range(steps + 1):
        if step:
            U = iterate([unit_a], [unit_b], U, floor=1e-10)
        objective.append(np.linalg.norm(a @ U, axis=1).sum() / np.linalg.norm(b @ U, axis=1).sum())
    return U, np.array(objective)
