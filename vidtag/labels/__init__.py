"""Read the labels that people have: tables, a folder per tag, or yt-dlp's files.

A table goes through `sheets` (file to rows), `exports` (other programs' forms), `layout` (where the header
and the videos are), `matching` (names to videos), `columns` (what each is for) and `table` (rows to
statements). `records` gathers statements by video, and adds up the sources.
"""

import logging
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from vidtag.errors import VidtagError
from vidtag.labels.exports import BORIS
from vidtag.labels.folders import read_folders, read_info_files
from vidtag.labels.matching import VideoIndex, looks_like_video, shared_start, without_row
from vidtag.labels.records import (
    REVIEW,
    LabelledVideo,
    Labels,
    NoLabels,
    Statement,
    TimeRange,
    collect,
    combine,
    correct,
)
from vidtag.labels.sheets import TABLE_EXTENSIONS
from vidtag.labels.table import ColumnOptions, Table, read_table
from vidtag.scan import Scan, extension
from vidtag.text import count, quoted, some, tag_key

__all__ = [
    "LabelledVideo",
    "Labels",
    "NoLabels",
    "Source",
    "Statement",
    "TimeRange",
    "answers_file",
    "correct",
    "read_labels",
    "sort_sources",
]

log = logging.getLogger(__name__)

Source = str | os.PathLike | Iterable[Any] | Mapping[Any, Any]
"""A path, a dict of path to tags, a DataFrame, or a list of any of these."""

_ANSWERS = ".answers.csv"


def answers_file(source: str | os.PathLike) -> Path:
    """Where `vidtag review` keeps its answers about a table, or about a folder that has none."""
    path = Path(source)
    return path / f"vidtag{_ANSWERS}" if path.is_dir() else path.with_name(path.stem + _ANSWERS)


def sort_sources(paths: Iterable[str | os.PathLike]) -> tuple[list[Path], list[Path]]:
    """Sort paths into videos or their folders, and tables."""
    videos: list[Path] = []
    tables: list[Path] = []
    for path in map(Path, paths):
        is_named_so = extension(path.name) in {*TABLE_EXTENSIONS, ".json", ".txt"}
        is_table = not os.path.isdir(path) and (is_named_so or os.path.exists(path))  # noqa: PTH110, PTH112
        (tables if is_table and not looks_like_video(path.name) else videos).append(path)
    return videos, tables


def read_labels(
    videos: Source,
    tags: Source | None = None,
    *,
    file_column: str | None = None,
    tag_columns: Sequence[str] = (),
    group_column: str | None = None,
    answers: bool = True,
) -> Labels:
    """What the tables `tags` say about `videos`, corrected by the review's `answers`. No video is decoded.

    A folder whose videos no table lists is labelled by yt-dlp's files, or else by the names of its folders.
    Columns are given by header or by number, from 1.
    """
    paths, tables = _sources(videos, tags)
    tag_columns = [tag_columns] if isinstance(tag_columns, str) else tag_columns
    options = ColumnOptions(file_column, tuple(tag_columns), group_column)
    if not tables and options != ColumnOptions():
        raise VidtagError("Columns were named, but there is no tag file. Give it after the folder of videos.")
    scan = Scan()
    by_root = _videos_by_root(paths, scan)
    index = VideoIndex(
        list(by_root), [video for found in by_root.values() for video in found], scan.other_files
    )
    scan.report(routine=not tables or not index.videos)
    if not tables and not index.videos:
        raise VidtagError(f"There are no videos in {index.place}.")

    files = [table for table in tables if isinstance(table, Path)]
    reviews = [path for path in files if path.name.endswith(_ANSWERS)]
    tables = [table for table in tables if not (isinstance(table, Path) and table in reviews)]
    read = [(table, _read(table, index, options)) for table in tables]
    listed = {video for _, table in read for video in table.listed}

    bare = {root: found for root, found in by_root.items() if listed.isdisjoint(found)}
    if tables and len(bare) == len(by_root):  # The tables name videos elsewhere.
        bare = {}
    bare_videos = [video for found in bare.values() for video in found]
    folders = read_info_files(bare_videos, scan.other_files) or read_folders(bare)
    listed.update(bare_videos if folders else [])
    labels = _added_up([folders] if folders else [], read)

    if answers:
        reviews += filter(Path.is_file, map(answers_file, [*(p for p in files if p not in reviews), *bare]))
    for path in {path.resolve(): path for path in reviews}.values():
        table = _read(path, index, ColumnOptions(), is_review=True)
        with _about(path):
            labels = correct(labels, table.statements)
        labels = replace(labels, description=f"{labels.description} The answers in {path.name}.".lstrip())
        listed |= table.listed

    unread = [] if tables else [path for path in scan.other_files if _may_hold_tags(path)]
    passed_over = (answers_file(root) for root in by_root if answers and root not in bare)
    if unread := unread + [str(path) for path in passed_over if path.is_file() and path not in reviews]:
        log.warning("%r is not read. If it holds the tags, give it after the folder of videos.", unread[0])
    if not labels.tags:
        raise NoLabels(
            f"No video has a tag in {labels.description} {REVIEW}"
            if labels.description
            else f"There are no tags for the videos in {index.place}. Give a tag file after the folder, "
            f"or sort the videos into two or more folders, each named after a tag. {REVIEW}"
        )
    if left_out := [video for video in index.videos if video not in listed]:
        log.info("%s", without_row(left_out, index))
    return replace(labels, unreadable=scan.unreadable)


