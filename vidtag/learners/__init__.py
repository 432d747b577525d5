"""Multi-instance, multi-label learners in scikit-learn's style: arrays in, arrays out."""

from sklearn.base import clone

from vidtag.errors import VidtagError
from vidtag.learners.base import MIN_EXAMPLES, Learner
from vidtag.learners.checks import check_seed
from vidtag.learners.krm import KRM
from vidtag.learners.mc2b import MC2B
from vidtag.learners.minmax import l21_minmax
from vidtag.learners.relaxed_mil import RelaxedMIL
from vidtag.learners.svm import MIMLSVM, FrameSVM, MiGraph

__all__ = [
    "KRM",
    "MC2B",
    "MIMLSVM",
    "MIN_EXAMPLES",
    "NAMES",
    "FrameSVM",
    "Learner",
    "MiGraph",
    "RelaxedMIL",
    "create",
    "l21_minmax",
]

_LEARNERS: dict[str, Learner] = {
    "relaxed-mil": RelaxedMIL(),
    "strict-mil": RelaxedMIL(alpha=0.0),
    "supervised": RelaxedMIL(alpha=1.0),
    "mc2b": MC2B(),
    "c2b": MC2B(solver=None),
    "s-c2b": MC2B(solver=None, squared=True),
    "krm": KRM(),
    "kde": KRM(alpha=1.0),
    "migraph": MiGraph(),
    "mimlsvm+": MIMLSVM(),
    "svm": FrameSVM(),
}
NAMES = tuple(_LEARNERS)


def create(name: str, seed: int = 0) -> Learner:
    """A new, unfitted learner, by the name that `--learner` takes."""
    if name not in _LEARNERS:
        raise VidtagError(f"There is no learner {name!r}. Choose from {', '.join(NAMES)}.")
    return clone(_LEARNERS[name]).set_params(random_state=check_seed(seed))
