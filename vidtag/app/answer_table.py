"""The CSV file that holds the answers: a row for each thing said about a video and a tag.

A person may edit it at any time, so rows and columns that the app does not know are kept as they are.
"""

import csv
import io
import os
import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Literal, NamedTuple

from vidtag.cells import csv_line, join_tags, protect, restore
from vidtag.errors import VidtagError
from vidtag.files import exists, is_read_only, replacing, sync_folder
from vidtag.labels import Statement
from vidtag.labels.matching import VideoIndex
from vidtag.labels.sheets import Sheet, file_sheets, read_bytes
from vidtag.labels.table import ColumnOptions, read_table
from vidtag.text import tag_key

_COLUMNS = ("file", "tag", "present", "start", "end", "was", "digest")
_NEEDED = {"file", "tag", "present"}
_REVISION = re.compile(r"revision (\d{1,9})")
_WORDS = {True: "yes", False: "no", None: "?", "?": "?"}
_SETTLED_SECONDS = 0.3  # a spreadsheet may be halfway through saving


class Answer(NamedTuple):
    """One row, less its video and tag. `present` is None to withdraw what the person's own labels say."""

    present: bool | None
    start: float | None = None
    end: float | None = None
    was: bool | Literal["?"] | None = None
    """What those labels said at the time. None if there are none."""


class _Stamp(NamedTuple):
    modified_ns: int
    size: int
    inode: int


_UNREAD = _Stamp(-1, -1, -1)


@dataclass(eq=False)
class _Row:
    cells: dict[int, str]
    """By column."""
    statement: Statement | None = None
    """None if the row names no video that is here."""


def real_path(path: Path) -> Path:
    """The same for every spelling of a video's folder. A link to a video stays that link."""
    return _resolved(Path.cwd(), path.parent) / path.name


@lru_cache(maxsize=2**16)
def _resolved(working_folder: Path, folder: Path) -> Path:
    return (working_folder / folder).resolve()


def holds_answers(path: Path) -> bool:
    """Whether answers can be written into this file as it is."""
    try:
        return not exists(path) or not path.stat().st_size or _sheet(path) is not None
    except VidtagError:
        return False


def _sheet(path: Path) -> Sheet | None:
    for sheet in file_sheets(read_bytes(path)):
        if sheet.name is None and sheet.rows and set(map(tag_key, sheet.rows[0].cells)) >= _NEEDED:
            return sheet
    return None


