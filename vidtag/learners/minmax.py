"""Solvers for min over U of ‖AU‖₂,₁ / ‖BU‖₂,₁ (Wang, Nie and Huang, Eq. 6).

They read A and B a block of rows at a time, so neither has to exist as a whole.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from vidtag.learners.checks import InputError
from vidtag.scoring.distances import squared_lengths

Rows = Iterable[np.ndarray]
"""The rows of a matrix in blocks. It can be read more than once."""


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


def eigen_step(A: Rows, B: Rows, floor: float) -> np.ndarray:
    """One reweighted trace-ratio step from U = I. Keeps UᵀU = I, and at least one column."""
    within, between = moments(A, None, floor), moments(B, None, floor)
    ratio = within.length / max(between.length, floor)
    values, vectors = np.linalg.eigh(within.scatter - ratio * between.scatter)
    return vectors[:, : max(1, np.count_nonzero(values < 0))]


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
