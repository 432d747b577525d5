"""Keep work that can be done again, but slowly, in one SQLite file.

An entry is bytes under a key of three texts: its subject (such as a video's digest), its name (such as a
track's), and the fingerprint of whatever made it. Versions of vidtag can therefore share the file.
"""

import logging
import os
import shutil
import sqlite3
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import xxhash
from platformdirs import user_cache_path

from vidtag.errors import VidtagError

log = logging.getLogger(__name__)

Key = tuple[str, str, str]

KEYFRAMES = "keyframes"
"""The name of the entry that every stored video has."""
DEFAULT_LIMIT_GB = 20
_LOCK_SECONDS = 30
_RECENT_SECONDS = 24 * 3600
_DAMAGE = {sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR, sqlite3.SQLITE_CONSTRAINT}

# The data has a table of its own, so that updating `used` does not write it again. The journal is SQLite's
# default: a write-ahead log would not work in a home folder that several machines share.
_TABLES = (
    "entries (id INTEGER PRIMARY KEY, subject, name, fingerprint, used, UNIQUE (subject, name, fingerprint))",
    "contents (id INTEGER PRIMARY KEY REFERENCES entries ON DELETE CASCADE, data)",
)
_SETTINGS = "PRAGMA foreign_keys = ON; PRAGMA synchronous = NORMAL;"
_MATCH = "subject = ? AND name = ? AND fingerprint = ?"

# A connection lasts for one transaction, under this lock, so none crosses a fork.
_lock = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)