def _may_hold_tags(path: str) -> bool:
    return extension(path) in TABLE_EXTENSIONS and not path.endswith(_ANSWERS)


def _sources(videos: Source, tags: Source | None) -> tuple[list[Path], list[Any]]:
    """The paths to search for videos, and the tables: paths, dicts and DataFrames."""

    def items(source: Any) -> list[Any]:
        if hasattr(source, "dtype") and isinstance(next(iter(getattr(source, "index", [])), 0), str):
            return [dict(source.items())]  # A Series of tags, by path.
        return [source] if _is_source(source) or not isinstance(source, Iterable) else list(source)

    given, tables = items(videos), [] if tags is None else items(tags)
    if len(given) == len(tables) > 1 and all(map(_is_tags, given, tables)):
        given, tables = [], [dict(zip(given, tables, strict=True))]
    for item in [*given, *tables]:
        if not _is_source(item):
            raise VidtagError(f"Give paths, a dict of path to tags, or a DataFrame; not {quoted(item)}.")
    if "" in [item for item in [*given, *tables] if isinstance(item, str)] or not (given or tables):
        raise VidtagError("There is no file or folder ''. Check the path.")
    paths, files = sort_sources(item for item in given if isinstance(item, str | os.PathLike))
    tables = [Path(item) if isinstance(item, str | os.PathLike) else item for item in tables]
    if folder := next((table for table in tables if isinstance(table, Path) and table.is_dir()), None):
        raise VidtagError(f"{str(folder)!r} is a folder. Give the folder of videos first, then the tag file.")
    return paths, [*files, *(item for item in given if not isinstance(item, str | os.PathLike)), *tables]


def _is_tags(video: Any, item: Any) -> bool:
    """Whether `item`, in a list as long as that of the videos, is the tags of `video` and not a table."""
    is_table = bool(sort_sources([item])[1]) if isinstance(item, str) else _is_source(item)
    return not is_table and looks_like_video(str(video))


def _is_source(item: Any) -> bool:
    return isinstance(item, str | os.PathLike | Mapping) or hasattr(item, "columns")


def _videos_by_root(paths: list[Path], scan: Scan) -> dict[Path, list[Path]]:
    """The root of a video that is named itself is its folder or, if all are, the folder that they share."""
    by_root: dict[Path, list[Path]] = {}
    shared = None if any(map(Path.is_dir, paths)) else Path(*shared_start(p.parent.parts for p in paths))
    for path in paths:
        found = scan.videos(path)
        by_root.setdefault(path if path.is_dir() else shared or path.parent, []).extend(found)
    return by_root


@contextmanager
def _about(source: Any) -> Iterator[None]:
    try:
        yield
    except VidtagError as error:
        what = f"the tag file {str(source)!r}" if isinstance(source, Path) else f"the {type(source).__name__}"
        raise type(error)(f"Cannot use {what}: {error}") from error


def _read(source: Any, index: VideoIndex, options: ColumnOptions, *, is_review: bool = False) -> Table:
    with _about(source):
        index = index.for_table(source) if isinstance(source, Path) else index
        return read_table(source, index, options, is_review=is_review)


def _collect(source: Any, table: Table) -> Labels:
    name = source.name if isinstance(source, Path) else type(source).__name__
    with _about(source):
        return collect(table.statements, f"{name}: {table.description}", complete=table.complete)


def _added_up(sources: list[Labels], tables: list[tuple[Any, Table]]) -> Labels:
    """Complete sources add up. Tables with a `present` column then correct them, in the order given."""
    # BORIS writes a file for each observation, all with one list of behaviours.
    if observations := [pair for pair in tables if pair[1].program == BORIS]:
        (first, table), others = observations[0], observations[1:]
        statements = [said for _, each in observations for said in each.statements]
        description = table.description + f" {count(len(others), 'more file')} of BORIS." * bool(others)
        tables = [pair for pair in tables if pair[1].program != BORIS]
        tables.append((first, table._replace(statements=statements, description=description)))
    sources += [_collect(*pair) for pair in tables if pair[1].complete]
    labels = sources[0] if len(sources) == 1 else combine(sources)
    for source, table in (pair for pair in tables if not pair[1].complete):
        sources.append(_collect(source, table))
        description = f"{labels.description} {sources[-1].description}".lstrip()
        labels = replace(correct(labels, table.statements), description=description)
    if len(sources) > 1:
        _warn_of_disagreements(sources, labels)
    return labels


def _warn_of_disagreements(sources: list[Labels], labels: Labels) -> None:
    final, spelled = (
        {video.path: video for video in labels.videos},
        {tag_key(tag): tag for tag in labels.tags},
    )
    outcomes = set()
    for source in sources:
        own = {spelled.get(tag_key(tag), tag): tag for tag in source.tags}
        for video in source.videos:
            for tag in own.keys() & {*final[video.path].tags, *final[video.path].denied}:
                if video.has(own[tag]) is (not (verdict := final[video.path].has(tag))):
                    outcomes.add(f"{quoted(video.path)} {'has' if verdict else 'lacks'} {quoted(tag)}")
    if outcomes:
        log.warning(
            "The sources disagree about %s. A tag that one gives and another leaves out is kept, and a "
            "`present` column has the last word: %s.",
            count(len(outcomes), "label"),
            some(sorted(outcomes)),
        )
