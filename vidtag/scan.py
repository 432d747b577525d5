"""Find the videos in folders, by name alone: none is opened."""

import json
import logging
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from io import IOBase
from itertools import takewhile
from pathlib import Path

from vidtag.errors import VidtagError
from vidtag.files import exists
from vidtag.text import count, some

log = logging.getLogger(__name__)

_EXTENSIONS_BY_SOURCE = {
    "phones, cameras, screen recorders": "mp4 m4v mov qt mqv mkv webm avi 3gp 3gpp 3gp2 3g2 insv 360",
    "camcorders, dash cams, broadcast": "mts m2ts m2t ts trp tod mod dv dif hdv mxf gxf dav wtv dvr-ms",
    "discs": "mpg mpeg mpe mpg2 mpeg2 mpeg4 vob vro evo",
    "old downloads": "wmv asf flv f4v ogv ogm rm rmvb divx xvid nsv amv nut gif",
    "bare streams": "h264 264 avc h265 265 hevc h263 m1v m2v mpv mp4v vc1 ivf obu av1 mjpeg mjpg mj2 y4m",
}
VIDEO_EXTENSIONS = frozenset(f".{e}" for line in _EXTENSIONS_BY_SOURCE.values() for e in line.split())

# By name, not by first letter: `@channel` and `#1` are folders that people make.
_SYSTEM_NAMES_BY_SOURCE = {
    "Windows": "$recycle.bin|recycler|system volume information|found.000|dfsrprivate|thumbs.db|desktop.ini",
    "macOS and its file servers": "__macosx|network trash folder|temporary items|thevolumesettingsfolder",
    "Linux and Android": "lost+found|lost.dir",
    "Synology": "@eadir|@tmp|@sharebin|@sharesnap|@synologydrive|@cloudstation|#recycle|#snapshot",
    "QNAP": "@recycle|@recently-snapshot|@transcode|@__thumb|@upload_cache",
    "other NAS": "~snapshot|trashbox|recycle bin|network recycle bin",
}
_SYSTEM_NAMES = frozenset(name for line in _SYSTEM_NAMES_BY_SOURCE.values() for name in line.split("|"))
_FIRST_DVD_PART = re.compile(r"(vts_\d\d_)1(\.vob)", re.IGNORECASE)
_SIDECARS = (".xmp", ".nfo", "vidtag.vtt", ".info.json")
_ORIGINS = ".vidtag-origins"

Paths = str | os.PathLike | Iterable["Paths"]
"""A path, or a list, generator, Series or other collection of them."""


def find_videos(paths: Paths) -> list[Path]:
    """Expand each folder into its videos, sorted, and keep files that are named outright.

    Paths stay relative if given so, and each comes once. What was passed over is logged. A folder that
    cannot be listed is returned in place of its videos, so that it fails as an unreadable video does.
    """
    scan = Scan(keep_unreadable=True)
    found = scan.videos(paths)
    scan.report()
    return found


def _each_path(paths: Paths) -> Iterator[str]:
    """The paths in any nesting of collections."""
    if isinstance(paths, str | bytes | os.PathLike):
        yield os.fsdecode(paths)
    elif isinstance(paths, Iterable) and not isinstance(paths, IOBase) and getattr(paths, "ndim", 1) == 1:
        for item in paths:
            yield from _each_path(item)
    else:
        is_short = isinstance(paths, float | int | None)
        kind = repr(paths) if is_short else f"a value of type {type(paths).__name__}"
        raise VidtagError(f"Expected a path, or a list or column of paths; got {kind}.")


def note_origin(folder: Path, made: Path, video: Path) -> None:
    """Record that `made`, somewhere in `folder`, is a link to, or a copy or a clip of, `video`.

    A scan that finds the video then leaves `made` out. The video is known by name and size, so it may move.
    """
    record = [made.relative_to(folder).parts, made.stat().st_size, video.name, video.stat().st_size]
    with (folder / _ORIGINS).open("a", encoding="ascii") as origins:
        origins.write(json.dumps(record) + "\n")


def parts(path: Path) -> list[Path]:
    """The files that make up a video: itself, or from `VTS_01_1.VOB` on, all the parts of a DVD title."""
    found = [path]
    if match := _FIRST_DVD_PART.fullmatch(path.name):
        later = (path.with_name(f"{match[1]}{number}{match[2]}") for number in range(2, 10))
        found += takewhile(Path.is_file, later)
    return found


def extension(name: str) -> str:
    """The last suffix of a file name in lower case, with its dot; empty if there is none."""
    stem, _, suffix = name.rpartition(".")
    return f".{suffix.lower()}" if stem else ""


