"""The app's addresses. A video is named only by its digest, so no request can name a file."""

import json
from collections.abc import Awaitable, Callable
from functools import lru_cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, PlainTextResponse, Response
from starlette.routing import Route

from vidtag import export
from vidtag.app import exports, grids, views
from vidtag.app.decoding import preview_span
from vidtag.app.labelling import NotSaved, Reply
from vidtag.app.library import Video
from vidtag.app.session import Session
from vidtag.app.verdicts import WHOLE, Span, clamped
from vidtag.errors import VideoError, VidtagError
from vidtag.extraction.cache import thumbnails
from vidtag.text import printable

_TYPES = {".js": "text/javascript", ".css": "text/css"}
_FEEDS = ("suggested", "likely", "borderline", "random", "disagrees", "answered")
_LARGEST_REQUEST = 1 << 20
_CACHED = {"Cache-Control": "private, max-age=86400"}


def application(session: Session) -> Starlette:
    api = _Api(session)
    return Starlette(
        routes=[
            Route("/", api.page),
            Route("/static/{name}", api.static),
            Route("/api/export", api.export),
            Route("/api/{view}", _checked(api.view)),
            Route("/api/{action}", _checked(api.action), methods=["POST"]),
            Route("/media/{video}/{size}/{keyframe:int}", api.picture),
            Route("/media/{video}/file", api.file),
            Route("/media/{video}/preview", api.preview),
        ],
        exception_handlers={VidtagError: _refusal, OSError: _refusal},
    )


def _refusal(_: Request, error: Exception) -> Response:
    return PlainTextResponse(printable(str(error)), 503 if isinstance(error, NotSaved) else 400)


def _checked(handler: Callable[[str, _Fields], object]) -> Callable[[Request], Awaitable[Response]]:
    """Run a handler in a thread, on the fields of the query or of a JSON body."""

    async def endpoint(request: Request) -> Response:
        fields: Any = dict(request.query_params)
        if request.method == "POST":
            body = b""
            async for chunk in request.stream():
                if len(body := body + chunk) > _LARGEST_REQUEST:
                    raise HTTPException(413)
            try:
                fields = json.loads(body or "{}")
            except (ValueError, RecursionError) as error:
                raise VidtagError("The request is not JSON.") from error
        (name,) = request.path_params.values()
        data = await run_in_threadpool(handler, name, _Fields(fields))
        return Response(json.dumps(data, allow_nan=False), media_type="application/json")

    return endpoint


class _Fields:
    """The values in a request, each checked as it is taken."""

    def __init__(self, values: object) -> None:
        if not isinstance(values, dict):
            raise VidtagError("The request must be a JSON object.")
        self._values = values

    def has(self, name: str) -> bool:
        return self._values.get(name) is not None

    def get(self, name: str, kind: Any, default: Any = ...) -> Any:
        if not isinstance(value := self._values.get(name, default), kind):
            raise VidtagError(f"The request has no usable {name!r}.")
        return value

    def text(self, name: str, default: Any = ...) -> str:
        return self.get(name, str, default)

    def texts(self, name: str) -> list[str]:
        return list(filter(None, self.text(name, "").split(",")))

    def number(self, name: str, default: Any = ...) -> float:
        return _number(self.get(name, str | float | int, default))


def _number(value: Any) -> float:
    try:
        if 0 <= (number := float(value)) < 1e9:
            return number
    except TypeError, ValueError, OverflowError:
        pass
    raise VidtagError(f"{value!r} is not a number that can be used here.")


