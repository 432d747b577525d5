"""The work done for one video, in a worker process."""

from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import av
import cv2
import numpy as np

from vidtag import features
from vidtag.bags import Bag, Timeline, Track
from vidtag.errors import VideoError, VidtagError
from vidtag.extraction.settings import Recipe
from vidtag.extraction.watchdog import watched
from vidtag.shots.keyframes import find_twin
from vidtag.shots.montages import thin_montages
from vidtag.shots.reader import Reader
from vidtag.shots.spans import Keyframe, find_spans

_THUMBNAIL_SIDE = 160
_REMEMBERED_KEYFRAMES = 256


def make_bag(path: Path, recipe: Recipe, threads: int) -> Bag:
    """Decode a video and describe its keyframes. A fault of the file gives an error bag."""
    cv2.setNumThreads(0)  # the pictures are too small to share out
    features.prepare(recipe.features)
    try:
        with watched() as heartbeat, ThreadPoolExecutor(threads) as describers:
            describers.submit(features.load, recipe.features)
            reader = Reader(
                path,
                precise=recipe.precise,
                threads=threads,
                short_side=540 if recipe.large_pictures else 288,
                heartbeat=heartbeat,
            )
            return _fill(reader, recipe, describers, backlog=16 * threads)
    except VideoError as error:
        return Bag("error", str(error))
    except VidtagError:
        raise
    except Exception as error:  # whatever one strange file provokes, the batch goes on
        cause = error.strerror if isinstance(error, av.FFmpegError | OSError) else repr(error)
        return Bag("error", f"cannot be decoded: {' '.join(str(cause).split())}")


def _fill(reader: Reader, recipe: Recipe, describers: ThreadPoolExecutor, backlog: int) -> Bag:
    times: list[float] = []
    described: list[Future[tuple[np.ndarray, bytes]]] = []
    recent: deque[np.ndarray] = deque(maxlen=_REMEMBERED_KEYFRAMES)
    rows: dict[float, int] = {}
    spans, span_keyframes, cuts = [], [], []
    for span in thin_montages(find_spans(reader)) if recipe.features else find_spans(reader):
        keyframe = span.keyframe
        if keyframe.time not in rows:
            twin = find_twin(keyframe.look, recent) if recipe.features else None
            rows[keyframe.time] = len(times) if twin is None else len(times) - len(recent) + twin
            if twin is None:
                times.append(keyframe.time)
                recent.append(keyframe.look)
                described.append(describers.submit(_describe, keyframe, recipe))
                if len(described) > backlog:
                    described[-backlog].result()
        spans.append((span.start, span.end))
        span_keyframes.append(rows[keyframe.time])
        if span.starts_shot and span.start:
            cuts.append(span.start)
    order = np.argsort(times, kind="stable")
    vectors, thumbnails = zip(*(described[row].result() for row in order), strict=True)
    keyframes = Timeline(_milliseconds(times)[order], _milliseconds(spans), np.argsort(order)[span_keyframes])
    joined = np.stack(vectors)
    return Bag(
        "partial" if reader.damage else "ok",
        reader.damage,
        duration=round(reader.duration, 3),
        width=reader.size[0],
        height=reader.size[1],
        frame_rate=reader.frame_rate,
        keyframes=keyframes,
        tracks={
            name: Track(joined[:, block].copy(), keyframes)
            for name, block in features.blocks(recipe.features).items()
        },
        thumbnails=thumbnails,
        cuts=_milliseconds(cuts),
    )


def _describe(keyframe: Keyframe, recipe: Recipe) -> tuple[np.ndarray, bytes]:
    picture = keyframe.picture
    vector = features.describe(picture, recipe.features) if recipe.features else np.empty(0)
    if not recipe.large_pictures and (scale := _THUMBNAIL_SIDE / max(picture.shape[:2])) < 1:
        size = max(1, round(scale * picture.shape[1])), max(1, round(scale * picture.shape[0]))
        picture = cv2.resize(picture, size, interpolation=cv2.INTER_AREA)
    quality = 90 if recipe.large_pictures else 72
    _, jpeg = cv2.imencode(".jpg", picture[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, quality])
    return vector.astype(np.float16), jpeg.tobytes()


def _milliseconds(seconds: list) -> np.ndarray:
    return np.array(seconds, float).round(3)
