"""Read the tags that people already have: a table, a folder per tag, or yt-dlp's files.

A table goes through `sheets` (file to rows), `layout` (where the header and the videos are), `matching`
(names to videos), `roles` (what each column is for), `cell_tags` (cells to tags) and `table` (all together).
"""

import logging
import os
from collections.abc import Sequence
from pathlib import Path

from vidtag.errors import VidtagError
from vidtag.labels.columns import ColumnOptions
from vidtag.labels.folders import read_folders
from vidtag.labels.ownership import holds_own_tags
from vidtag.labels.records import LabelledVideo, Labels, TimeRange
from vidtag.labels.sheets import TABLE_EXTENSIONS
from vidtag.labels.table import read_table
from vidtag.labels.ytdlp import info_files, read_info_files
from vidtag.scan import Scan, extension

__all__ = ["LabelledVideo", "Labels", "TimeRange", "holds_own_tags", "read_labels"]

log = logging.getLogger(__name__)


def read_labels(
    videos: str | os.PathLike,
    table: str | os.PathLike | None = None,
    *,
    file_column: str | None = None,
    tag_columns: Sequence[str] = (),
    group_column: str | None = None,
) -> Labels:
    """The tags of the videos under the folder `videos`. No video is decoded.

    Without a `table`, the tags come from yt-dlp's `.info.json` files if at least half of the videos have
    one, and otherwise from the names of folders. Columns are given by header or by number, from 1.
    """
    videos, options = Path(videos), ColumnOptions(file_column, tuple(tag_columns), group_column)
    if videos.is_file():
        raise VidtagError(f"{str(videos)!r} is a file. Give the folder of videos first, then the tag file.")
    scan = Scan()
    found = scan.videos(videos)
    scan.report(routine=table is None or not found)
    if table is not None:
        return read_table(Path(table), videos, found, scan.other_files, options)
    if options != ColumnOptions():
        raise VidtagError("Columns were named, but there is no tag file. Give it after the folder of videos.")
    if not found:
        raise VidtagError(f"There are no videos in {str(videos)!r}.")
    if unread := [path for path in scan.other_files if extension(path) in TABLE_EXTENSIONS]:
        log.warning("%r is not read. If it holds the tags, give it after the folder of videos.", unread[0])
    infos = info_files(found, scan.other_files)
    return read_info_files(found, infos) if 2 * len(infos) >= len(found) else read_folders(videos, found)
