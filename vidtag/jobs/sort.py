"""Link or copy videos into a folder for each tag. Nothing that exists is moved, changed or replaced."""

import errno
import filecmp
import os
import re
import shutil
from itertools import count
from pathlib import Path

from vidtag import files
from vidtag.errors import VidtagError
from vidtag.results import TagResult
from vidtag.scan import note_origin, parts
from vidtag.text import printable

UNTAGGED = "untagged"

# What some file system forbids, and the dots that would hide a folder or lead out of one.
_FORBIDDEN = re.compile(r'[/\\:*?"<>|]|^\.|\.$')
_RESERVED = re.compile(rf"(con|prn|aux|nul|com\d|lpt\d)(\..*)?|{UNTAGGED}|", re.IGNORECASE)
_FULL_WIDTH = ord("／") - ord("/")


def folder_name(tag: str) -> str:
    """One folder's name on any system, the same in every run, and no other tag's: `a/b` is `a／b`."""
    name = _FORBIDDEN.sub(lambda found: chr(ord(found[0]) + _FULL_WIDTH), printable(tag).strip())
    return files.shortened(f"_{name}" if _RESERVED.fullmatch(name) else name)


def sort_video(result: TagResult, to: Path, *, copy: bool = False) -> list[bool]:
    """Put a video into its tags' folders, and say for each whether it is new there."""
    if result.status == "error":
        return []
    new = []
    for name in list(map(folder_name, result.tags)) or [UNTAGGED]:
        (to / name).mkdir(parents=True, exist_ok=True)
        placed = [_place(part, to / name, copy) for part in parts(Path(result.path))]
        new.append(any(placed))
    return new


def _place(video: Path, folder: Path, copy: bool) -> bool:
    """Use the first of `clip.mp4`, `clip~2.mp4`... that is free or holds this video already."""
    source = video.resolve(strict=True)
    for number in count(1):
        name = video.name if number == 1 else f"{files.shortened(video.stem)}~{number}{video.suffix}"
        target = folder / name
        if not os.path.lexists(target):
            break
        if target.is_symlink():
            # A link is no copy: someone who asks for copies may be about to wipe the card.
            if not copy and Path(os.path.realpath(target)) == source:
                return False
        elif target.is_file() and (target.samefile(source) or filecmp.cmp(source, target, shallow=False)):
            return False
    (_copy if copy else _link)(source, target)
    note_origin(folder.parent, target, video)
    return True


def _copy(source: Path, target: Path) -> None:
    with files.replacing(target, like=source) as draft:
        shutil.copyfile(source, draft)
        status = source.stat()
        os.utime(draft, ns=(status.st_atime_ns, status.st_mtime_ns))  # some cameras record no other date
        if os.path.lexists(target):
            raise FileExistsError(errno.EEXIST, "Another program has just taken this name", str(target))


def _link(source: Path, target: Path) -> None:
    try:
        target.symlink_to(source)
    except OSError as error:
        if error.errno not in (errno.EPERM, errno.EINVAL, errno.EOPNOTSUPP, errno.ENOSYS):
            raise OSError(error.errno, error.strerror, str(target)) from error
        try:
            target.hardlink_to(source)  # Windows allows these without Developer Mode
        except OSError:
            raise VidtagError(f"Links cannot be made in {str(target.parent)!r}. Give --copy.") from error
