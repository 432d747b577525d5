"""An evaluation as one JSON object, in which a figure that is not defined is null."""

from dataclasses import asdict
from math import isnan
from typing import Any

from vidtag.evaluation.results import Evaluation
from vidtag.text import json_line


def render(evaluation: Evaluation) -> str:
    document = {
        "method": evaluation.method,
        "folds": evaluation.folds,
        "features": "+".join(evaluation.features),
        "videos": len(evaluation.paths),
        "tags": evaluation.tags,
        "results": [
            {
                "learner": result.learner,
                "measures": {name: _fields(estimate) for name, estimate in result.measures.items()},
                "tags": [_fields(tag) for tag in result.tags],
            }
            for result in evaluation.results
        ],
        "best": evaluation.best.learner,
        "suspects": [
            {
                "path": str(video.path),
                "tags": video.tags,
                "doubts": [_fields(doubt) for doubt in video.doubts],
            }
            for video in evaluation.suspects
        ],
        "notes": evaluation.notes,
        "failed": [{"path": str(path), "message": message} for path, message in evaluation.failed],
    }
    return json_line(document) + "\n"


def _fields(record: Any) -> dict[str, object]:
    return {
        name: None if isinstance(value, float) and isnan(value) else value
        for name, value in asdict(record).items()
        if name != "thumbnail"
    }
