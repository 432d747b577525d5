"""Find the tags that avoid each other, and so compete within a moment."""

import numpy as np
from scipy.sparse import csr_array

LEAST_LIFT = 0.02
"""Two clear tags both stand, even if they never met."""


def find_rivals(Y: np.ndarray) -> tuple[np.ndarray, float]:
    """The pairs of tags that meet less than half as often as by chance, and their lift taken together.

    Only videos for which both tags are known count.
    """
    has, known = (Y == 1).astype(np.float32), (~np.isnan(Y)).astype(np.float32)
    met, seen = has.T @ has, has.T @ known
    expected = seen * seen.T / np.maximum(known.T @ known, 1)
    rivals = (expected > 0) & ((met == 0) | (met + 1 < (expected + 1) / 2))
    # Rare tags also miss each other by chance. One that meets any must miss a standard deviation more.
    others = (expected > 0) & ~np.eye(len(met), dtype=bool)
    chance = np.exp(-expected) * others
    surplus = (rivals - chance).sum(axis=1) - np.sqrt((chance * (1 - chance)).sum(axis=1))
    avoids = (surplus > 0) | ~(others & ~rivals).any(axis=1)
    rivals &= avoids & avoids[:, None]
    return rivals, max(float((met[rivals].sum() / 2 + 1) / (expected[rivals].sum() / 2 + 1)), LEAST_LIFT)


class SparseRivals:
    """Rivals to multiply by in linear time: of very many tags, nearly all pairs are alike."""

    __array_ufunc__ = None

    def __init__(self, rivals: np.ndarray) -> None:
        self.usual = float(rivals.mean() > 0.5)
        self.rest = csr_array(rivals - self.usual)  # in float64, as large terms cancel

    def __rmatmul__(self, odds: np.ndarray) -> np.ndarray:
        return self.usual * odds.sum(axis=1, keepdims=True) + odds @ self.rest
