"""Tags as a WebVTT track, `clip.vidtag.vtt`, that a player shows while they are in view.

vidtag's cues have identifiers such as `vidtag.mp4-1`, which also say which video they were made for.
"""

import html
import os
import re
from pathlib import Path
from urllib.parse import quote, unquote

from vidtag.export.sidecars import files
from vidtag.export.sidecars.changes import to_add, to_retract
from vidtag.results import TagResult
from vidtag.text import printable

_START = re.compile(r"(?:.*\n)??(?:(\d+):)?(\d\d):(\d\d\.\d{3})[ \t]+-->")
_OUR_CUE = re.compile(r"vidtag(?P<extension>\S*)-\d+\n(?P<times>.*-->.*)\n(?P<text>.+)")


def write(result: TagResult) -> None:
    video = Path(result.path)
    path, blocks = _place(video)
    ours = [cue for block in blocks if (cue := _OUR_CUE.fullmatch(block))]
    earlier = [html.unescape(cue["text"]) for cue in ours]
    if result.status == "ok":
        kept = set(earlier) - set(to_retract(result, earlier)) - set(map(printable, result.tags))
    else:
        kept = set(earlier)  # a part of the video says less than the ranges already there
    fresh = set(to_add(result, kept))

    cues = [f"{cue['times']}\n{cue['text']}" for cue, tag in zip(ours, earlier, strict=True) if tag in kept]
    for segment in result.segments:
        if (tag := printable(segment.tag)) in fresh:
            start = round(segment.start * 1000)
            end = max(round(segment.end * 1000), start + 1)
            cues.append(f"{_stamp(start)} --> {_stamp(end)}\n{html.escape(tag, quote=False)}")
    extension = quote(os.fsencode(video.suffix))
    cues = [f"vidtag{extension}-{number}\n{cue}" for number, cue in enumerate(sorted(cues), 1)]

    # The sort is stable, so the header, styles and notes stay in order ahead of the cues.
    merged = sorted([block for block in blocks if not _OUR_CUE.fullmatch(block)] + cues, key=_start)
    if merged != blocks:
        files.save(path, ("\n\n".join(merged) + "\n").encode())


def _place(video: Path) -> tuple[Path, list[str]]:
    """The track and its blocks: `clip.mov.vidtag.vtt` if `clip.mp4` has taken the shorter name."""
    short, long = video.with_suffix(".vidtag.vtt"), video.with_name(f"{video.name}.vidtag.vtt")
    if not long.exists():
        blocks = _blocks(short)
        owners = {cue["extension"] for block in blocks if (cue := _OUR_CUE.fullmatch(block))}
        others = {unquote(owner, errors="surrogateescape") for owner in owners} - {video.suffix}
        if not any((video.parent / (video.stem + other)).is_file() for other in others):
            return short, blocks
    return long, _blocks(long)


def _blocks(path: Path) -> list[str]:
    content = files.read(path)
    try:
        text = "WEBVTT" if content is None else re.sub(r"\r\n?", "\n", content.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise files.refusal(path, "is not UTF-8") from None
    if not re.match(r"WEBVTT(\s|$)", text):
        raise files.refusal(path, "is not WebVTT")
    return re.split(r"\n{2,}", text.rstrip("\n"))


def _start(block: str) -> float:
    found = None if block.startswith("WEBVTT") else _START.match(block)
    return int(found[1] or 0) * 3600 + int(found[2]) * 60 + float(found[3]) if found else -1


def _stamp(milliseconds: int) -> str:
    minutes, rest = divmod(milliseconds, 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{rest / 1000:06.3f}"
