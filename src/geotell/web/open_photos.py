"""Holds the page's photos, in memory and nowhere else."""

import secrets
import threading
from dataclasses import dataclass, field
from io import BytesIO
from itertools import count
from zipfile import ZipFile, ZipInfo

from geotell.audit.auditing import PhotoAudit
from geotell.protect.copies import Copy
from geotell.support.errors import InputError

MAX_UPLOAD_BYTES = 200 * 10**6
MAX_HELD_BYTES = 10**9


def _new_key() -> str:
    return secrets.token_hex(8)


@dataclass(frozen=True)
class NamedCopy:
    """A checked copy. Each has its own key, so a download is never of an earlier set of masks."""

    copy: Copy
    name: str
    preview: bytes
    key: str = field(default_factory=_new_key)


@dataclass
class OpenPhoto:
    data: bytes
    audit: PhotoAudit
    preview: bytes
    stem: str
    """Of its copies' neutral name."""
    latest: NamedCopy | None = None
    key: str = field(default_factory=_new_key)


class OpenPhotos:
    """Requests name a photo or a copy by a key from here, and never by a path."""

    def __init__(self) -> None:
        self._photos: dict[str, OpenPhoto] = {}
        self._numbers = count(1)
        self._lock = threading.Lock()

    def photos(self) -> list[OpenPhoto]:
        with self._lock:
            return list(self._photos.values())

    def require_room(self, size: int) -> None:
        if size + sum(len(photo.data) for photo in self.photos()) > MAX_HELD_BYTES:
            raise InputError(
                f"the page holds {MAX_HELD_BYTES // 10**9} GB of photos at a time. "
                "Close those that are done, and add this one again"
            )

    def add(self, data: bytes, audit: PhotoAudit, preview: bytes) -> OpenPhoto:
        with self._lock:
            photo = OpenPhoto(data, audit, preview, f"photo-{next(self._numbers):03}")
            self._photos[photo.key] = photo
        return photo

    def remove(self, key: str) -> None:
        with self._lock:
            self._photos.pop(key, None)

    def photo(self, key: str) -> OpenPhoto:
        if photo := self._photos.get(key):
            return photo
        raise InputError("That photo is no longer here. Add it again.")

    def copy(self, key: str) -> tuple[OpenPhoto, NamedCopy]:
        for photo in self.photos():
            if (named := photo.latest) and named.key == key:
                return photo, named
        raise InputError("That copy has been replaced or removed. Reload the page.")

    def zipped(self, keys: list[str]) -> bytes:
        buffer = BytesIO()
        with ZipFile(buffer, "w") as archive:
            for _, named in map(self.copy, dict.fromkeys(keys)):
                # A bare ZipInfo is dated 1980. The local time would tell the time zone.
                entry = ZipInfo(named.name)
                entry.external_attr = 0o644 << 16
                archive.writestr(entry, named.copy.data)
        return buffer.getvalue()
