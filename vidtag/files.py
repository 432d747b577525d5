"""Write files whole or not at all, and never at the cost of something that vidtag did not write."""

import errno
import logging
import os
import platform
import re
import shutil
import sqlite3
import stat
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import lru_cache
from hashlib import file_digest, sha256
from pathlib import Path

from vidtag.errors import VidtagError

log = logging.getLogger(__name__)

_HOST = sha256(platform.node().encode()).hexdigest()[:8]
_DRAFT = re.compile(rf"\.vidtag-(?:{_HOST}-(?P<pid>\d{{1,9}})-)?[-0-9a-f]+\.tmp")
_ATTRIBUTE = "user.vidtag.written"
_ABANDONED_SECONDS = 24 * 3600  # for a draft whose process cannot be looked up
# Folders, such as a Photos library, in which only their application may write.
_BUNDLES = re.compile(
    r".+\.((photos?|migratedphoto|ap|imovie|tv|music|lr)library|fcpbundle|theater|lrdata|cocatalog)",
    re.IGNORECASE,
)


@contextmanager
def output(path: Path, *, backup: bool = False) -> Iterator[Path]:
    """Yield a draft that becomes `path`, a file that the user named, if the block ends without an error.

    Only bytes that vidtag wrote there are replaced. Anything else is first renamed `NAME.kept-N.EXT`.
    With `backup`, what the file held becomes `NAME.bak`, to which the same rule applies.
    """
    check_output(path)
    target = Path(os.path.realpath(path))
    target.parent.mkdir(parents=True, exist_ok=True)
    with _draft(path, target) as draft:
        yield draft
        new, old = _digest(draft), _digest(target)
        _copy_permissions(draft, target)
        spare = path.with_name(f"{path.name}.bak")
        if old not in (None, new):
            if backup and _is_replaceable(spare):
                _back_up(target, spare)
            elif backup or old not in _written(target):
                _keep(target)
        draft.replace(target)
        _note(target, new)


def check_output(path: Path) -> None:
    """Refuse now what `output` would refuse after a long job."""
    name = repr(str(path))
    try:
        mode = path.stat().st_mode
    except FileNotFoundError:
        mode = 0
    except OSError as error:
        raise VidtagError(f"Cannot write {name}: {error.strerror}.") from error
    if stat.S_ISDIR(mode):
        raise VidtagError(f"{name} is a folder. Give the name of a file.")
    if is_stream(path):
        raise VidtagError(f"{name} is not a regular file. Give the name of one.")
    if mode and is_read_only(path):
        raise VidtagError(f"{name} is read-only. Give another name.")
    check_folder(Path(os.path.realpath(path)).parent)


def exists(path: Path) -> bool:
    """Unlike `Path.exists`, this raises where it cannot tell, as in a folder that may not be opened."""
    try:
        path.stat()
    except ValueError:  # not a name that a file can have
        return False
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP):
            return False
        raise
    return True


def check_folder(folder: Path) -> None:
    """Refuse a folder, present or yet to be made, in which vidtag cannot or must not write."""
    real = Path(os.path.realpath(folder))
    if bundle := next(filter(_BUNDLES.fullmatch, real.parts), None):
        raise VidtagError(f"Nothing is written in {str(folder)!r}: {bundle!r} belongs to its application.")
    nearest = next(each for each in (real, *real.parents) if os.path.lexists(each))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise VidtagError(f"{str(nearest)!r} is not a folder that can be written to.")


def shortened(name: str) -> str:
    """A name that leaves room for an ending within a file system's 255 bytes. Different names stay apart."""
    whole = os.fsencode(name)
    if len(whole) <= 200:
        return name
    return f"{whole[:191].decode(errors='ignore')}~{sha256(whole).hexdigest()[:8]}"


def is_stream(path: Path) -> bool:
    """Whether a name stands for a device, a pipe or an open file, such as `-` or `/dev/stdout`."""
    if str(path) == "-":
        return True
    with suppress(OSError):
        mode = path.stat().st_mode
        if not stat.S_ISREG(mode):
            return not stat.S_ISDIR(mode)
        while not re.fullmatch(r"/(dev|proc/\d+)/fd", os.path.realpath(path.parent)):
            path = path.parent / path.readlink()  # raises at the end of a chain of links
        return True
    return False


def is_read_only(path: Path) -> bool:
    """By its mode too, since root can write to any file, and anyone can rename another over it."""
    return not (path.stat().st_mode & 0o222 and os.access(path, os.W_OK))


@contextmanager
def replacing(path: Path, *, like: Path | None = None) -> Iterator[Path]:
    """Yield a draft that replaces `path` in one step if the block ends without an error.

    A link is followed, and the file keeps its owner and permissions. A new file gets the owner of `like`,
    and is readable by no more people than that is.
    """
    target = Path(os.path.realpath(path))
    with _draft(path, target) as draft:
        yield draft
        _copy_permissions(draft, target, like)
        draft.replace(target)


