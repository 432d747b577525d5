"""An evaluation for a person at a terminal."""

from vidtag.evaluation.results import Evaluation
from vidtag.evaluation.text import figure, with_spread
from vidtag.measures import MEASURES
from vidtag.text import aligned, clock, printable

MOST_SUSPECTS = 10


def render(evaluation: Evaluation) -> str:
    sections = [[evaluation.method], _measures(evaluation), _tags(evaluation)]
    if evaluation.suspects:
        sections.append(_suspects(evaluation))
    if evaluation.failed:
        sections.append(["Could not be read:", *(f"  {path}: {why}" for path, why in evaluation.failed)])
    return "\n".join("".join(f"{printable(line)}\n" for line in section) for section in sections)


def _measures(evaluation: Evaluation) -> list[str]:
    rows = [["learner", *MEASURES.values()]]
    for result in evaluation.results:
        estimates = (result.measures[name] for name in MEASURES)
        rows.append([result.learner, *(with_spread(each.mean, each.spread) for each in estimates)])
    return aligned(rows)


def _tags(evaluation: Evaluation) -> list[str]:
    if len(evaluation.results) == 1:
        rows = [["tag", "examples", "precision", "recall", "AP"]]
        for tag in evaluation.best.tags:
            figures = [figure(tag.precision), figure(tag.recall), with_spread(tag.ap, tag.ap_spread)]
            rows.append([tag.tag, str(tag.examples), *figures])
    else:
        rows = [["AP of each tag", "examples", *(result.learner for result in evaluation.results)]]
        for tags in zip(*(result.tags for result in evaluation.results), strict=True):
            rows.append([tags[0].tag, str(tags[0].examples), *(with_spread(t.ap, t.ap_spread) for t in tags)])
    return aligned(rows)


def _suspects(evaluation: Evaluation) -> list[str]:
    lines = [f"Labels to check (by {evaluation.best.learner}, with its probabilities):"]
    for suspect in evaluation.suspects[:MOST_SUSPECTS]:
        doubts = (
            f"{doubt.tag} may be {doubt.kind} ({doubt.probability:.2f}"
            + (f" at {clock(doubt.time)})" if doubt.kind == "missing" else ")")
            for doubt in suspect.doubts
        )
        lines.append(f"  {suspect.path}: {'; '.join(doubts)}")
    if (more := len(evaluation.suspects) - MOST_SUSPECTS) > 0:
        lines.append(f"  and {more} more; --format json lists all")
    return lines
