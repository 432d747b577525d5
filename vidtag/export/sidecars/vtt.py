"""Tags as a WebVTT track, `clip.vidtag.vtt`, that a player shows while they are in view.

vidtag's cues have identifiers such as `vidtag.mp4-1`, which also say which video they were made for.
The record is a note with a line for each tag: its origin, a checksum of its cues' times, and its name.
"""

import html
import os
import re
from collections import defaultdict
from pathlib import Path
from urllib.parse import quote, unquote
from zlib import crc32

from vidtag.export import sidecars
from vidtag.export.sidecars import ADDED, LABELLED, YOURS
from vidtag.media.metadata import read_metadata
from vidtag.results import Segment, TaggedVideo
from vidtag.text import printable, tag_key

_START = re.compile(r"(?:.*\n)??(?:(\d+):)?(\d\d):(\d\d\.\d{3})[ \t]+-->")
_OUR_CUE = re.compile(r"vidtag(?P<extension>\S*)-\d+\n(?P<times>.*-->.*)\n(?P<text>.+)")
_NOTE = "NOTE vidtag's record\n"


def write(tagged: TaggedVideo) -> None:
    result, video = tagged.result, Path(tagged.result.path)
    path = _place(video)
    content = sidecars.read(path)
    if content is None and not result.tags:
        return
    blocks = _blocks(content, path)
    times = defaultdict(list)
    for cue in filter(None, map(_OUR_CUE.fullmatch, blocks)):
        times[html.unescape(cue["text"])].append(cue["times"])
    revision = sidecars.revise(_read_record(blocks, times), times, tagged)

    for tag in revision.remove:
        del times[tag]
    found = defaultdict(list)
    for segment in result.segments:
        found[tag_key(printable(segment.tag))].append(_times(segment))
    labelled = {tag_key(printable(tag)) for tag in tagged.labels}
    for tag, origin in revision.record.items():
        may_move = origin == ADDED or (origin == LABELLED and tag_key(tag) in labelled)
        # A partial read does not replace the ranges that are there.
        if tag_key(tag) in found and (tag in revision.add or (may_move and result.status == "ok")):
            times[tag] = found[tag_key(tag)]

    cues = sorted(f"{each}\n{_escape(tag)}" for tag in times for each in times[tag])
    ours = [f"vidtag{quote(os.fsencode(video.suffix))}-{number}\n{cue}" for number, cue in enumerate(cues, 1)]
    lines = [f"{origin} {_checksum(times[tag])} {_escape(tag)}" for tag, origin in revision.record.items()]
    if lines:
        ours.append(_NOTE + "\n".join(lines))
    others = [block for block in blocks if not _OUR_CUE.fullmatch(block) and not block.startswith(_NOTE)]
    # The sort is stable, so the header, styles and notes stay in order ahead of the cues.
    if (merged := sorted(others + ours, key=_start)) != blocks:
        sidecars.save(path, content, ("\n\n".join(merged) + "\n").encode(), like=video)


def _read_record(blocks: list[str], times: dict[str, list[str]]) -> dict[str, str]:
    """A tag whose cues the person has moved or deleted is theirs. Without a record, all are vidtag's."""
    note = next((block for block in blocks if block.startswith(_NOTE)), None)
    if note is None:
        return dict.fromkeys(times, ADDED)
    record = {}
    for origin, checksum, text in re.findall(rf"(?m)^({'|'.join(sidecars.ORIGINS)}) (\w+) (.+)$", note):
        tag = html.unescape(text)
        record[tag] = origin if checksum == _checksum(times.get(tag, [])) else YOURS
    return record


def _place(video: Path) -> Path:
    """`clip.vidtag.vtt`, or `clip.mov.vidtag.vtt` if `clip.mp4` has taken that name.

    Jellyfin prefers such a file to subtitles inside the video, and no flag in the name says otherwise.
    A video that has some gets `clip_vidtag.vtt`, which Jellyfin does not load.
    """
    for mark in "._":
        if (long := video.with_name(f"{video.name}{mark}vidtag.vtt")).exists():
            return long
    for mark in "._":
        if (short := video.with_name(f"{video.stem}{mark}vidtag.vtt")).exists() and _is_for(short, video):
            return short
    has_subtitles = read_metadata(video).has_subtitles
    short = video.with_name(f"{video.stem}{'_' if has_subtitles else '.'}vidtag.vtt")
    return short.with_name(video.name + short.name.removeprefix(video.stem)) if short.exists() else short


def _is_for(track: Path, video: Path) -> bool:
    cues = filter(None, map(_OUR_CUE.fullmatch, _blocks(sidecars.read(track), track)))
    others = {unquote(cue["extension"], errors="surrogateescape") for cue in cues} - {video.suffix}
    return not any((video.parent / (video.stem + other)).is_file() for other in others)


def _blocks(content: bytes | None, path: Path) -> list[str]:
    try:
        text = "WEBVTT" if content is None else re.sub(r"\r\n?", "\n", content.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise sidecars.refusal(path, "is not UTF-8") from None
    if not re.match(r"WEBVTT(\s|$)", text):
        raise sidecars.refusal(path, "is not WebVTT")
    return re.split(r"\n{2,}", text.rstrip("\n"))


def _start(block: str) -> float:
    found = None if block.startswith("WEBVTT") else _START.match(block)
    return int(found[1] or 0) * 3600 + int(found[2]) * 60 + float(found[3]) if found else -1


def _times(segment: Segment) -> str:
    def stamp(milliseconds: int) -> str:
        minutes, rest = divmod(milliseconds, 60_000)
        return f"{minutes // 60:02}:{minutes % 60:02}:{rest / 1000:06.3f}"

    start = round(segment.start * 1000)
    return f"{stamp(start)} --> {stamp(max(round(segment.end * 1000), start + 1))}"


def _checksum(times: list[str]) -> str:
    return f"{crc32(' '.join(sorted(times)).encode()):08x}"


def _escape(tag: str) -> str:
    return html.escape(tag, quote=False)
