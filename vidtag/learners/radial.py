"""Place radial basis units on keyframes of the training videos."""

import numpy as np
from scipy.linalg import cholesky, inv

from vidtag.scoring.radial import RadialUnits, gaussians

UNITS = 384


def radial_units(bags: list[np.ndarray], seed: int) -> RadialUnits:
    """Each video is as likely to give a unit its centre, however long it is."""
    sizes = np.array([len(bag) for bag in bags])
    chances = np.repeat(1 / (sizes * len(bags)), sizes)
    rows = np.random.default_rng(seed).choice(
        len(chances), min(UNITS, len(chances)), replace=False, p=chances
    )
    centres = np.concatenate(bags)[rows]
    kernel = gaussians(centres.astype(float), centres.astype(float)) + 1e-3 * np.eye(len(centres))
    return RadialUnits(centres, inv(cholesky(kernel)).astype(np.float32, order="C"))
