"""The systems that are compared, and what they answer on a task: their own scores, with no calibration."""

from dataclasses import dataclass, replace

import numpy as np
from tasks import Task, by_frame_tags

from vidtag.decision.folds import make_folds
from vidtag.learners import MC2B, NAMES, Learner, RelaxedMIL, create
from vidtag.learners.cross_fitting import TrainingSet
from vidtag.scoring import Scorer
from vidtag.scoring.networks import top_mean

LEARNERS = {name: create(name) for name in NAMES} | {
    "relaxed-mil, linear": RelaxedMIL(hidden_units=0),
    "mc2b, plain distance": MC2B(contrast=False),
    "c2b, plain distance": MC2B(None, contrast=False),
    "s-c2b, plain distance": MC2B(None, squared=True, contrast=False),
    "mc2b, rank 4": MC2B(rank=4),
    "mc2b, rank 16": MC2B(rank=16),
    "mc2b, proximal": MC2B("proximal"),
    "mc2b, Algorithm 1": MC2B("algorithm1"),
}
INNER_FOLDS = 5
TSVM_ROUNDS = 2
GUESSES = 20


@dataclass(frozen=True, eq=False)
class Answer:
    scores: np.ndarray
    """(test bags, tags)"""
    thresholds: np.ndarray | float = np.inf


def fit(learner: Learner, task: Task, validate: bool) -> tuple[Scorer, np.ndarray]:
    """The scorer, and held-out scores of the training bags, which are NaN unless `validate`."""
    train = task.train
    folds = make_folds(train.Y == 1, train.groups, INNER_FOLDS, 0) if validate else []
    scorer, held_out = learner.cross_fit(train.bags, train.Y, train.groups, folds, embedding=task.embedding)
    return scorer, np.array([video for video, _ in held_out])


def rank(learner: Learner, task: Task) -> Answer:
    """Scores alone, which need folds only to choose among settings."""
    return Answer(_videos(fit(learner, task, len(learner.settings()) > 1)[0], task))


def decide(system: str, task: Task, by_frame: bool = False) -> Answer:
    """Scores, and for each tag the threshold that makes the fewest mistakes on the training videos.

    `by_frame` gives the frames' own tags to a system that scores a video by the mean of its frames.
    """
    given = with_frame_tags(task) if by_frame else task
    scorer, held_out = fit(LEARNERS["svm" if system == "tsvm" else system], given, True)
    if by_frame:
        frames = np.split(held_out.repeat(given.train.sizes, axis=0), task.train.sizes.cumsum()[:-1])
        held_out = np.array([video.mean(axis=0) for video in frames])
    if system == "tsvm":
        scorer = self_train(scorer, given)
    thresholds = list(map(best_threshold, held_out.T, task.train.Y.T, strict=True))
    return Answer(_videos(scorer, task), np.array(thresholds))


def chance(task: Task, rng: np.random.Generator) -> list[Answer]:
    """Random scores, many times over. A tag is given to every video if most in training had it."""
    thresholds = np.where(task.train.Y.mean(axis=0) > 0.5, -np.inf, np.inf)
    return [Answer(rng.random(task.test.Y.shape), thresholds) for _ in range(GUESSES)]


def pooled_as_relaxed(learner: Learner, task: Task, alpha: float) -> Answer:
    """However the learner was trained, a test video scores the mean of its best fraction α of keyframes."""
    scorer, _ = fit(learner, task, False)
    alphas = np.full(task.train.Y.shape[1], alpha)
    return Answer(np.array([top_mean(scorer.instances(bag), alphas) for bag in task.test.bags]))


def with_frame_tags(task: Task, *, relevant_only: bool = False) -> Task:
    """Train on the frames' own tags. `relevant_only` leaves out a tagged video's frames without the tag."""
    assert task.frame_tags is not None
    frames = by_frame_tags(replace(task.train, groups=np.arange(len(task.train.bags))), task.frame_tags)
    Y = np.where(relevant_only & (task.train.Y[frames.groups] > frames.Y), np.nan, frames.Y)
    return replace(task, train=TrainingSet(frames.bags, Y, task.train.groups[frames.groups]))


def self_train(scorer: Scorer, task: Task) -> Scorer:
    """TSVM: for each tag, label the test frames that score highest, and train again with them.

    The share that is labelled positive is fixed at the tag's share of the training frames. Guessed labels
    cannot choose C, so it is the SVM's first.
    """
    train, test = task.train, task.test
    shares = np.average(train.Y, axis=0, weights=train.sizes)
    unseen = replace(test, groups=test.groups + train.groups.max() + 1)
    for _ in range(TSVM_ROUNDS):
        scores = scorer.instances(np.concatenate(test.bags))
        labels = scores > np.quantile(scores, 1 - shares, axis=0).diagonal()
        guessed = by_frame_tags(unseen, np.split(labels, test.sizes.cumsum()[:-1]))
        both = TrainingSet(
            train.bags + guessed.bags, np.r_[train.Y, guessed.Y], np.r_[train.groups, guessed.groups]
        )
        scorer, _ = fit(LEARNERS["svm"], replace(task, train=both), False)
    return scorer


def best_threshold(scores: np.ndarray, labels: np.ndarray) -> float:
    """The middle one of the cuts with the fewest mistakes."""
    scores, labels = scores[~np.isnan(scores)], labels[~np.isnan(scores)]
    values = np.unique(scores)
    cuts = np.r_[-np.inf, (values[1:] + values[:-1]) / 2, np.inf]
    mistakes = ((scores >= cuts[:, None]) != labels).sum(axis=1)
    best = cuts[mistakes == mistakes.min()]
    return best[len(best) // 2]


def _videos(scorer: Scorer, task: Task) -> np.ndarray:
    return np.array([scorer.score(bag)[0] for bag in task.test.bags])
