"""The labels that the person brought: a table of their own, or a folder for each tag. They are only read."""

from dataclasses import replace
from pathlib import Path

from vidtag.app.answer_table import real_path
from vidtag.app.history import Tag
from vidtag.app.locator import Locator
from vidtag.app.verdicts import Snapshot
from vidtag.errors import VidtagError
from vidtag.labels import Labels, NoLabels, read_labels
from vidtag.labels.records import collect
from vidtag.labels.table import ColumnOptions, read_table
from vidtag.stamps import Stamp, stamp
from vidtag.text import count, some, tag_key


class BroughtLabels:
    """`source` is None if there are none. What the person should be told goes into `notices`."""

    def __init__(
        self, source: Path | None, columns: ColumnOptions, locator: Locator, notices: dict[str, str]
    ) -> None:
        self.source, self.columns = source, columns
        self.labels = Labels([], [], "")
        self.said = Snapshot()
        """The same labels, by video and tag."""
        self._locator, self._notices = locator, notices
        self._is_read = False
        self._stamp: Stamp | None = None

    def is_outdated(self) -> bool:
        return not self._is_read or self._current_stamp() != self._stamp

    def forget(self) -> None:
        self._is_read = False

    def load(self) -> None:
        before = self._current_stamp()
        if self.source:
            self.labels = self._read(self.source)
        videos = {video.path: video for video in self.labels.videos}
        self.said = Snapshot(0, videos, {tag_key(name): Tag(name) for name in self.labels.tags})
        self._is_read, self._stamp = True, before

    def _read(self, source: Path) -> Labels:
        """Videos get their real paths, and those that were renamed their new names."""
        try:
            labels = read_labels(source, answers=False) if source.is_dir() else self._read_table(source)
        except NoLabels:
            return Labels([], [], "")
        except VidtagError as error:
            raise VidtagError(f"Cannot use {str(source)!r}: {error}") from error
        videos, renamed = {real_path(video.path): video for video in labels.videos}, self._locator.renamed()
        self._notices.pop("renamed", None)
        if followed := [old for old, new in renamed.items() if old in videos and new not in videos]:
            videos |= {renamed[old]: videos.pop(old) for old in followed}
            self._notices["renamed"] = (
                f"Labels in {source.name} follow {count(len(followed), 'renamed video')} here. For "
                f"`vidtag train`, change {some([f'{old.name} to {renamed[old].name}' for old in followed])}."
            )
        return replace(labels, videos=[replace(video, path=path) for path, video in videos.items()])

    def _read_table(self, source: Path) -> Labels:
        index = self._locator.index().for_table(source)
        try:
            table = read_table(source, index, self.columns)
        except VidtagError:  # a table that is only about other videos is no reason to stop
            table = read_table(source, index, self.columns, is_review=True)
            if table.statements:
                raise
            self._notices["other"] = (
                f"{source} lists none of these videos. To see its labels, give its folder too."
            )
        return collect(table.statements, table.description, complete=table.complete)

    def _current_stamp(self) -> Stamp | None:
        if self.source is None or self.source.is_dir():
            return None
        try:
            return stamp([self.source])
        except OSError:  # a spreadsheet is replacing it
            return self._stamp
