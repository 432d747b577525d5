"""Every change that was made in the app, in order: for undo and redo, and to repair an outdated table.

It is a file of JSON lines beside the table, and is only ever added to. It also holds what the table has no
place for: tags without answers, descriptions and thresholds.
"""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

from vidtag.app.answer_table import Answer
from vidtag.files import sync_folder
from vidtag.text import json_line, tag_key


class Tag(NamedTuple):
    name: str
    description: str = ""
    threshold: float | None = None
    """None leaves it to the model."""
    inherits: Sequence[str] = ()
    """The names that it has in `History.inherited`, which renaming and merging do not rewrite."""


TagEdit = tuple[Tag | None, Tag | None]
"""A tag before and after. None where the history does not hold it."""


class Edit(NamedTuple):
    """The answers about one video and tag, before and after. `file` is the name in the table."""

    file: str
    digest: str
    tag: str
    before: list[Answer]
    after: list[Answer]


class Change(NamedTuple):
    """One action of the person's."""

    title: str
    edits: list[Edit]
    tags: list[TagEdit]
    kind: Literal["do", "undo", "redo"] = "do"
    revision: int = 0

    def reversed(self, kind: Literal["undo", "redo"]) -> Self:
        edits = [edit._replace(before=edit.after, after=edit.before) for edit in self.edits[::-1]]
        return self._replace(edits=edits, tags=[(new, old) for old, new in self.tags[::-1]], kind=kind)

    @classmethod
    def from_json(cls, fields: list) -> Self:
        title, edits, tags, kind, revision = fields
        edits = [
            Edit(file, digest, tag, [Answer(*each) for each in before], [Answer(*each) for each in after])
            for file, digest, tag, before, after in edits
        ]
        return cls(
            title, edits, [(old and Tag(*old), new and Tag(*new)) for old, new in tags], kind, revision
        )


class History:
    def __init__(self, table: Path) -> None:
        self.path = table.with_name(f"{table.name}.history")
        self.changes: list[Change] = []
        self.undoable: list[Change] = []
        self.redoable: list[Change] = []
        """The undos that can be taken back."""
        self.tags: dict[str, Tag] = {}
        """By `tag_key`, oldest first."""
        self.folders: list[str] = []
        """Those that were ever reviewed with this table, relative to it."""
        self.named: set[tuple[str, str]] = set()
        """Each file name and digest that the app has put in one row."""
        self.digests: dict[str, str] = {}
        """Of the videos in the person's own table, by file name, to know them again once renamed."""
        self.inherited: dict[str, Any] = {}
        """The `trained_on` of a model that was trained on other labels than these."""
        self.features: str | None = None
        """Those of the last model that was saved, unless they were the default ones."""
        self.models: set[str] = set()
        """The digests of the model files that the app has saved."""
        if self.path.exists():
            for line in self.path.read_bytes().splitlines():
                with suppress(ValueError, TypeError, KeyError, IndexError):  # a crash may have cut it short
                    self._take(json.loads(line))

    @property
    def revision(self) -> int:
        return self.changes[-1].revision if self.changes else 0

    def add(self, **record: object) -> None:
        """Record a `change`, or what is new in another attribute. Returns once it is on the disk."""
        line = json_line(record, compact=True)
        with self.path.open("ab") as file:
            file.write(f"\n{line}".encode())
            file.flush()
            os.fsync(file.fileno())
        if not self.changes:
            sync_folder(self.path.parent)
        self._take(json.loads(line))

    def _take(self, record: dict) -> None:
        self.folders = record.get("folders", self.folders)
        self.digests |= record.get("digests", {})
        self.inherited |= record.get("inherited", {})
        self.features = record.get("features", self.features)
        self.models.update(record.get("models", ()))
        if "change" in record:
            self._take_change(Change.from_json(record["change"]))

    def _take_change(self, change: Change) -> None:
        self.changes.append(change)
        self.named.update((edit.file, edit.digest) for edit in change.edits)
        for old, new in change.tags:
            if old and (not new or tag_key(new.name) != tag_key(old.name)):
                self.tags.pop(tag_key(old.name), None)
            if new:
                self.tags[tag_key(new.name)] = new
        if change.kind == "undo":
            del self.undoable[-1:]
            self.redoable.append(change)
        elif change.kind == "redo":
            del self.redoable[-1:]
            self.undoable.append(change)
        else:
            self.redoable.clear()
            self.undoable.append(change)
