"""What models say about videos they are tested on, and where that contradicts the labels."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from vidtag.evaluation.results import Doubt, Suspect
from vidtag.jobs.dataset import Dataset
from vidtag.model import Model
from vidtag.text import tag_key


@dataclass(frozen=True, eq=False)
class Predictions:
    """Each is (videos, tags)."""

    proba: np.ndarray
    chosen: np.ndarray
    keyframe: np.ndarray
    """Index of the keyframe that looks most like the tag."""


def predict(tested: Dataset, models: Iterable[tuple[Model, Iterable[int]]]) -> Predictions:
    """Let each model tag its rows of `tested`. Every model must know all the tags of `tested`."""
    shape = tested.Y.shape
    found = Predictions(np.full(shape, np.nan), np.zeros(shape, bool), np.zeros(shape, int))
    for model, rows in models:
        column_of = {tag_key(tag): column for column, tag in enumerate(model.tags)}
        columns = [column_of[tag_key(tag)] for tag in tested.tags]
        for row in rows:
            prediction = model.predict(tested.bags[row])
            found.proba[row] = prediction.scores[columns]
            found.chosen[row] = prediction.chosen[columns]
            found.keyframe[row] = prediction.keyframes.argmax(axis=0)[columns]
    return found


def suspects(tested: Dataset, found: Predictions) -> list[Suspect]:
    """Videos with a label that was both decided against and thought less likely than not.

    The least likely set of such labels comes first, so a tag swapped for another outranks one slip.
    """
    likelihood = np.where(tested.Y, found.proba, 1 - found.proba)
    doubted = (found.chosen != tested.Y) & (likelihood < 0.5)
    order = np.argsort(np.prod(likelihood, axis=1, where=doubted), kind="stable")
    listed = []
    for row in order[doubted[order].any(axis=1)]:
        bag, labels = tested.bags[row], tested.Y[row]
        doubts = [
            Doubt(
                tested.tags[column],
                "wrong" if labels[column] else "missing",
                float(found.proba[row, column]),
                float(bag.keyframes.times[found.keyframe[row, column]]),
                bag.thumbnails[found.keyframe[row, column]],
            )
            for column in sorted(np.flatnonzero(doubted[row]), key=likelihood[row].__getitem__)
        ]
        listed.append(Suspect(tested.paths[row], [tested.tags[i] for i in np.flatnonzero(labels)], doubts))
    return listed
