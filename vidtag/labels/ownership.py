"""Tell a table that a person has worked on from one that vidtag wrote and can write again."""

import csv
import re
from pathlib import Path

from vidtag.cells import restore, split_tags
from vidtag.errors import VidtagError
from vidtag.labels.headers import Role, key, role_of
from vidtag.labels.matching import looks_like_video
from vidtag.labels.sheets import TABLE_EXTENSIONS, Sheet, read_sheets
from vidtag.scan import extension

_RESULTS_HEADER = b"file,tags,status,message"
_OTHER_OUTPUT = re.compile(rb"[{<]|File Name,Clip Directory,Keywords\r\n")
_SCORE = re.compile(r"[01]\.\d{4}")


def holds_own_tags(path: Path) -> bool:
    """Whether replacing this file could lose tags that a person gave. In doubt, it could."""
    is_table = extension(path.name) in TABLE_EXTENSIONS
    try:
        if not path.is_file() or not path.stat().st_size:
            return False
        with path.open("rb") as file:
            start = file.read(100)
        if start.startswith(_RESULTS_HEADER):
            return not _is_as_written(path)
        return not _OTHER_OUTPUT.match(start) and any(_lists_tags(s, is_table) for s in read_sheets(path))
    except (OSError, VidtagError):
        return is_table


def _lists_tags(sheet: Sheet, is_table: bool) -> bool:
    rows = [row.cells for row in sheet.rows if sum(map(bool, row.cells)) > 1]
    if sheet.fault or not rows:
        return is_table and bool(sheet.fault)
    if {"start", "end"} <= set(map(key, rows[0])) and not {Role.TAGS, Role.CLASS} & set(
        map(role_of, rows[0])
    ):
        return False  # A list of shots.
    has_header = {Role.FILE, Role.TAGS} <= set(map(role_of, rows[0]))
    names_videos = any(looks_like_video(cell) for cells in rows for cell in cells)
    return names_videos or (len(rows) > 1 and (is_table or has_header))


def _is_as_written(path: Path) -> bool:
    """Whether vidtag's CSV still has its own form, and one threshold a tag still explains the tags."""
    with path.open(encoding="utf-8", errors="replace", newline="") as file:
        if file.readline().endswith("\r\n"):
            return False
        file.seek(0)
        rows = csv.reader(file)
        try:
            names = [restore(heading).removesuffix(" (score)") for heading in next(rows)[4:]]
            lowest_chosen = dict.fromkeys(names, "2")
            highest_other = dict.fromkeys(names, "")
            for _, cell, status, _, *numbers in rows:
                scores = dict(zip(names, numbers, strict=True))
                if status == "error" and not cell:
                    continue
                if not all(map(_SCORE.fullmatch, numbers)):
                    return False
                chosen = {tag: scores.pop(tag) for tag in split_tags(restore(cell))}
                if list(chosen.values()) != sorted(chosen.values(), reverse=True):
                    return False
                lowest_chosen |= {tag: score for tag, score in chosen.items() if score < lowest_chosen[tag]}
                highest_other |= {tag: score for tag, score in scores.items() if score > highest_other[tag]}
        except (csv.Error, KeyError, ValueError):
            return False
    return all(highest_other[tag] <= lowest_chosen[tag] for tag in names)
