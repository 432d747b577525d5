"""From probabilities to chosen tags, and the thresholds that a user asks for.

A blank tag comes last. It is chosen when no other is, so its threshold is only for show.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real

import numpy as np

from vidtag.errors import VidtagError
from vidtag.text import quoted, some, tag_key


@dataclass(frozen=True, eq=False)
class HeldOut:
    """The cross-validated probabilities of the training examples: whole videos, and labelled stretches."""

    probabilities: np.ndarray
    """(examples, tags), NaN where nothing could be held out."""
    labels: np.ndarray
    """(examples, tags) 1, 0 or NaN."""
    videos: np.ndarray
    """(examples,) the number of the training video that each comes from."""


def with_blank(scores: np.ndarray, blank: str | None) -> np.ndarray:
    """(..., tags) probabilities, followed by that of the blank tag if there is one."""
    return np.concatenate([scores, 1 - np.fmax.reduce(scores, -1, keepdims=True)], -1) if blank else scores


def chosen(scores: np.ndarray, thresholds: Mapping[str, float], blank: str | None) -> np.ndarray:
    """(..., tags) bool, from the probabilities of all tags."""
    reached = scores >= np.fromiter(thresholds.values(), float)
    if blank:
        reached[..., -1] = ~reached[..., :-1].any(axis=-1)
    return reached


def completed(thresholds: Mapping[str, float], blank: str | None) -> dict[str, float]:
    """Add the blank tag's threshold: the probability above which no other tag can be chosen."""
    others = {tag: value for tag, value in thresholds.items() if tag != blank}
    return others | ({blank: 1 - min(others.values())} if blank else {})


def given(threshold: float | Mapping[str, float], tags: Sequence[str], blank: str | None) -> dict[str, float]:
    """A user's threshold for all `tags`, or for some in any letter case, checked."""
    spelled = {tag_key(tag): tag for tag in tags}
    thresholds: dict[str, float] = {}
    asked = threshold if isinstance(threshold, Mapping) else dict.fromkeys(tags, threshold)
    for tag, value in asked.items():
        if blank and tag_key(tag) == tag_key(blank):
            raise VidtagError(f"{quoted(tag)} has no threshold: it is given when no other tag is.")
        if tag_key(tag) not in spelled:
            raise VidtagError(f"There is no tag {quoted(tag)} among {some(tags, 20, quoted)}.")
        if not (isinstance(value, Real) and 0 <= float(value) <= 1):
            raise VidtagError(f"A threshold is a number from 0 to 1, not {value!r}.")
        thresholds[spelled[tag_key(tag)]] = float(value)
    return thresholds


def for_recall(recall: float, tags: Sequence[str], held: HeldOut | None) -> dict[str, float]:
    """The thresholds that this share of each tag's new examples will reach.

    A new example falls below the k-th lowest of n held-out ones k times in n + 1. A tag with no held-out
    example uses those of all tags.
    """
    if not (isinstance(recall, Real) and 0 < recall <= 1):
        raise VidtagError(f"The recall is a number above 0 and up to 1, such as 0.95, not {recall!r}.")
    columns = np.where(held.labels == 1, held.probabilities, np.nan).T[: len(tags)] if held else []
    examples = [column[~np.isnan(column)] for column in columns]
    if not sum(map(len, examples)):
        raise VidtagError(
            "A recall needs the held-out scores of a model trained on two or more examples a tag, "
            "and this one has none. Train it (again), or give a threshold."
        )
    pooled, thresholds = np.concatenate(examples), {}
    for tag, own in zip(tags, examples, strict=True):
        scores = np.sort(own if len(own) else pooled)
        rank = min(round((1 - recall) * (len(scores) + 1), 9), len(scores))
        # With too few examples to promise so much, go below the lowest of them.
        thresholds[tag] = float(scores[int(rank) - 1] if rank >= 1 else scores[0] * rank)
    return thresholds
