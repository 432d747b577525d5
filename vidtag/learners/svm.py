"""Support vector machines on bags (MIMLSVM+, miGraph) and on frames."""

from numbers import Real
from typing import ClassVar

import numpy as np
from scipy import sparse
from sklearn.svm import SVC

from vidtag.learners.base import Learner
from vidtag.learners.budget import within_budget
from vidtag.learners.checks import InputError
from vidtag.learners.folds import TrainingSet
from vidtag.learners.selection import best_setting, learnable
from vidtag.learners.spread import feature_limits, typical_squared_distance
from vidtag.scoring.distances import thin
from vidtag.scoring.kernel import POOLED_FRAMES, KernelScorer, Pooling, frame_weights, kernel

WIDEST = 2.0
"""The widest Gaussian, in median squared distances."""


class KernelMachine(Learner):
    """One class-balanced SVM for each tag. `C` is chosen by cross-validation unless given."""

    pooling: ClassVar[Pooling]
    max_videos: ClassVar[int] = 2000
    max_frames: ClassVar[int] = 20_000
    costs: ClassVar[tuple[float, ...]] = (10.0, 100.0, 1.0)

    def __init__(self, C: float | None = None, random_state: int = 0) -> None:
        self.C = C
        self.random_state = random_state

    def _fit(self, data: TrainingSet) -> tuple[KernelScorer, np.ndarray]:
        if self.C is not None and not (isinstance(self.C, Real) and 0 < float(self.C) < np.inf):
            raise InputError(f"C is {self.C!r}. Give a number above 0, or None to have it chosen.")
        kept, sample = within_budget(data, self.max_videos, self.max_frames, self.random_state)
        limits = feature_limits(np.concatenate(sample.bags))
        bags = [np.clip(thin(bag, POOLED_FRAMES), -limits, limits) for bag in sample.bags]
        frames = np.concatenate(bags)
        width = WIDEST * typical_squared_distance(frames)
        shares = np.concatenate([frame_weights(bag, self.pooling, width) for bag in bags])
        pool = sparse.csr_array((shares, np.arange(len(frames)), np.cumsum([0, *map(len, bags)]))).tocsc()
        # An example is what the SVM classifies: a weighted sum of frames, from the video in `owners`.
        if self.pooling == "mean":
            examples = sparse.eye_array(len(frames), dtype=np.float32, format="csc")
            owners = np.repeat(np.arange(len(bags)), [len(bag) for bag in bags])
        else:
            examples, owners = pool, np.arange(len(bags))
        to_examples = np.empty((len(frames), len(owners)), np.float32)
        for part, piece in kernel(frames, frames, width):
            to_examples[part] = piece @ examples.T
        gram, videos = examples @ to_examples, pool @ to_examples

        costs = self.costs if self.C is None else (self.C,)
        held_out = np.full((len(costs), *data.Y.shape), np.nan)
        for train, test in sample.folds:
            rows = np.flatnonzero(np.isin(owners, train))
            seen, unseen = gram[np.ix_(rows, rows)].astype(np.float64), videos[np.ix_(test, rows)]
            for scores, C in zip(held_out, costs, strict=True):
                duals, bias = fit_machines(seen, sample.Y[owners[rows]], C)
                scores[kept[test]] = np.where(learnable(sample.Y[train]), unseen @ duals + bias, np.nan)
        best = best_setting(data.Y, held_out)
        duals, bias = fit_machines(gram.astype(np.float64), sample.Y[owners], costs[best])
        coefficients = (examples.T @ duals).astype(np.float32)
        support = coefficients.any(axis=1)
        support[0] = True  # With nothing learnable, the scorer still needs a frame.
        return KernelScorer(
            frames[support], coefficients[support], bias, limits, width, self.pooling
        ), held_out[best]


def fit_machines(gram: np.ndarray, Y: np.ndarray, C: float) -> tuple[np.ndarray, np.ndarray]:
    """Signed dual coefficients (examples, tags) and biases; zeros for a tag that all or none have."""
    duals, bias = np.zeros(Y.shape), np.zeros(Y.shape[1])
    for tag in np.flatnonzero(learnable(Y)):
        machine = SVC(C=C, kernel="precomputed", class_weight="balanced").fit(gram, Y[:, tag])
        duals[machine.support_, tag], bias[tag] = machine.dual_coef_[0], machine.intercept_[0]
    return duals, bias


class MIMLSVM(KernelMachine):
    """MIMLSVM+, reconstructed: the kernel between two videos is the mean over all pairs of their frames."""

    pooling = "set"


class MiGraph(KernelMachine):
    """miGraph, reconstructed: as `MIMLSVM`, but frames that resemble each other share their weight."""

    pooling = "graph"


class FrameSVM(KernelMachine):
    """Every frame is an example with its video's tags. A video scores the mean of its frames."""

    pooling = "mean"
    max_frames = 4000
    costs = (1.0, 10.0)
