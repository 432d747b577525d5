"""Large pictures and playable copies of videos. They are made in worker processes, never in the server's."""

import threading
from concurrent.futures import Future, wait
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory

from vidtag.errors import VideoError
from vidtag.extraction.workers import LocalWorkers, heartbeat, watched

_SHORT_SIDE = 480
_REMEMBERED_PICTURES = 1000
_PREVIEW_BYTES = 4 << 30


class Decoder:
    """One worker for pictures and one for previews, so that neither waits for the other."""

    def __init__(self) -> None:
        self._pictures, self._previews = LocalWorkers(1), LocalWorkers(1)
        self._folder = TemporaryDirectory(prefix="vidtag-previews-", ignore_cleanup_errors=True)
        self._made: dict[str, Future[Path]] = {}
        self._lock = threading.Lock()
        self.picture = lru_cache(_REMEMBERED_PICTURES)(self._picture)
        self.media_type = lru_cache(_REMEMBERED_PICTURES)(self._media_type)

    def preview(self, path: Path, digest: str, seconds: float) -> Path | None:
        """A copy that browsers can play, or None if it is still being made after `seconds`."""
        with self._lock:
            if digest not in self._made:
                self._make_room()
                self._made[digest] = Future()
                threading.Thread(target=self._write, args=[path, digest], daemon=True).start()
            made = self._made[digest]
        if not wait([made], seconds).done:
            return None
        if made.exception():
            self._made.pop(digest, None)  # so that it is tried again
        return made.result()

    def close(self) -> None:
        self._pictures.close()
        self._previews.close()
        self._folder.cleanup()

    def _picture(self, path: Path, digest: str, time: float) -> bytes:
        return self._pictures.run(f"{__name__}:jpeg_at", path.absolute(), time)

    def _media_type(self, path: Path, digest: str) -> str | None:
        """None unless browsers play the file as it is."""
        return self._pictures.run(f"{__name__}:media_type", path.absolute())

    def _write(self, path: Path, digest: str) -> None:
        made, target = self._made[digest], Path(self._folder.name, f"{digest}.mp4")
        try:
            self._previews.run(f"{__name__}:write_copy", path.absolute(), target)
            made.set_result(target)
        except Exception as error:
            made.set_exception(VideoError(f"No preview could be made: {error}."))

    def _make_room(self) -> None:
        finished = {
            key: each.result() for key, each in self._made.items() if each.done() and not each.exception()
        }
        size = 0
        for digest, file in reversed(finished.items()):
            if (size := size + file.stat().st_size) > _PREVIEW_BYTES:
                del self._made[digest]
                file.unlink()


# These run in a worker.


def jpeg_at(path: Path, time: float) -> bytes:
    import cv2

    from vidtag.extraction.task import explained
    from vidtag.media.frames import frames_at
    from vidtag.media.pictures import without_bars

    with explained(), watched():
        ((_, picture),) = frames_at(path, [time], _SHORT_SIDE)
        return cv2.imencode(".jpg", without_bars(picture)[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 85])[
            1
        ].tobytes()


def media_type(path: Path) -> str | None:
    from vidtag.extraction.task import explained
    from vidtag.media.preview import playable_type

    with explained(), watched():
        return playable_type(path)


def write_copy(path: Path, target: Path) -> None:
    from vidtag.extraction.task import explained
    from vidtag.media.preview import write_preview

    with explained(), watched():
        write_preview(path, target, heartbeat)
