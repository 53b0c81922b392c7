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
class Made:
    """A checked copy. Each has its own key, so a download is never of an earlier set of masks."""

    copy: Copy
    name: str
    preview: bytes
    key: str = field(default_factory=_new_key)


@dataclass
class Held:
    data: bytes
    audit: PhotoAudit
    preview: bytes
    stem: str
    """Of its copies' neutral name."""
    made: Made | None = None
    key: str = field(default_factory=_new_key)


class Shelf:
    """Requests name a photo or a copy by a key from here, and never by a path."""

    def __init__(self) -> None:
        self._held: dict[str, Held] = {}
        self._numbers = count(1)
        self._lock = threading.Lock()

    def photos(self) -> list[Held]:
        with self._lock:
            return list(self._held.values())

    def require_room(self, size: int) -> None:
        if size + sum(len(held.data) for held in self.photos()) > MAX_HELD_BYTES:
            raise InputError(
                f"the page holds {MAX_HELD_BYTES // 10**9} GB of photos at a time. "
                "Close those that are done, and add this one again"
            )

    def add(self, data: bytes, audit: PhotoAudit, preview: bytes) -> Held:
        with self._lock:
            held = Held(data, audit, preview, f"photo-{next(self._numbers):03}")
            self._held[held.key] = held
        return held

    def remove(self, key: str) -> None:
        with self._lock:
            self._held.pop(key, None)

    def photo(self, key: str) -> Held:
        if held := self._held.get(key):
            return held
        raise InputError("That photo is no longer here. Add it again.")

    def copy(self, key: str) -> tuple[Held, Made]:
        for held in self.photos():
            if (made := held.made) and made.key == key:
                return held, made
        raise InputError("That copy has been replaced or removed. Reload the page.")

    def zipped(self, keys: list[str]) -> bytes:
        buffer = BytesIO()
        with ZipFile(buffer, "w") as archive:
            for _, made in map(self.copy, dict.fromkeys(keys)):
                # A bare ZipInfo is dated 1980. The local time would tell the time zone.
                entry = ZipInfo(made.name)
                entry.external_attr = 0o644 << 16
                archive.writestr(entry, made.copy.data)
        return buffer.getvalue()
