"""Tagging results made by hand, for the tests of the outputs."""

import io
from dataclasses import replace
from pathlib import Path

import av
import cv2
import numpy as np

from vidtag import export
from vidtag.bags import Bag, Timeline
from vidtag.results import Segment, TaggedVideo, TagResult

AWKWARD_TAGS = [
    "<script>",
    "=SUM(A1)",
    "-dash",
    "'=x",
    "a,b",
    "a;b",
    "a|b",
    "Oma & Opa",
    '"x"',
    "a --> b",
    "猫",
]
AWKWARD_NAMES = [f"{name}.mp4" for name in (*AWKWARD_TAGS, "caf\udce9", "a\nb\r", "\x1b[2J", "50% #1?")]
THUMBNAIL = cv2.imencode(".jpg", np.full((90, 160, 3), 128, np.uint8))[1].tobytes()


def tagged(path, scores, *, status="ok", keyframes=3, frame_rate=25.0):
    """A video with a keyframe every two seconds. Tags from 0.5 up are chosen, and seen from 2 s to 4 s."""
    message = "damaged after 0:06" if status == "partial" else None
    starts = 2.0 * np.arange(keyframes)
    bag = Bag(
        status,
        message,
        digest=repr(Path(path).name),
        duration=2.0 * keyframes,
        width=160,
        height=90,
        frame_rate=frame_rate,
        keyframes=Timeline(starts + 1, np.column_stack([starts, starts + 2]), np.arange(keyframes)),
        thumbnails=(THUMBNAIL,) * keyframes,
    )
    tags = sorted((tag for tag in scores if scores[tag] >= 0.5), key=scores.get, reverse=True)
    segments = [Segment(tag, 2.0, 4.0, scores[tag], 3.0) for tag in tags]
    result = TagResult(str(path), status, message, bag.duration, scores, tags, segments)
    return TaggedVideo(result, bag, np.outer(np.where(starts == 2, 1, 0.1), list(scores.values())))


AWKWARD = [tagged(name, dict.fromkeys(AWKWARD_TAGS, 0.9)) for name in AWKWARD_NAMES]


def changed(video, **fields):
    return replace(video, result=replace(video.result, **fields))


def labelled(path, scores, tags, **options):
    """A video that a person gave `tags`, whatever the model's scores."""
    video = tagged(path, scores, **options)
    placed = {segment.tag: segment for segment in video.result.segments}
    segments = [placed.get(tag, Segment(tag, 0.0, video.bag.duration, 1.0, 3.0)) for tag in tags]
    labels = dict.fromkeys(scores, False) | dict.fromkeys(tags, True)
    return replace(changed(video, tags=tags, segments=segments, source="label"), labels=labels)


def failed(path):
    result = TagResult(str(path), "error", "not a video", None, {}, [], [])
    return TaggedVideo(result, Bag("error", "not a video"), np.empty((0, 0)))


def written(format, videos, tags=("cat", "dog"), folder=Path()):
    """The output as text, having passed through strict UTF-8; a workbook as a file in memory."""
    out = io.TextIOWrapper(io.BytesIO(), encoding="utf-8", newline="")
    export.write(format, videos, out, export.Context(list(tags), [0.5] * len(tags), folder))
    out.seek(0)
    return out.detach() if format == "xlsx" else out.read()


def write_clip(path, codec="mpeg4", rate=25, **metadata):
    """150 grey frames."""
    with av.open(str(path), "w") as file:
        file.metadata.update(metadata)
        stream = file.add_stream(codec, rate=rate, width=32, height=32)
        for _ in range(150):
            file.mux(stream.encode(av.VideoFrame.from_ndarray(np.full((32, 32, 3), 128, np.uint8))))
        file.mux(stream.encode())
    return path
