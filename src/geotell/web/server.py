"""Serve the page, and the routes that its script calls, to this user alone."""

import os
import secrets
import socket
import threading
from collections.abc import Iterator, Sequence
from functools import partial
from io import BytesIO, RawIOBase
from pathlib import Path
from typing import Any, TypeVar
from zipfile import ZIP_DEFLATED, ZipFile

import uvicorn
from pydantic import TypeAdapter
from starlette.applications import Starlette
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, HTTPConnection, Request
from starlette.responses import FileResponse, PlainTextResponse, Response, StreamingResponse
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from geotell.geo.gazetteer import world
from geotell.media.video.formats import VIDEO_SUFFIXES
from geotell.models.registry import Model
from geotell.support.checking import input_errors
from geotell.support.errors import InputError
from geotell.support.progress import Progress
from geotell.web.copies import Copier
from geotell.web.files import MAX_UPLOAD_BYTES, OpenFile, OpenFiles, PageCopy, Saved, Settings
from geotell.web.jobs import Json, Work, stream_job
from geotell.web.models import GuessRequest, Models, describe_place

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

Body = TypeVar("Body")

_STATIC = "/static"
"""The page's own code, which is the same for everyone and so needs no token."""

_CODE = Path(__file__).parent / "static"
_MAX_JSON_BYTES = 5 * 10**6
_ZIP_PART_BYTES = 2**20
_JOBS_AT_ONCE = 2
"""The limit on audits, and on drafts. Each may run a network that takes a gigabyte."""


class PageServer:
    """Listens from the moment that it is made, so `url` can be opened before `run` is called."""

    def __init__(self, folder: Path, port: int = 0, models: Sequence[Model] = ()) -> None:
        """Keep videos in the private `folder`, and offer `models` too. Port 0 is any free one."""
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
        is_static = request.scope["path"].startswith(f"{_STATIC}/")
        token = request.query_params.get("token", "").encode()
        if not is_static and not secrets.compare_digest(token, self._token):
            return "Open the whole address that geotell printed. It changes at each start."
        return None


def create_app(models: Models, folder: Path) -> Starlette:
    """Build the app, which checks no token. `folder` is for videos."""
    page = _Routes(models, OpenFiles(folder))
    routes = [
        Route("/", lambda _: FileResponse(_CODE / "index.html")),
        Mount(_STATIC, StaticFiles(directory=_CODE)),
        Route("/world", lambda _: _json(world())),
        Route("/state", page.state),
        Route("/place", page.place, methods=["POST"]),
        Route("/backdrops/{key}", page.add_backdrop, methods=["PUT"]),
        Route("/photos", page.add_photo, methods=["POST"]),
        Route("/videos", page.add_video, methods=["POST"]),
        Route("/files/{key}", page.forget, methods=["DELETE"]),
        Route("/files/{key}/saved", page.save, methods=["PUT"]),
        Route("/files/{key}/preview", page.preview),
        Route("/files/{key}/draft", page.draft, methods=["POST"]),
        Route("/files/{key}/copy", page.copy, methods=["POST"]),
        Route("/downloads", page.record_downloads, methods=["POST"]),
        Route("/copies", page.zip),
        Route("/copies/{key}", page.content),
        Route("/copies/{key}/guesses", page.guesses, methods=["POST"]),
    ]
    refusals = dict.fromkeys((InputError, ClientDisconnect, OSError), _refuse)
    return Starlette(routes=routes, exception_handlers=refusals)


