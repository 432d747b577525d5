"""Class-to-bag distance with a learned metric for each tag (Wang, Nie and Huang)."""

from numbers import Integral
from typing import Literal

import numpy as np
from sklearn.utils.extmath import randomized_svd

from vidtag.learners import minmax
from vidtag.learners.base import Learner
from vidtag.learners.budget import thin_bags
from vidtag.learners.checks import InputError
from vidtag.learners.edges import Edges, link
from vidtag.learners.folds import TrainingSet
from vidtag.learners.selection import learnable
from vidtag.learners.spread import feature_limits
from vidtag.scoring.class_to_bag import ClassToBagScorer, project
from vidtag.scoring.distances import squared_lengths, thin

SOLVERS = ("eigen", "proximal", "algorithm1", None)
LEAST_GROUPS = 3
"""A tag with fewer keeps U = I: its folds could learn no metric, so calibration would not fit one."""
PCA_FRAMES = 4000
SIDE_FRAMES = 1000
"""Most frames that each of the two mean distances is taken over."""
FLOOR = 1e-3
"""The shortest edge, for weighting. The frames' total variance is about 1."""


class MC2B(Learner):
    """Tags a video by how much nearer it is to the frames of tagged videos than to those of the others.

    For each tag, U minimises ‖AU‖₂,₁ / ‖BU‖₂,₁ (Eq. 6). A row of A is a frame of a tagged video minus its
    nearest frame in another tagged video; a row of B is the same towards an untagged video.

    `solver` is "eigen" (one trace-ratio step), "proximal" (three damped steps of Algorithm 1 from U = I),
    "algorithm1" (as printed, from a random U) or None (U = I: C2B). `squared` squares the distances that are
    averaged (S-C2B). `dimensions` is the number of principal components kept.
    """

    def __init__(
        self,
        solver: Literal["eigen", "proximal", "algorithm1"] | None = "eigen",
        squared: bool = False,
        dimensions: int = 64,
        random_state: int = 0,
    ) -> None:
        self.solver = solver
        self.squared = squared
        self.dimensions = dimensions
        self.random_state = random_state

    def _fit(self, data: TrainingSet) -> tuple[ClassToBagScorer, np.ndarray]:
        if self.solver not in SOLVERS:
            raise InputError(f"solver is {self.solver!r}. Choose from {', '.join(map(repr, SOLVERS))}.")
        if not (isinstance(self.dimensions, Integral) and self.dimensions >= 1):
            raise InputError(f"dimensions is {self.dimensions!r}. Give a whole number, 1 or more.")
        sources = np.array([len(np.unique(data.groups[tagged])) for tagged in data.Y.T])
        learn = (sources >= LEAST_GROUPS) & (self.solver is not None)
        held_out = np.full(data.Y.shape, np.nan)
        for train, test in data.folds:
            scorer = self._train(data.subset(train), learn)
            scores = [scorer.score_video(data.bags[i]) for i in test]
            held_out[test] = np.where(learnable(data.Y[train]), scores, np.nan)
        return self._train(data, learn), held_out

    def _train(self, data: TrainingSet, learn: np.ndarray) -> ClassToBagScorer:
        """`learn` says which tags get a metric of their own."""
        rng = np.random.default_rng(self.random_state)
        limits, basis = self._axes(thin(np.concatenate(thin_bags(data.bags, PCA_FRAMES, rng)), PCA_FRAMES))
        frames = np.concatenate([project(bag, limits, basis) for bag in data.bags])
        sizes = [len(bag) for bag in data.bags]
        bounds, groups = np.cumsum([0, *sizes]), np.repeat(data.groups, sizes)
        order = rng.permutation(len(frames))
        inside, outside, metrics = [], [], []
        for tagged, learned in zip(data.Y.T, learn, strict=True):
            member = np.repeat(tagged, sizes)[order]
            inside.append(order[member][:SIDE_FRAMES].copy())
            outside.append(order[~member][:SIDE_FRAMES].copy())
            metric = np.eye(basis.shape[1])
            if learned:
                A, B = (
                    link(frames, bounds, groups, order[member], np.flatnonzero(side), rng)
                    for side in (tagged, ~tagged)
                )
                if len(A) and len(B):
                    metric = self._solve(A, B, metric, rng)
            metrics.append(metric.astype(np.float32))
        used = np.unique(np.concatenate(inside + outside))
        near, far = (tuple(used.searchsorted(rows) for rows in side) for side in (inside, outside))
        shares = np.repeat(1 / np.array(sizes, np.float32), sizes)[used]
        return ClassToBagScorer(limits, basis, frames[used], shares, near, far, tuple(metrics), self.squared)

    def _axes(self, sample: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where to clip, and principal axes that are whitened halfway, with a total variance of 1.

        Left as they are, the first few axes decide every distance; fully whitened, noise does.
        """
        limits = feature_limits(sample)
        sample = np.clip(sample, -limits, limits)
        _, lengths, axes = randomized_svd(sample, self.dimensions, n_iter=2, random_state=self.random_state)
        basis = axes.T / np.sqrt(lengths + (0.01 * lengths[0] or 1))
        return limits, basis / (np.sqrt(squared_lengths(sample @ basis).mean()) or 1)

    def _solve(self, A: Edges, B: Edges, U: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        if self.solver == "eigen":
            return minmax.eigen_step(A, B, FLOOR)
        if self.solver == "proximal":
            for _ in range(3):
                U = minmax.iterate(A, B, U, FLOOR, damping=10)
            return U
        U = rng.standard_normal(U.shape) / np.sqrt(len(U))
        for _ in range(20):
            U = minmax.iterate(A, B, U, FLOOR)
        return U
