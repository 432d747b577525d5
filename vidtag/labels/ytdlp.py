"""Tags from the `.info.json` files that yt-dlp writes beside its downloads."""

import json
import logging
import re
from collections.abc import Sequence
from pathlib import Path

from vidtag.labels.records import LabelledVideo, Labels, collect
from vidtag.labels.sheets import MAX_BYTES
from vidtag.text import count, quoted, some, tag_key

log = logging.getLogger(__name__)

_SUFFIX = ".info.json"


def info_files(videos: Sequence[Path], other_files: Sequence[str]) -> dict[Path, Path]:
    """The info file of each video that has one. An unmerged download is named `Title [id].f137.mp4`."""
    paths = [Path(path) for path in other_files if path.lower().endswith(_SUFFIX)]
    infos = {(path.parent, tag_key(path.name[: -len(_SUFFIX)])): path for path in paths}
    found = {}
    for video in videos if infos else []:
        for stem in (re.sub(r"\.f\d+$", "", video.stem), video.stem, video.name):
            if info := infos.get((video.parent, tag_key(stem))):
                found[video] = info
    return found


def read_info_files(videos: Sequence[Path], infos: dict[Path, Path]) -> Labels:
    """`tags` and `categories` are the tags, and the channel is the group."""
    mentions, damaged = [], []
    for video, path in infos.items():
        if (info := _load(path)) is None:
            damaged.append(path)
            continue
        tags = (*_texts(info.get("tags")), *_texts(info.get("categories")))
        channels = _texts(info.get("channel_id")) + _texts(info.get("uploader_id"))
        mentions.append(LabelledVideo(video, tags, next(iter(channels), None)))
    lines = []
    if damaged:
        lines.append(
            f"{count(len(damaged), 'video')} left out for a damaged info file: {some(damaged, show=quoted)}."
        )
    if bare := [video for video in videos if video not in infos]:
        lines.append(
            f"{count(len(bare), 'video')} left out for having no info file: {some(bare, show=quoted)}."
        )
    if lines:
        log.log(logging.WARNING if damaged else logging.INFO, "%s", "\n".join(lines))
    return collect(
        mentions, "yt-dlp's .info.json files; tags in 'tags' and 'categories'; groups in 'channel_id'."
    )


def _load(path: Path) -> dict | None:
    try:
        info = json.loads(path.read_bytes()) if path.stat().st_size <= MAX_BYTES else None
    except (OSError, ValueError, RecursionError):
        return None
    return info if isinstance(info, dict) else None


def _texts(value: object) -> list[str]:
    """The texts in a field, which extractors fill with a list, a single value or null."""
    items = value if isinstance(value, list) else [value]
    texts = (
        str(item).encode(errors="replace").decode().strip() for item in items if type(item) in (str, int)
    )
    return list(filter(None, texts))