class _Api:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._thumbnails = lru_cache(maxsize=64)(thumbnails)
        folders = (files("vidtag.export") / "templates", files("vidtag.app") / "static")
        self._static = {file.name: file for folder in folders for file in folder.iterdir()}

    def page(self, request: Request) -> Response:
        self._session.look_again()
        return Response(self._static["index.html"].read_bytes(), media_type="text/html")

    def static(self, request: Request) -> Response:
        if (name := request.path_params["name"]) not in self._static or Path(name).suffix not in _TYPES:
            raise HTTPException(404)
        return Response(self._static[name].read_bytes(), media_type=_TYPES[Path(name).suffix])

    def view(self, name: str, given: _Fields) -> object:
        session, tag = self._session, given.text("tag", "")
        match name:
            case "state":
                session.labelling.refresh()
                return views.state(session)
            case "groups":
                return grids.groups(session)
            case "exports":
                return exports.offer(session)
            case "videos":
                return grids.videos(session, given.text("name", ""), tag, int(given.number("count", 48)))
            case "video":
                return views.one_video(session, self._video(given.text("video")), tag)
            case "search" if given.has("text"):
                return grids.search(session, given.text("text"), int(given.number("page", 0)), tag)
            case "search":
                view, field = (grids.group, "group") if given.has("group") else (grids.similar, "like")
                video = self._video(given.text(field))
                return view(session, video, given.number("time", 0), int(given.number("page", 0)), tag)
            case "feed" if (feed := given.text("feed", _FEEDS[0])) in _FEEDS:
                return grids.feed(session, tag, feed, given.texts("skip"))
            case "threshold":
                return grids.threshold(session, tag, given.number("value"))
            case "said":
                moments = [moment.split(":") for moment in given.texts("moments")]
                videos = [(self._video(digest), times) for digest, *times in moments]
                return [grids.said_of(session, video, tag, _span(times, video)) for video, times in videos]
            case "preview":
                video = self._video(given.text("video"))
                time = given.number("time", 0)
                file = session.decoder.preview(self._file(video), video.bag, time, patience=2)
                return {"ready": bool(file), "span": preview_span(video.bag.duration, time)}
        raise HTTPException(404)

    def action(self, name: str, given: _Fields) -> object:
        labelling = self._session.labelling
        actions: dict[str, Callable[[], str | None]] = {
            "answer": lambda: labelling.answer(
                given.text("tag"), list(map(self._reply, given.get("answers", list)))
            ),
            "add": lambda: labelling.add(given.text("tag")),
            "rename": lambda: labelling.rename(given.text("tag"), given.text("value")),
            "describe": lambda: labelling.describe(given.text("tag"), given.text("value")),
            "delete": lambda: labelling.delete(given.text("tag")),
            "threshold": lambda: labelling.set_threshold(
                given.text("tag"), given.number("value") if given.has("value") else None
            ),
            "undo": labelling.undo,
            "redo": labelling.redo,
            "sidecars": lambda: self._write_sidecars(given.text("value")),
        }
        if name not in actions:
            raise HTTPException(404)
        done = actions[name]()
        return views.state(self._session) | {"done": done}

    def picture(self, request: Request) -> Response:
        """A thumbnail, or a larger frame. One that has left the cache is decoded again."""
        video, size, keyframe = (request.path_params[name] for name in ("video", "size", "keyframe"))
        video = self._video(video)
        digest, times = video.bag.digest, video.bag.keyframes.times
        if size not in ("thumbnail", "frame") or keyframe >= len(times):
            raise HTTPException(404)
        small = self._thumbnails(digest) if size == "thumbnail" else ()
        if len(small) == len(times):
            return Response(small[keyframe], headers=_CACHED, media_type="image/jpeg")
        jpeg = self._session.decoder.picture(self._file(video), float(times[keyframe]))
        return Response(jpeg, headers=_CACHED, media_type="image/jpeg")

    def file(self, request: Request) -> Response:
        video = self._video(request.path_params["video"])
        if not (media_type := self._session.decoder.media_type(file := self._file(video))):
            raise HTTPException(415, "Browsers cannot play this file. Ask for its preview.")
        return FileResponse(file, media_type=media_type)

    def preview(self, request: Request) -> Response:
        video = self._video(request.path_params["video"])
        time = _number(request.query_params.get("time", 0))
        if not (file := self._session.decoder.preview(self._file(video), video.bag, time, patience=30)):
            raise HTTPException(503, "The preview is still being made.")
        return FileResponse(file, media_type="video/mp4")

    def export(self, request: Request) -> Response:
        if (format := request.query_params.get("format", "")) not in export.FORMATS:
            raise HTTPException(404)
        name = f"vidtag-{format}{export.FORMATS[format].extension}"
        headers = {"Content-Disposition": f'attachment; filename="{name}"'}
        return Response(exports.download(self._session, format), 200, headers, "application/octet-stream")

    def _write_sidecars(self, kind: str) -> str:
        if kind not in export.SIDECARS:
            raise HTTPException(404)
        return exports.write_sidecars(self._session, kind)

    def _video(self, digest: str) -> Video:
        if video := self._session.library.stack.by_digest.get(digest):
            return video
        if self._session.library.is_reading:  # a page that stayed open over a restart will try again
            raise NotSaved("That video has not been read yet.")
        raise HTTPException(404, "That video is no longer in the library.")

    def _file(self, video: Video) -> Path:
        if file := next(filter(Path.is_file, video.real_paths), None):
            return file
        self._session.look_again()
        raise VideoError(
            "The file has been moved or deleted. vidtag is looking for it; try again in a moment."
        )

    def _reply(self, values: object) -> Reply:
        given = _Fields(values)
        video = self._video(given.text("video"))
        span = _span([given.number("start"), given.number("end")] if given.has("start") else [], video)
        replaces = _span(given.get("replaces", list), video) if given.has("replaces") else None
        present, path = given.get("present", bool | None), grids.path_of(self._session, video)
        return Reply(path, video.bag.digest, video.bag.duration, present, span, replaces)


def _span(times: list, video: Video) -> Span:
    """No times mean the whole video."""
    if not times:
        return WHOLE
    start, end = round(_number(times[0]), 3), round(_number(times[-1]), 3)
    if start > end:
        raise VidtagError("A range must end after it starts.")
    return clamped((start, end), video.bag.duration)
