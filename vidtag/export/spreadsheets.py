"""Tables for analysis: a row a video, a row a time range, and a workbook of both with counts by day."""

import io
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from typing import Any, TextIO

from vidtag.cells import csv_line, join_tags, protect, restore
from vidtag.errors import VidtagError
from vidtag.export import Context
from vidtag.results import Segment, TaggedVideo, TagResult
from vidtag.text import tag_key

_VIDEOS = ("file", "tags", "status", "message")
_RANGES = ("file", "tag", "start", "end", "best_time", "score", "recorded")
_DAYS = ("day", "tag", "videos", "time ranges", "seconds")
_EXCEL_ROWS, _EXCEL_COLUMNS = 2**20, 2**14
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_WIDTHS = {"file": 44, "tags": 28, "tag": 20, "recorded": 20, "seen": 20}


def write_csv(videos: Iterable[TaggedVideo], out: TextIO, context: Context) -> None:
    """`vidtag train` reads this back."""
    _write_row(out, _with_scores(_VIDEOS, context.tags))
    for video in videos:
        result = video.result
        scores = [f"{result.scores[tag]:.4f}" if tag in result.scores else "" for tag in context.tags]
        _write_row(out, [*_video_row(result), *scores])


def write_segments(videos: Iterable[TaggedVideo], out: TextIO, context: Context) -> None:
    _write_row(out, _RANGES)
    for video in videos:
        for segment in video.result.segments:
            _write_row(out, [*_range_row(video.result, segment), video.result.recorded])


def write_xlsx(videos: Iterable[TaggedVideo], out: TextIO, context: Context) -> None:
    from openpyxl import Workbook

    if out.isatty():
        raise VidtagError("A workbook is not text. Give it a name with -o.")
    book = Workbook(write_only=True)
    by_video = _Sheet(
        book, "Videos", _with_scores((*_VIDEOS, "source", "recorded", "duration"), context.tags)
    )
    by_range = _Sheet(book, "Time ranges", [*_RANGES, "seen", "source"])
    by_day = _Sheet(book, "By day", list(_DAYS))
    visits = defaultdict(list)
    for video in videos:
        result = video.result
        # A spreadsheet has no time zones, so times are as the file's own clock gives them.
        recorded = datetime.fromisoformat(result.recorded).replace(tzinfo=None) if result.recorded else None
        scores = map(result.scores.get, context.tags)
        by_video.add([*_video_row(result), result.source, recorded, result.duration, *scores])
        for segment in result.segments:
            seen = recorded and recorded + timedelta(seconds=segment.start)
            by_range.add([*_range_row(result, segment), recorded, seen, result.source])
            visits[seen.date() if seen else "unknown", segment.tag].append((result.path, segment))
    for row in _day_rows(visits):
        by_day.add(row)
    book.save(whole := io.BytesIO())  # a zip is written with seeks, which a pipe or a log cannot take
    out.buffer.write(whole.getbuffer())


def _video_row(result: TagResult) -> list[Any]:
    return [result.path, join_tags(result.tags), result.status, result.message]


def _range_row(result: TagResult, segment: Segment) -> list[Any]:
    times = [round(time, 3) for time in (segment.start, segment.end, segment.best_time)]
    score = round(segment.score, 4) if segment.tag in result.scores else None
    return [result.path, segment.tag, *times, score]


def _day_rows(visits: dict[tuple[Any, str], list[tuple[str, Segment]]]) -> Iterator[list[Any]]:
    for day, tag in sorted(visits, key=lambda key: (str(key[0]), tag_key(key[1]))):
        paths, segments = zip(*visits[day, tag], strict=True)
        seconds = sum(segment.end - segment.start for segment in segments)
        yield [day, tag, len(set(paths)), len(segments), round(seconds, 3)]


def _with_scores(columns: tuple[str, ...], tags: list[str]) -> list[str]:
    return [*columns, *(f"{tag} (score)" if tag.strip().lower() in columns else tag for tag in tags)]


def _write_row(out: TextIO, cells: Iterable[object]) -> None:
    print(csv_line("" if cell is None else protect(str(cell)) for cell in cells), file=out, flush=True)


class _Sheet:
    """A worksheet with a fixed header and filters, in which text stays text."""

    def __init__(self, book: Any, title: str, headings: list[str]) -> None:
        from openpyxl.utils import get_column_letter

        self._sheet, self._rows = book.create_sheet(title), 0
        self._sheet.freeze_panes = "A2"
        for number, heading in enumerate(headings[:_EXCEL_COLUMNS], 1):
            self._last = get_column_letter(number)
            self._sheet.column_dimensions[self._last].width = _WIDTHS.get(heading, 13)
        self.add(headings)

    def add(self, values: list[Any]) -> None:
        self._rows += 1
        if self._rows > _EXCEL_ROWS or len(values) > _EXCEL_COLUMNS:
            raise VidtagError(
                f"A worksheet holds {_EXCEL_ROWS:,} rows and {_EXCEL_COLUMNS:,} columns, and these results "
                "need more. Use --format csv or segments."
            )
        self._sheet.append([self._text(value) if isinstance(value, str) else value for value in values])
        self._sheet.auto_filter.ref = f"A1:{self._last}{self._rows}"

    def _text(self, text: str) -> Any:
        from openpyxl.cell import WriteOnlyCell

        # A text cell is never run as a formula, so only text that would be read back wrongly is escaped.
        if restore(text) != text or re.search(r"[\udc80-\udcff]", text):
            text = protect(text)
        cell = WriteOnlyCell(self._sheet, _NOT_IN_XML.sub(lambda found: f"_x{ord(found[0]):04X}_", text))
        cell.data_type = "s"
        return cell
