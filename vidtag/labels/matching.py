"""From the names in a table to the videos on disk."""

import copy
import functools
import os
import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from itertools import takewhile
from pathlib import Path
from typing import Self
from urllib.parse import unquote

from vidtag.cells import restore
from vidtag.scan import VIDEO_EXTENSIONS, extension
from vidtag.text import quoted, some, tag_key

Parts = tuple[str, ...]
"""A path in comparable form. An absolute one starts with an empty part."""

_LONGEST_NAME = 4096
# Label Studio stores an upload under a random prefix, and serves other files by a query.
_UPLOAD = re.compile(r"(?:.*/upload/\d+/)[0-9a-f]{8}-([^/]+)")
_LOCAL_FILE = re.compile(r".*/data/local-files/\?d=(.*)")


class Evidence(IntEnum):
    """What a cell adds to its column's claim to name the videos."""

    NONE = 0
    OTHER_FILE = 1
    NUMBER = 3
    """It fits `7.mp4`, but so would a row number."""
    MISSING_VIDEO = 4
    STEM = 8
    NAME = 10


@dataclass
class Matches:
    """The files that each name fits: none, one or several."""

    files: dict[str, list[Path]] = field(default_factory=dict)
    moved: list[str] = field(default_factory=list)
    """Names that fit only once their first folders are dropped."""


class VideoIndex:
    """The videos under some folders, by every ending of their paths, with and without the extension."""

    def __init__(self, roots: Sequence[Path], videos: Sequence[Path], other_files: Sequence[str]) -> None:
        self.roots, self.videos = roots, videos
        self.place = some(roots or [Path()], show=quoted)
        self._bases = _absolute([*roots, Path()])
        """The folders that a name may be relative to."""
        self._nearest_roots: list[Path] = []
        self._by_ending: defaultdict[Parts, list[Path]] = defaultdict(list)
        here = Path.cwd().as_posix()
        for video in videos:
            parts = _parts(posixpath.join(here, video.as_posix()))
            for whole in (parts, (*parts[:-1], parts[-1].rpartition(".")[0].strip())):
                for start in range(len(whole)):
                    self._by_ending[whole[start:]].append(video)
        self._others = defaultdict(list)
        for path in other_files:
            self._others[file_name(path)].append(posixpath.join(here, path))

    @functools.cached_property
    def _by_upload_name(self) -> dict[str, list[Path]]:
        found = defaultdict(list)
        for video in self.videos:
            found[re.sub(r"[^-\w.]", "", file_name(video.name).replace(" ", "_"))].append(video)
        return found

    def for_table(self, table: Path) -> Self:
        """Names may also be relative to the table. Of several folders, the one nearest to it comes first."""
        index, parts = copy.copy(self), table.absolute().with_suffix("").parts
        index._bases = _absolute([*self.roots, table.parent, Path()])
        shared = {root: len(shared_start([root.absolute().parts, parts])) for root in self.roots}
        index._nearest_roots = [root for root in self.roots if shared[root] == max(shared.values())]
        return index

    def shown(self, videos: Sequence[Path]) -> str:
        """Videos as messages name them."""
        root = self.roots[0] if len(self.roots) == 1 else Path()
        return some(videos, show=lambda v: quoted(v.relative_to(root) if v.is_relative_to(root) else v))

    def evidence(self, cell: str) -> Evidence:
        """How surely a cell is meant as the name of a video."""
        if not cell or len(cell) > _LONGEST_NAME:
            return Evidence.NONE
        name = plain_path(cell)
        leaf = file_name(name)
        is_known = (leaf,) in self._by_ending
        if looks_like_video(leaf):
            return Evidence.NAME if is_known else Evidence.MISSING_VIDEO
        if is_known:
            return Evidence.NUMBER if leaf.isdigit() else Evidence.STEM
        is_path = "/" in name or extension(leaf)[1:2].isalpha()
        exists = leaf in self._others or (is_path and self._on_disk(name))
        return Evidence.OTHER_FILE if exists else Evidence.NONE

    def match(self, names: Iterable[str]) -> Matches:
        """Match all of a table's names at once, since each says something about how to read the others."""
        matches = Matches()
        plain = {name: plain_path(name) for name in names}
        parts = {name: _parts(text) for name, text in plain.items()}
        for name, text in plain.items():
            matches.files[name] = self._fitting(text, parts[name])
        self._add_namesakes(matches, plain, parts)
        self._add_moved(matches, parts)
        for name, files in matches.files.items():
            if len(files) > 1 and len(self._nearest_roots) < len(self.roots):
                near = [video for video in files if any(map(video.is_relative_to, self._nearest_roots))]
                matches.files[name] = near or files
        return matches

    def _fitting(self, name: str, parts: Parts) -> list[Path]:
        """The files that a name fits, read as a path, as the end of one, as an upload, or as any file's."""
        fits = self._at_bases(name, parts) or self._by_ending.get(parts) or self._on_disk(name)
        if not fits and (upload := _UPLOAD.fullmatch(name)):
            fits = self._by_ending.get(parts[-1:]) or self._by_upload_name.get(
                file_name(unquote(upload[1])), []
            )
        if not fits and parts[-1] in self._others:
            fits = [Path(path) for path in self._others[parts[-1]] if _parts(path)[-len(parts) :] == parts]
        if 1 < len(fits) < 20:  # Some differ only in letter case.
            ending = "/" + _composed(name).removeprefix("./").lstrip("/")
            spelled = [v for v in fits if f"/{_composed(v.as_posix())}".endswith((ending, ending + v.suffix))]
            if len({_parts(video.as_posix()) for video in fits}) == 1 and spelled:
                return spelled
        return fits

    def _at_bases(self, name: str, parts: Parts) -> list[Path]:
        """The videos of which `name` is the whole path, from one of the bases."""
        is_plain = parts[0] not in ("", ".", "..")
        paths = (
            (*start, *parts) if is_plain else _parts(posixpath.join(base, name))
            for base, start in self._bases.items()
        )
        return list(dict.fromkeys(video for path in paths for video in self._by_ending.get(path, ())))

    def _on_disk(self, name: str) -> list[Path]:
        """The file of this name, even if the scan passed it over. Its path starts at a root if it can."""
        for base in self._bases:
            if os.path.isfile(path := os.path.join(base, name)):  # noqa: PTH113, PTH118
                real = Path(path).parent.resolve() / Path(path).name
                inside = [root for root in self.roots or [Path()] if real.is_relative_to(root.resolve())]
                return [inside[0] / real.relative_to(inside[0].resolve()) if inside else real]
        return []

    def _add_namesakes(self, matches: Matches, plain: dict[str, str], parts: dict[str, Parts]) -> None:
        """`a.mp4` is a path, unless the table leaves folders out: then it fits `old/a.mp4` as well."""
        bare = [name for name, text in plain.items() if "/" not in text and matches.files[name]]
        if all(self._at_bases(plain[name], parts[name]) for name in bare):
            return
        listed = {files[0] for files in matches.files.values() if len(files) == 1}
        for name in bare:
            if len(matches.files[name]) == 1:
                unlisted = [video for video in self._by_ending.get(parts[name], ()) if video not in listed]
                matches.files[name] = [*matches.files[name], *unlisted]

    def _add_moved(self, matches: Matches, parts: dict[str, Parts]) -> None:
        """Match paths from another computer by their endings, but never `siteB/1.avi` to `siteA/1.avi`."""
        dropped = {
            name: self._folders_to_drop(parts[name]) for name, files in matches.files.items() if not files
        }
        if not dropped:
            return
        # The table's folders that are found here. A folder beside one of them is missing, and not moved.
        present = {
            parts[name][: start + 1]
            for name in parts
            for start in range(dropped.get(name, 0), len(parts[name]) - 1)
            if parts[name][start]
        }
        beside_present = {folder[:-1] for folder in present}
        folders_here = {ending[0] for ending in self._by_ending if len(ending) == 2}
        taken = {video for files in matches.files.values() if len(files) == 1 for video in files}
        claims = defaultdict(set)
        for name, start in dropped.items():
            folder, ending = parts[name][:start], parts[name][start:]
            is_another_folder = folder and (folder[:-1] in beside_present or folder[-1] in folders_here)
            if ending and not is_another_folder:
                matches.files[name] = self._by_ending[ending]
                claims[matches.files[name][0]].add(folder)
        # Withdraw a match if two folders claim the video, or if only the file name fits and it has a row.
        for name, start in dropped.items():
            if len(files := matches.files[name]) == 1:
                if len(claims[files[0]]) > 1 or (files[0] in taken and start == len(parts[name]) - 1):
                    matches.files[name] = []
                else:
                    matches.moved.append(name)

    def _folders_to_drop(self, parts: Parts) -> int:
        return next((start for start in range(len(parts)) if parts[start:] in self._by_ending), len(parts))


