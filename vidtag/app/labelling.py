"""All that the person has said: the labels that they brought, and the answers that correct and add to them.

Their own table is only read. Every change is written to the answers and to the history before it returns.
"""

import os
import threading
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

from vidtag.app.answer_table import Answer, AnswerTable, holds_answers, real_path
from vidtag.app.history import Change, Edit, History, Tag
from vidtag.app.verdicts import WHOLE, Span, Verdict
from vidtag.errors import VidtagError
from vidtag.labels import LabelledVideo, Labels, NoLabels, answers_file, correct, read_labels
from vidtag.labels.matching import VideoIndex
from vidtag.labels.records import collect
from vidtag.labels.table import ColumnOptions, read_table
from vidtag.scan import Scan
from vidtag.store import Stamp, stamp
from vidtag.text import count, printable, some, tag_key

LONGEST_TEXT = 300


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


@dataclass(frozen=True, eq=False)
class Snapshot:
    """What has been said, at one time. A change makes a new one, so any thread may keep it."""

    version: int = 0
    videos: Mapping[Path, LabelledVideo] = field(default_factory=dict)
    """By real path."""
    tags: Mapping[str, Tag] = field(default_factory=dict)
    """By `tag_key`."""

    def tag(self, name: str) -> Tag:
        if tag_key(name) not in self.tags:
            raise VidtagError(f"There is no tag “{name}”. It may have been renamed or deleted.")
        return self.tags[tag_key(name)]

    def verdict(self, video: Path, name: str) -> Verdict:
        tag = self.tags.get(tag_key(name))
        return Verdict.of(self.videos.get(video), tag.name) if tag else Verdict()


def answers_path(source: Path) -> Path:
    """A new table, or one that has the shape of answers, takes them itself. Any other gets them beside it."""
    if source.suffix.lower() == ".csv" and not answers_file(source).exists() and holds_answers(source):
        return source
    if not source.exists():
        raise VidtagError(
            f"There is no {str(source)!r}. To start a new table, give a name that ends in .csv."
        )
    return answers_file(source)


