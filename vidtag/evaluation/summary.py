"""From predictions to the figures of an evaluation."""

import numpy as np

from vidtag.evaluation.predictions import Predictions, suspects
from vidtag.evaluation.results import Estimate, Evaluation, LearnerResult, TagEstimate
from vidtag.evaluation.spread import bootstrap, spreads
from vidtag.jobs.dataset import Dataset
from vidtag.measures import measures, tag_figures


def summarise(
    tested: Dataset,
    found: dict[str, Predictions],
    folds: list[np.ndarray],
    seed: int,
    method: str,
    notes: list[str],
) -> Evaluation:
    """`found` is by learner, and `folds` holds the rows of `tested` that each fold scored."""
    if len(folds) > 1:
        samples, over = np.array([np.bincount(rows, minlength=len(tested.Y)) for rows in folds]), "folds"
    else:
        samples, over = bootstrap(tested.groups, seed), "bootstrap samples"
    results = [_result(learner, tested, each, samples) for learner, each in found.items()]
    best = max(results, key=lambda result: result.measures["mAP"].mean)
    return Evaluation(
        method=f"{method}. Features: {'+'.join(tested.features.names)}. ± is the standard deviation over {over}.",
        folds=len(folds),
        features=tested.features.names,
        tags=tested.tags,
        paths=tested.paths,
        Y=tested.Y,
        results=results,
        best=best,
        suspects=suspects(tested, found[best.learner]),
        notes=list(notes),
        failed=tested.failed,
    )


def _result(learner: str, tested: Dataset, found: Predictions, samples: np.ndarray) -> LearnerResult:
    # AP is taken over all folds at once: in a fold with one example of a tag, even guessing scores well.
    outcome = tested.Y, found.proba, found.chosen
    spread, ap_spreads = spreads(*outcome, samples)
    tags = zip(tag_figures(tested.tags, *outcome), ap_spreads, strict=True)
    return LearnerResult(
        learner,
        {name: Estimate(mean, spread[name]) for name, mean in measures(*outcome).items()},
        [TagEstimate(**vars(figures), ap_spread=ap_spread) for figures, ap_spread in tags],
        found.proba,
    )
