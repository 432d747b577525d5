"""Defaults and choices that the command line shows without importing anything heavy."""

from pathlib import Path

LEARNER = "relaxed-mil"
MODEL = Path("models/default.vidtag")

LEARNERS: dict[str, tuple[str, dict[str, object]]] = {
    "relaxed-mil": ("RelaxedMIL", {}),
    "strict-mil": ("RelaxedMIL", {"alpha": 0.0, "hidden_units": 5}),
    "supervised": ("RelaxedMIL", {"alpha": 1.0}),
    "mc2b": ("MC2B", {}),
    "c2b": ("MC2B", {"solver": None}),
    "s-c2b": ("MC2B", {"solver": None, "squared": True}),
    "krm": ("KRM", {}),
    "kde": ("KRM", {"alpha": 1.0}),
    "migraph": ("MiGraph", {}),
    "mimlsvm+": ("MIMLSVM", {}),
    "svm": ("FrameSVM", {}),
    "sml": ("SML", {}),
}
"""For each name, a class of `vidtag.learners` and its settings."""