def sync_folder(folder: Path) -> None:
    """Make a new or replaced file's name outlast a power cut. Only POSIX can."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def _draft(path: Path, target: Path) -> Iterator[Path]:
    """An empty, hidden, owner-only file beside `target`. An `OSError` names `path` in its place."""
    remove_abandoned_drafts(target.parent)
    draft = _draft_name(target)
    try:
        draft.touch(0o600, exist_ok=False)
        yield draft
    except OSError as error:
        if error.filename is None or str(error.filename) == str(draft):
            error.filename = str(path)
        raise
    finally:
        with suppress(OSError):
            draft.unlink()


def _draft_name(target: Path) -> Path:
    return target.with_name(f".vidtag-{_HOST}-{os.getpid()}-{os.urandom(6).hex()}.tmp")


@lru_cache(maxsize=1024)  # a folder is listed once, not for each file written into it
def remove_abandoned_drafts(folder: Path) -> None:
    """Delete the drafts of runs that were killed."""
    for path in folder.glob(".vidtag-*.tmp"):
        with suppress(OSError):
            if (found := _DRAFT.fullmatch(path.name)) and found["pid"] and os.name == "posix":
                try:
                    os.kill(int(found["pid"]), 0)  # signal 0 only asks whether it runs
                except ProcessLookupError:
                    path.unlink()
            elif found and time.time() - path.stat().st_mtime > _ABANDONED_SECONDS:
                path.unlink()


def _copy_permissions(draft: Path, target: Path, like: Path | None = None) -> None:
    """Disks such as FAT have neither owners nor permissions, so failing to set them is no error."""
    with suppress(OSError):
        if target.exists():
            status = target.stat()
            mode = stat.S_IMODE(status.st_mode)
        else:
            probe = _draft_name(target)  # shows what the umask or the folder's default ACL gives
            probe.touch(exist_ok=False)
            status = (like if like and like.exists() else probe).stat()
            mode = stat.S_IMODE(probe.stat().st_mode) & (status.st_mode | 0o600)
            probe.unlink()
        if os.name == "posix":
            for owner in (-1, status.st_uid):  # only root may give a file away
                with suppress(OSError):
                    os.chown(draft, owner, status.st_gid)
            if draft.stat().st_gid != status.st_gid:
                mode &= ~0o070 | mode << 3  # another group gets only what everyone has
        with suppress(OSError):
            shutil.copystat(target, draft)  # for its ACL and other extended attributes
            os.utime(draft)
        draft.chmod(mode)


def _is_replaceable(path: Path) -> bool:
    return not os.path.lexists(path) or (path.is_file() and not path.is_symlink() and not is_read_only(path))


def _back_up(target: Path, spare: Path) -> None:
    """A copy of someone else's file is theirs too, so a later backup will not replace it."""
    real = Path(os.path.realpath(spare))
    digest = _digest(target)
    if _digest(real) not in (None, digest, *_written(real)):
        _keep(real)
    with replacing(spare, like=target) as copy:
        shutil.copyfile(target, copy)
    _note(real, digest if digest in _written(target) else None)
    log.info("Kept the previous %s as %s.", spare.stem, spare)


def reserve_kept_name(path: Path) -> Path:
    """The first free `NAME.kept-N.EXT`. It is made empty, so that no other run takes it."""
    number = 1
    while True:
        kept = path.with_name(f"{shortened(path.stem)}.kept-{number}{path.suffix[:20]}")
        try:
            kept.touch(0o600, exist_ok=False)
            return kept
        except FileExistsError:
            number += 1


def _keep(path: Path) -> None:
    kept = reserve_kept_name(path)
    path.replace(kept)
    log.warning("Kept %r as %r: it may hold work that is not vidtag's.", path.name, str(kept))


def _digest(path: Path) -> bytes | None:
    """None if there is nothing to lose."""
    if not exists(path) or not path.stat().st_size:
        return None
    with path.open("rb") as file:
        return file_digest(file, "sha256").digest()


def _written(target: Path) -> list[bytes]:
    """The digest of what vidtag last wrote to a file, as the ledger has it and as the file itself does.

    The file's attribute outlasts a container, but only Linux has it, and not on every disk. It ends in the
    file's name, since a file that the user has renamed is one that they mean to keep.
    """
    found = [row[0] for row in _ledger("SELECT digest FROM written WHERE path = ?", target)]
    with suppress(OSError, AttributeError):
        found.append(os.getxattr(target, _ATTRIBUTE).removesuffix(os.fsencode(target.name)))
    return found


def _note(target: Path, digest: bytes | None) -> None:
    with suppress(OSError, AttributeError):
        os.setxattr(target, _ATTRIBUTE, (digest or b"") + os.fsencode(target.name))
    _ledger("REPLACE INTO written VALUES (?, ?)", target, digest)


def _ledger(statement: str, target: Path, *values: object) -> list[tuple]:
    """The ledger holds hashes only. If it is out of reach more files are kept, and none is lost."""
    from platformdirs import user_state_path

    file = user_state_path("vidtag", appauthor=False) / "written.sqlite"
    with suppress(OSError, sqlite3.OperationalError):
        file.parent.mkdir(0o700, parents=True, exist_ok=True)
        try:
            with closing(sqlite3.connect(file, timeout=30, isolation_level=None)) as ledger:
                ledger.execute("PRAGMA synchronous = OFF")
                ledger.execute("CREATE TABLE IF NOT EXISTS written (path PRIMARY KEY, digest) WITHOUT ROWID")
                return ledger.execute(statement, (sha256(os.fsencode(target)).digest(), *values)).fetchall()
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                file.unlink()
    return []