class Store:
    """The store in `VIDTAG_CACHE`. Whatever is missing, damaged or out of reach reads as None."""

    def __init__(self) -> None:
        root = os.environ.get("VIDTAG_CACHE") or user_cache_path("vidtag", appauthor=False)
        self.folder = Path(root).expanduser().absolute() / "vidtag-store"  # the root may hold other things
        self.file = self.folder / "store.sqlite"
        self.limit = _limit_in_bytes()
        self._old_folder = self.folder.with_name("vidtag-bags")  # earlier versions kept a file an entry
        self._warned: set[str] = set()
        self._is_locked = False  # by another run, for too long; until a write succeeds, nothing waits again

    def get(self, keys: Sequence[Key]) -> list[bytes | None]:
        query = f"SELECT id, used, CAST(data AS BLOB) FROM entries JOIN contents USING (id) WHERE {_MATCH}"
        rows = self._read(lambda database: [database.execute(query, key).fetchone() for key in keys])
        if not rows:
            return [None] * len(keys)
        self._note_use([row[:2] for row in rows if row])
        return [_verified(key, row[2]) if row else None for key, row in zip(keys, rows, strict=True)]

    def has(self, keys: Sequence[Key]) -> list[bool]:
        """Much faster than `get`, but a damaged entry counts too."""
        query = f"SELECT 1 FROM entries WHERE {_MATCH}"
        found = self._read(lambda database: [bool(database.execute(query, key).fetchone()) for key in keys])
        return found or [False] * len(keys)

    def put(self, entries: Mapping[Key, bytes]) -> None:
        """Keep all of the entries, or else none, with a warning."""

        def write(database: sqlite3.Connection) -> None:
            now = time.time()
            for key, data in entries.items():
                row = database.execute("REPLACE INTO entries VALUES (NULL, ?, ?, ?, ?)", (*key, now))
                database.execute(
                    "INSERT INTO contents VALUES (?, ?)", (row.lastrowid, _checksum(key, data) + data)
                )
            if _size(database) > self.limit:
                self._evict(database)

        try:
            if entries:
                self._transact(write)
        except (OSError, sqlite3.Error) as error:
            self._warn_once(
                "Cannot write to the cache in %r: %s. Going on, but this work will not be kept. "
                "VIDTAG_CACHE names another folder.",
                str(self.folder),
                getattr(error, "strerror", error),
            )

    def count_videos(self) -> int:
        query = "SELECT COUNT(DISTINCT subject) FROM entries WHERE name = ?"
        return self._read(lambda database: database.execute(query, (KEYFRAMES,)).fetchone()[0]) or 0

    def disk_use(self) -> int:
        """The bytes that `clear` would free."""
        total = 0
        for folder in (self.folder, self._old_folder):
            for path in folder.rglob("*"):
                with suppress(OSError):
                    status = path.lstat()
                    total += 512 * status.st_blocks if hasattr(status, "st_blocks") else status.st_size
        return total

    def clear(self) -> None:
        """Empty the store. Other runs may be using it."""
        shutil.rmtree(self._old_folder, ignore_errors=True)
        with _lock:
            self._empty()

    def _note_use(self, ids_and_times: list[tuple[int, float]]) -> None:
        """Set `used` to now. Far from the limit once a day will do, so that most reads write nothing."""
        with suppress(OSError, TypeError, sqlite3.Error):
            now, has_room = time.time(), self.file.stat().st_size < self.limit / 2
            uses = [(now, id_) for id_, used in ids_and_times if not has_room or now - used > _RECENT_SECONDS]
            if uses:
                self._transact(lambda db: db.executemany("UPDATE entries SET used = ? WHERE id = ?", uses))

    def _empty(self) -> None:
        """Truncate the file. Were it deleted, a process with it open would misread the next one's journal."""
        if self.file.exists():
            with ExitStack() as stack:
                with suppress(sqlite3.DatabaseError):  # a damaged or unreadable file cannot be locked
                    stack.enter_context(closing(self._connect())).execute("BEGIN EXCLUSIVE")
                os.truncate(self.file, 0)

    def _read[T](self, work: Callable[[sqlite3.Connection], T]) -> T | None:
        try:
            return self._transact(work, writes=False)
        except OSError, sqlite3.Error:
            return None

    def _transact[T](self, work: Callable[[sqlite3.Connection], T], writes: bool = True) -> T | None:
        """Run `work` in a transaction. If the file is damaged, empty it and run `work` again."""
        with _lock:
            try:
                return self._attempt(work, writes)
            except (sqlite3.Error, UnicodeError) as error:
                code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
                self._is_locked = code == sqlite3.SQLITE_BUSY
                if code not in _DAMAGE:
                    raise
            self._warn_once("The cache in %r was damaged, and will be made again.", str(self.folder))
            self._empty()
            return self._attempt(work, writes)

    def _attempt[T](self, work: Callable[[sqlite3.Connection], T], writes: bool) -> T | None:
        if writes:
            self._create()
        with closing(self._connect()) as database:
            if writes and not self.file.stat().st_size:
                database.execute("PRAGMA auto_vacuum = FULL")  # the file shrinks when entries go
            database.executescript(f"{_SETTINGS} BEGIN {'IMMEDIATE' if writes else ''}")
            if not database.execute("SELECT 1 FROM sqlite_master").fetchone():
                if not writes:
                    return None
                for table in _TABLES:
                    database.execute(f"CREATE TABLE {table}")
            result = work(database)
            database.commit()
        if writes:
            self._is_locked = False
        return result

    def _create(self) -> None:
        if not self.file.exists():
            for private in (self.folder.parent, self.folder):
                private.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.file.touch(mode=0o600)  # SQLite gives its journal the same mode

    def _connect(self) -> sqlite3.Connection:
        address = f"{self.file.as_uri()}?mode=rw"
        return sqlite3.connect(
            address, timeout=0 if self._is_locked else _LOCK_SECONDS, isolation_level=None, uri=True
        )

    def _evict(self, database: sqlite3.Connection) -> None:
        """Drop the least recently used entries, and a twentieth more so that this is seldom needed."""
        for row in database.execute("SELECT id FROM entries ORDER BY used, id").fetchall():
            if _size(database) <= 0.95 * self.limit:
                break
            database.execute("DELETE FROM entries WHERE id = ?", row)
        self._warn_once(
            "The cache is at its limit of %g GB, and drops what was used least recently. "
            "VIDTAG_CACHE_GB sets the limit.",
            self.limit / 1e9,
        )

    def _warn_once(self, message: str, *arguments: object) -> None:
        if message not in self._warned:
            self._warned.add(message)
            log.warning(message, *arguments)


def _limit_in_bytes() -> float:
    text = os.environ.get("VIDTAG_CACHE_GB") or str(DEFAULT_LIMIT_GB)
    with suppress(ValueError):
        if float(text) > 0:
            return float(text) * 1e9
    raise VidtagError(f"VIDTAG_CACHE_GB must be a number of gigabytes above 0, such as 50, not {text!r}.")


def _size(database: sqlite3.Connection) -> int:
    pages, free, size = (
        database.execute(f"PRAGMA {name}").fetchone()[0]
        for name in ("page_count", "freelist_count", "page_size")
    )
    return (pages - free) * size


def _checksum(key: Key, data: bytes) -> bytes:
    return xxhash.xxh3_64_digest(data, seed=xxhash.xxh3_64_intdigest("\0".join(key).encode()))


def _verified(key: Key, stored: bytes | None) -> bytes | None:
    """The data that follows its checksum, if the two agree."""
    if stored is None:
        return None
    checksum, data = stored[:8], stored[8:]
    return data if checksum == _checksum(key, data) else None
