"""List the shots and keyframes of videos."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, count, pairwise
from pathlib import Path
from typing import Unpack

import numpy as np

from vidtag.bags import Bag, Status
from vidtag.extraction.batch import extract
from vidtag.extraction.settings import ResourceOptions, Resources
from vidtag.features import FeatureSet
from vidtag.files import check_folder, output, shortened
from vidtag.scan import Paths, find_videos


@dataclass(frozen=True)
class Keyframe:
    time: float
    image: str | None
    """Where its picture was saved, if it was."""


@dataclass(frozen=True)
class Shot:
    start: float
    end: float
    keyframes: list[Keyframe]


@dataclass(frozen=True)
class ShotsResult:
    path: str
    status: Status
    message: str | None
    duration: float | None
    shots: list[Shot]


def find_shots(
    *paths: Paths,
    precise: bool = False,
    save_keyframes: str | os.PathLike | None = None,
    **options: Unpack[ResourceOptions],
) -> Iterator[ShotsResult]:
    """Yield the shots of each video. `precise` looks at every frame; `save_keyframes` names a folder."""
    folder = None if save_keyframes is None else Path(save_keyframes)
    return shots_of(find_videos(paths), precise, folder, Resources(**options))


def shots_of(
    found: Sequence[Path], precise: bool, folder: Path | None, resources: Resources
) -> Iterator[ShotsResult]:
    if folder:
        check_folder(folder)
    saving = folder is not None
    bags = extract(found, FeatureSet(), resources, precise=precise, thumbnails=saving, large_pictures=saving)
    return _results(found, bags, folder, Path.cwd())


def _results(
    found: Sequence[Path], bags: Iterator[Bag], folder: Path | None, working: Path
) -> Iterator[ShotsResult]:
    """`folder` is relative to `working`, which the caller may have left by now."""
    stems: set[str] = set()
    for path, bag in zip(found, bags, strict=True):
        if bag.status == "error":
            yield ShotsResult(str(path), bag.status, bag.message, None, [])
            continue
        images: Sequence[str | None] = [None] * len(bag.keyframes.times)
        if folder:
            images = _save(bag, folder, _unused_stem(path, stems), working)
        keyframes = list(map(Keyframe, bag.keyframes.times.tolist(), images, strict=True))
        edges = [0.0, *bag.cuts.tolist(), bag.duration]
        firsts = [0, *np.searchsorted(bag.keyframes.times, bag.cuts), len(keyframes)]
        shots = [
            Shot(*times, keyframes[slice(*rows)])
            for times, rows in zip(pairwise(edges), pairwise(firsts), strict=True)
        ]
        yield ShotsResult(str(path), bag.status, bag.message, bag.duration, shots)


def _unused_stem(path: Path, used: set[str]) -> str:
    """Videos in different folders may share a name, and their pictures must not."""
    stem = shortened(path.stem)
    names = chain([stem], (f"{stem}~{number}" for number in count(2)))
    name = next(name for name in names if name.casefold() not in used)
    used.add(name.casefold())
    return name


def _save(bag: Bag, folder: Path, stem: str, working: Path) -> list[str]:
    images = [folder / f"{stem}-{number:03}.jpg" for number in range(1, len(bag.keyframes.times) + 1)]
    for image, jpeg in zip(images, bag.thumbnails, strict=True):
        with output(working / image) as draft:
            draft.write_bytes(jpeg)
    return list(map(str, images))
