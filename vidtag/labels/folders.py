"""Labels without a table: the names of folders, or the `.info.json` files that yt-dlp writes."""

import filecmp
import json
import logging
import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from vidtag.errors import VidtagError
from vidtag.labels.records import SPLIT_NAMES, Labels, Statement, collect, splits_for
from vidtag.labels.sheets import read_bytes
from vidtag.text import count, quoted, some, tag_key

log = logging.getLogger(__name__)

_SAMPLE_BYTES = 2**16
_INFO = ".info.json"

Folders = tuple[str, ...]


def read_folders(videos_by_root: Mapping[Path, Sequence[Path]]) -> Labels | None:
    """Each video is tagged with its folder at the first level where the folders differ; None if none do.

    Folders named `train`, `val` and `test` above that level are the split. A video that sits in several
    folders, as copies or links, has all of their tags.
    """
    folders = _below_roots(videos_by_root)
    split_level = level = _first_fork(folders.values(), 0)
    splits = {}
    if all(tag_key(name) in SPLIT_NAMES for name in _names_at(folders.values(), level)):
        splits = splits_for(_names_at(folders.values(), level))
        level = _first_fork(folders.values(), level + 1)
    if not _names_at(folders.values(), level):
        return None
    _left_out([video for video in folders if len(folders[video]) <= level], "being in no tag's folder")
    originals = _originals([video for video in folders if len(folders[video]) > level])
    statements = [
        Statement(original, (folders[video][level].strip(),), split=splits.get(folders[video][split_level]))
        for video, original in originals.items()
    ]
    description = "a folder per tag, inside folders that give the split" if splits else "a folder per tag"
    if _names_at(folders.values(), level + 1):
        description += "; folders further down are not tags"
    if copies := len(originals) - len(set(originals.values())):
        description += f"; {count(copies, 'file')} merged with an identical one"
    return collect(statements, f"{description}.")


def _below_roots(videos_by_root: Mapping[Path, Sequence[Path]]) -> dict[Path, Folders]:
    """The folders that each video is in, with the levels of several roots lined up.

    Roots that are named as splits, or hold videos themselves, count as a level.
    """
    below = {
        root: {video: video.parent.parts[len(root.parts) :] for video in videos}
        for root, videos in videos_by_root.items()
        if videos
    }
    if len(below) == 1:
        return below.popitem()[1]
    are_splits = all(tag_key(root.absolute().name) in SPLIT_NAMES for root in below)
    hold_videos = any(2 * list(inside.values()).count(()) > len(inside) for inside in below.values())
    parents = {root.parent for root in below}
    folders: dict[Path, Folders] = {}
    for root, inside in below.items():
        if are_splits or hold_videos:
            name = () if root in parents else (root.resolve().name,)
            folders |= {video: name + parts for video, parts in inside.items()}
        else:
            fork = _first_fork(inside.values(), 0)
            skipped = fork if _names_at(inside.values(), fork) else 0
            folders |= {video: parts[skipped:] for video, parts in inside.items()}
    return folders


def _names_at(folders: Collection[Folders], level: int) -> set[str]:
    return {parts[level] for parts in folders if len(parts) > level}


def _first_fork(folders: Collection[Folders], level: int) -> int:
    """The first level, from `level` down, at which the folders differ or end."""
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
            with suppress(OSError), video.open("rb") as file:
                start = file.read(_SAMPLE_BYTES)
                file.seek(size // 2)
                first = first_with.setdefault(hash(start + file.read(_SAMPLE_BYTES)), video)
                if first.samefile(video) or filecmp.cmp(first, video, shallow=False):
                    originals[video] = first
    return originals


def read_info_files(videos: Sequence[Path], other_files: Sequence[str]) -> Labels | None:
    """`tags` and `categories` are the tags, and the channel is the group. None if most videos lack one."""
    paths = [Path(path) for path in other_files if path.lower().endswith(_INFO)]
    by_stem = {(path.parent, tag_key(path.name[: -len(_INFO)])): path for path in paths}
    infos = {
        video: info
        for video in (videos if paths else [])
        for stem in (re.sub(r"\.f\d+$", "", video.stem), video.stem, video.name)  # Unmerged: `a.f137.mp4`.
        if (info := by_stem.get((video.parent, tag_key(stem))))
    }
    if not infos or 2 * len(infos) < len(videos):
        return None
    statements, damaged = [], []
    for video, path in infos.items():
        try:
            info = json.loads(read_bytes(path))
            tags = (*_texts(info.get("tags")), *_texts(info.get("categories")))
            channels = _texts(info.get("channel_id")) + _texts(info.get("uploader_id"))
            statements.append(Statement(video, tags, group=next(iter(channels), None)))
        except VidtagError, ValueError, RecursionError, AttributeError:
            damaged.append(path)
    _left_out(damaged, "a damaged info file", logging.WARNING)
    _left_out([video for video in videos if video not in infos], "having no info file")
    return collect(
        statements, "yt-dlp's .info.json files; tags in 'tags' and 'categories'; groups in 'channel_id'."
    )


def _texts(value: object) -> list[str]:
    """The texts in a field, which extractors fill with a list, a single value or null."""
    items = [item for item in (value if isinstance(value, list) else [value]) if type(item) in (str, int)]
    return list(filter(None, (str(item).encode(errors="replace").decode().strip() for item in items)))


def _left_out(paths: Sequence[Path], reason: str, level: int = logging.INFO) -> None:
    if paths:
        log.log(
            level, "%s left out for %s: %s.", count(len(paths), "video"), reason, some(paths, show=quoted)
        )
