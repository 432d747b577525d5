"""An evaluation as text for a terminal, as one JSON object, or as a self-contained page without scripts."""

from base64 import b64encode
from dataclasses import asdict, is_dataclass
from math import isnan
from pathlib import Path
from typing import Any

import numpy as np

from vidtag.errors import VidtagError
from vidtag.evaluation.results import Estimate, Evaluation, TagEstimate
from vidtag.measures import MEASURES, calibration
from vidtag.text import aligned, clock, count, json_line, printable

_MOST_SUSPECTS = 10


def render(evaluation: Evaluation, format: str) -> str:
    """The whole text in one of `FORMATS`, fit to be saved as UTF-8."""
    if format not in FORMATS:
        raise VidtagError(f"Unknown format {format!r}. Choose from {', '.join(FORMATS)}.")
    return FORMATS[format](evaluation)


def _by_trust(evaluation: Evaluation) -> list[int]:
    """The columns of the tags, the most trusted first."""
    return sorted(range(len(evaluation.tags)), key=lambda column: -evaluation.best.tags[column].trust.rank)


def _figure(value: float, digits: int = 2) -> str:
    return "-" if isnan(value) else f"{value:.{digits}f}"


def _error(estimate: Estimate) -> str:
    """Rounded up, since no error is 0."""
    return "" if isnan(estimate.spread) else f"±{np.ceil(estimate.spread * 1000) / 1000:.3f}"


def _range(tag: TagEstimate) -> str:
    return "" if isnan(tag.ap) else f"({tag.ap_low:.2f}-{tag.ap_high:.2f})"


def _suspect_lines(evaluation: Evaluation) -> list[str]:
    if not evaluation.suspects:
        return []
    lines = [f"Labels to recheck (by {evaluation.best.learner}, with its probabilities):"]
    for suspect in evaluation.suspects[:_MOST_SUSPECTS]:
        doubts = []
        for doubt in suspect.doubts:
            when = f" at {clock(doubt.time)}" if doubt.kind == "missing" else ""
            doubts.append(f"{doubt.tag} may be {doubt.kind} ({doubt.probability:.2f}{when})")
        lines.append(f"  {suspect.path}: {'; '.join(doubts)}")
    if (more := len(evaluation.suspects) - _MOST_SUSPECTS) > 0:
        lines.append(f"  and {more} more; --format json lists all")
    return lines


def _table(evaluation: Evaluation) -> str:
    best, results = evaluation.best, evaluation.results
    tags = [["tag", "trust", "examples", "precision", "recall", "AP (95% range)", "what would help"]]
    compared = [["AP of each tag", *(result.learner for result in results)]]
    for column in _by_trust(evaluation):
        tag, aps = best.tags[column], [result.tags[column] for result in results]
        figures = [str(tag.examples), _figure(tag.precision), _figure(tag.recall)]
        tags.append(
            [tag.tag, tag.trust.words, *figures, f"{_figure(tag.ap)} {_range(tag)}", tag.trust.advice]
        )
        compared.append([tag.tag, *(f"{_figure(each.ap)} {_range(each)}" for each in aps)])

    overall = [["± standard error", *(result.learner for result in results)]]
    for name, heading in MEASURES.items():
        estimates = (result.measures[name] for result in results)
        overall.append([heading, *(f"{_figure(each.mean, 3)} {_error(each)}" for each in estimates)])
    failed = [f"  {path}: {why}" for path, why in evaluation.failed]
    sections = [
        [evaluation.method],
        _suspect_lines(evaluation),
        aligned(tags, figures=(2, 3, 4)),
        aligned(compared) if len(results) > 1 else [],
        aligned(overall),
        ["Could not be read:", *failed] if failed else [],
    ]
    return "\n".join("".join(f"{printable(line)}\n" for line in section) for section in sections if section)


def _json(evaluation: Evaluation) -> str:
    def tag(figures: TagEstimate) -> dict[str, Any]:
        trust = figures.trust
        return asdict(figures) | {"trust": trust.words, "summary": trust.sentence, "advice": trust.advice}

    document = {
        "method": evaluation.method,
        "folds": evaluation.folds,
        "features": "+".join(evaluation.features),
        "videos": len(set(evaluation.paths)),
        "tags": evaluation.tags,
        "results": [
            {"learner": result.learner, "measures": result.measures, "tags": list(map(tag, result.tags))}
            for result in evaluation.results
        ],
        "best": evaluation.best.learner,
        "suspects": evaluation.suspects,
        "critical": [{"tag": name, "keyframes": found} for name, found in evaluation.critical.items()],
        "notes": evaluation.notes,
        "failed": [{"path": path, "message": message} for path, message in evaluation.failed],
    }
    return json_line(_plain(document)) + "\n"


def _plain(value: Any) -> Any:
    """Data as JSON holds it: no pictures, and null for a figure that is not defined."""
    value = vars(value) if is_dataclass(value) else value
    if isinstance(value, dict):
        return {name: _plain(item) for name, item in value.items() if not isinstance(item, bytes)}
    if isinstance(value, list):
        return list(map(_plain, value))
    if isinstance(value, float) and isnan(value):
        return None
    return str(value) if isinstance(value, Path) else value


def _page(evaluation: Evaluation) -> str:
    from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
    from markupsafe import Markup

    environment = Environment(
        loader=ChoiceLoader([PackageLoader("vidtag.evaluation"), PackageLoader("vidtag.export")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        finalize=lambda value: value if isinstance(value, Markup) else printable(str(value)),
    )
    environment.filters |= {"figure": _figure, "error": _error, "range": _range, "clock": clock}
    environment.filters["base64"] = lambda data: b64encode(data).decode()
    return environment.get_template("report.html").render(
        vars(evaluation),
        by_trust=_by_trust(evaluation),
        headings=MEASURES,
        count=count,
        calibration=calibration,
        precision_recall=precision_recall,
    )


def precision_recall(labels: np.ndarray, scores: np.ndarray) -> list[tuple[float, float]]:
    """Corners (recall, precision) of the staircase whose area is the AP, thinned to what a plot can show."""
    from sklearn.metrics import precision_recall_curve

    precision, recall, _ = precision_recall_curve(labels, scores)
    # Thresholds rise along these arrays; a step is where the next threshold loses an example.
    steps = np.flatnonzero(np.diff(recall.round(2)))[::-1]
    ends = recall[steps].tolist()
    stairs = zip([0.0, *ends], ends, precision[steps].tolist(), strict=False)
    return [(x, height) for start, end, height in stairs for x in (start, end)]


FORMATS = {"table": _table, "json": _json, "html": _page}
