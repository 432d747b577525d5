"""All that the person has said: the labels that they brought, and the answers that correct and add to them.

Their own table is only read. Every change is written to the answers and to the history before it returns.
"""

import threading
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Literal, NamedTuple

from vidtag.app.answer_table import Answer, AnswerTable, holds_answers
from vidtag.app.brought import BroughtLabels
from vidtag.app.history import Change, Edit, History, Tag, TagEdit
from vidtag.app.locator import Locator, Places
from vidtag.app.verdicts import WHOLE, Snapshot, Span, Verdict
from vidtag.errors import VidtagError
from vidtag.files import exists
from vidtag.labels import Labels, answers_file, correct
from vidtag.labels.table import ColumnOptions
from vidtag.text import count, printable, some, tag_key

_LONGEST_TEXT = 300


class NotSaved(VidtagError):
    """The table cannot be read or written just now. The same change may succeed later."""


class Reply(NamedTuple):
    """An answer as the page gives it."""

    video: Path
    digest: str
    duration: float
    present: bool | None
    span: Span = WHOLE
    replaces: Span | None = None
    """The range that this one is an adjustment of."""


def answers_path(source: Path) -> Path:
    """A new table, or one that has the shape of answers, takes them itself. Any other gets them beside it."""
    if source.suffix.lower() == ".csv" and not answers_file(source).exists() and holds_answers(source):
        return source
    if not exists(source):
        raise VidtagError(
            f"There is no {str(source)!r}. To start a new table, give a name that ends in .csv."
        )
    return answers_file(source)


