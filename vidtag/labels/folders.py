"""Tags from the names of folders: `videos/cat/a.mp4`."""

import filecmp
import logging
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from vidtag.errors import VidtagError
from vidtag.labels.records import SPLIT_NAMES, LabelledVideo, Labels, collect, splits_for
from vidtag.text import count, quoted, some, tag_key

log = logging.getLogger(__name__)

_SAMPLE_BYTES = 2**16


def read_folders(root: Path, videos: Sequence[Path]) -> Labels:
    """Each video is tagged with its folder at the first level where the folders differ.

    Folders named `train`, `val` and `test` above that level are the split. A video that sits in several
    folders, as copies or links, has all of their tags.
    """
    folders = {video: video.parent.parts[len(root.parts) :] for video in videos}
    level = _first_fork(folders, 0)
    names = _names_at(folders, level)
    splits, split_level = {}, level
    if all(tag_key(name) in SPLIT_NAMES for name in names):
        splits, level = splits_for(names), _first_fork(folders, level + 1)
    if len(_names_at(folders, level)) < 2:
        raise VidtagError(
            f"There are no tags for the videos in {str(root)!r}. Give a tag file after the folder, "
            "or sort the videos into two or more folders, each named after a tag."
        )
    tagged = [video for video in videos if len(folders[video]) > level]
    if loose := [video for video in videos if len(folders[video]) <= level]:
        log.info(
            "%s left out for being in no tag's folder: %s.",
            count(len(loose), "video"),
            some(loose, show=quoted),
        )
    originals = _originals(tagged)
    mentions = [
        LabelledVideo(
            originals[video], (folders[video][level].strip(),), None, splits.get(folders[video][split_level])
        )
        for video in tagged
    ]
    description = "a folder per tag"
    description += ", inside folders that give the split" * bool(splits)
    description += "; folders further down are not tags" * bool(_names_at(folders, level + 1))
    if copies := len(tagged) - len(set(originals.values())):
        description += f"; {count(copies, 'file')} merged with an identical one"
    return collect(mentions, f"{description}.")


def _names_at(folders: dict[Path, tuple[str, ...]], level: int) -> set[str]:
    return {parts[level] for parts in folders.values() if len(parts) > level}


def _first_fork(folders: dict[Path, tuple[str, ...]], level: int) -> int:
    while len(_names_at(folders, level)) == 1:
        level += 1
    return level


def _originals(videos: Sequence[Path]) -> dict[Path, Path]:
    """Map each video to the first with the same bytes. Only files of equal size are read."""
    originals = {video: video for video in videos}
    by_size = defaultdict(list)
    for video in videos:
        with suppress(OSError):  # Decoding will say what is wrong with it.
            by_size[video.stat().st_size].append(video)
    for size, same_size in by_size.items():
        first_with: dict[int, Path] = {}
        for video in same_size if size and len(same_size) > 1 else []:
            with suppress(OSError):
                first = first_with.setdefault(hash(_samples(video, size)), video)
                if first.samefile(video) or filecmp.cmp(first, video, shallow=False):
                    originals[video] = first
    return originals


def _samples(video: Path, size: int) -> bytes:
    with video.open("rb") as file:
        start = file.read(_SAMPLE_BYTES)
        file.seek(size // 2)
        return start + file.read(_SAMPLE_BYTES)
