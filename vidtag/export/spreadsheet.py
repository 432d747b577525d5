"""CSV for spreadsheets, which `vidtag train` also reads back."""

from collections.abc import Iterable
from typing import TextIO

from vidtag.cells import csv_line, join_tags, protect
from vidtag.export import Context
from vidtag.results import TaggedVideo

COLUMNS = ("file", "tags", "status", "message")


def write(videos: Iterable[TaggedVideo], out: TextIO, context: Context) -> None:
    headings = [f"{tag} (score)" if tag.strip().lower() in COLUMNS else tag for tag in context.tags]
    _write_row(out, [*COLUMNS, *headings])
    for video in videos:
        result = video.result
        scores = [f"{result.scores[tag]:.4f}" if result.scores else "" for tag in context.tags]
        _write_row(out, [result.path, join_tags(result.tags), result.status, result.message or "", *scores])


def _write_row(out: TextIO, cells: list[str]) -> None:
    out.write(csv_line(map(protect, cells)) + "\n")
    out.flush()
