import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vidtag.errors import VidtagError
from vidtag.learners.mc2b import eigen_step, iterate, l21_minmax

seeds = st.integers(0, 2**32 - 1)


def problem(seed, width=5):
    rng = np.random.default_rng(seed)
    return [rng.standard_t(3, (rng.integers(width, 40), width)) * rng.uniform(0.1, 5, width) for _ in "AB"]


def ratio(A, B, U):
    return np.linalg.norm(A @ U, axis=1).sum() / np.linalg.norm(B @ U, axis=1).sum()


@given(seeds, st.integers(1, 8), st.integers(1, 8), st.sampled_from([1e-12, 1.0, 1e12]), st.booleans())
def test_theorem_1_the_objective_never_rises(seed, width, rank, scale, zero_rows):
    A, B = problem(seed, width)
    if zero_rows:
        A, B = np.vstack([A, 0 * A]), np.vstack([B, 0 * B])
    U, objective = l21_minmax(scale * A, B, rank, random_state=seed)
    assert U.shape == (width, rank)
    assert (objective[1:] <= objective[:-1] * (1 + 1e-6)).all()
    assert objective[-1] == pytest.approx(ratio(scale * A, B, U))


@given(seeds)
def test_a_step_is_algorithm_1_as_printed(seed):
    A, B = problem(seed)
    U = np.random.default_rng(seed).standard_normal((5, 3))
    D = np.diag(1 / (2 * np.linalg.norm(A @ U, axis=1)))
    S = B @ U / np.linalg.norm(B @ U, axis=1, keepdims=True)
    printed = ratio(A, B, U) * np.linalg.inv(2 * A.T @ D @ A) @ B.T @ S
    ours = iterate(np.array_split(A, 3), np.array_split(B, 2), U, floor=1e-12)
    np.testing.assert_allclose(ours / np.linalg.norm(ours), printed / np.linalg.norm(printed), atol=1e-7)


@given(seeds)
def test_a_proximal_step_does_not_raise_the_objective_either(seed):
    A, B = problem(seed)
    assert ratio(A, B, iterate([A], [B], np.eye(5), 1e-12, damping=10)) <= ratio(A, B, np.eye(5))


def test_algorithm_1_collapses_to_the_best_direction_and_the_eigen_step_keeps_all_good_ones():
    rng = np.random.default_rng(0)
    A, B = rng.standard_normal((2, 500, 4)) * [[[0.1, 0.3, 1, 1]], [[1, 1, 1, 1]]]
    directions, sizes, _ = np.linalg.svd(l21_minmax(A, B)[0])
    assert sizes[1] < 1e-6 * sizes[0]
    assert abs(directions[0, 0]) > 0.99
    U = eigen_step([A], [B], 1e-9)
    np.testing.assert_allclose(U @ U.T, np.diag([1, 1, 0, 0]), atol=0.1)


@pytest.mark.parametrize(
    ("A", "B", "rank", "message"),
    [
        ([[1, 2]], [[1]], 1, "same width"),
        ([1, 2], [1, 2], 1, "same width"),
        ([[np.nan]], [[1]], 1, "finite"),
        ([[1]], [[0]], 1, "not all zero"),
        ([[1]], [[1]], 0, "rank is 0"),
    ],
)
def test_bad_problems_are_refused(A, B, rank, message):
    with pytest.raises(VidtagError, match=message):
        l21_minmax(A, B, rank)
