"""Multi-instance, multi-label learners in scikit-learn's style: arrays in, arrays out."""

from sklearn.base import clone

from vidtag.errors import VidtagError
from vidtag.learners.base import MIN_EXAMPLES, Learner
from vidtag.learners.relaxed_mil import RelaxedMIL

__all__ = ["MIN_EXAMPLES", "NAMES", "Learner", "RelaxedMIL", "create"]

_LEARNERS: dict[str, Learner] = {
    "relaxed-mil": RelaxedMIL(),
    "strict-mil": RelaxedMIL(alpha=0.0),
    "supervised": RelaxedMIL(alpha=1.0),
}
NAMES = tuple(_LEARNERS)


def create(name: str, seed: int = 0) -> Learner:
    """A new, unfitted learner, by the name that `--learner` takes."""
    if name not in _LEARNERS:
        raise VidtagError(f"There is no learner {name!r}. Choose from {', '.join(NAMES)}.")
    return clone(_LEARNERS[name]).set_params(random_state=seed)
