"""Make the files that the scan and the tag reader look at. Neither decodes, so names are enough."""

import csv
import io
from pathlib import Path

import openpyxl

from vidtag.labels import read_labels


def touch(*names, under="."):
    """Create files that differ in content."""
    for name in names:
        path = Path(under, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(bytes(path))


def as_csv(rows, separator=",", line_end="\n"):
    """Rows as a spreadsheet saves them."""
    out = io.StringIO()
    csv.writer(out, delimiter=separator, lineterminator=line_end).writerows(rows)
    return out.getvalue()


def as_xlsx(*sheets, change=None):
    """A workbook with a worksheet for each list of rows. Text stays text, even `=SUM(A1)`."""
    book = openpyxl.Workbook()
    book.remove(book.active)
    for number, rows in enumerate(sheets, 1):
        sheet = book.create_sheet(f"Sheet{number}")
        for row in rows:
            sheet.append(row)
        for cell in (cell for row in sheet.iter_rows() for cell in row if cell.data_type == "f"):
            cell.data_type = "s"
    if change:
        change(book)
    out = io.BytesIO()
    book.save(out)
    return out.getvalue()


def labels_from(content, videos="v", table="tags.csv", **options):
    """Save text or bytes as a tag file in the working folder, and read it."""
    Path(table).write_bytes(content.encode() if isinstance(content, str) else content)
    return read_labels(Path(videos), Path(table), **options)


def tags_of(labels, under="v"):
    """Each video's path below `under`, and its set of tags."""
    return {video.path.relative_to(under).as_posix(): set(video.tags) for video in labels.videos}


def summaries(labels):
    """Each video's name, and all that is said about it."""
    return {video.path.name: video.summary() for video in labels.videos}


def lines(text):
    """A table typed on one line, in which ` / ` ends a row."""
    return text.replace(" / ", "\n") + "\n"
