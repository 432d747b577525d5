"""What learning leaves behind: frozen dataclasses that score a bag with NumPy alone.

Every number that a score depends on is a field, so that a stored model keeps its scores.
"""

from vidtag.scoring.distances import ClassToBagScorer, NeighbourScorer
from vidtag.scoring.kernels import DensityScorer, Kernel, KernelScorer
from vidtag.scoring.networks import LinearScorer, NetworkScorer, RadialUnits
from vidtag.scoring.scorer import Scorer, Standardiser, TrackScorer, sigmoid

__all__ = ["CLASSES", "Scorer", "sigmoid"]

CLASSES: tuple[type, ...] = (
    ClassToBagScorer,
    DensityScorer,
    Kernel,
    KernelScorer,
    LinearScorer,
    NeighbourScorer,
    NetworkScorer,
    RadialUnits,
    Standardiser,
    TrackScorer,
)
"""All that a scorer is made of, for `storage`."""
