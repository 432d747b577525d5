"""Turn nested dataclasses into JSON and arrays, and back, without pickle."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from vidtag.errors import VidtagError


def flatten(value: Any, classes: Iterable[type]) -> tuple[Any, dict[str, np.ndarray]]:
    """A JSON description of `value`, and the arrays that it names.

    It may be made of `classes`, arrays, tuples, lists (which come back as tuples), dicts with text keys, and
    what JSON holds.
    """
    allowed = set(classes)
    arrays: dict[str, np.ndarray] = {}

    def describe(part: Any, path: str) -> Any:
        if isinstance(part, np.ndarray):
            arrays[path] = np.asarray(part, order="C")
            return {"array": path}
        if isinstance(part, tuple | list):
            return [describe(item, f"{path}.{index}") for index, item in enumerate(part)]
        if isinstance(part, Mapping):
            return {"items": dict(zip(part, describe(list(part.values()), path), strict=True))}
        if is_dataclass(part):
            if type(part) not in allowed:
                raise TypeError(f"{type(part).__name__} could not be restored: it is not among the classes")
            parts = {f.name: describe(getattr(part, f.name), f"{path}.{f.name}") for f in fields(part)}
            return {"class": type(part).__name__, "fields": parts}
        return part.item() if isinstance(part, np.generic) else part

    return describe(value, "predictor"), arrays


def restore(
    description: Any,
    arrays: Mapping[str, np.ndarray],
    classes: Iterable[type] | Mapping[str, Callable[..., Any]],
) -> Any:
    """The inverse of `flatten`. Builds only `classes`; a mapping gives a builder for each stored name."""
    builders = classes if isinstance(classes, Mapping) else {kind.__name__: kind for kind in classes}

    def build(part: Any) -> Any:
        if isinstance(part, list):
            return tuple(map(build, part))
        if not isinstance(part, dict):
            return part
        if "array" in part:
            return arrays[part["array"]]
        if "items" in part:
            return {key: build(item) for key, item in part["items"].items()}
        return builders[part["class"]](**{name: build(value) for name, value in part["fields"].items()})

    try:
        return build(description)
    except (AttributeError, KeyError, RecursionError, TypeError) as error:
        raise VidtagError(
            f"The model is damaged or from another version of vidtag ({error}). Train it again."
        ) from error
