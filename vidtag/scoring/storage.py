"""Turn a predictor into JSON and arrays, and back, without pickle."""

from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from vidtag.errors import VidtagError
from vidtag.scoring.calibration import Calibration, Competition, Weighing
from vidtag.scoring.class_to_bag import ClassToBagScorer
from vidtag.scoring.density import DensityScorer
from vidtag.scoring.familiarity import Familiarity
from vidtag.scoring.kernel import KernelScorer
from vidtag.scoring.network import LinearScorer, NetworkScorer
from vidtag.scoring.predictor import Predictor
from vidtag.scoring.prior import NameScorer
from vidtag.scoring.radial import RadialScorer, RadialUnits
from vidtag.scoring.view import Scaling, View

CLASSES = {
    kind.__name__: kind
    for kind in (
        Calibration,
        ClassToBagScorer,
        Competition,
        DensityScorer,
        Familiarity,
        KernelScorer,
        LinearScorer,
        NameScorer,
        NetworkScorer,
        Predictor,
        RadialScorer,
        RadialUnits,
        Scaling,
        View,
        Weighing,
    )
}


def flatten(predictor: Predictor) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """A JSON description of the predictor, and the arrays that it names."""
    arrays: dict[str, np.ndarray] = {}

    def describe(value: Any, path: str) -> Any:
        if isinstance(value, np.ndarray):
            arrays[path] = np.asarray(value, order="C")
            return {"array": path}
        if isinstance(value, tuple):
            return [describe(item, f"{path}.{index}") for index, item in enumerate(value)]
        if is_dataclass(value):
            parts = {f.name: describe(getattr(value, f.name), f"{path}.{f.name}") for f in fields(value)}
            return {"class": type(value).__name__, "fields": parts}
        return value.item() if isinstance(value, np.generic) else value

    return describe(predictor, "predictor"), arrays


def restore(description: dict[str, Any], arrays: dict[str, np.ndarray]) -> Predictor:
    """The inverse of `flatten`. Builds only the classes in `CLASSES`."""

    def build(part: Any) -> Any:
        if isinstance(part, list):
            return tuple(map(build, part))
        if not isinstance(part, dict):
            return part
        if "array" in part:
            return arrays[part["array"]]
        return CLASSES[part["class"]](**{name: build(value) for name, value in part["fields"].items()})

    try:
        predictor = build(description)
        if not isinstance(predictor, Predictor):
            raise TypeError("no predictor")
    except (AttributeError, KeyError, RecursionError, TypeError) as error:
        raise VidtagError(
            f"The model is damaged or from another version of vidtag ({error}). Train it again."
        ) from error
    return predictor
