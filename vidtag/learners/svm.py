"""Support vector machines on bags (MIMLSVM+, miGraph) and on frames."""

from numbers import Real
from typing import ClassVar

import numpy as np
from scipy import sparse
from sklearn.svm import SVC

from vidtag.decision.folds import learnable
from vidtag.learners.base import Learner
from vidtag.learners.checks import check_setting
from vidtag.learners.cross_fitting import Trainer, TrainingSet
from vidtag.learners.preparation import typical_squared_distance
from vidtag.scoring.distances import same_columns, thin
from vidtag.scoring.kernels import Kernel, KernelScorer, Pooling

WIDEST = 2.0
"""The widest Gaussian, in median squared distances."""
OCTAVES = 5
POOLED_FRAMES = 1000


class KernelMachine(Learner):
    """One class-balanced SVM for each tag. `C` is chosen by cross-validation unless given."""

    pooling: ClassVar[Pooling]
    budget = (2000, 20_000)
    costs: ClassVar[tuple[float, ...]] = (10.0, 100.0, 1.0)

    def __init__(self, C: float | None = None, random_state: int = 0) -> None:
        self.C = C
        self.random_state = random_state

    def settings(self) -> np.ndarray:
        valid = self.C is None or (isinstance(self.C, Real) and 0 < float(self.C) < np.inf)
        check_setting("C", self.C, valid, "a number above 0, or None to have it chosen")
        return np.array(self.costs if self.C is None else [self.C], float)

    def _trainer(self, data: TrainingSet) -> Trainer:
        bags = [thin(bag, POOLED_FRAMES) for bag in data.bags]
        frames, sizes = np.concatenate(bags), [len(bag) for bag in bags]
        kernel = Kernel(WIDEST * typical_squared_distance(frames), OCTAVES)
        # An example is what the SVM classifies: a weighted sum of frames, from the video in `owners`.
        if self.pooling == "mean":
            examples = sparse.eye_array(len(frames), dtype=np.float32, format="csr")
            owners = np.repeat(np.arange(len(bags)), sizes)
        else:
            weights = np.concatenate([kernel.frame_weights(bag, self.pooling) for bag in bags])
            examples = sparse.csr_array((weights, np.arange(len(frames)), np.cumsum([0, *sizes])))
            owners = np.arange(len(bags))
        gram = examples @ np.concatenate([piece @ examples.T for _, piece in kernel.pieces(frames, frames)])

        def train(rows: np.ndarray, Y: np.ndarray, costs: np.ndarray) -> KernelScorer:
            labels = np.full((len(bags), Y.shape[1]), np.nan)
            labels[rows] = Y
            duals, bias = fit_machines(gram, labels[owners], costs)
            coefficients = (examples.T @ duals).astype(np.float32)
            support = coefficients.any(axis=1)
            support[0] |= not support.any()  # with nothing learnable, the scorer still needs a frame
            return KernelScorer(
                frames[support], coefficients[support], bias, kernel, self.pooling, POOLED_FRAMES
            )

        return train


def fit_machines(gram: np.ndarray, Y: np.ndarray, costs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Signed dual coefficients (examples, columns) and biases; zeros for a column that cannot be learned."""
    duals, bias, known = np.zeros(Y.shape), np.zeros(Y.shape[1]), ~np.isnan(Y)
    for columns in same_columns(known):
        rows = np.flatnonzero(known[:, columns[0]])
        seen = gram[np.ix_(rows, rows)].astype(float)
        for column in columns[learnable(Y[:, columns])]:
            machine = SVC(C=costs[column], kernel="precomputed", class_weight="balanced")
            machine.fit(seen, Y[rows, column] == 1)
            duals[rows[machine.support_], column], bias[column] = machine.dual_coef_[0], machine.intercept_[0]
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
    budget = (2000, 4000)
    costs = (1.0, 10.0)