class AnswerTable:
    """The file as it was last read or written. Videos are named by their real paths.

    The heading of an empty column counts the changes made. A spreadsheet saves the count that it loaded,
    which shows what it has missed.
    """

    def __init__(self, path: Path) -> None:
        self.path, self.folder = path, real_path(path).parent
        self.revision: int | None = None
        self._header: list[str] = []
        self._separator = ","
        self._rows: dict[_Row, None] = {}  # an ordered set
        self._by_pair: dict[tuple[Path, str], list[_Row]] = defaultdict(list)
        self._stamp: _Stamp | None = None
        self._complete_header()

    def is_outdated(self) -> bool:
        """Whether someone else has written the file. One that has gone is written again at the next save."""
        return self._current_stamp() not in (None, self._stamp)

    def load(self, index: Callable[[], VideoIndex], follow: Callable[[Path, str], Path]) -> None:
        """`follow(video, digest)` says where a video is now. The rows of those that moved are rewritten."""
        stamp = self._settled_stamp()
        if not stamp or not stamp.size:
            self._stamp = stamp
            return
        if (sheet := _sheet(self.path)) is None:
            raise VidtagError("its first row no longer has the headings file, tag and present.")
        header, *rows = sheet.rows
        width = max(len(row.cells) for row in sheet.rows)
        self._header, self._separator = [header.cell(n) for n in range(width)], sheet.separator or ","
        found = next(filter(None, map(_REVISION.fullmatch, self._header)), None)
        self.revision = int(found[1]) if found else None
        self._complete_header()
        by_line = {f"line {row.line}": _Row(dict(enumerate(row.cells))) for row in rows}
        self._rows = dict.fromkeys(by_line.values())
        self._by_pair.clear()
        if moves := list(self._moves(follow)):
            for row, video in moves:
                self._fill(row, file=self.name_of(video))
            self.save(self.revision or 0)
            return self.load(index, follow)
        said = defaultdict[str, list[Statement]](list)
        if rows:
            table = read_table(self.path, index().for_table(self.path), ColumnOptions(), is_review=True)
            for each in table.statements:
                said[each.place] += [each._replace(path=real_path(each.path), tags=(t,)) for t in each.tags]
        self._rows = {part: None for line, row in by_line.items() for part in self._split(row, said[line])}
        self._stamp = stamp

    def forget(self) -> None:
        """Drop whatever has not been saved, at the next `load`."""
        self._stamp = _UNREAD
        if not exists(self.path):
            self._rows.clear()
            self._by_pair.clear()

    def save(self, revision: int) -> None:
        """Returns once the file is on the disk."""
        if self.path.exists() and is_read_only(self.path):
            raise PermissionError(0, "the file is read-only")
        self._header[self._columns["revision"]] = f"revision {revision}"
        columns = range(len(self._header))
        lines = [self._header, *([row.cells.get(column, "") for column in columns] for row in self._rows)]
        text = io.StringIO()
        if self._separator == ",":
            text.writelines(f"{csv_line(cells)}\n" for cells in lines)
        else:
            csv.writer(text, delimiter=self._separator, lineterminator="\n").writerows(lines)
        encoding = "ascii" if text.getvalue().isascii() else "utf-8-sig"  # Excel needs the mark
        self.folder.mkdir(parents=True, exist_ok=True)
        with replacing(self.path) as draft, draft.open("wb") as file:
            file.write(text.getvalue().encode(encoding))
            file.flush()
            os.fsync(file.fileno())
        sync_folder(self.folder)
        self.revision, self._stamp = revision, self._current_stamp()

    def statements(self) -> list[Statement]:
        return [row.statement for row in self._rows if row.statement]

    def unmatched(self) -> set[str]:
        """The names in rows that fit no video."""
        file, tag = self._columns["file"], self._columns["tag"]
        return {row.cells.get(file, "") for row in self._rows if not row.statement and row.cells.get(tag)}

    def answers(self, video: Path, tag: str) -> list[Answer]:
        said = (row.statement for row in self._by_pair.get((video, tag_key(tag)), ()) if row.statement)
        return sorted(
            (Answer(s.present, s.span and s.span[0], s.span and s.span[1], s.was) for s in said), key=repr
        )

    def put(self, video: Path, digest: str, tag: str, answers: Sequence[Answer]) -> None:
        """Replace the rows about a video and a tag, keeping the cells in the person's own columns.

        An answer takes over the row with its times, or else one that is left, or else gets a new one.
        """
        old = self._by_pair.pop((video, tag_key(tag)), [])
        spare = {row.statement.span if row.statement else row: row for row in old}
        spans = [None if a.start is None or a.end is None else (a.start, a.end) for a in answers]
        same = [spare.pop(span, None) for span in spans]
        left = [row for row in old if row not in same]
        for answer, span, row in zip(answers, spans, same, strict=True):
            row = row or (left.pop(0) if left else _Row({}))
            before = row.statement or Statement(video, ())
            row.statement = before._replace(tags=(tag,), present=answer.present, span=span, was=answer.was)
            times = [f"{time:.3f}".rstrip("0").rstrip(".") for time in span] if span else ["", ""]
            self._fill(row, tag=protect(join_tags([tag])), start=times[0], end=times[1], digest=digest)
            self._fill(row, present=_WORDS[answer.present])
            self._fill(row, file=self.name_of(video), was="" if answer.was is None else _WORDS[answer.was])
            self._rows[row] = None
            self._by_pair[video, tag_key(tag)].append(row)
        own = {self._columns[name] for name in _COLUMNS}
        for row in left:
            if any(cell for column, cell in row.cells.items() if column not in own):
                self._fill(row, tag="", present="", start="", end="", was="")
                row.statement = row.statement and row.statement._replace(tags=(), span=None)
            else:
                del self._rows[row]

    def name_of(self, video: Path) -> str:
        """Relative to the table, so that the two can move together, unless they have no folder in common."""
        name = os.path.relpath(video, self.folder) if video.parts[:2] == self.folder.parts[:2] else video
        return protect(Path(name).as_posix())

    def video_named(self, name: str) -> Path:
        return Path(os.path.normpath(self.folder / restore(name)))

    def digest_of(self, video: Path, tag: str) -> str:
        rows = self._by_pair.get((video, tag_key(tag)), ())
        return next((row.cells.get(self._columns["digest"], "") for row in rows), "")

    def has_moves(self, follow: Callable[[Path, str], Path]) -> bool:
        return any(self._moves(follow))

    def _moves(self, follow: Callable[[Path, str], Path]) -> Iterator[tuple[_Row, Path]]:
        for row in self._rows:
            if digest := row.cells.get(self._columns["digest"]):
                video = self.video_named(row.cells.get(self._columns["file"], ""))
                if (now := follow(video, digest)) != video:
                    yield row, now

    def _split(self, row: _Row, statements: list[Statement]) -> Iterator[_Row]:
        """A row for each tag of a row that was typed by hand, with what a blank meant spelled out."""
        if not statements:
            yield row
        for statement in statements:
            part = _Row(dict(row.cells), statement)
            if len(statements) > 1:
                self._fill(part, tag=protect(join_tags(statement.tags)))
            if not part.cells.get(self._columns["present"]):
                self._fill(part, present=_WORDS[statement.present])
            self._by_pair[statement.path, tag_key(statement.tags[0])].append(part)
            yield part

    def _fill(self, row: _Row, **cells: str) -> None:
        row.cells.update({self._columns[name]: cell for name, cell in cells.items()})

    def _complete_header(self) -> None:
        names = ["revision" if _REVISION.fullmatch(cell) else tag_key(cell) for cell in self._header]
        missing = [name for name in (*_COLUMNS, "revision") if name not in names]
        self._header += missing
        self._columns = {name: (names + missing).index(name) for name in (*_COLUMNS, "revision")}

    def _settled_stamp(self) -> _Stamp | None:
        """Waits while someone else's write is very recent."""
        while True:
            stamp = self._current_stamp()
            if not stamp or stamp == self._stamp:
                return stamp
            if not 0 <= time.time() - stamp.modified_ns / 1e9 < _SETTLED_SECONDS:
                return stamp
            time.sleep(_SETTLED_SECONDS / 3)

    def _current_stamp(self) -> _Stamp | None:
        try:
            status = self.path.stat()
        except FileNotFoundError:
            return None
        return _Stamp(status.st_mtime_ns, status.st_size, status.st_ino)
