"""The page's addresses."""

import threading
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, RootModel, ValidationError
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
from geotell.models.registry import Model
from geotell.support.errors import InputError
from geotell.support.progress import Progress
from geotell.web import guessing, photos, videos
from geotell.web.bodies import (
    CopyRequest,
    GuessRequest,
    PositionRequest,
    SceneRequest,
    ThingsRequest,
)
from geotell.web.guard import STATIC
from geotell.web.jobs import Json, Work, stream_job
from geotell.web.models import Models
from geotell.web.open_files import MAX_UPLOAD_BYTES, NamedCopy, OpenFiles, OpenPhoto
from geotell.web.subjects import Backdrops, find_things
from geotell.web.zips import zipped

Body = TypeVar("Body", bound=BaseModel)

_FILES = Path(__file__).parent / "static"
_MAX_JSON_BYTES = 5 * 10**6
# One for the photos that are queuing, and one for the photo that is being edited.
_PHOTOS_AT_ONCE = 2


def create_app(models: Sequence[Model], video_folder: Path) -> Starlette:
    """Serve it only behind a `Guard`."""
    page = _Routes(Models(models), video_folder)
    routes = [
        Route("/", lambda _: FileResponse(_FILES / "index.html")),
        Mount(STATIC, StaticFiles(directory=_FILES)),
        Route("/world", lambda _: JSONResponse(world())),
        Route("/state", page.state),
        Route("/saved", page.save, methods=["PUT"]),
        Route("/position", page.position, methods=["POST"]),
        Route("/backdrops", page.add_backdrop, methods=["POST"]),
        Route("/photos", page.add_photo, methods=["POST"]),
        Route("/videos", page.add_video, methods=["POST"]),
        Route("/photos/{key}", page.remove, methods=["DELETE"]),
        Route("/photos/{key}/saved", page.save_edits, methods=["PUT"]),
        Route("/photos/{key}/preview", page.photo_preview),
        Route("/photos/{key}/scene", page.scene, methods=["POST"]),
        Route("/photos/{key}/things", page.things, methods=["POST"]),
        Route("/photos/{key}/copy", page.copy, methods=["POST"]),
        Route("/copies", page.download_zip),
        Route("/copies/{key}", page.download),
        Route("/copies/{key}/preview", page.copy_preview),
        Route("/copies/{key}/verdict", page.verdict, methods=["POST"]),
        Route("/copies/{key}/guesses", page.guesses, methods=["POST"]),
    ]
    refusals = dict.fromkeys((InputError, ClientDisconnect), _refuse)
    return Starlette(routes=routes, exception_handlers=refusals)


