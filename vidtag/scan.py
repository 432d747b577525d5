"""Find the videos in folders, by name alone: no file is opened."""

import logging
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import takewhile
from pathlib import Path

from vidtag.errors import VidtagError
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

_SYSTEM_NAMES = frozenset(
    {
        "$recycle.bin",
        "recycler",
        "system volume information",
        "thumbs.db",
        "desktop.ini",
        "__macosx",
        "lost+found",
        "lost.dir",
        "@eadir",
        "@recycle",
        "@recently-snapshot",
        "#recycle",
        "#snapshot",
    }
)
_FIRST_DVD_PART = re.compile(r"(vts_\d\d_)1(\.vob)", re.IGNORECASE)
_SIDECARS = (".xmp", ".nfo", ".vidtag.vtt", ".info.json")


def find_videos(paths: Iterable[str | os.PathLike]) -> list[Path]:
    """Expand each folder into its videos, sorted, and keep files that are named outright.

    Paths stay relative if given so, and each comes once. What was passed over is logged.
    """
    scan = Scan()
    found = [video for path in paths for video in scan.videos(path)]
    scan.report()
    return found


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

    def __init__(self) -> None:
        self.other_files: list[str] = []
        """Visible files without a video extension."""
        self._hidden = 0
        self._unusable: defaultdict[str, list[str]] = defaultdict(list)
        self._seen_folders: set[str] = set()
        self._seen_files: set[tuple[str, str]] = set()

    def videos(self, given: str | os.PathLike) -> list[Path]:
        """The videos at or under `given` that this scan has not returned before."""
        path = Path(given)
        try:
            if not os.fspath(given) or not (path.exists() or path.is_symlink()):
                raise VidtagError(f"There is no file or folder {os.fspath(given)!r}. Check the path.")
        except OSError as error:
            raise VidtagError(f"Cannot open {str(path)!r}: {error.strerror}.") from error
        if path.is_dir():
            return [Path(name) for name in sorted(self._walk(path), key=lambda name: name.split(os.sep))]  # noqa: PTH206
        if path.exists() and not path.is_file():
            self._unusable["not a regular file"].append(str(path))
            return []
        return [path] if self._is_new(os.path.realpath(path.parent), path.name) else []

    def report(self, *, routine: bool = True) -> None:
        """Log what could not be read and, if `routine`, what was hidden or not a video."""
        causes = [f"{some(paths, 1, repr)} ({cause})" for cause, paths in self._unusable.items()]
        if causes:
            log.warning("Could not read %s.", "; ".join(causes))
        others = [Path(path).name for path in self.other_files if not path.lower().endswith(_SIDECARS)]
        parts = []
        if others:
            kinds = Counter(extension(name) or "no extension" for name in others)
            commonest = ", ".join(kind for kind, _ in kinds.most_common(6)) + ", ..." * (len(kinds) > 6)
            parts.append(f"{count(len(others), 'file')} not named as video ({commonest})")
        if self._hidden:
            parts.append(count(self._hidden, "hidden or system item"))
        if parts and routine:
            log.info("Passed over %s.", " and ".join(parts))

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
            for entry in self._visible_entries(folder):
                try:
                    if entry.is_dir():
                        target = Path(real, entry.name)
                        if not entry.is_symlink():
                            folders.append((entry.path, str(target)))
                        elif not real_root.is_relative_to(target := target.resolve()):
                            links.append((entry.path, str(target)))
                    elif self._is_video(entry) and self._is_new(real, entry.name):
                        yield entry.path
                except OSError as error:
                    self._unusable[str(error.strerror).lower()].append(entry.path)

    def _visible_entries(self, folder: str) -> list[os.DirEntry[str]]:
        try:
            with os.scandir(folder) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError as error:
            self._unusable[str(error.strerror).lower()].append(folder)
            return []
        visible = [e for e in entries if not e.name.startswith(".") and e.name.lower() not in _SYSTEM_NAMES]
        self._hidden += len(entries) - len(visible)
        return visible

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