class _Routes:
    def __init__(self, models: Models, files: OpenFiles) -> None:
        self._models, self._files, self._copier = models, files, Copier(files)
        self._audits = threading.Semaphore(_JOBS_AT_ONCE)
        self._drafts = threading.Semaphore(_JOBS_AT_ONCE)

    def state(self, request: Request) -> Response:
        offered = [locator.profile for locator in self._models.offered.values()]
        return _json(
            {
                "models": [{"name": p.name, "destination": p.destination} for p in offered],
                "localMissing": self._models.local_missing,
                "maxUploadBytes": MAX_UPLOAD_BYTES,
                "files": [file.to_json() for file in self._files.all()],
                "downloaded": list(self._files.downloads.values()),
                "videoFolder": str(self._files.folder),
                "videoSuffixes": [end for ends in VIDEO_SUFFIXES.values() for end in ends],
            }
        )

    async def place(self, request: Request) -> Response:
        typed = await _parsed(request, str)
        return stream_job(lambda _: describe_place(typed))

    async def add_backdrop(self, request: Request) -> Response:
        data = await _body(request, MAX_UPLOAD_BYTES)
        self._files.require_room(len(data))
        self._files.backdrops[request.path_params["key"]] = data
        return Response(status_code=204)

    async def add_photo(self, request: Request) -> Response:
        data, name = await _body(request, MAX_UPLOAD_BYTES), request.query_params.get("name", "")
        return stream_job(partial(self._files.add_photo, data, name), self._audits)

    async def add_video(self, request: Request) -> Response:
        size, name = request.headers.get("content-length", 0), request.query_params.get("name", "")
        video = await self._files.receive_video(request.stream(), int(size))
        return stream_job(partial(self._files.add_video, video, name), self._audits)

    def forget(self, request: Request) -> Response:
        self._files.forget(request.path_params["key"])
        self._copier.forget(request.path_params["key"])
        return Response(status_code=204)

    async def save(self, request: Request) -> Response:
        """Save the page's state. If another tab saved first, refuse, and return that tab's."""
        saved, file = await _parsed(request, Saved), self._file(request)
        if is_next := saved.revision == file.saved.revision + 1:
            file.saved = saved
        return _json({"isSaved": is_next, "saved": file.saved})

    def preview(self, request: Request) -> Response:
        return Response(self._file(request).preview, media_type="image/jpeg")

    async def draft(self, request: Request) -> Response:
        settings, file = await _parsed(request, Settings), self._file(request)
        return self._job(file, partial(self._copier.draft, file, settings), self._drafts)

    async def copy(self, request: Request) -> Response:
        settings, file = await _parsed(request, Settings), self._file(request)
        purpose = request.query_params.get("purpose", "")
        return self._job(file, partial(self._copier.copy, file, settings, purpose), file.queue)

    async def guesses(self, request: Request) -> Response:
        asked = await _parsed(request, GuessRequest)
        file, copy = self._files.copy(request.path_params["key"])
        work = partial(self._models.ask, file, copy, asked)
        return self._job(file, work, self._models.queue_for(asked.model))

    async def record_downloads(self, request: Request) -> Response:
        keys = await _parsed(request, list[str])
        for key in keys:  # One that has gone stops them all, before any is listed.
            self._files.copy(key)
        names = [self._files.record_download(key) for key in keys]
        return _json({"names": names, "downloaded": list(self._files.downloads.values())})

    def content(self, request: Request) -> Response:
        copy = self._files.copy(request.path_params["key"])[1].copy
        if isinstance(copy.content, Path):
            return FileResponse(copy.content, media_type=copy.media_type)
        return Response(copy.content, media_type=copy.media_type)

    def zip(self, request: Request) -> Response:
        keys = dict.fromkeys(request.query_params.get("keys", "").split(","))
        copies = [(self._files.record_download(k), self._files.copy(k)[1]) for k in keys]
        return StreamingResponse(_zipped(copies), media_type="application/zip")

    def _file(self, request: Request) -> OpenFile:
        return self._files.get(request.path_params["key"])

    def _job(self, file: OpenFile, work: Work, queue: threading.Semaphore | None) -> Response:
        """Start work that also ends when its file is forgotten, from whichever tab."""

        def while_open(progress: Progress) -> Json:
            def report(task: str, done: int, total: int | None, note: str = "") -> None:
                self._files.get(file.key)
                progress(task, done, total, note)

            return work(report)

        return stream_job(while_open, queue)


class _Outbox(RawIOBase):
    """An unseekable file, so that `ZipFile` never goes back to change what was sent."""

    def __init__(self) -> None:
        self.parts: list[bytes] = []

    def write(self, data: Any) -> int:
        self.parts.append(bytes(data))
        return len(data)


def _zipped(copies: Sequence[tuple[str, PageCopy]]) -> Iterator[bytes]:
    """Pack a zip file as it is sent, so that it is never whole in memory or on disk."""
    # Some readers refuse a stored entry whose size follows it. Level 0 is as quick.
    with ZipFile(outbox := _Outbox(), "w", ZIP_DEFLATED, compresslevel=0) as archive:
        for name, made in copies:
            source = made.video.path.open("rb") if made.video else BytesIO(made.copy.data)
            # Opened by name, an entry is dated 1980. The local time would tell the time zone.
            with source, archive.open(name, "w", force_zip64=bool(made.video)) as entry:
                while part := source.read(_ZIP_PART_BYTES):
                    entry.write(part)
                    yield b"".join(outbox.parts)
                    outbox.parts.clear()
    yield b"".join(outbox.parts)


async def _body(request: Request, limit: int) -> bytes:
    """Read a plain body. A form's parser would spill an upload to disk."""
    too_large = HTTPException(413, f"it is over the limit of {limit // 10**6} MB")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > limit:
            raise too_large
    return bytes(body)


async def _parsed(request: Request, shape: type[Body]) -> Body:
    with input_errors("The request cannot be used"):
        return TypeAdapter(shape).validate_json(await _body(request, _MAX_JSON_BYTES))


def _json(content: Json) -> Response:
    return Response(TypeAdapter(Json).dump_json(content), media_type="application/json")


def _refuse(request: Request, error: Exception) -> Response:
    return PlainTextResponse(str(error), 400)
