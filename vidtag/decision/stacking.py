"""Fit a `Stack` to held-out scores: stacked generalisation (Wolpert), with priors for few examples."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np
from scipy.optimize import Bounds, minimize
from scipy.special import expit

from vidtag.decision.folds import weights_of
from vidtag.decision.predictor import Linear, Stack
from vidtag.decision.rivals import SparseRivals, find_rivals


class Kind(IntEnum):
    """What a column of evidence is."""

    MAIN = 0
    """A learner's score on an encoder's pictures or, with none, on any track."""
    EXTRA = 1
    """A learner's score on another track, which starts with no weight."""
    NAME = 2
    LIKENESS = 3
    CONTRAST = 4
    """The name against the other concepts. It serves only to doubt strangers."""


PRIOR_WEIGHTS = np.array([1.2, 0.0, 0.7, 0.3, 0.0])
"""By `Kind`. A name is in log odds already; the other scores are in standard deviations."""
SHARED_SPREAD = 0.5
"""How far a weight that the tags share may be from its prior."""
BIAS_SPREAD = 1.5
"""The same for the bias, which also has to follow how common the tags are."""
OWN_SPREAD = 0.12
"""How far a tag's own usually is from the shared one. The prior is Cauchy's, so a few may be far."""
WIDEST_GAP = 8
"""In standard deviations. More is due to near copies among the examples."""
CONTRAST_WEIGHT = 4
"""A near miss resembles the examples, but matches another concept better than the name."""
ENOUGH_KINDS = 4.25
"""With so many kinds of counter-example, doubt begins halfway between strangers and a tag's examples."""


@dataclass(frozen=True)
class _Classes:
    """The scores of videos with and without each tag, as two normal distributions. Each is (kinds, tags)."""

    without: np.ndarray
    gap: np.ndarray
    spread: np.ndarray


def fit_stack(
    evidence: Sequence[np.ndarray],
    Y: np.ndarray,
    groups: np.ndarray,
    kinds: np.ndarray,
    tested: np.ndarray,
    *,
    rough: bool = False,
) -> Stack:
    """Find the weights of greatest posterior probability, through rivalry and pooling.

    Args:
        evidence: For each video (1 + moments, kinds, tags), NaN where a track is missing.
        Y: (videos, tags) 1, 0 or NaN.
        groups: (videos,) equal for related videos.
        kinds: The `Kind` of each column of evidence.
        tested: (tags,) bool. The other tags' scores were not held out, so only their names are tested.
        rough: Stop early. That will do for a fold, but would let an encoder's rounding move a model's scores.
    """
    # For a tag that nobody denied, the other videos stand in as its background. No learner sees them so.
    undenied = (Y == 1).any(axis=0) & ~(Y == 0).any(axis=0)
    Y, tested = np.where(np.isnan(Y) & undenied, 0, Y), tested | (undenied & ((Y == 1).sum(axis=0) > 1))
    whole = np.array([rows[0] for rows in evidence], float)
    classes, is_name = _classes(whole, Y), (kinds == Kind.NAME)[:, None]
    # Scores are centred between the classes. A name is only lifted, so that its examples reach even odds.
    midway = classes.without + classes.gap.mean(axis=1, keepdims=True) / 2
    centre = np.where(is_name, np.minimum(classes.without + classes.gap, 0), midway)
    scale = np.where(is_name, 1, classes.spread)
    rows = np.concatenate(evidence)
    rows = ((np.where(np.isnan(rows), classes.without, rows) - centre) / scale).astype(np.float32)
    rows *= is_name | tested
    sizes = np.array([len(each) for each in evidence])

    # A tag with no example is left to its name.
    n_kinds, taught = len(kinds), (Y == 1).any(axis=0)
    prior = np.append(PRIOR_WEIGHTS[kinds], 0)[:, None]
    variances = np.append(np.full(n_kinds, SHARED_SPREAD), BIAS_SPREAD)[:, None] ** 2
    start = np.where(taught, prior, np.append(is_name, 0)[:, None])
    if not is_name.any():  # Laplace's rule of succession
        start[-1] = np.where(taught, 0, -np.log((Y == 0).sum(axis=0) + 1))
    counts = (~np.isnan(Y) & taught) * weights_of(groups)
    stiffness = _design_effect(counts * (Y == 1), groups)
    labels, (rivals, lift) = np.nan_to_num(Y), find_rivals(Y)
    stack = Stack(Linear(start[:-1], start[-1]), classes.without.astype(np.float32), rivals, lift)
    sparse = replace(stack, rivals=SparseRivals(rivals) if len(rivals) > 100 else rivals.astype(np.float32))

    def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
        shared, own = np.hsplit(flat.reshape(n_kinds + 1, -1), [1])
        logits = Linear(own[:-1].astype(np.float32), own[-1].astype(np.float32))(rows)
        odds, against, lost = sparse.rivalry(logits)
        videos, shares = sparse.pool(logits - lost, sizes)
        videos = videos.astype(float)
        loss = np.sum(counts * (np.logaddexp(0, videos) - labels * videos))
        slopes = shares * (counts * (expit(videos) - labels)).astype(np.float32).repeat(sizes, axis=0)
        slopes += odds * ((slopes * (lift / (1 + lift * against) - 1 / (1 + against))) @ sparse.rivals)
        gradient = np.vstack([np.einsum("nt,nkt->kt", slopes, rows), slopes.sum(axis=0)])

        offsets = (own - shared) * taught
        pull = 2 * stiffness * offsets / (OWN_SPREAD**2 + offsets**2)
        loss += np.sum(stiffness * np.log1p((offsets / OWN_SPREAD) ** 2))
        loss += np.sum((shared - prior) ** 2 / variances) / 2
        shared_gradient = (shared - prior) / variances - pull.sum(axis=1, keepdims=True)
        return loss, np.hstack([shared_gradient, (gradient + pull) * taught]).ravel()

    first = np.hstack([prior, start])
    lowest, highest = np.zeros_like(first), np.full_like(first, np.inf)
    lowest[-1] = -np.inf  # the bias
    highest[:-1][kinds == Kind.CONTRAST] = 0
    bounds = Bounds(lowest.ravel(), highest.ravel())
    found = minimize(
        objective,
        first.ravel(),
        jac=True,
        method="L-BFGS-B",
        bounds=bounds,
        options={"ftol": 1e-4, "maxiter": 40} if rough else {"ftol": 1e-6, "maxiter": 100},
    )
    own = found.x.reshape(first.shape)[:, 1:]
    # The better a tag's name has proved, the less it leans on scores that could not be tested.
    trust = np.where(is_name | tested, 1, (1 + np.sum(own[:-1], axis=0, where=is_name)) ** -2)
    weights = trust * own[:-1] / scale
    odds = Linear(weights, own[-1] - (weights * centre).sum(axis=0))
    leads = weights * classes.gap
    pictorial = 1 - leads[kinds == Kind.EXTRA].sum(axis=0) / (leads.sum(axis=0) + 1e-9)
    return replace(stack, odds=odds, novelty=_novelty(whole, Y, classes, kinds, pictorial))


