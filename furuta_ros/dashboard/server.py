"""viser's server, closed to all but this machine's own page, and the bar at the top of that page.

The bar holds the state and the Stop button. It has a WebSocket of its own, so that it never waits
behind the pictures, and it says by itself when it hears nothing.
"""

import asyncio
import contextlib
import io
import json
import logging
import re
import socket
from collections.abc import Awaitable, Callable
from http import HTTPStatus
from typing import Any
from unittest import mock

import viser
import websockets.asyncio.server as websocket_server
from websockets import ConnectionClosed, Request, Response
from websockets.asyncio.server import ServerConnection

from furuta_ros.dashboard.port import HOST, page_socket
from furuta_ros.resources import share_dir

_HEARTBEAT_S = 0.2
_MAX_MESSAGE_BYTES = 64 * 1024
# Any port, since `ssh -L` may give the page another.
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d{1,5})?")
_POLICY = (
    "default-src 'self' ws://{} data: blob: 'unsafe-inline' 'unsafe-eval'; frame-ancestors 'none'"
)


class Server:
    """The server of one page. Raises `UserError` if the port is busy."""

    def __init__(self, port: int) -> None:
        self.bar: dict[str, Any] = {}
        """What the bar shows: `text`, `tone`, its button's label, and a `beat` that changes."""
        self.on_button: Callable[[], None] = lambda: None
        """Called in the server's thread when the bar's button is pressed."""
        self._socket: socket.socket = page_socket(port)
        self._serve: Any = websocket_server.serve
        self._bar_html = (share_dir() / "config" / "page_bar.html").read_bytes()
        self.address = f"http://{HOST}:{self._socket.getsockname()[1]}"
        # viser has no hook for looking at requests, and it moves on from a busy port unasked.
        with (
            mock.patch.object(websocket_server, "serve", self._serve_guarded),
            contextlib.redirect_stdout(io.StringIO()),
        ):
            self.viser = viser.ViserServer(HOST, label="Controls", verbose=False)
        self.viser.request_share_url = lambda *_, **__: None  # type: ignore[method-assign]
        self.viser.gui.configure_theme(show_share_button=False, show_logo=False)

    def close(self) -> None:
        with contextlib.redirect_stdout(io.StringIO()):
            self.viser.stop()

    def _serve_guarded(
        self, handler: Callable[[ServerConnection], Awaitable[None]], *_: Any, **options: Any
    ) -> Any:
        async def route(connection: ServerConnection) -> None:
            is_bar = connection.request and connection.request.path == "/bar"
            await (self._run_bar if is_bar else handler)(connection)

        serve_file = options["process_request"]

        def check(connection: ServerConnection, request: Request) -> Response | None:
            if refusal := _refusal(connection, request):
                return refusal
            if request.path == "/" and "Accept-Encoding" in request.headers:
                del request.headers["Accept-Encoding"]
            response: Response | None = serve_file(connection, request)
            return response and self._with_bar(response, request.headers["Host"])

        quiet = logging.Logger("websockets", logging.CRITICAL)
        ours = {"process_request": check, "max_size": _MAX_MESSAGE_BYTES, "logger": quiet}
        return self._serve(route, sock=self._socket, close_timeout=0.5, **options | ours)

    def _with_bar(self, page: Response, host: str) -> Response:
        page.body = bytes(page.body).replace(b"</body>", self._bar_html + b"</body>", 1)
        del page.headers["Content-Length"]
        page.headers["Content-Length"] = str(len(page.body))
        page.headers["Content-Security-Policy"] = _POLICY.format(host)
        return page

    async def _run_bar(self, connection: ServerConnection) -> None:
        async def tell() -> None:
            with contextlib.suppress(ConnectionClosed):
                while True:
                    await connection.send(json.dumps(self.bar))
                    await asyncio.sleep(_HEARTBEAT_S)

        telling = asyncio.create_task(tell())
        try:
            async for _ in connection:
                self.on_button()
        except ConnectionClosed:
            pass
        finally:
            telling.cancel()


def _refusal(connection: ServerConnection, request: Request) -> Response | None:
    """Any site in the same browser can reach a port on localhost, but it cannot hide its name."""
    hosts, origins = (request.headers.get_all(name) for name in ("Host", "Origin"))
    is_own_host = len(hosts) == 1 and _OWN_HOST.fullmatch(hosts[0].lower())
    if not is_own_host or origins not in ([], [f"http://{hosts[0]}"]):
        return connection.respond(HTTPStatus.FORBIDDEN, f"Open this page as http://{HOST}.\n")
    if request.path in ("/", "/bar") and (request.path == "/" or "Upgrade" in request.headers):
        return None
    # A query can tell viser's page to load a scene, and so a script, from somewhere else.
    response = connection.respond(HTTPStatus.FOUND, "")
    response.headers["Location"] = "/"
    return response
