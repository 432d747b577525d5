"""Files beside a video that other programs read, merged with what is already there.

Every sidecar holds a record of where its tags came from, so that a later run takes back only its own.
"""

import os
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from zlib import crc32

from vidtag import files
from vidtag.errors import VidtagError
from vidtag.results import TaggedVideo
from vidtag.text import printable, tag_key

ADDED = "added"  # a model's guess, which a later run may take back
LABELLED = "labelled"  # the person's label, which only their labels may take back
YOURS = "yours"  # the person had it first, or has since changed or deleted it: never touched again
REJECTED = "rejected"  # one entry, with a mark for each tag that their labels deny: no model may add those
ORIGINS = (ADDED, LABELLED, YOURS, REJECTED)

_LARGEST_MB = 64
_LOCK_SECONDS = 60


@dataclass(frozen=True)
class Revision:
    record: dict[str, str]
    """The origin of each tag."""
    add: list[str]
    remove: list[str]


def revise(record: dict[str, str], present: Iterable[str], video: TaggedVideo) -> Revision:
    """What a result changes in a sidecar that has this record and shows the tags `present`."""
    result, shown = video.result, set(map(tag_key, present))
    labels = {tag_key(printable(tag)): has for tag, has in video.labels.items()}
    # Earlier rejections stand, unless the labels now speak of the tag.
    rejected = {mark for entry, origin in record.items() if origin == REJECTED for mark in entry.split()}
    rejected -= set(map(_mark, labels))
    rejected |= {_mark(key) for key, has in labels.items() if not has}
    given = {tag_key(tag): tag for tag in map(printable, result.tags) if _mark(tag_key(tag)) not in rejected}
    # A part of a video cannot show that a tag is absent.
    judged = result.scores if result.status == "ok" else ()
    absent = {tag_key(printable(tag)) for tag in judged} - given.keys()

    revised, add, remove = {}, [], []
    for tag, origin in record.items():
        key = tag_key(tag)
        if origin == REJECTED:
            continue
        if origin == YOURS or key not in shown:
            revised[tag] = YOURS
        elif labels.get(key) is False or (origin == ADDED and key in absent):
            remove.append(tag)
        else:
            revised[tag] = LABELLED if labels.get(key) else origin
    recorded = set(map(tag_key, record))
    for key, tag in given.items():
        if key in recorded:
            continue
        if key in shown:
            revised[tag] = YOURS
        else:
            revised[tag] = LABELLED if labels.get(key) else ADDED
            add.append(tag)
    if rejected:
        revised[" ".join(sorted(rejected))] = REJECTED
    return Revision(revised, add, remove)


def _mark(key: str) -> str:
    """A rejected tag is recorded as a checksum, so that searching the sidecars for it finds nothing."""
    return f"{crc32(key.encode()):08x}"


def refusal(path: Path, reason: str, remedy: str = "Fix it or move it away.") -> VidtagError:
    return VidtagError(f"{str(path)!r} {reason}, so it was left as it is. {remedy}")


def read(path: Path) -> bytes | None:
    """A sidecar's content, or None if there is none."""
    if not os.path.lexists(path):
        return None
    if not path.is_file():
        raise refusal(path, "is not a file")
    if path.stat().st_size > _LARGEST_MB << 20:
        raise refusal(path, f"is larger than {_LARGEST_MB} MB")
    return path.read_bytes()


def save(path: Path, before: bytes | None, after: bytes, like: Path) -> None:
    """Replace a sidecar that was read as `before`. A new one is as private as `like`."""
    files.check_folder(path.resolve().parent)
    if before is not None and files.is_read_only(path):
        raise refusal(path, "is read-only")
    with files.replacing(path, like=like) as draft:
        draft.write_bytes(after)
        if read(path) != before:  # the lock binds neither other programs nor other machines
            raise refusal(path, "has just been changed by another program", "Run vidtag again.")


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Let one run at a time change a folder's sidecars, leaving no lock file among the videos."""
    files.remove_abandoned_drafts(folder)
    with ExitStack() as stack:
        if sys.platform == "win32":  # where a folder cannot be locked
            from filelock import FileLock
            from platformdirs import user_state_path

            stack.enter_context(FileLock(user_state_path("vidtag", appauthor=False) / "sidecars.lock"))
        else:
            import fcntl

            with suppress(OSError):  # some network disks have no locks; `save` still notices a clash
                stack.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
                deadline = time.monotonic() + _LOCK_SECONDS
                while time.monotonic() < deadline:
                    with suppress(BlockingIOError):
                        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                        break
                    time.sleep(0.005)
        yield
