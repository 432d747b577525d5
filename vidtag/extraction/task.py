"""The work done for one video, in a worker process. Only here are the decoder and OpenCV imported."""

import errno
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import av
import cv2
import numpy as np

from vidtag.bags import Bag, Track
from vidtag.errors import VideoError, VidtagError
from vidtag.extraction.serving import heartbeat, is_short_of_memory, watched
from vidtag.extraction.settings import Recipe
from vidtag.media.audio import has_audio
from vidtag.media.metadata import read_metadata
from vidtag.shots.locate import locate
from vidtag.shots.survey import survey

_THUMBNAIL_SIDE = 256
_BACKLOG = 16  # pictures that may wait for each thread of the encoder

_Described = tuple[dict[str, np.ndarray], bytes]


def make_bag(path: Path, recipe: Recipe, threads: int = 1, known: Bag | None = None) -> Bag:
    """A video's bag with the recipe's tracks. Only a track with its own timeline can use `known` keyframes.

    For pictures the video is read in the same way again, so that a track is the same whenever it is added.
    """
    cv2.setNumThreads(0)  # the pictures are too small to share out
    with explained():
        recipe.features.prepare(lambda: has_sound(path))  # unwatched: it may download for minutes
        with watched():
            bag = known
            if bag is None or recipe.features.keyframe_names:
                bag = _read_keyframes(path, recipe, threads)
            if bag.status == "partial" and is_short_of_memory():
                raise MemoryError  # decoders report some failed allocations as bad data
            timelines = recipe.features.timeline_tracks(path, bag, threads, heartbeat)
            return replace(bag, tracks={**bag.tracks, **timelines})


def locate_edges(path: Path, bag: Bag, edges: Sequence[float], threads: int) -> dict[float, float]:
    cv2.setNumThreads(0)
    with explained(), watched():
        return locate(path, bag, edges, threads=threads, heartbeat=heartbeat)


def has_sound(path: Path) -> bool:
    with explained(), watched():
        return has_audio(path)


@contextmanager
def explained() -> Iterator[None]:
    """Whatever one strange file provokes becomes its error, and the batch goes on."""
    try:
        yield
    except VidtagError, MemoryError:
        raise
    except Exception as error:
        no_threads = isinstance(error, av.FFmpegError) and error.errno == errno.EAGAIN
        if no_threads or (isinstance(error, cv2.error) and error.code == cv2.Error.StsNoMem):
            raise MemoryError from error
        if isinstance(error, OSError) and not isinstance(error, av.FFmpegError):
            raise VideoError(f"cannot read the file: {error.strerror}") from error
        cause = error.strerror if isinstance(error, av.FFmpegError) else repr(error)
        raise VideoError(f"cannot be decoded: {' '.join(str(cause).split())}") from error


def _read_keyframes(path: Path, recipe: Recipe, threads: int) -> Bag:
    times: list[float] = []
    described: list[Future[_Described]] = []

    def on_keyframe(time: float, picture: np.ndarray) -> None:
        times.append(time)
        described.append(describers.submit(_describe, picture, recipe))
        if len(described) > _BACKLOG * threads:
            _await(described[-_BACKLOG * threads])

    with ThreadPoolExecutor(threads) as describers:
        describers.submit(recipe.features.load)
        short_side = (
            540 if recipe.large_pictures else 288 if recipe.mode == "cover" or recipe.features.names else None
        )
        bag = survey(
            path, on_keyframe, mode=recipe.mode, threads=threads, short_side=short_side, heartbeat=heartbeat
        )
        rows = [_await(described[row]) for row in np.argsort(times)]
    tracks = {
        name: Track(np.array([vectors[name] for vectors, _ in rows], np.float16), bag.keyframes)
        for name in recipe.features.keyframe_names
    }
    thumbnails = tuple(jpeg for _, jpeg in rows)
    return replace(bag, recorded=read_metadata(path).recorded, tracks=tracks, thumbnails=thumbnails)


def _await(described: Future[_Described]) -> _Described:
    """A slow encoder is no fault of the video."""
    while not wait([described], 1).done:
        heartbeat()
    heartbeat()
    return described.result()


def _describe(picture: np.ndarray, recipe: Recipe) -> _Described:
    vectors = recipe.features.describe(picture)
    if not recipe.large_pictures and (scale := _THUMBNAIL_SIDE / max(picture.shape[:2])) < 1:
        size = max(1, round(scale * picture.shape[1])), max(1, round(scale * picture.shape[0]))
        picture = cv2.resize(picture, size, interpolation=cv2.INTER_AREA)
    quality = 90 if recipe.large_pictures else 72
    _, jpeg = cv2.imencode(".jpg", picture[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, quality])
    return vectors, jpeg.tobytes()
