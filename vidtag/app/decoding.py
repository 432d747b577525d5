"""Large pictures and playable copies of videos. They are made in worker processes, never in the server's."""

import threading
from concurrent.futures import Future, wait
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from vidtag.app.verdicts import Span
from vidtag.bags import Bag
from vidtag.errors import VideoError
from vidtag.extraction.serving import heartbeat, watched
from vidtag.extraction.workers import LocalWorkers
from vidtag.stamps import Stamp, stamp

_SHORT_SIDE = 480
_REMEMBERED_PICTURES = 1000
_PART_SECONDS = 60
_KEPT_PREVIEWS = 100


def preview_span(duration: float, time: float) -> Span:
    """The part of a video that is converted to play it from `time`. The last part takes what is left over."""
    last = max(duration // _PART_SECONDS - 1, 0)
    part = min(time // _PART_SECONDS, last)
    return part * _PART_SECONDS, duration if part == last else (part + 1) * _PART_SECONDS


class Decoder:
    """One worker for pictures and one for previews, so that neither waits for the other."""

    def __init__(self) -> None:
        self._pictures, self._previews = LocalWorkers(1), LocalWorkers(1)
        self._folder = TemporaryDirectory(prefix="vidtag-previews-", ignore_cleanup_errors=True)
        self._made: dict[Path, Future[Path]] = {}
        self._lock = threading.Lock()
        self._remembered = lru_cache(_REMEMBERED_PICTURES)(self._run)

    def picture(self, path: Path, time: float) -> bytes:
        return self._remembered("jpeg_at", stamp([path]), path, time)

    def media_type(self, path: Path) -> str | None:
        """None unless browsers play the file as it is."""
        return self._remembered("media_type", stamp([path]), path)

    def preview(self, path: Path, bag: Bag, time: float, patience: float) -> Path | None:
        """A copy that browsers can play, or None if it is still being made after `patience` seconds."""
        span = preview_span(bag.duration, time)
        target = Path(self._folder.name, f"{bag.digest}-{span[0]:.0f}.mp4")
        with self._lock:
            if target not in self._made:
                for old in [file for file, made in self._made.items() if made.done()][:-_KEPT_PREVIEWS]:
                    del self._made[old]
                    old.unlink(missing_ok=True)
                self._made[target] = Future()
                arguments = path, target, None if span == (0, bag.duration) else span
                threading.Thread(target=self._write, args=arguments, daemon=True).start()
            made = self._made[target]
        if not wait([made], patience).done:
            return None
        if made.exception():
            with self._lock:
                self._made.pop(target, None)  # so that it is tried again
        return made.result()

    def close(self) -> None:
        self._pictures.close()
        self._previews.close()
        self._folder.cleanup()

    def _run(self, function: str, _version: Stamp, path: Path, *arguments: object) -> Any:
        """`_version` only makes the cache miss once the file has changed."""
        return self._pictures.run(f"{__name__}:{function}", path, *arguments)

    def _write(self, path: Path, target: Path, span: Span | None) -> None:
        made = self._made[target]
        try:
            self._previews.run(f"{__name__}:write_copy", path, target, span)
            made.set_result(target)
        except Exception as error:
            made.set_exception(VideoError(f"No preview could be made: {error}."))


# These run in a worker.


def jpeg_at(path: Path, time: float) -> bytes:
    import cv2

    from vidtag.extraction.task import explained
    from vidtag.media.frames import frames_at
    from vidtag.media.pictures import without_bars

    with explained(), watched():
        ((_, picture),) = frames_at(path, [time], _SHORT_SIDE)
        _, jpeg = cv2.imencode(".jpg", without_bars(picture)[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 85])
        return jpeg.tobytes()


def media_type(path: Path) -> str | None:
    from vidtag.extraction.task import explained
    from vidtag.media.preview import playable_type

    with explained(), watched():
        return playable_type(path)


def write_copy(path: Path, target: Path, span: Span | None) -> None:
    from vidtag.extraction.task import explained
    from vidtag.media.cutting import Clip
    from vidtag.media.preview import write_preview

    with explained(), watched():
        write_preview(path, target, heartbeat, span and Clip(*span))
