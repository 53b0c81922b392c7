"""What the page holds: its photos and videos, their settings and copies, and the downloads."""

import secrets
import shutil
import threading
import weakref
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from itertools import count
from pathlib import Path
from typing import Annotated, Literal

import anyio
from PIL import Image
from pydantic import Field

from geotell.audit.auditing import audit_content
from geotell.audit.findings import Kind, PhotoAudit
from geotell.audit.words import findings_in_words
from geotell.masking.edits import Action, BoxEdit, Click, RegionEdit, Stroke
from geotell.masking.options import Level, MaskStyle
from geotell.masking.pipeline import Finder, finders_of
from geotell.masking.regions import Region
from geotell.masking.subject.mending import Mend
from geotell.masking.subject.models import Detection
from geotell.media.capacity import room_for
from geotell.media.photo.decode import open_photo, thumbnail_jpeg
from geotell.protect.results import Copy
from geotell.support.checking import checked
from geotell.support.errors import InputError, PhotoError
from geotell.support.progress import Progress
from geotell.web.jobs import Json

_Pixel = Annotated[float, Field(ge=-1e6, le=1e6)]
_Point = tuple[_Pixel, _Pixel]
_Polygon = Annotated[tuple[_Point, ...], Field(min_length=3)]

MAX_UPLOAD_BYTES = 200 * 10**6
MAX_HELD_BYTES = 10**9
PREVIEW_SIDE = 2000


@checked
class Gesture:
    """One use of the Keep or the Remove tool, in the pixels of the upright picture."""

    action: Literal["keep", "remove"]
    shape: Literal["click", "stroke", "box"]
    points: Annotated[tuple[_Point, ...], Field(min_length=1)]
    radius: Annotated[float, Field(gt=0, le=5000)] = 1

    def as_edit(self) -> Mend:
        action = Action(self.action)
        if self.shape == "box":
            return BoxEdit(action, (*self.points[0], *self.points[-1]))
        if self.shape == "stroke":
            return Stroke(action, self.points, self.radius)
        return Click(action, self.points[0])


@checked
class Settings:
    """All that a copy depends on. Equal settings give the same copy of a file."""

    level: Level = Level.SUBJECT
    style: MaskStyle = MaskStyle.BLEND
    backdrop: Annotated[str, Field(pattern="^(soft|studio|transparent|#[0-9a-f]{6})$")] = "soft"
    picture: str | None = None
    """The key of an uploaded backdrop, which takes the place of `backdrop`."""
    crop: bool = True
    sound: bool = False
    gestures: tuple[Gesture, ...] = ()
    dropped: tuple[_Polygon, ...] = ()
    """The masks that were found, and that the user deleted or changed."""
    added: tuple[_Polygon, ...] = ()
    """The masks that the user drew or changed. Each is painted whole, at every level."""

    def mask_edits(self) -> list[RegionEdit]:
        return [
            *(RegionEdit(Action.DROP, Region("user", polygon)) for polygon in self.dropped),
            *(RegionEdit(Action.ADD, Region("user", polygon)) for polygon in self.added),
        ]


@checked
class Saved:
    """What the page wants back after a reload. Only the page reads `state`."""

    revision: int = 0
    state: dict[str, object] = field(default_factory=dict)


def _new_key() -> str:
    return secrets.token_hex(8)


class ScratchFile:
    """A video on disk, under a random name. It is deleted when nothing refers to it."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / _new_key()
        self.delete = weakref.finalize(self, self.path.unlink, missing_ok=True)

    def frame_at(self, seconds: float) -> Image.Image:
        from geotell.media.video.frames import stills_at

        return stills_at(self.path, [seconds])[0].image

    @contextmanager
    def deleted_on_failure(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self.delete()
            raise


@dataclass(frozen=True)
class PageCopy:
    """A checked copy. Each has its own key, so a download is never of other settings."""

    settings: Settings
    copy: Copy
    facts: Json
    video: ScratchFile | None = None
    key: str = field(default_factory=_new_key)


@dataclass(eq=False)
class OpenFile:
    content: bytes | ScratchFile
    """A photo is held in memory, and a video on disk."""
    audit: PhotoAudit
    preview: bytes
    detected: tuple[list[Region], list[Detection]] | None = None
    """The text and the objects that the audit found in a photo's first frame."""
    label: str = ""
    """Its name, numbered if an earlier file had the same one."""
    stem: str = ""
    """The start of its copies' neutral names."""
    copies: dict[str, PageCopy] = field(default_factory=dict)
    """The latest copy for each purpose, so that an edit does not replace a download's copy."""
    queue: threading.Semaphore = field(default_factory=threading.Semaphore)
    """Its copies are made in turn, so a download can use the one that is being made."""
    saved: Saved = field(default_factory=Saved)
    key: str = field(default_factory=_new_key)

    def to_json(self) -> Json:
        return {
            "key": self.key,
            "name": self.label,
            "size": self.audit.size,
            "seconds": self.audit.seconds,
            "position": self.audit.truth and asdict(self.audit.truth),
            "findings": [
                found.to_json()
                | {"label": found.kind.label, "minor": found.ranks_as is Kind.METADATA}
                for found in self.audit.findings
            ],
            "saved": vars(self.saved),
        }


