"""Serve the page to this user alone."""

import os
import secrets
import socket
from collections.abc import Sequence
from pathlib import Path

import uvicorn
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from geotell.models.registry import Model
from geotell.support.errors import InputError
from geotell.web.app import STATIC, create_app
from geotell.web.models import Models

_ADDRESS = "127.0.0.1"
_HEADERS = {
    # Without this the browser would keep the photos in its cache on disk.
    "Cache-Control": "no-store",
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'none'; "
        "frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class PageServer:
    """Listens from the moment that it is made, so `url` can be opened before `run` is called."""

    def __init__(self, folder: Path, port: int = 0, models: Sequence[Model] = ()) -> None:
        """`folder` must be private. Port 0 is any free one. `models` join the local ones."""
        offered = Models(models)
        try:
            self._listener = socket.create_server((_ADDRESS, port))
        except OSError as error:
            reason = os.strerror(error.errno or 0)
            raise InputError(f"Port {port} cannot be used ({reason}). Leave out --port.") from error
        port, token = self._listener.getsockname()[1], secrets.token_urlsafe(24)
        self.url = f"http://{_ADDRESS}:{port}/?token={token}"
        self.launcher = folder / "open.html"
        """Leads a browser to `url`. Other users could read `url` on a browser's command line."""
        self.launcher.write_text(f'<meta http-equiv="refresh" content="0; url={self.url}">')
        # An access log would hold the token and the files' names.
        config = uvicorn.Config(
            _Guard(create_app(offered, folder), port, token),
            log_config=None,
            log_level="critical",
            access_log=False,
            lifespan="off",
            ws="none",
            timeout_graceful_shutdown=1,
        )
        self._server = uvicorn.Server(config)

    def run(self) -> None:
        """Serve until Ctrl+C or `stop`."""
        self._server.run([self._listener])

    def stop(self) -> None:
        self._server.should_exit = True


class _Guard:
    """Keeps out other sites and users. The token is in each address: a cookie ignores ports."""

    def __init__(self, app: ASGIApp, port: int, token: str) -> None:
        self._app = app
        self._token = token.encode()
        # Browsers leave out the default port.
        self._hosts = {f"{name}:{port}".removesuffix(":80") for name in (_ADDRESS, "localhost")}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        objection = self._objection(HTTPConnection(scope))
        app = PlainTextResponse(objection, 403) if objection else self._app
        await app(scope, receive, send_with_headers)

    def _objection(self, request: HTTPConnection) -> str | None:
        host = request.headers.get("host")
        if host not in self._hosts:
            return "This page answers only at the address that geotell printed."
        if request.headers.get("origin") not in (None, f"http://{host}"):
            return "Requests from other sites are refused."
        is_static = request.scope["path"].startswith(f"{STATIC}/")
        token = request.query_params.get("token", "").encode()
        if not is_static and not secrets.compare_digest(token, self._token):
            return "Open the whole address that geotell printed. It changes at each start."
        return None
