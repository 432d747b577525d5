"""Where the labelled videos are now. One that was moved or renamed is found again by its digest."""

import os
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from pathlib import Path

from vidtag.app.answer_table import AnswerTable
from vidtag.app.history import History
from vidtag.labels.matching import VideoIndex
from vidtag.scan import Scan

Places = Mapping[str, Sequence[Path]]
"""The real paths of each digest."""


class Locator:
    def __init__(self, paths: Sequence[Path], table: AnswerTable, history: History) -> None:
        self.digests: Mapping[Path, str] = {}
        """Of the videos that have been read, by real path."""
        self.index = cache(self._scan)
        """Matches a table's names to files. Clear its cache to list the folders again."""
        self._paths, self._table, self._history = paths, table, history
        self._places: Places = {}
        self._recorded: set[Path] = set()

    @property
    def paths(self) -> list[Path]:
        """What is being reviewed, and then the folders that were reviewed with this table before."""
        given = {path.resolve() for path in self._paths}
        earlier = [self._table.video_named(name) for name in self._history.folders]
        return [*self._paths, *(path for path in earlier if path.exists() and path.resolve() not in given)]

    @property
    def folders(self) -> list[Path]:
        """`paths`, with each file replaced by its folder."""
        return list(dict.fromkeys(path if path.is_dir() else path.parent for path in self.paths))

    def update(self, places: Places) -> None:
        self._places = places
        self.digests = {video: digest for digest, videos in places.items() for video in videos}

    def follow(self, video: Path, digest: str) -> Path:
        """Where the video of an answer's row is now.

        If another video has the row's name, the row moves only if the app wrote it. A row that a person
        copied and renamed still has the old digest, and means the video that it names.
        """
        places = self._places.get(digest)
        if not places or video in places:
            return video
        is_swapped = video in self.digests and (self._table.name_of(video), digest) in self._history.named
        return places[0] if is_swapped or not os.path.lexists(video) else video

    def renamed(self) -> dict[Path, Path]:
        """The new path of each video that the person's own table knows by an old name."""
        found = {}
        for name, digest in self._history.digests.items():
            old, places = self._table.video_named(name), self._places.get(digest)
            if places and old not in self.digests and old.name != places[0].name and not os.path.lexists(old):
                found[old] = places[0]
        return found

    def unrecorded(self, videos: Collection[Path]) -> dict[str, object]:
        """What to add to the history, so that a later run finds the folders and these videos."""
        record: dict[str, object] = {}
        folders = [self._table.name_of(path.resolve()) for path in self.paths if path.is_dir()]
        if folders != self._history.folders:
            record["folders"] = folders
        new = (self.digests.keys() & videos) - self._recorded
        self._recorded |= new
        digests = {self._table.name_of(video): self.digests[video] for video in new}
        if digests.items() - self._history.digests.items():
            record["digests"] = digests
        return record

    def _scan(self) -> VideoIndex:
        scan = Scan()
        videos = [video for path in self.paths if path.exists() for video in scan.videos(path)]
        return VideoIndex(self.folders, [*videos, *self.renamed()], scan.other_files)
