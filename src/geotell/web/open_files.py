"""The photos that the page has open, and their copies."""

import secrets
import threading
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from geotell.audit.auditing import PhotoAudit
from geotell.audit.findings import Finding, Kind
from geotell.geo.point import Point
from geotell.masking.regions import Region
from geotell.masking.subjects import SubjectFinder, Thing
from geotell.support.errors import InputError
from geotell.web.bodies import CopyRequest
from geotell.web.jobs import Json

MAX_UPLOAD_BYTES = 200 * 10**6
MAX_HELD_BYTES = 10**9


def _new_key() -> str:
    return secrets.token_hex(8)


@dataclass(frozen=True)
class NamedCopy:
    """A checked copy. Each has its own key, so a download is never of an earlier set of masks."""

    request: CopyRequest
    name: str
    media_type: str
    data: bytes
    preview: bytes
    facts: Json
    video: Path | None = None
    """Where a video's copy lies. Its `data` is empty."""
    key: str = field(default_factory=_new_key)

    def to_json(self) -> Json:
        return {"key": self.key, "name": self.name} | self.facts


@dataclass
class OpenPhoto:
    data: bytes
    audit: PhotoAudit
    preview: bytes
    video: Path | None = None
    """Where it lies, if it is a video. Its `data` is then empty."""
    stem: str = ""
    """Of its copies' neutral name."""
    latest: NamedCopy | None = None
    saved: Json = field(default_factory=dict)
    """What the page wants back after a reload."""
    finder: SubjectFinder | None = None
    things: dict[tuple[float, float] | None, list[Thing]] = field(default_factory=dict)
    """By the point that was chosen. Under None are the subjects."""
    key: str = field(default_factory=_new_key)

    def take(self, copy: NamedCopy) -> Json:
        """In place of its last copy."""
        earlier, self.latest = self.latest, copy
        _remove_videos(earlier)
        return copy.to_json()

    def to_json(self) -> Json:
        audit = self.audit
        return {
            "key": self.key,
            "name": audit.path.name,
            "size": audit.size,
            "seconds": audit.seconds,
            "position": point_json(audit.truth),
            "findings": [_finding_json(finding) for finding in audit.findings],
            "masks": [region_json(region) for region in audit.regions],
            "saved": self.saved,
        }


class OpenFiles:
    """Requests name a photo or a copy by a key from here, and never by a path."""

    def __init__(self) -> None:
        self._files: dict[str, OpenPhoto] = {}
        self._numbers = count(1)
        self._lock = threading.Lock()

    def all(self) -> list[OpenPhoto]:
        with self._lock:
            return list(self._files.values())

    def require_room(self, size: int) -> None:
        if size + sum(len(photo.data) for photo in self.all()) > MAX_HELD_BYTES:
            raise InputError(
                f"the page holds {MAX_HELD_BYTES // 10**9} GB of photos at a time. "
                "Close those that are done, and add this one again"
            )

    def add(self, photo: OpenPhoto) -> Json:
        with self._lock:
            photo.stem = f"{'video' if photo.video else 'photo'}-{next(self._numbers):03}"
            self._files[photo.key] = photo
        return photo.to_json()

    def remove(self, key: str) -> None:
        with self._lock:
            photo = self._files.pop(key, None)
        _remove_videos(photo, photo.latest if photo else None)

    def get(self, key: str) -> OpenPhoto:
        if photo := self._files.get(key):
            return photo
        raise InputError(
            "That file is no longer here: another tab may have closed it. Add it again."
        )

    def copy(self, key: str) -> tuple[OpenPhoto, NamedCopy]:
        for photo in self.all():
            if (copy := photo.latest) and copy.key == key:
                return photo, copy
        raise InputError("That copy has been replaced or removed, perhaps by another tab.")


def _remove_videos(*files: OpenPhoto | NamedCopy | None) -> None:
    for file in files:
        if file and file.video:
            file.video.unlink(missing_ok=True)


def point_json(point: Point | None) -> Json | None:
    return None if point is None else {"lat": point.lat, "lon": point.lon}


def region_json(region: Region) -> Json:
    return {"kind": region.kind, "polygon": region.polygon, "text": region.text}


def _finding_json(finding: Finding) -> Json:
    return finding.to_json() | {
        "label": finding.kind.label,
        "minor": finding.ranks_as is Kind.METADATA,
    }
