"""What fitting leaves behind: frozen dataclasses of arrays that score a bag with NumPy alone."""

from vidtag.scoring.predictor import Predictor
from vidtag.scoring.prior import NamePrior
from vidtag.scoring.scorer import Scorer

__all__ = ["NamePrior", "Predictor", "Scorer"]
