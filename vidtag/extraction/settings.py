"""What shapes a bag, and what only decides where the work is done."""

from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict

from vidtag.errors import VidtagError

EXTRACTOR_VERSION = 3  # raise it when the same video would give other keyframes


@dataclass(frozen=True)
class Recipe:
    """Everything that shapes a bag besides the video; with the video's digest, its key in the cache."""

    features: tuple[str, ...]
    """With none, every keyframe of every shot is kept. Otherwise repeats and brief shots share keyframes."""
    fingerprint: str
    precise: bool = False
    large_pictures: bool = False
    version: int = EXTRACTOR_VERSION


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