def looks_like_video(cell: str) -> bool:
    """Whether a cell ends in a video's extension."""
    return extension(cell) in VIDEO_EXTENSIONS


def plain_path(cell: str) -> str:
    """A cell as a path with forward slashes."""
    name = restore(cell).replace("\\", "/")
    if "://" in name or "?d=" in name:
        address = _LOCAL_FILE.fullmatch(name) or re.fullmatch(r"\w+://([^?]*).*", name)
        name = unquote(address[1]) if address else name
    return name[1:-1] if len(name) > 2 and name[0] == name[-1] == '"' else name  # Windows' "Copy as path"


def shared_start(paths: Iterable[Parts]) -> list[str]:
    """The parts that all of `paths` begin with."""
    return [same[0] for same in takewhile(lambda same: len(set(same)) == 1, zip(*paths, strict=False))]


def _absolute(folders: list[Path]) -> dict[str, Parts]:
    paths = [folder.absolute().as_posix() for folder in folders]
    return {path: ("", *filter(None, _parts(path))) for path in paths}


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def _comparable(path: str) -> str:
    """In an ASCII locale, the UTF-8 of a file's name arrives undecoded."""
    decoded = path.encode(errors="surrogateescape").decode(errors="surrogateescape")
    return tag_key(decoded).replace("\\", "/")


def file_name(path: str) -> str:
    """The last part of a path, in comparable form."""
    return _comparable(path).rpartition("/")[2].strip()


def _parts(path: str) -> Parts:
    text = posixpath.normpath(_comparable(path))
    parts = [part.strip() for part in text.replace("//", "/").split("/")]
    return ("", *parts) if parts[0][1:] == ":" else tuple(parts)
