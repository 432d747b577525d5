"""Read the labels that people have: tables, a folder per tag, or yt-dlp's files.

`table` takes each table through these steps:

    sheets, label_studio, boris    from a file to rows of text
    layout                         where the header and the videos are
    matching, mismatches           from names to videos
    headers, values, columns       what each column is for
    rows                           from rows to statements

`folders` makes statements without a table. `records` gathers them by video, and `merging` adds up sources.
"""

import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from vidtag.errors import VidtagError
from vidtag.labels.boris import BORIS
from vidtag.labels.folders import read_folders, read_info_files
from vidtag.labels.matching import VideoIndex, shared_start
from vidtag.labels.merging import combine, correct, warn_of_disagreements
from vidtag.labels.mismatches import without_row
from vidtag.labels.records import REVIEW, LabelledVideo, Labels, NoLabels, Statement, TimeRange, collect
from vidtag.labels.rows import ColumnOptions
from vidtag.labels.sources import TABLE_EXTENSIONS, Source, paths_and_tables, sort_sources
from vidtag.labels.table import Table, read_table
from vidtag.scan import Scan, extension
from vidtag.text import count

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

_ANSWERS = ".answers.csv"


def answers_file(source: str | os.PathLike) -> Path:
    """Where `vidtag review` keeps its answers about a table, or about a folder that has none."""
    path = Path(source)
    return path / f"vidtag{_ANSWERS}" if path.is_dir() else path.with_name(path.stem + _ANSWERS)


def read_labels(
    videos: Source,
    tags: Source | None = None,
    *,
    file_column: str | int | None = None,
    tag_columns: Sequence[str | int] = (),
    group_column: str | int | None = None,
    answers: bool = True,
) -> Labels:
    """What the tables `tags` say about `videos`, corrected by the review's `answers`. No video is decoded.

    A folder whose videos no table lists is labelled by yt-dlp's files, or else by the names of its folders.
    Columns are given by header or by number, from 1.
    """
    paths, tables = paths_and_tables(videos, tags)
    tag_columns = [tag_columns] if isinstance(tag_columns, str | int) else tag_columns
    file, group = (None if column is None else str(column) for column in (file_column, group_column))
    options = ColumnOptions(file, tuple(map(str, tag_columns)), group)
    if not tables and options != ColumnOptions():
        raise VidtagError("Columns were named, but there is no tag file. Give it after the folder of videos.")
    scan = Scan()
    by_root = _videos_by_root(paths, scan)
    index = VideoIndex(list(by_root), _flattened(by_root), scan.other_files)
    scan.report(routine=not tables or not index.videos)
    if not tables and not index.videos:
        raise VidtagError(f"There are no videos in {index.place}.")

    answer_files = list(filter(_is_answers, tables))
    tables = [table for table in tables if not _is_answers(table)]
    read = [(table, _read(table, index, options)) for table in tables]
    listed = {video for _, table in read for video in table.listed}

    without_table = {root: found for root, found in by_root.items() if listed.isdisjoint(found)}
    if tables and len(without_table) == len(by_root):  # The tables name videos elsewhere.
        without_table = {}
    from_folders = read_info_files(_flattened(without_table), scan.other_files) or read_folders(without_table)
    if from_folders:
        listed.update(_flattened(without_table))
    labels = _added_up(from_folders, _with_boris_joined(read))

    if answers:
        reviewable = [*(table for table in tables if isinstance(table, Path)), *without_table]
        answer_files += filter(Path.is_file, map(answers_file, reviewable))
    for path in {path.resolve(): path for path in answer_files}.values():
        table = _read(path, index, ColumnOptions(), is_review=True)
        with _about(path):
            labels = correct(labels, table.statements)
        labels = replace(labels, description=f"{labels.description} The answers in {path.name}.".lstrip())
        listed |= table.listed

    unread = [] if tables else [path for path in scan.other_files if _may_hold_tags(path)]
    if answers:
        unread += [str(p) for p in map(answers_file, by_root) if p.is_file() and p not in answer_files]
    if unread:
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


def _is_answers(table: Any) -> bool:
    return isinstance(table, Path) and table.name.endswith(_ANSWERS)


def _videos_by_root(paths: list[Path], scan: Scan) -> dict[Path, list[Path]]:
    """The root of a video that is named itself is its folder or, if all are, the folder that they share."""
    by_root: dict[Path, list[Path]] = {}
    shared = None if any(map(Path.is_dir, paths)) else Path(*shared_start(p.parent.parts for p in paths))
    for path in paths:
        found = scan.videos(path)
        by_root.setdefault(path if path.is_dir() else shared or path.parent, []).extend(found)
    return by_root


def _flattened(by_root: dict[Path, list[Path]]) -> list[Path]:
    return [video for found in by_root.values() for video in found]


@contextmanager
def _about(source: Any) -> Iterator[None]:
    """Name the source in any error."""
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


def _with_boris_joined(tables: list[tuple[Any, Table]]) -> list[tuple[Any, Table]]:
    """BORIS writes a file for each observation, all with one list of behaviours, so they are one table."""
    observations = [(source, table) for source, table in tables if table.program == BORIS]
    if not observations:
        return tables
    (source, joined), *more = observations
    if more:
        joined = joined._replace(
            statements=[said for _, table in observations for said in table.statements],
            description=f"{joined.description} {count(len(more), 'more file')} of BORIS.",
        )
    return [*(pair for pair in tables if pair[1].program != BORIS), (source, joined)]


def _added_up(from_folders: Labels | None, tables: list[tuple[Any, Table]]) -> Labels:
    """Complete sources add up. Tables with a `present` column then correct them, in the order given."""
    sources = [from_folders] if from_folders else []
    sources += [_collect(source, table) for source, table in tables if table.complete]
    labels = sources[0] if len(sources) == 1 else combine(sources)
    for source, table in tables:
        if not table.complete:
            sources.append(_collect(source, table))
            description = f"{labels.description} {sources[-1].description}".lstrip()
            labels = replace(correct(labels, table.statements), description=description)
    if len(sources) > 1:
        warn_of_disagreements(sources, labels)
    return labels