class Scan:
    """Walks folders, remembering where it has been and what it passed over."""

    def __init__(self, *, keep_unreadable: bool = False) -> None:
        self.other_files: list[str] = []
        """Visible files without a video extension."""
        self.unreadable: list[tuple[Path, str]] = []
        """Folders that could not be listed, each with the cause."""
        self._keep_unreadable = keep_unreadable
        self._hidden = self._copies = 0
        self._unusable: defaultdict[str, list[str]] = defaultdict(list)
        self._seen_folders: set[str] = set()
        self._seen_files: set[tuple[str, str]] = set()
        self._origins: dict[Path, tuple[int, tuple[str, int]]] = {}
        """For each file that vidtag made, its size, and the name and size of its original."""

    def videos(self, paths: Paths) -> list[Path]:
        """The videos at or under `paths` that this scan has not returned before."""
        given = list(_each_path(paths))
        found = [video for path in given for video in self._videos_at(path)]
        left_out = {part for video in found for part in parts(video)[1:]}
        copies = self._copies_among(found) - set(map(Path, given))
        self._copies += len(copies)
        left_out |= copies
        return [video for video in found if video not in left_out]

    def report(self, *, routine: bool = True) -> None:
        """Log what could not be read and, if `routine`, what was hidden or not a video."""
        causes = [f"{some(paths, 1, repr)} ({cause})" for cause, paths in self._unusable.items()]
        if causes:
            log.warning("Could not read %s.", "; ".join(causes))
        others = [Path(path).name for path in self.other_files if not path.lower().endswith(_SIDECARS)]
        passed = []
        if others:
            kinds = Counter(extension(name) or "no extension" for name in others)
            commonest = ", ".join(kind for kind, _ in kinds.most_common(6)) + ", ..." * (len(kinds) > 6)
            passed.append(f"{count(len(others), 'file')} not named as video ({commonest})")
        if self._hidden:
            passed.append(count(self._hidden, "hidden or system item"))
        if self._copies:
            passed.append(f"{count(self._copies, 'file')} that vidtag made from these videos")
        if passed and routine:
            log.info("Passed over %s.", " and ".join(passed))

    def _videos_at(self, given: str) -> list[Path]:
        path = Path(given)
        try:
            if not given or not (path.is_symlink() or exists(path)):
                raise VidtagError(f"There is no file or folder {given!r}. Check the path.")
        except OSError as error:
            raise VidtagError(f"Cannot open {str(path)!r}: {error.strerror}.") from error
        if path.is_dir():
            return [Path(name) for name in sorted(self._walk(path), key=lambda name: name.split(os.sep))]  # noqa: PTH206
        if path.exists() and not path.is_file():
            self._unusable["not a regular file"].append(str(path))
            return []
        return [path] if self._is_new(os.path.realpath(path.parent), path.name) else []

    def _walk(self, root: Path) -> Iterator[str]:
        """Real folders come before links to folders, so a video is known by its real path if it has one."""
        real_root = root.resolve()
        folders = [(str(root), str(real_root))]
        links: list[tuple[str, str]] = []
        while folders or links:
            folder, real = folders.pop() if folders else links.pop(0)
            if real in self._seen_folders:
                continue
            self._seen_folders.add(real)
            try:
                entries = self._visible_entries(folder)
            except OSError as error:
                self.unreadable.append((Path(folder), f"cannot read the folder: {error.strerror}"))
                if self._keep_unreadable:
                    yield folder
                else:
                    self._unusable[str(error.strerror).lower()].append(folder)
                continue
            for entry in entries:
                try:
                    if entry.is_dir():
                        # Resolving shows up Windows' junctions too, which `is_symlink` does not.
                        target = Path(real, entry.name).resolve()
                        if target == Path(real, entry.name):
                            folders.append((entry.path, str(target)))
                        elif not real_root.is_relative_to(target):
                            links.append((entry.path, str(target)))
                    elif self._is_video(entry) and self._is_new(real, entry.name):
                        yield entry.path
                except OSError as error:
                    self._unusable[str(error.strerror).lower()].append(entry.path)

    def _visible_entries(self, folder: str) -> list[os.DirEntry[str]]:
        with os.scandir(folder) as listing:
            entries = sorted(listing, key=lambda entry: entry.name)
        visible = [e for e in entries if not e.name.startswith(".") and e.name.lower() not in _SYSTEM_NAMES]
        self._hidden += len(entries) - len(visible)
        if any(entry.name == _ORIGINS and entry.is_file() for entry in entries):
            self._hidden -= 1
            self._read_origins(folder)
        return visible

    def _read_origins(self, folder: str) -> None:
        with suppress(OSError), Path(folder, _ORIGINS).open("rb") as lines:
            for line in lines:
                with suppress(ValueError, TypeError):
                    names, size, video, video_size = json.loads(line)
                    self._origins[Path(folder, *names)] = size, (str(video), int(video_size))

    def _copies_among(self, found: list[Path]) -> set[Path]:
        """Those that are as `sort` or `clips` left them, and whose original was found too."""
        noted = ((path, self._origins[path]) for path in found if path in self._origins)
        made = {path: original for path, (size, original) in noted if _size(path) == size}
        names = {name for name, _ in made.values()}
        originals = {(path.name, _size(path)) for path in found if path.name in names and path not in made}
        return {path for path, original in made.items() if original in originals}

    def _is_video(self, entry: os.DirEntry[str]) -> bool:
        if not entry.is_file():
            self._unusable["broken link" if entry.is_symlink() else "not a regular file"].append(entry.path)
            return False
        suffix = extension(entry.name)
        is_video_cd_track = suffix == ".dat" and entry.name.lower().startswith("avseq")
        if suffix in VIDEO_EXTENSIONS or is_video_cd_track:
            return True
        self.other_files.append(entry.path)
        return False

    def _is_new(self, real_folder: str, name: str) -> bool:
        is_new = (real_folder, name) not in self._seen_files
        self._seen_files.add((real_folder, name))
        return is_new


def _size(path: Path) -> int | None:
    with suppress(OSError):
        return path.stat().st_size
    return None
