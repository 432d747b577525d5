"""Reading a sidecar that someone else may have written, and replacing it safely."""

import os
from pathlib import Path

from vidtag.errors import VidtagError
from vidtag.files import replacing

_LARGEST_MB = 64


def refusal(path: Path, reason: str) -> VidtagError:
    return VidtagError(f"{str(path)!r} {reason}, so it was left as it is. Fix it or move it away.")


def read(path: Path) -> bytes | None:
    """A sidecar's content, or None if there is none."""
    if not os.path.lexists(path):
        return None
    if not path.is_file():
        raise refusal(path, "is not a file")
    if path.stat().st_size > _LARGEST_MB << 20:
        raise refusal(path, f"is larger than {_LARGEST_MB} MB")
    return path.read_bytes()


def save(path: Path, content: bytes) -> None:
    # Renaming over a read-only file would succeed, against its owner's wish.
    if path.exists() and not path.stat().st_mode & 0o222:
        raise refusal(path, "is read-only")
    with replacing(path) as draft:
        draft.write_bytes(content)