class Labelling:
    """`source` is a table, which need not exist, or a folder that has a folder for each tag."""

    def __init__(self, source: Path, paths: Sequence[Path], columns: ColumnOptions | None = None) -> None:
        self.source = source
        self.table = AnswerTable(answers_path(source))
        self.history = History(self.table.path)
        if self.history.path.exists() and not self.table.path.exists():  # the person is starting afresh
            self.history.path.replace(f"{self.history.path}.bak")
            self.history = History(self.table.path)
        self.said = Snapshot()
        self.problem: str | None = None
        """Why nothing can be saved at present."""
        self.notices: dict[str, str] = {}
        self.on_change: Callable[[], None] = lambda: None
        self._paths, self._columns = paths, columns or ColumnOptions()
        self._lock = threading.RLock()
        self._places: Mapping[str, Sequence[Path]] = {}
        self._digests: Mapping[Path, str] = {}
        self._recorded: set[Path] = set()
        self._base, self._own = Labels([], [], ""), Snapshot()
        self._base_stamp: Stamp | Literal[False] | None = None
        self._index = cache(self._scan)
        self._load()

    @property
    def folders(self) -> list[Path]:
        """What is being reviewed, and then whatever else was reviewed with this table."""
        given = {path.resolve() for path in self._paths}
        earlier = [self.table.video_named(name) for name in self.history.folders]
        return [*self._paths, *(path for path in earlier if path.exists() and path.resolve() not in given)]

    def refresh(self, places: Mapping[str, Sequence[Path]] | None = None) -> None:
        """Take in edits from outside. With `places`, the real paths of each digest, follow moved videos."""
        with self._lock:
            if places is not None:
                self._places = places
                self._digests = {video: digest for digest, videos in places.items() for video in videos}
                is_lost = self.table.unmatched() or not self._own.videos.keys() <= self._digests.keys()
                if self.problem or is_lost or self._renamed() or self.table.has_moves(self._follow):
                    self._index.cache_clear()
                    self._base_stamp = None
                    self.table.forget()
            if self.table.is_outdated() or self._source_stamp() != self._base_stamp:
                try:
                    self._load()
                    self.problem = None
                except (VidtagError, OSError) as error:
                    self.problem = str(error)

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
            return self._set("Described", name, self.said.tag(name)._replace(description=_clean(text)))

    def set_threshold(self, name: str, value: float | None) -> str | None:
        if value is not None and not 0 < value <= 1:
            raise VidtagError("A threshold lies between 0 and 1.")
        with self._changing():
            return self._set("Set the threshold of", name, self.said.tag(name)._replace(threshold=value))

    def rename(self, name: str, new_name: str) -> str | None:
        """Onto the name of another tag, this merges the two."""
        with self._changing():
            old, (new, added) = self.said.tag(name), self._tag_or_new(new_name)
            if _clean(new_name) == old.name:
                return None
            if new == old and tag_key(name) in self._own.tags:
                raise VidtagError(f"“{old.name}” is spelled as in {self.source}. Change its capitals there.")
            merging = new != old and not added
            inherits = [*new.inherits, *old.inherits]
            new = new._replace(inherits=inherits) if merging else old._replace(name=_clean(new_name))
            removals, additions = self._removals(old.name), []
            for video, digest in self._videos_about(old.name):
                verdict = self._verdict(video, old.name)
                if merging:
                    verdict = verdict.merged(self._verdict(video, new.name))
                edit = self._edit(video, digest, new.name, verdict)
                additions.append(edit._replace(before=[]) if tag_key(new.name) == tag_key(name) else edit)
            title = f"Merged “{old.name}” into" if merging else f"Renamed “{old.name}” to"
            tags = [(self.history.tags.get(tag_key(name)), None if merging else new)]
            tags += [(self.history.tags.get(tag_key(new.name)), new)] * merging
            return self._commit(Change(f"{title} “{new.name}”", removals + additions, tags))

    def delete(self, name: str) -> str | None:
        with self._changing():
            name = self.said.tag(name).name
            tags = [(self.history.tags.get(tag_key(name)), None)]
            return self._commit(Change(f"Deleted “{name}”", self._removals(name), list(tags)))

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
            changes: list[tuple[Tag | None, Tag | None]] = []
            for tag in tags:
                own = self.said.tags.get(key := tag_key(tag.name), tag)
                changes.append((self.history.tags.get(key), own._replace(inherits=[tag.name])))
            self._commit(Change(title, [], changes))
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

    def _tag_or_new(self, name: str) -> tuple[Tag, list[tuple[Tag | None, Tag | None]]]:
        if not (name := _clean(name)):
            raise VidtagError("Give the tag a name.")
        if tag := self.said.tags.get(tag_key(name)):
            return tag, []
        return Tag(name), [(None, Tag(name))]

    def _set(self, verb: str, name: str, new: Tag) -> str | None:
        tags = [(self.history.tags.get(tag_key(name)), new)] * (new != self.said.tag(name))
        return self._commit(Change(f"{verb} “{new.name}”", [], list(tags)))

    def _verdict(self, video: Path, name: str) -> Verdict:
        """Labels do not tell a yes with ranges from the ranges alone, but the rows do."""
        verdict = self.said.verdict(video, name)
        plain = any(each.present and each.start is None for each in self.table.answers(video, name))
        return replace(verdict, somewhere=True) if plain and verdict.whole else verdict

    def _edit(self, video: Path, digest: str, name: str, verdict: Verdict) -> Edit:
        rows, own = verdict.rows(), self._own.verdict(video, name)
        # Taking back a yes that corrected the person's table brings back the table's no.
        reverts = own.whole is False and not rows and self.said.verdict(video, name).whole
        if verdict.whole is None and own and not reverts:
            rows = [Answer(None), *rows]
        if self.source != self.table.path:
            was = own.whole
            rows = [row._replace(was="?" if was is None else was) for row in rows]
        return Edit(self.table.name_of(video), digest, name, self.table.answers(video, name), rows)

    def _videos_about(self, name: str) -> list[tuple[Path, str]]:
        videos = [video for video in self.said.videos if self.said.verdict(video, name)]
        return [(video, self._digests.get(video) or self.table.digest_of(video, name)) for video in videos]

    def _removals(self, name: str) -> list[Edit]:
        """A tag that no video has is gone, so what a table merely leaves out need not be withdrawn."""
        edits = []
        for video in self.said.videos:
            own, before = self._own.videos.get(video), self.table.answers(video, name)
            is_own = own and (name in {*own.tags, *own.denied} or any(r.tag == name for r in own.ranges))
            if before or is_own:
                was = own.has(name) if own else None
                after = [Answer(None, was="?" if was is None else was)] if is_own else []
                edits.append(
                    Edit(self.table.name_of(video), self.table.digest_of(video, name), name, before, after)
                )
        return edits

    def _apply(self, edits: Iterable[Edit]) -> list[Edit]:
        """Those that could be made. Where someone has changed the rows since, theirs is the later word."""
        made = []
        for edit in edits:
            video = self._follow(self.table.video_named(edit.file), edit.digest)
            if self.table.answers(video, edit.tag) == sorted(edit.before, key=repr):
                self.table.put(video, edit.digest, edit.tag, edit.after)
                made.append(edit._replace(file=self.table.name_of(video)))
        return made

    def _commit(self, change: Change) -> str | None:
        edits = [edit for edit in change.edits if edit.before != sorted(edit.after, key=repr)]
        if change.kind == "do" and not edits and not any(old != new for old, new in change.tags):
            return None
        revision = 1 + max(self.history.revision, self.table.revision or 0)
        try:
            made = self._apply(edits)
            labels = correct(self._base, self.table.statements())
            self.table.save(revision)
            self.history.add(change=change._replace(edits=made, revision=revision), **self._whereabouts())
        except (OSError, VidtagError) as error:
            self.table.forget()
            if isinstance(error, VidtagError):
                raise
            raise NotSaved(
                f"Cannot write {str(self.table.path)!r}: {error.strerror}. "
                "If a spreadsheet has it open, close it."
            ) from error
        self._publish(labels)
        return change.title + " (but for rows that were edited in the table since)" * (len(made) < len(edits))

    def _whereabouts(self) -> dict[str, object]:
        """What the history does not yet know about where the videos are."""
        folders = [self.table.name_of(path.resolve()) for path in self.folders if path.is_dir()]
        new = (self._own.videos.keys() & self._digests.keys()) - self._recorded
        self._recorded |= new
        digests = {self.table.name_of(video): self._digests[video] for video in new}
        facts: dict[str, object] = {"folders": folders} if folders != self.history.folders else {}
        return facts | ({"digests": digests} if digests.items() - self.history.digests.items() else {})

    def _renamed(self) -> dict[Path, Path]:
        """The new path of each video that the person's own table knows by an old name."""
        known = ((self.table.video_named(name), digest) for name, digest in self.history.digests.items())
        gone = [(old, self._places[d]) for old, d in known if d in self._places and old not in self._digests]
        return {old: now[0] for old, now in gone if old.name != now[0].name and not os.path.lexists(old)}

    def _load(self) -> None:
        if (source_stamp := self._source_stamp()) != self._base_stamp or self._base_stamp is None:
            self._base = self._read_source()
            videos = {video.path: video for video in self._base.videos}
            self._own = Snapshot(0, videos, {tag_key(name): Tag(name) for name in self._base.tags})
        try:
            self.table.load(self._index, self._follow)
            seen = self.table.revision
            missed = [] if seen is None else [each for each in self.history.changes if each.revision > seen]
            restored = self._apply(edit for change in missed for edit in change.edits)
            labels = correct(self._base, self.table.statements())
        except VidtagError as error:
            self.table.forget()
            raise VidtagError(f"Cannot use {str(self.table.path)!r}: {error}") from error
        if missed:
            self.table.save(self.history.revision)
        if restored:
            self.notices["restored"] = (
                f"{self.table.path.name} was saved from an older copy. Its edits are kept, and the "
                f"{count(len(restored), 'answer')} that it lacked are back in it."
            )
        self._base_stamp = source_stamp
        self._publish(labels)

    def _read_source(self) -> Labels:
        if self.source == self.table.path:
            return Labels([], [], "")
        try:
            labels = read_labels(self.source, answers=False) if self.source.is_dir() else self._read_table()
        except NoLabels:
            return Labels([], [], "")
        except VidtagError as error:
            raise VidtagError(f"Cannot use {str(self.source)!r}: {error}") from error
        videos, renamed = {real_path(video.path): video for video in labels.videos}, self._renamed()
        self.notices.pop("renamed", None)
        if followed := [old for old, new in renamed.items() if old in videos and new not in videos]:
            videos |= {renamed[old]: videos.pop(old) for old in followed}
            self.notices["renamed"] = (
                f"Labels in {self.source.name} follow {count(len(followed), 'renamed video')} here. For "
                f"`vidtag train`, change {some([f'{old.name} to {renamed[old].name}' for old in followed])}."
            )
        return replace(labels, videos=[replace(video, path=path) for path, video in videos.items()])

    def _read_table(self) -> Labels:
        index = self._index().for_table(self.source)
        try:
            table = read_table(self.source, index, self._columns)
        except VidtagError:
            if (table := read_table(self.source, index, self._columns, is_review=True)).statements:
                raise
            self.notices["other"] = (
                f"{self.source} lists none of these videos. To see its labels, give its folder too."
            )
        return collect(table.statements, table.description, complete=table.complete)

    def _publish(self, labels: Labels) -> None:
        """A deleted tag may linger among the unknowns of a video, which does not make it a tag."""
        spelled = {tag_key(name): name for name in labels.tags}
        keys = [*(key for key in self._own.tags if key in spelled), *self.history.tags, *spelled]
        tags = {key: self.history.tags.get(key, Tag("")) for key in keys}
        tags = {key: tag._replace(name=spelled.get(key, tag.name)) for key, tag in tags.items()}
        # The person's table says nothing about a tag that was only named in the app.
        unasked = frozenset(
            tag.name for key, tag in tags.items() if key not in spelled.keys() | self._own.tags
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

    def _follow(self, video: Path, digest: str) -> Path:
        """A row that a person copied and gave another name still has the old digest, and must stay."""
        places = self._places.get(digest)
        if not places or video in places:
            return video
        is_swapped = video in self._digests and (self.table.name_of(video), digest) in self.history.named
        return places[0] if is_swapped or not os.path.lexists(video) else video

    def _source_stamp(self) -> Stamp | Literal[False] | None:
        is_table = self.source != self.table.path and not self.source.is_dir()
        try:
            return is_table and stamp([self.source])
        except OSError:  # a spreadsheet is replacing it
            return self._base_stamp

    def _scan(self) -> VideoIndex:
        scan, paths = Scan(), self.folders
        videos = [video for path in paths if path.exists() for video in scan.videos(path)]
        roots = dict.fromkeys(path if path.is_dir() else path.parent for path in paths)
        return VideoIndex(list(roots), [*videos, *self._renamed()], scan.other_files)


def _clean(text: str) -> str:
    text = " ".join(unicodedata.normalize("NFC", text).split())
    if len(text) > LONGEST_TEXT or printable(text) != text:
        raise VidtagError(f"A name or description has at most {LONGEST_TEXT} letters, and no control codes.")
    return text
