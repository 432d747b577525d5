"""Check what a caller hands to a learner."""

from collections.abc import Iterable, Sequence
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import issparse

from vidtag.errors import VidtagError


class InputError(VidtagError, ValueError):
    """Bad arrays or settings. Also a `ValueError`, as users of scikit-learn expect."""


def check_bags(bags: Sequence[ArrayLike], n_features: int | None = None) -> list[np.ndarray]:
    """The bags as (n_i, d) arrays of finite numbers, copied only where they are not arrays yet."""
    if not isinstance(bags, Iterable):
        raise InputError(f"bags is {bags!r}. Give a list of (keyframes, features) arrays.")
    checked = []
    for index, given in enumerate(bags):
        try:
            bag = np.asarray(given)
        except ValueError as error:
            raise InputError(f"Bag {index} has rows of different lengths.") from error
        if bag.ndim != 2 or bag.size == 0 or bag.dtype.kind not in "biuf":
            raise InputError(
                f"Bag {index} has shape {bag.shape} and type {bag.dtype}. "
                "Give a list of (keyframes, features) arrays of numbers, each with at least one keyframe."
            )
        n_features = n_features or bag.shape[1]
        if bag.shape[1] != n_features:
            raise InputError(f"Bag {index} has {bag.shape[1]} features where {n_features} are expected.")
        if not np.isfinite(bag).all():
            raise InputError(f"Bag {index} holds NaN or infinity. Remove or replace those values.")
        checked.append(bag)
    return checked


def check_labels(Y: ArrayLike, n_bags: int, n_tags: int | None = None) -> np.ndarray:
    """Y as a (bags, tags) float array, in which NaN is unknown. A 1-D Y is one tag."""
    try:
        labels = Y.toarray() if issparse(Y) else np.asarray(Y)  # type: ignore[union-attr]
    except ValueError as error:
        raise InputError("Y has rows of different lengths. Give a (bags, tags) array of 0 and 1.") from error
    if labels.ndim not in (1, 2) or len(labels) != n_bags or labels.size == 0:
        raise InputError(
            f"Y has shape {labels.shape} for {n_bags} bags. Give a row for each bag and a column a tag."
        )
    if n_tags not in (None, labels.size // n_bags):
        raise InputError(f"Y has shape {labels.shape}, but the learner was fitted to {n_tags} tags.")
    wrong = (labels != 0) & (labels != 1) & (labels == labels)  # NaN differs from itself
    if wrong.any():
        raise InputError(
            f"Y holds {labels[wrong].tolist()[0]!r}. Give 0, 1 or NaN for unknown, with a column a tag."
        )
    return labels.astype(float).reshape(n_bags, -1)


def check_groups(groups: ArrayLike | None, n_bags: int) -> np.ndarray:
    """Groups as integers. Without groups, each bag is its own."""
    if groups is None:
        return np.arange(n_bags)
    if np.shape(groups) != (n_bags,):
        raise InputError(
            f"groups has shape {np.shape(groups)} for {n_bags} bags. Give one group for each bag."
        )
    numbers: dict[object, int] = {}
    return np.array([numbers.setdefault(group, len(numbers)) for group in np.asarray(groups).tolist()])


def check_blocks(blocks: dict[str, slice] | None, n_features: int) -> dict[str, slice]:
    """Without blocks, all columns are one."""
    for name, block in (blocks or {}).items():
        if not isinstance(block, slice) or not range(n_features)[block] or (block.stop or 0) > n_features:
            raise InputError(f"Block {name!r} is {block!r}. Give a slice of the bags' {n_features} columns.")
    return dict(blocks or {"features": slice(None)})


def check_setting(name: str, value: object, valid: bool, wanted: str) -> None:
    if not valid:
        raise InputError(f"{name} is {value!r}. Give {wanted}.")


def check_count(name: str, value: object) -> None:
    check_setting(name, value, isinstance(value, Integral) and int(value) >= 1, "a whole number, 1 or more")


def check_seed(seed: object) -> int:
    if not isinstance(seed, Integral) or not 0 <= int(seed) < 2**32:
        raise InputError(f"The seed is {seed!r}. Give a whole number from 0 to {2**32 - 1}.")
    return int(seed)
