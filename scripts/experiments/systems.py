"""The systems that are compared, and what they answer on a task."""

from dataclasses import dataclass, replace

import numpy as np
from sklearn.base import clone
from tasks import Task, by_frame_tags

from vidtag.learners import MC2B, NAMES, Learner, RelaxedMIL, create
from vidtag.learners.folds import TrainingSet

LEARNERS = {name: create(name) for name in NAMES} | {
    "mc2b, proximal": MC2B("proximal"),
    "mc2b, Algorithm 1": MC2B("algorithm1"),
    "relaxed-mil, 5 hidden units": RelaxedMIL(hidden_units=5),
}
TSVM_ROUNDS = 2


@dataclass(frozen=True)
class Answer:
    proba: np.ndarray
    chosen: np.ndarray
    inner_error: float
    """The Brier score by cross-validation inside the training part."""


def answer(learner: Learner, task: Task) -> Answer:
    return _answer(_fit(learner, task), task)


def answer_tsvm(task: Task) -> Answer:
    """Self-training: for each tag, label the test frames that score highest, and train again with them.

    The share that is labelled positive is fixed at the tag's share of the training frames.
    """
    train, test = task.train, task.test
    shares = np.average(train.Y, axis=0, weights=[len(bag) for bag in train.bags])
    unseen = replace(test, groups=test.groups + train.groups.max() + 1)
    fitted = _fit(LEARNERS["svm"], task)
    for _ in range(TSVM_ROUNDS):
        scores = fitted.predict_keyframe_proba(test.bags)
        cuts = np.quantile(np.concatenate(scores), 1 - shares, axis=0).diagonal()
        guessed = by_frame_tags(unseen, [frames > cuts for frames in scores])
        both = TrainingSet(
            train.bags + guessed.bags, np.r_[train.Y, guessed.Y], np.r_[train.groups, guessed.groups]
        )
        task = replace(task, train=both)
        fitted = _fit(LEARNERS["svm"], task)
    # Guessed labels would flatter its cross-validation, so it is never picked.
    return replace(_answer(fitted, task), inner_error=np.inf)


def pick(answers: list[Answer], count: int) -> Answer:
    """The mean of the `count` systems that did best inside the training part."""
    best = sorted(answers, key=lambda each: each.inner_error)[:count]
    proba, votes = np.mean([(each.proba, each.chosen) for each in best], axis=0)
    return Answer(proba, votes > 0.5, best[0].inner_error)


def _fit(learner: Learner, task: Task) -> Learner:
    return clone(learner).fit(task.train.bags, task.train.Y, groups=task.train.groups, blocks=task.blocks)


def _answer(fitted: Learner, task: Task) -> Answer:
    proba = fitted.predict_proba(task.test.bags)
    error = np.nanmean((fitted.held_out_proba_ - task.train.Y) ** 2)
    return Answer(proba, proba >= fitted.thresholds_, float(error))