class _Routes:
    def __init__(self, models: Models, video_folder: Path) -> None:
        self._files = OpenFiles()
        self._backdrops = Backdrops()
        self._models = models
        self._photo_queue = threading.Semaphore(_PHOTOS_AT_ONCE)
        self._video_folder = video_folder
        self._video_queue = threading.Semaphore(_PHOTOS_AT_ONCE)
        self._saved: Json = {}

    def state(self, request: Request) -> Response:
        offered = [locator.profile for locator in self._models.offered.values()]
        return JSONResponse(
            {
                "models": [{"name": p.name, "destination": p.destination} for p in offered],
                "localMissing": self._models.local_missing,
                "maxUploadBytes": MAX_UPLOAD_BYTES,
                "photos": [photo.to_json() for photo in self._files.all()],
                "saved": self._saved,
                "videoFolder": str(self._video_folder),
                "videoSuffixes": [end for ends in VIDEO_SUFFIXES.values() for end in ends],
            }
        )

    async def save(self, request: Request) -> Response:
        self._saved = (await _parsed(request, RootModel[Json])).root
        return Response(status_code=204)

    async def save_edits(self, request: Request) -> Response:
        self._file(request).saved = (await _parsed(request, RootModel[Json])).root
        return Response(status_code=204)

    async def position(self, request: Request) -> Response:
        return stream_job(partial(guessing.read_position, await _parsed(request, PositionRequest)))

    async def add_photo(self, request: Request) -> Response:
        data, name = await _body(request, MAX_UPLOAD_BYTES), request.query_params.get("name", "")
        return stream_job(partial(photos.add, self._files, data, name), self._photo_queue)

    async def add_video(self, request: Request) -> Response:
        size, name = request.headers.get("content-length", 0), request.query_params.get("name", "")
        path = await videos.receive(request.stream(), int(size), self._video_folder)
        return stream_job(partial(videos.add, self._files, path, name), self._video_queue)

    async def add_backdrop(self, request: Request) -> Response:
        data = await _body(request, MAX_UPLOAD_BYTES)
        return stream_job(partial(self._backdrops.add, data), self._photo_queue)

    def remove(self, request: Request) -> Response:
        self._files.remove(request.path_params["key"])
        return Response(status_code=204)

    def photo_preview(self, request: Request) -> Response:
        return Response(self._file(request).preview, media_type="image/jpeg")

    async def scene(self, request: Request) -> Response:
        wanted, photo = await _parsed(request, SceneRequest), self._file(request)
        work = partial(guessing.find_scene, photo, wanted, self._models)
        return self._model_job(photo, work, self._models.local_queue)

    async def things(self, request: Request) -> Response:
        wanted, photo = await _parsed(request, ThingsRequest), self._file(request)
        work = partial(find_things, self._files, photo, wanted)
        return self._model_job(photo, work, self._models.local_queue)

    async def copy(self, request: Request) -> Response:
        wanted, photo = await _parsed(request, CopyRequest), self._file(request)
        if photo.video:
            return self._job(photo, partial(videos.make_copy, photo, wanted), self._video_queue)
        work = partial(photos.make_copy, photo, wanted, self._backdrops.chosen_in(wanted))
        return self._job(photo, work, self._photo_queue)

    async def verdict(self, request: Request) -> Response:
        wanted, (photo, copy) = await _parsed(request, PositionRequest), self._copy(request)
        work = partial(guessing.judge, photo, copy.data, wanted, self._models)
        return self._model_job(photo, work, self._models.local_queue)

    async def guesses(self, request: Request) -> Response:
        wanted, (photo, copy) = await _parsed(request, GuessRequest), self._copy(request)
        work = partial(guessing.ask_model, photo, copy.data, wanted, self._models)
        return self._model_job(photo, work, self._models.queue_for(wanted.model))

    def copy_preview(self, request: Request) -> Response:
        _, copy = self._copy(request)
        return Response(copy.preview, media_type="image/jpeg")

    def download(self, request: Request) -> Response:
        _, copy = self._copy(request)
        if copy.video:
            return FileResponse(copy.video, 200, _attachment(copy.name), copy.media_type)
        return Response(copy.data, headers=_attachment(copy.name), media_type=copy.media_type)

    def download_zip(self, request: Request) -> Response:
        keys = dict.fromkeys(request.query_params.get("keys", "").split(","))
        parts = zipped([self._files.copy(key)[1] for key in keys])
        return StreamingResponse(parts, 200, _attachment("photos.zip"), "application/zip")

    def _file(self, request: Request) -> OpenPhoto:
        return self._files.get(request.path_params["key"])

    def _copy(self, request: Request) -> tuple[OpenPhoto, NamedCopy]:
        return self._files.copy(request.path_params["key"])

    def _model_job(self, photo: OpenPhoto, work: Work, queue: threading.Semaphore) -> Response:
        if photo.video:
            raise InputError("The page shows only photos to a model. Use `geotell audit -m`.")
        return self._job(photo, work, queue)

    def _job(self, photo: OpenPhoto, work: Work, queue: threading.Semaphore) -> Response:
        """Work that also ends when its photo is closed, from whichever tab."""

        def while_open(progress: Progress) -> Json:
            def report(task: str, done: int, total: int | None, note: str = "") -> None:
                self._files.get(photo.key)
                progress(task, done, total, note)

            return work(report)

        return stream_job(while_open, queue)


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


def _attachment(name: str) -> dict[str, str]:
    return {"Content-Disposition": f'attachment; filename="{name}"'}


def _refuse(request: Request, error: Exception) -> Response:
    return PlainTextResponse(str(error), 400)
