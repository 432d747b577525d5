"""Cut each tag's time ranges into that tag's folder. Nothing that exists is changed or replaced."""

import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, ExitStack
from datetime import datetime, timedelta
from itertools import count
from pathlib import Path
from typing import Literal

from vidtag import files
from vidtag.bags import Bag
from vidtag.jobs.sort import folder_name
from vidtag.media.cutting import SUFFIXES, Clip, Cutter
from vidtag.media.encoding import Quality
from vidtag.media.metadata import read_metadata
from vidtag.results import Segment, TaggedVideo
from vidtag.scan import note_origin

Outcome = Literal["copied", "re-encoded", "there already"]

_LEAD_IN_SECONDS = 0.5  # how early a clip may start, to begin at a codec keyframe


def cut_clips(
    video: TaggedVideo, to: Path, *, only: Collection[str] | None = None, pad: float = 0.0
) -> Iterator[tuple[Path, Outcome]]:
    """Write `to/TAG/NAME_START-END.EXT` for each time range, and yield it with how it came about."""
    source, ranges = Path(video.result.path), video.result.segments
    made: dict[str, tuple[Path, Outcome]] = {}  # tags often share a range
    for tag in video.result.tags:
        if only is not None and tag not in only:
            continue
        folder = to / folder_name(tag)
        folder.mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:
            cutter = None
            for clip in _clips([each for each in ranges if each.tag == tag], video.bag, pad):
                mark = clip.tags["comment"]
                stem, existing = _name(folder, source, clip)
                if existing:
                    yield existing, "there already"
                    continue
                target = _Target(stem, source)
                if mark in made:
                    same, outcome = made[mark]
                    with target(same.suffix) as draft:
                        shutil.copyfile(same, draft)
                else:
                    cutter = cutter or stack.enter_context(Cutter(source, Quality()))
                    outcome = "copied" if cutter.cut(clip, target) else "re-encoded"
                note_origin(to, target.path, source)
                made[mark] = target.path, outcome
                yield made[mark]


def _clips(ranges: list[Segment], bag: Bag, pad: float) -> Iterator[Clip]:
    """The padded ranges, joined where they then meet. None may start early into the shot or clip before."""
    joined: list[list[float]] = []
    for each in sorted(ranges, key=lambda each: each.start):
        start, end = max(0.0, each.start - pad), min(bag.duration, each.end + pad)
        if joined and start <= joined[-1][1]:
            joined[-1][1] = max(joined[-1][1], end)
        else:
            joined.append([start, end])
    previous_end = 0.0
    for start, end in joined:
        shot_start = bag.cuts[bag.cuts <= start].max(initial=0)
        tags = {"comment": f"vidtag clip of {bag.digest[:16]}, {start:.3f}-{end:.3f} s"}
        if bag.recorded:
            moment = datetime.fromisoformat(bag.recorded) + timedelta(seconds=round(start))
            tags["date"] = moment.isoformat()
            if moment.tzinfo:
                tags["creation_time"] = moment.isoformat()
        yield Clip(start, end, max(start - _LEAD_IN_SECONDS, shot_start, previous_end), tags)
        previous_end = end


def _name(folder: Path, source: Path, clip: Clip) -> tuple[Path, Path | None]:
    """The first of `NAME_1.0-2.0`, `NAME~2_1.0-2.0`... that is free, or else is this very clip's file.

    A clip is known by its comment, so a run can be repeated or resumed with the videos in any order.
    """
    name = files.shortened(source.stem).lstrip(".")
    for number in count(1):
        numbered = name if number == 1 else f"{name}~{number}"
        stem = folder / f"{numbered}_{clip.start:.1f}-{clip.end:.1f}"
        taken = [path for suffix in SUFFIXES if os.path.lexists(path := Path(f"{stem}{suffix}"))]
        same = next((path for path in taken if read_metadata(path).comment == clip.tags["comment"]), None)
        if same or not taken:
            break
    return stem, same


class _Target:
    """Opens the clip's file once the cutter has chosen a suffix. It is as private as its source."""

    def __init__(self, stem: Path, source: Path) -> None:
        self.path, self._stem, self._source = stem, stem, source

    def __call__(self, suffix: str) -> AbstractContextManager[Path]:
        self.path = Path(f"{self._stem}{suffix}")
        return files.replacing(self.path, like=self._source)
