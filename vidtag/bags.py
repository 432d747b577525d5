"""All that is kept of one video: the only thing that crosses from pixels to learning."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

Status = Literal["ok", "partial", "error"]


@dataclass(frozen=True, eq=False)
class Bag:
    """The n keyframes of one video, and the m spans of time that they stand for.

    Times are seconds from the first displayed frame. The spans are in order and tile the whole video.
    A keyframe stands for several spans when the same picture comes back. An error bag has no keyframes.
    """

    status: Status
    message: str | None = None
    digest: str = ""
    """Hash of the file's content: equal for duplicate files."""
    duration: float = 0.0
    width: int = 0
    height: int = 0
    frame_rate: float = 0.0
    times: np.ndarray = field(default_factory=lambda: np.empty(0))
    """(n,) when each keyframe is shown, ascending."""
    features: np.ndarray = field(default_factory=lambda: np.empty((0, 0), np.float16))
    """(n, d) float16."""
    thumbnails: tuple[bytes, ...] = ()
    """One small JPEG for each keyframe."""
    spans: np.ndarray = field(default_factory=lambda: np.empty((0, 2)))
    """(m, 2) start and end."""
    span_keyframes: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))
    """(m,) index of the keyframe that stands for each span."""
    cuts: np.ndarray = field(default_factory=lambda: np.empty(0))
    """Start of every shot but the first."""
