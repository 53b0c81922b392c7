"""Keeps other sites, and other users of the machine, away from the page."""

from secrets import compare_digest

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

ADDRESS = "127.0.0.1"
STATIC = "/static"
"""The page's own code, which is the same for everyone and so needs no token."""

_HEADERS = {
    # Without this the browser would keep the photos in its cache on disk.
    "Cache-Control": "no-store",
    "Content-Security-Policy": (
        "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    """The token travels in each address. A cookie would be sent to every other local port too."""

    def __init__(self, app: ASGIApp, port: int, token: str) -> None:
        self._app = app
        self._token = token.encode()
        # Browsers leave out the default port.
        self._hosts = {f"{name}:{port}".removesuffix(":80") for name in (ADDRESS, "localhost")}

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
        if not is_static and not compare_digest(token, self._token):
            return "Open the whole address that geotell printed. It changes at each start."
        return None
