"""Serve the app to its owner, and to nobody else."""

import logging
import secrets
import socket
import threading
import webbrowser
from collections.abc import Callable
from contextlib import suppress

import uvicorn
from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from vidtag.errors import VidtagError

log = logging.getLogger(__name__)

_USUAL_PORT = 8438  # a browser keeps drafts by port, so a restart should find the same one
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class OwnerOnly:
    """Refuses whatever lacks the token, or comes from another site or by another host name."""

    def __init__(self, app: ASGIApp, port: int) -> None:
        self.token = secrets.token_urlsafe(24)
        self.ticket: str | None = secrets.token_urlsafe(24)
        """Works once. It goes on the browser's command line, which other users of the machine can read."""
        self._app, self._cookie = app, f"vidtag-{port}"
        self._hosts = {name if port == 80 else f"{name}:{port}" for name in ("127.0.0.1", "localhost")}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        host, given = request.headers.get("host"), request.query_params.get("token")
        is_here = host in self._hosts and request.headers.get("origin") in (None, f"http://{host}")
        is_new = is_here and (_same(given, self.token) or self._takes_ticket(given))
        # Pages on other ports of this machine count as the same site, so the browser sends them the cookie.
        is_own_page = request.headers.get("sec-fetch-site", "none") in ("none", "same-origin")
        if not (is_new or (is_here and is_own_page and _same(request.cookies.get(self._cookie), self.token))):
            refusal = PlainTextResponse("Open the address that `vidtag review` printed, token and all.", 403)
            return await refusal(scope, receive, send)

        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                headers.setdefault("Cache-Control", "no-store")
                if is_new:
                    headers["Set-Cookie"] = f"{self._cookie}={self.token}; Path=/; HttpOnly; SameSite=Strict"
            await send(message)

        await self._app(scope, receive, send_guarded)

    def _takes_ticket(self, given: str | None) -> bool:
        if fits := _same(given, self.ticket):
            self.ticket = None
        return fits


def _same(given: str | None, secret: str | None) -> bool:
    return bool(given and secret and secrets.compare_digest(given.encode(errors="replace"), secret.encode()))


def listen(port: int | None) -> socket.socket:
    """On the loopback address. Without a `port`, on the usual one or else on any."""
    if port is None:
        with suppress(OSError):
            return socket.create_server(("127.0.0.1", _USUAL_PORT))
    try:
        return socket.create_server(("127.0.0.1", port or 0))
    except OSError as error:
        raise VidtagError(f"Port {port} is in use, or not allowed. Choose another with --port.") from error


def serve(app: ASGIApp, listener: socket.socket, announce: Callable[[str], None], *, browser: bool) -> None:
    """Run until interrupted. `announce` is given the address."""
    port = listener.getsockname()[1]
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    guarded, address = OwnerOnly(app, port), f"http://127.0.0.1:{port}/?token="
    announce(address + guarded.token)
    if browser:
        threading.Thread(target=webbrowser.open, args=[f"{address}{guarded.ticket}"], daemon=True).start()
    config = uvicorn.Config(
        guarded,
        lifespan="off",
        ws="none",
        proxy_headers=False,
        access_log=False,
        log_level="error",
        timeout_graceful_shutdown=1,
    )
    uvicorn.Server(config).run([listener])
