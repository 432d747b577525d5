"""Sort a call's arguments into the places of videos and the tables of tags."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from vidtag.errors import VidtagError
from vidtag.labels.matching import looks_like_video
from vidtag.scan import extension
from vidtag.text import quoted

Source = str | os.PathLike | Iterable[Any] | Mapping[Any, Any]
"""A path, a dict of path to tags, a DataFrame, or a list of any of these."""

TABLE_EXTENSIONS = frozenset({".csv", ".tsv", ".xlsx", ".xlsm", ".xls", ".ods", ".numbers"})


def sort_sources(paths: Iterable[str | os.PathLike]) -> tuple[list[Path], list[Path]]:
    """Sort paths into videos or their folders, and tables."""
    videos: list[Path] = []
    tables: list[Path] = []
    for path in map(Path, paths):
        (tables if _is_tag_file(path) else videos).append(path)
    return videos, tables


def paths_and_tables(videos: Source, tags: Source | None) -> tuple[list[Path], list[Any]]:
    """The paths to search for videos, and the tables: paths, dicts and DataFrames."""
    given, tables = _items(videos), [] if tags is None else _items(tags)
    if len(given) == len(tables) > 1 and all(map(_is_tags_of, given, tables, strict=True)):
        given, tables = [], [dict(zip(given, tables, strict=True))]
    for item in given + tables:
        if not _is_source(item):
            raise VidtagError(f"Give paths, a dict of path to tags, or a DataFrame; not {quoted(item)}.")
    if not (given or tables) or any(isinstance(item, str) and not item for item in given + tables):
        raise VidtagError("There is no file or folder ''. Check the path.")
    tables = [Path(item) if _is_path(item) else item for item in tables]
    if folder := next((table for table in tables if isinstance(table, Path) and table.is_dir()), None):
        raise VidtagError(f"{str(folder)!r} is a folder. Give the folder of videos first, then the tag file.")
    paths, files = sort_sources(filter(_is_path, given))
    return paths, [*files, *(item for item in given if not _is_path(item)), *tables]


def _items(source: Any) -> list[Any]:
    if hasattr(source, "dtype") and isinstance(next(iter(getattr(source, "index", [])), 0), str):
        return [dict(source.items())]  # A Series of tags, by path.
    return [source] if _is_source(source) or not isinstance(source, Iterable) else list(source)


def _is_tag_file(path: Path) -> bool:
    """Any file that is not named as a video; a missing one only if it is named as a table."""
    if looks_like_video(path.name) or path.is_dir():
        return False
    return extension(path.name) in {*TABLE_EXTENSIONS, ".json", ".txt"} or path.exists()


def _is_tags_of(video: Any, item: Any) -> bool:
    """Whether `item`, in a list as long as that of the videos, is the tags of `video` and not a table."""
    is_table = _is_tag_file(Path(item)) if isinstance(item, str) else _is_source(item)
    return not is_table and looks_like_video(str(video))


def _is_path(item: Any) -> bool:
    return isinstance(item, str | os.PathLike)


def _is_source(item: Any) -> bool:
    return _is_path(item) or isinstance(item, Mapping) or hasattr(item, "columns")