def _design_effect(examples: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """(tags,) stiffens a tag's prior, so that one scene cannot set it apart from the others."""
    by_group: np.ndarray = np.zeros(examples.shape)
    np.add.at(by_group, np.unique(groups, return_inverse=True)[1], examples)
    return (by_group.sum(axis=0) + 1e-9) / (np.minimum(by_group, 1).sum(axis=0) + 1e-9)


def _classes(whole: np.ndarray, Y: np.ndarray) -> _Classes:
    """The spread is pooled over the tags. With no counter-example, their mean is taken to be 0."""
    positive, negative = (side[:, None] & ~np.isnan(whole) for side in (Y == 1, Y == 0))
    without = _mean(whole, negative, 0)
    own, examples = _mean(whole - without, positive, 0), positive.sum(axis=0)
    usual = _mean(own, examples > 0, 1)[:, None]
    gap = np.maximum((examples * own + usual) / (examples + 1), 0)  # as if with one more, typical example
    squares = (whole - without - positive * gap) ** 2
    spread = np.sqrt(_mean(squares, positive | negative, (0, 2)))[:, None]
    return _Classes(without, gap, np.maximum(np.maximum(spread, gap / WIDEST_GAP), 1e-6))


def _novelty(
    whole: np.ndarray, Y: np.ndarray, classes: _Classes, kinds: np.ndarray, pictorial: np.ndarray
) -> Linear | None:
    """Doubt a tag for pictures that are clearly less like its examples than its held-out examples are.

    A learner only tells its tags apart, and would give an unrelated video the least unlikely one. The doubt
    grows as the log likelihood ratio of strangers and examples does, so it vanishes for a tag that pictures
    do not show. It begins later the more kinds of counter-example there were, and the nearer they came.
    `pictorial` is the share of each tag's evidence that comes from pictures and its name.
    """
    positive, negative, is_likeness = Y == 1, Y == 0, (kinds == Kind.LIKENESS)[:, None]
    used = is_likeness | ((kinds == Kind.CONTRAST)[:, None] & negative.any(axis=0))
    if not used.any():
        return None
    nearness = np.maximum(classes.without, 0) * is_likeness  # a stranger's likeness is 0
    strangers, gaps, examples = classes.without - nearness, classes.gap + nearness, positive.sum(axis=0)
    gaps = (gaps + _mean(gaps, (examples > 0)[None], 1)[:, None]) / 2
    # A naive Bayes discriminant, in standard deviations.
    weights = used * np.where(is_likeness, 1, CONTRAST_WEIGHT) * gaps / classes.spread**2
    weights /= np.maximum(np.linalg.norm(weights * classes.spread, axis=0), 1e-9)
    scores = np.einsum("nkt,kt->nt", np.nan_to_num(whole - strangers), weights)
    gap, near = ((weights * each).sum(axis=0) * (examples > 1) for each in (gaps, nearness))
    slope = pictorial**2 * np.clip(_mean(scores, positive, 0) - near, 0, gap)

    other_tags = (positive.T.astype(np.float32) @ negative > 0).sum(axis=0)
    kinds_seen = np.maximum(other_tags + negative[~positive.any(axis=1)].sum(axis=0), 2)
    bar = np.minimum(gap / 2 + 2 * np.log(ENOUGH_KINDS / kinds_seen), gap) - near**2 / np.maximum(gap, 1e-9)
    return Linear(-slope * weights, slope * (bar + (weights * strangers).sum(axis=0)))


def _mean(values: np.ndarray, where: np.ndarray, axis: int | tuple[int, ...]) -> np.ndarray:
    """0 where there is nothing to average."""
    return np.sum(values, axis, where=where) / np.maximum(where.sum(axis), 1)
