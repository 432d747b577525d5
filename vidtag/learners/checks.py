"""Check what a caller hands to a learner."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from vidtag.errors import VidtagError


class InputError(VidtagError, ValueError):
    """Bad arrays or settings. Also a `ValueError`, as users of scikit-learn expect."""


def check_bags(bags: Sequence[ArrayLike], n_features: int | None = None) -> list[np.ndarray]:
    """The bags as (n_i, d) arrays of finite numbers, copied only where they are not arrays yet."""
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


def check_labels(Y: ArrayLike, n_bags: int) -> np.ndarray:
    """Y as a (bags, tags) bool array. A 1-D Y is one tag."""
    try:
        labels = np.asarray(Y)
    except ValueError as error:
        raise InputError("Y has rows of different lengths. Give a (bags, tags) array of 0 and 1.") from error
    if labels.ndim not in (1, 2) or len(labels) != n_bags or labels.size == 0:
        raise InputError(
            f"Y has shape {labels.shape} for {n_bags} bags. Give a row for each bag and a column for each tag."
        )
    wrong = (labels != 0) & (labels != 1)
    if wrong.any():
        raise InputError(
            f"Y holds {labels[wrong].tolist()[0]!r}. Give 0 and 1 only, with a column for each tag."
        )
    return labels.astype(bool).reshape(n_bags, -1)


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
