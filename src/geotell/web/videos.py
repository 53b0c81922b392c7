"""Opens videos and makes their copies. They are too large for memory, so both lie in a folder."""

import secrets
import shutil
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path

import anyio

from geotell.audit.auditing import PhotoAudit
from geotell.audit.findings import worst_first
from geotell.audit.sidecars import name_findings
from geotell.masking.options import Level
from geotell.protect.options import ProtectOptions
from geotell.support.errors import InputError, PhotoError
from geotell.support.progress import Progress
from geotell.web.bodies import CopyRequest
from geotell.web.jobs import Json
from geotell.web.open_files import NamedCopy, OpenFiles, OpenPhoto
from geotell.web.photos import PREVIEW_SIDE, copy_facts


async def receive(chunks: AsyncIterator[bytes], size: int, folder: Path) -> Path:
    """The file gets a random name, since its own may tell the place."""
    if 2 * size > shutil.disk_usage(folder).free:
        raise InputError(f"the disk of {folder} has no room for it and its copy")
    with _new_file(folder) as path:
        async with await anyio.open_file(path, "wb") as file:
            async for chunk in chunks:
                await file.write(chunk)
    return path


def add(files: OpenFiles, path: Path, name: str, progress: Progress) -> Json:
    from geotell.audit.video import audit_video

    with _removed_on_failure(path):
        found = audit_video(path, progress=progress)
        if found.error:
            raise PhotoError(found.error)
        findings = worst_first([*found.findings, *name_findings(name)])
        audit = PhotoAudit(
            Path(name), findings, found.size, truth=found.position, seconds=found.seconds
        )
        preview = _middle_frame(path, audit)
        progress("Done", 1, 1)
    return files.add(OpenPhoto(b"", audit, preview, video=path))


def make_copy(video: OpenPhoto, wanted: CopyRequest, progress: Progress) -> Json:
    from geotell.protect.video import protect_video

    assert video.video
    if (latest := video.latest) and latest.request == wanted:
        return latest.to_json()
    level = Level.TEXT if wanted.writing else Level.METADATA
    options = ProtectOptions(level=level, style=wanted.style, mute=wanted.mute)
    regions = [mask.region() for mask in wanted.masks]
    with _new_file(video.video.parent) as path:
        copy = protect_video(video.video, path, options, regions=regions, progress=progress)
        preview = _middle_frame(path, video.audit)
        progress("Done", 1, 1)
    facts = copy_facts(copy, path.stat().st_size)
    facts["notes"] = [note.replace("--mute", "“Remove the sound”") for note in copy.notes]
    return video.take(
        NamedCopy(wanted, video.stem + copy.suffix, copy.media_type, b"", preview, facts, path)
    )


def _middle_frame(path: Path, audit: PhotoAudit) -> bytes:
    from geotell.media.video.frames import stills_at

    (still,) = stills_at(path, [(audit.seconds or 0) / 2])
    still.image.thumbnail((PREVIEW_SIDE, PREVIEW_SIDE))
    still.image.save(saved := BytesIO(), "JPEG", quality=88)
    return saved.getvalue()


@contextmanager
def _new_file(folder: Path) -> Iterator[Path]:
    try:
        with _removed_on_failure(path := folder / secrets.token_hex(8)):
            yield path
    except OSError as error:
        raise InputError(f"{folder} cannot be written to: {error.strerror}") from error


@contextmanager
def _removed_on_failure(path: Path) -> Iterator[None]:
    try:
        yield
    except BaseException:
        path.unlink(missing_ok=True)
        raise