class Labelling:
    """`source` is a table, which need not exist, or a folder that has a folder for each tag.

    Each action returns its title in the history, or None if it changed nothing.
    """

    def __init__(self, source: Path, paths: Sequence[Path], columns: ColumnOptions | None = None) -> None:
        self.table = AnswerTable(answers_path(source))
        self.history = History(self.table.path)
        if self.history.path.exists() and not exists(self.table.path):  # the person is starting afresh
            self.history.path.replace(f"{self.history.path}.bak")
            self.history = History(self.table.path)
        self.said = Snapshot()
        self.problem: str | None = None
        """Why nothing can be saved at present."""
        self.notices: dict[str, str] = {}
        self.on_change: Callable[[], None] = lambda: None
        self.locator = Locator(paths, self.table, self.history)
        self.brought = BroughtLabels(
            None if source == self.table.path else source,
            columns or ColumnOptions(),
            self.locator,
            self.notices,
        )
        self._lock = threading.RLock()
        self._load()

    def refresh(self) -> None:
        """Take in edits from outside, and try again after a problem."""
        with self._lock:
            if self.problem or self.table.is_outdated() or self.brought.is_outdated():
                try:
                    self._load()
                    self.problem = None
                except (VidtagError, OSError) as error:
                    self.problem = str(error)

    def follow_videos(self, places: Places) -> None:
        """Match the labels to the videos again, if any may have moved or come back."""
        with self._lock:
            locator = self.locator
            locator.update(places)
            is_lost = self.table.unmatched() or self.brought.said.videos.keys() - locator.digests.keys()
            if self.problem or is_lost or locator.renamed() or self.table.has_moves(locator.follow):
                locator.index.cache_clear()
                self.brought.forget()
                self.table.forget()
            self.refresh()

    def answer(self, name: str, replies: Sequence[Reply]) -> str | None:
        with self._changing():
            tag, new = self._tag_or_new(name)
            verdicts: dict[tuple[Path, str], Verdict] = {}
            for video, digest, duration, present, span, replaces in replies:
                verdict = verdicts.get((video, digest)) or self._verdict(video, tag.name)
                verdict = verdict.answered(None, replaces, duration) if replaces else verdict
                verdicts[video, digest] = verdict.answered(present, span, duration)
            words = {{True: "yes", False: "no", None: "no answer"}[reply.present] for reply in replies}
            about = replies[0].video.name if len(replies) == 1 else count(len(replies), "video")
            edits = [self._edit(*video, tag.name, verdict) for video, verdict in verdicts.items()]
            return self._commit(Change(f"{' and '.join(words)} for “{tag.name}” in {about}", edits, new))

    def add(self, name: str) -> str | None:
        with self._changing():
            tag, new = self._tag_or_new(name)
            return self._commit(Change(f"Added “{tag.name}”", [], new))

    def describe(self, name: str, text: str) -> str | None:
        with self._changing():
            return self._set("Described", self.said.tag(name)._replace(description=_clean(text)))

    def set_threshold(self, name: str, value: float | None) -> str | None:
        if value is not None and not 0 < value <= 1:
            raise VidtagError("A threshold lies between 0 and 1.")
        with self._changing():
            return self._set("Set the threshold of", self.said.tag(name)._replace(threshold=value))

    def rename(self, name: str, new_name: str) -> str | None:
        """Onto the name of another tag, this merges the two."""
        with self._changing():
            old, new_name = self.said.tag(name), _tag_name(new_name)
            if new_name == old.name:
                return None
            other = self.said.tags.get(tag_key(new_name))
            if other and other != old:
                return self._merge(old, other)
            is_respelled = other == old
            if is_respelled and tag_key(name) in self.brought.said.tags:
                source = self.brought.source
                raise VidtagError(f"“{old.name}” is spelled as in {source}. Change its capitals there.")
            edits = self._removals(old.name)
            for video, digest in self._videos_about(old.name):
                edit = self._edit(video, digest, new_name, self._verdict(video, old.name))
                edits.append(edit._replace(before=[]) if is_respelled else edit)  # its rows go first
            tags = [self._tag_edit(name, old._replace(name=new_name))]
            return self._commit(Change(f"Renamed “{old.name}” to “{new_name}”", edits, tags))

    def delete(self, name: str) -> str | None:
        with self._changing():
            name = self.said.tag(name).name
            return self._commit(
                Change(f"Deleted “{name}”", self._removals(name), [self._tag_edit(name, None)])
            )

    def undo(self) -> str | None:
        with self._changing():
            stack = self.history.undoable
            return self._commit(stack[-1].reversed("undo")) if stack else None

    def redo(self) -> str | None:
        with self._changing():
            stack = self.history.redoable
            return self._commit(stack[-1].reversed("redo")) if stack else None

    def inherit(self, title: str, tags: Iterable[Tag], labels: Mapping[str, object]) -> None:
        """Take on a model's tags, and what it holds of the labels that it was trained on."""
        with self._changing():
            edits = []
            for tag in tags:
                known = self.said.tags.get(tag_key(tag.name), tag)
                edits.append(self._tag_edit(tag.name, known._replace(inherits=[tag.name])))
            self._commit(Change(title, [], edits))
            self.history.add(inherited=labels)

    def note_model(self, digest: str, features: str | None) -> None:
        with self._lock:
            self.history.add(models=[digest], features=features)

    @contextmanager
    def _changing(self) -> Iterator[None]:
        with self._lock:
            self.refresh()
            if self.problem:
                raise NotSaved(self.problem)
            yield

    def _tag_or_new(self, name: str) -> tuple[Tag, list[TagEdit]]:
        """The tag of this name, and the edit that adds it if it is new."""
        name = _tag_name(name)
        if tag := self.said.tags.get(tag_key(name)):
            return tag, []
        return Tag(name), [(None, Tag(name))]

    def _tag_edit(self, name: str, new: Tag | None) -> TagEdit:
        return self.history.tags.get(tag_key(name)), new

    def _set(self, verb: str, new: Tag) -> str | None:
        if new == self.said.tag(new.name):
            return None
        return self._commit(Change(f"{verb} “{new.name}”", [], [self._tag_edit(new.name, new)]))

    def _merge(self, old: Tag, new: Tag) -> str | None:
        edits = self._removals(old.name)
        for video, digest in self._videos_about(old.name):
            verdict = self._verdict(video, old.name).merged(self._verdict(video, new.name))
            edits.append(self._edit(video, digest, new.name, verdict))
        merged = new._replace(inherits=[*new.inherits, *old.inherits])
        tags = [self._tag_edit(old.name, None), self._tag_edit(new.name, merged)]
        return self._commit(Change(f"Merged “{old.name}” into “{new.name}”", edits, tags))

    def _verdict(self, video: Path, name: str) -> Verdict:
        """A yes for the whole video is hidden in `said` by a yes for a range, so the rows are asked too."""
        verdict = self.said.verdict(video, name)
        plain = any(each.present and each.start is None for each in self.table.answers(video, name))
        return replace(verdict, somewhere=True) if plain and verdict.whole else verdict

    def _edit(self, video: Path, digest: str, name: str, verdict: Verdict) -> Edit:
        """The rows that, laid over the brought labels, give `verdict`."""
        rows, brought = verdict.rows(), self.brought.said.verdict(video, name)
        # Taking back a yes that corrected the person's table brings back the table's no.
        reverts = brought.whole is False and not rows and self.said.verdict(video, name).whole
        if verdict.whole is None and brought and not reverts:
            rows = [Answer(None), *rows]
        if self.brought.source:
            rows = [row._replace(was=_was(brought.whole)) for row in rows]
        return Edit(self.table.name_of(video), digest, name, self.table.answers(video, name), rows)

    def _videos_about(self, name: str) -> list[tuple[Path, str]]:
        """Each video of which something was said about this tag, with its digest."""
        videos = [video for video in self.said.videos if self.said.verdict(video, name)]
        return [
            (video, self.locator.digests.get(video) or self.table.digest_of(video, name)) for video in videos
        ]

    def _removals(self, name: str) -> list[Edit]:
        """Drop the answers about a tag, and withdraw the brought labels that name it."""
        edits = []
        for video in self.said.videos:
            before, after = self.table.answers(video, name), []
            brought = self.brought.said.videos.get(video)
            if brought and name in {*brought.tags, *brought.denied, *(each.tag for each in brought.ranges)}:
                after = [Answer(None, was=_was(brought.has(name)))]
            if before or after:
                digest = self.table.digest_of(video, name)
                edits.append(Edit(self.table.name_of(video), digest, name, before, after))
        return edits

    def _apply(self, edits: Iterable[Edit]) -> list[Edit]:
        """Those that could be made. Rows that someone has changed since are left as they are."""
        made = []
        for edit in edits:
            video = self.locator.follow(self.table.video_named(edit.file), edit.digest)
            if self.table.answers(video, edit.tag) == sorted(edit.before, key=repr):
                self.table.put(video, edit.digest, edit.tag, edit.after)
                made.append(edit._replace(file=self.table.name_of(video)))
        return made

    def _commit(self, change: Change) -> str | None:
        edits = [edit for edit in change.edits if edit.before != sorted(edit.after, key=repr)]
        if change.kind == "do" and not edits and not any(old != new for old, new in change.tags):
            return None
        revision = 1 + max(self.history.revision, self.table.revision or 0)
        with self._writing():
            made = self._apply(edits)
            labels = correct(self.brought.labels, self.table.statements())
            self.table.save(revision)
            whereabouts = self.locator.unrecorded(self.brought.said.videos)
            self.history.add(change=change._replace(edits=made, revision=revision), **whereabouts)
        self._publish(labels)
        if len(made) < len(edits):
            return f"{change.title} (but for rows that were edited in the table since)"
        return change.title

    @contextmanager
    def _writing(self) -> Iterator[None]:
        """After a failure, the table in memory gives way to the one on disk."""
        try:
            yield
        except VidtagError:
            self.table.forget()
            raise
        except OSError as error:
            self.table.forget()
            raise NotSaved(
                f"Cannot write {str(self.table.path)!r}: {error.strerror}. "
                "If a spreadsheet has it open, close it."
            ) from error

    def _load(self) -> None:
        """Read what has changed on disk. A table saved from an older copy gets back the answers it lacks."""
        if self.brought.is_outdated():
            self.brought.load()
        try:
            self.table.load(self.locator.index, self.locator.follow)
            seen = self.table.revision
            missed = [] if seen is None else [each for each in self.history.changes if each.revision > seen]
            restored = self._apply(edit for change in missed for edit in change.edits)
            labels = correct(self.brought.labels, self.table.statements())
        except VidtagError as error:
            self.table.forget()
            raise VidtagError(f"Cannot use {str(self.table.path)!r}: {error}") from error
        if missed:
            with self._writing():
                self.table.save(self.history.revision)
        if restored:
            self.notices["restored"] = (
                f"{self.table.path.name} was saved from an older copy. Its edits are kept, and the "
                f"{count(len(restored), 'answer')} that it lacked are back in it."
            )
        self._publish(labels)

    def _publish(self, labels: Labels) -> None:
        """Make a new snapshot. Its tags are the brought ones that are left, and then those of the app."""
        brought, spelled = self.brought.said.tags, {tag_key(name): name for name in labels.tags}
        tags = {}
        for key in [*(key for key in brought if key in spelled), *self.history.tags, *spelled]:
            tag = self.history.tags.get(key, Tag(""))
            tags[key] = tag._replace(name=spelled.get(key, tag.name))
        # The person's table says nothing about a tag that was only named in the app.
        unasked = frozenset(
            tag.name for key, tag in tags.items() if key not in spelled and key not in brought
        )
        videos = {
            v.path: replace(v, unknown=v.unknown | unasked) if unasked and v.complete else v
            for v in labels.videos
        }
        self.said = Snapshot(self.said.version + 1, videos, tags)
        self.notices.pop("lost", None)
        if lost := sorted(map(printable, self.table.unmatched())):
            self.notices["lost"] = (
                f"{self.table.path.name} has answers about {count(len(lost), 'video')} that cannot be found: "
                f"{some(lost, 3)}. They are kept, and count again once the videos are back."
            )
        self.on_change()


def _was(has: bool | None) -> bool | Literal["?"]:
    """A brought label as the `was` column holds it."""
    return "?" if has is None else has


def _tag_name(text: str) -> str:
    if not (name := _clean(text)):
        raise VidtagError("Give the tag a name.")
    return name


def _clean(text: str) -> str:
    text = " ".join(unicodedata.normalize("NFC", text).split())
    if len(text) > _LONGEST_TEXT or printable(text) != text:
        raise VidtagError(f"A name or description has at most {_LONGEST_TEXT} letters, and no control codes.")
    return text
