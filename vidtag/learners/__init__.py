"""Multi-instance, multi-label learners in scikit-learn's style: arrays in, arrays out."""

from vidtag import defaults
from vidtag.errors import VidtagError
from vidtag.learners.base import Learner
from vidtag.learners.checks import check_seed
from vidtag.learners.krm import KRM
from vidtag.learners.mc2b import MC2B, l21_minmax
from vidtag.learners.relaxed_mil import RelaxedMIL
from vidtag.learners.sml import SML
from vidtag.learners.svm import MIMLSVM, FrameSVM, MiGraph

__all__ = [
    "KRM",
    "MC2B",
    "MIMLSVM",
    "NAMES",
    "SML",
    "FrameSVM",
    "Learner",
    "MiGraph",
    "RelaxedMIL",
    "create",
    "l21_minmax",
]

NAMES = tuple(defaults.LEARNERS)


def create(name: str, seed: int = 0) -> Learner:
    """A new, unfitted learner, by the name that `--learner` takes."""
    if name not in NAMES:
        raise VidtagError(f"There is no learner {name!r}. Choose from {', '.join(NAMES)}.")
    kind, settings = defaults.LEARNERS[name]
    return globals()[kind](**settings, random_state=check_seed(seed))