class OpenFiles:
    """Requests name a file or a copy by a key from here, and never by a path."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.backdrops: dict[str, bytes] = {}
        self.downloads: dict[tuple[str, Settings], Json] = {}
        self._files: dict[str, OpenFile] = {}
        self._labels: list[str] = []
        self._lock = threading.Lock()

    def all(self) -> list[OpenFile]:
        with self._lock:
            return list(self._files.values())

    def get(self, key: str) -> OpenFile:
        if file := self._files.get(key):
            return file
        raise InputError("That file is no longer here: another tab may have forgotten it.")

    def forget(self, key: str) -> None:
        with self._lock:
            file = self._files.pop(key, None)
            if not self._files:
                self.backdrops.clear()
        # Work that is still ending may refer to them.
        for content in [file.content, *(c.video for c in file.copies.values())] if file else []:
            if isinstance(content, ScratchFile):
                content.delete()

    def copy(self, key: str) -> tuple[OpenFile, PageCopy]:
        for file in self.all():
            for copy in tuple(file.copies.values()):
                if copy.key == key:
                    return file, copy
        raise InputError("That copy has been replaced, perhaps by another tab. Try again.")

    def record_download(self, key: str) -> str:
        """List a copy as downloaded, and return its name. No two different copies share one."""
        file, copy = self.copy(key)
        file.copies["downloading"] = copy
        number = 1 + sum(other == file.key for other, _ in self.downloads)
        name = file.stem + (f"-{number}" if number > 1 else "") + copy.copy.suffix
        row = {"file": file.key, "original": file.label, "name": name, "settings": copy.settings}
        return str(self.downloads.setdefault((file.key, copy.settings), row)["name"])

    def require_room(self, size: int) -> None:
        held = [*(file.content for file in self.all()), *self.backdrops.values()]
        if size + sum(len(data) for data in held if isinstance(data, bytes)) > MAX_HELD_BYTES:
            raise InputError(
                f"the page holds {MAX_HELD_BYTES // 10**9} GB of photos at a time. "
                "Close and forget those that are done, and add this one again"
            )

    def add_photo(self, data: bytes, name: str, progress: Progress) -> Json:
        progress("Looking for positions, text and codes", 0, None)
        self.require_room(len(data))
        with room_for(data):
            photo = open_photo(data, every_frame=True)
            finders = list(finders_of(photo, read=True))
            audit = _audit(data, name, finders, progress)
            file = OpenFile(data, audit, thumbnail_jpeg(finders[0].image, PREVIEW_SIDE))
        # Over transparency, reading the text changes which masks are found.
        if not photo.alpha:
            file.detected = finders[0].text, finders[0].objects
        return self._add(file, "photo", progress)

    async def receive_video(self, chunks: AsyncIterator[bytes], size: int) -> ScratchFile:
        if 2 * size > shutil.disk_usage(self.folder).free:
            raise InputError(f"the disk of {self.folder} has no room for it and its copy")
        with (video := ScratchFile(self.folder)).deleted_on_failure():
            async with await anyio.open_file(video.path, "wb") as file:
                async for chunk in chunks:
                    await file.write(chunk)
        return video

    def add_video(self, video: ScratchFile, name: str, progress: Progress) -> Json:
        with video.deleted_on_failure():
            audit = _audit(video.path, name, (), progress)
            preview = thumbnail_jpeg(video.frame_at((audit.seconds or 0) / 2), PREVIEW_SIDE)
            return self._add(OpenFile(video, audit, preview), "video", progress)

    def _add(self, file: OpenFile, kind: str, progress: Progress) -> Json:
        progress("Done", 1, 1)  # Cancelled work ends here.
        name = file.audit.path.name
        with self._lock:
            labels = (f"{name} ({number})" if number > 1 else name for number in count(1))
            file.label = next(label for label in labels if label not in self._labels)
            self._labels.append(file.label)
            file.stem = f"{kind}-{len(self._labels):03}"
            self._files[file.key] = file
        return file.to_json()


def _audit(
    content: bytes | Path, name: str, finders: Sequence[Finder], progress: Progress
) -> PhotoAudit:
    in_name = findings_in_words(name, "file name")
    audit = audit_content(content, Path(name), in_name, finders, progress)
    if audit.error:
        raise PhotoError(audit.error)
    return audit
