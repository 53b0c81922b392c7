"""A loopback server that stands in for every hosted service, chosen by the request's path.

    with ModelServer([Fail(429, headers={"retry-after": "0"}), Say(reasoning="A red bus.")]) as s:
        geotell("run", manifest, "-m", "openai-compatible:m", "--base-url", s.base_url, ...)
        assert b"Exif" not in s.requests[-1].images[0]

A script is one action (`Say`, `Fail`, `Raw` or `Drop`), a list whose last action repeats, or a
function from the `Request` to an action.
"""

import json
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.model_wires import (
    PARIS,
    Drop,
    Fail,
    Raw,
    Request,
    Say,
    chat_stream,
    error_response,
    objection,
    reply_body,
)

__all__ = ["PARIS", "Drop", "Fail", "ModelServer", "Raw", "Request", "Say"]


class ModelServer:
    def __init__(self, script=None, *, key=None, record=True):
        self.script = script or Say()
        self.key = key
        """If set, a request with any other key is refused."""
        self.requests = []
        self.count = 0
        self.most_at_once = 0
        self._record = record
        self._at_once = 0
        self._lock = threading.Lock()
        self._http = _Listener(("127.0.0.1", 0), _Handler)
        self._http.owner = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        self.base_url = f"{self.url}/v1"
        """Works for every provider."""

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._http.shutdown()
        self._http.server_close()

    def respond(self, request):
        """A `Raw` response or `Drop`, and whether to cut it short."""
        with self._lock:
            self.count += 1
            if self._record:
                self.requests.append(request)
            self._at_once += 1
            self.most_at_once = max(self.most_at_once, self._at_once)
        try:
            action = self.action_for(request)
            if isinstance(action, Fail):
                return error_response(request.wire, action), False
            if not isinstance(action, Say):
                return action, False
            time.sleep(action.delay)
            if request.body.get("stream"):
                headers = {"content-type": "text/event-stream"}
                return Raw(chat_stream(request, action), headers=headers), action.cut
            return Raw(reply_body(request, action)), action.cut
        finally:
            with self._lock:
                self._at_once -= 1

    def action_for(self, request):
        if request.wire is None:
            return Fail(404, f"No such path: {request.path}")
        if self.key and request.key != self.key:
            if request.wire == "gemini":
                return Fail(400, "API key not valid.", extra={"details": [_BAD_GEMINI_KEY]})
            return Fail(403 if request.wire == "converse" else 401, f"Bad key: {request.key}")
        if refusal := objection(request):
            return refusal
        if isinstance(self.script, list):
            with self._lock:
                return self.script.pop(0) if len(self.script) > 1 else self.script[0]
        return self.script(request) if callable(self.script) else self.script


_BAD_GEMINI_KEY = {"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": "API_KEY_INVALID"}


class _Listener(ThreadingHTTPServer):
    request_queue_size = 256


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        # Tests kill their clients.
        with suppress(ConnectionError):
            super().handle()

    def serve(self):
        length = int(self.headers.get("content-length", 0))
        raw = self.rfile.read(length)
        response, cut = Drop(), False
        if len(raw) == length:
            headers = {name.lower(): value for name, value in self.headers.items()}
            response, cut = self.server.owner.respond(
                Request(self.command, self.path, headers, raw)
            )
        if isinstance(response, Drop):
            self.close_connection = True
            return
        body = response.body
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(response.status)
        usual = {"content-type": "application/json", "content-length": str(len(body))}
        for name, value in (usual | response.headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if cut else body)
        self.close_connection = self.close_connection or cut

    do_GET = do_POST = do_DELETE = serve

    def log_message(self, *_):
        pass
