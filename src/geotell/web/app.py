"""The page's addresses."""

import threading
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from geotell.geo.outlines import world
from geotell.models.registry import Model
from geotell.support.errors import InputError
from geotell.web import work
from geotell.web.guard import STATIC
from geotell.web.jobs import stream_job
from geotell.web.models import Models
from geotell.web.open_photos import MAX_UPLOAD_BYTES, NamedCopy, OpenPhoto, OpenPhotos

Body = TypeVar("Body", bound=BaseModel)

_FILES = Path(__file__).parent / "static"
_MAX_JSON_BYTES = 5 * 10**6
# One for the photos that are queuing, and one for the photo that is being edited.
_PHOTOS_AT_ONCE = 2


def create_app(models: Sequence[Model] = ()) -> Starlette:
    """Serve it only behind a `Guard`."""
    page = _Routes(Models(models))
    routes = [
        Route("/", lambda _: FileResponse(_FILES / "index.html")),
        Mount(STATIC, StaticFiles(directory=_FILES)),
        Route("/world", lambda _: JSONResponse(world())),
        Route("/state", page.state),
        Route("/photos", page.add, methods=["POST"]),
        Route("/photos/{key}", page.remove, methods=["DELETE"]),
        Route("/photos/{key}/preview", page.photo_preview),
        Route("/photos/{key}/scene", page.scene, methods=["POST"]),
        Route("/photos/{key}/copy", page.copy, methods=["POST"]),
        Route("/copies", page.download_zip),
        Route("/copies/{key}", page.download),
        Route("/copies/{key}/preview", page.copy_preview),
        Route("/copies/{key}/guesses", page.guesses, methods=["POST"]),
    ]
    refusals = dict.fromkeys((InputError, ClientDisconnect), _refuse)
    return Starlette(routes=routes, exception_handlers=refusals)


class _Routes:
    def __init__(self, models: Models) -> None:
        self._photos = OpenPhotos()
        self._models = models
        self._turn = threading.Semaphore(_PHOTOS_AT_ONCE)

    def state(self, request: Request) -> Response:
        offered = [locator.profile for locator in self._models.offered.values()]
        return JSONResponse(
            {
                "models": [{"name": p.name, "destination": p.destination} for p in offered],
                "localMissing": self._models.local_missing,
                "maxUploadBytes": MAX_UPLOAD_BYTES,
                "photos": [work.describe_photo(photo) for photo in self._photos.photos()],
            }
        )

    async def add(self, request: Request) -> Response:
        data, name = await _body(request, MAX_UPLOAD_BYTES), request.query_params.get("name", "")
        return stream_job(partial(work.add_photo, self._photos, data, name), self._turn)

    def remove(self, request: Request) -> Response:
        self._photos.remove(request.path_params["key"])
        return Response(status_code=204)

    def photo_preview(self, request: Request) -> Response:
        return Response(self._photo(request).preview, media_type="image/jpeg")

    async def scene(self, request: Request) -> Response:
        wanted = await _parsed(request, work.MaskRequest)
        job = partial(work.find_scene, self._photo(request), wanted, self._models)
        return stream_job(job, self._models.turn)

    async def copy(self, request: Request) -> Response:
        wanted = await _parsed(request, work.MaskRequest)
        return stream_job(partial(work.make_copy, self._photo(request), wanted), self._turn)

    async def guesses(self, request: Request) -> Response:
        wanted = await _parsed(request, work.GuessRequest)
        job = partial(work.ask_model, *self._copy(request), wanted, self._models)
        return stream_job(job, self._models.turn)

    def copy_preview(self, request: Request) -> Response:
        _, named = self._copy(request)
        return Response(named.preview, media_type="image/jpeg")

    def download(self, request: Request) -> Response:
        _, named = self._copy(request)
        return _attachment(named.copy.data, named.name, named.copy.media_type)

    def download_zip(self, request: Request) -> Response:
        data = self._photos.zipped(request.query_params.get("keys", "").split(","))
        return _attachment(data, "photos.zip", "application/zip")

    def _photo(self, request: Request) -> OpenPhoto:
        return self._photos.photo(request.path_params["key"])

    def _copy(self, request: Request) -> tuple[OpenPhoto, NamedCopy]:
        return self._photos.copy(request.path_params["key"])


async def _body(request: Request, limit: int) -> bytes:
    """Uploads come as plain bodies, since a form's parser would spill them to disk."""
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
    try:
        return shape.model_validate_json(await _body(request, _MAX_JSON_BYTES))
    except ValidationError as error:
        raise InputError(f"The request cannot be used: {error.errors()[0]['msg']}.") from error


def _attachment(data: bytes, name: str, media_type: str) -> Response:
    disposition = {"Content-Disposition": f'attachment; filename="{name}"'}
    return Response(data, headers=disposition, media_type=media_type)


def _refuse(request: Request, error: Exception) -> Response:
    return PlainTextResponse(str(error), 400)
