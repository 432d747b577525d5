"""What shapes a bag, and what only decides where the work is done."""

from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict

from vidtag.errors import VidtagError
from vidtag.features import FeatureSet
from vidtag.shots import KEYFRAME_VERSION, Mode


@dataclass(frozen=True)
class Recipe:
    """Everything that shapes a bag besides the video."""

    features: FeatureSet
    mode: Mode = "cover"
    large_pictures: bool = False
    """Thumbnails that are fit to be saved as pictures."""

    @property
    def sampling(self) -> str:
        """The fingerprint of the keyframes and their thumbnails."""
        return f"{self.mode}-v{KEYFRAME_VERSION}{'-large' if self.large_pictures else ''}"


@dataclass(frozen=True)
class Resources:
    """Where and how videos are read. None of this changes a result."""

    jobs: int | None = None
    """Worker processes; by default one for each core."""
    cluster: str | None = None
    """Address of a Dask scheduler to use instead."""
    cache: bool = True
    weights: Path | None = None
    """A folder with the encoder's published files, in place of the download."""
    progress: bool = False

    def __post_init__(self) -> None:
        if self.jobs is not None and self.jobs < 1:
            raise VidtagError(f"The number of jobs must be 1 or more, not {self.jobs}.")


class ResourceOptions(TypedDict, total=False):
    """The fields of `Resources`, as the public functions take them."""

    jobs: int | None
    cluster: str | None
    cache: bool
    weights: Path | None
    progress: bool
