"""The routes that the page's script calls."""

import threading
from collections.abc import Iterator, Sequence
from functools import partial
from io import RawIOBase
from pathlib import Path
from typing import Any, TypeVar
from zipfile import ZIP_DEFLATED, ZipFile

from pydantic import TypeAdapter
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import (
    FileResponse,
    JSONResponse,
    PlainTextResponse,
    Response,
    StreamingResponse,
)
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from geotell.geo.gazetteer import world
from geotell.media.video.formats import VIDEO_SUFFIXES
from geotell.support.checking import input_errors
from geotell.support.errors import InputError
from geotell.support.progress import Progress
from geotell.web.copies import Copier
from geotell.web.files import MAX_UPLOAD_BYTES, OpenFile, OpenFiles, PageCopy, ScratchFile
from geotell.web.jobs import Json, Work, stream_job
from geotell.web.models import Models, describe_place
from geotell.web.settings import GuessRequest, Saved, Settings

Body = TypeVar("Body")

STATIC = "/static"
"""The page's own code, which is the same for everyone and so needs no token."""

_CODE = Path(__file__).parent / "static"
_MAX_JSON_BYTES = 5 * 10**6
_ZIP_PART_BYTES = 2**20
_JOBS_AT_ONCE = 2
"""Of audits, and of drafts. Each may run a network that takes a gigabyte."""


def create_app(models: Models, folder: Path) -> Starlette:
    """Build the app, which checks no token. `folder` is for videos."""
    page = _Routes(models, OpenFiles(folder))
    routes = [
        Route("/", lambda _: FileResponse(_CODE / "index.html")),
        Mount(STATIC, StaticFiles(directory=_CODE)),
        Route("/world", lambda _: JSONResponse(world())),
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
        """Refuse a save that was made without seeing another tab's, and give that one back."""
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
        _, copy = self._files.copy(request.path_params["key"])
        if isinstance(copy.content, ScratchFile):
            return FileResponse(copy.content.path, media_type=copy.media_type)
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
    def __init__(self) -> None:
        self._parts: list[bytes] = []

    def write(self, data: Any) -> int:
        self._parts.append(bytes(data))
        return len(data)

    def take(self) -> bytes:
        parts, self._parts = self._parts, []
        return b"".join(parts)


def _zipped(copies: Sequence[tuple[str, PageCopy]]) -> Iterator[bytes]:
    """Pack a zip file as it is sent, so that it is never whole in memory or on disk."""
    outbox = _Outbox()
    # Some readers refuse a stored entry whose size follows it. Level 0 is as quick.
    with ZipFile(outbox, "w", ZIP_DEFLATED, compresslevel=0) as archive:
        for name, copy in copies:
            is_video = isinstance(copy.content, ScratchFile)
            # Opened by name, an entry is dated 1980. The local time would tell the time zone.
            with copy.open() as source, archive.open(name, "w", force_zip64=is_video) as entry:
                while part := source.read(_ZIP_PART_BYTES):
                    entry.write(part)
                    yield outbox.take()
    yield outbox.take()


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
