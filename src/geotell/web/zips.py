"""Packs copies into a zip file as it is sent, so that it is never whole in memory or on disk."""

from collections.abc import Iterator, Sequence
from io import BytesIO, RawIOBase
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

from geotell.web.open_files import NamedCopy

_PART_BYTES = 2**20


class _Outbox(RawIOBase):
    def __init__(self) -> None:
        self._parts: list[bytes] = []

    def write(self, data: Any) -> int:
        self._parts.append(bytes(data))
        return len(data)

    def take(self) -> bytes:
        parts, self._parts = self._parts, []
        return b"".join(parts)


def zipped(copies: Sequence[NamedCopy]) -> Iterator[bytes]:
    outbox = _Outbox()
    # Some readers refuse a stored entry whose size follows it. Level 0 is as quick.
    with ZipFile(outbox, "w", ZIP_DEFLATED, compresslevel=0) as archive:
        for copy in copies:
            # Opened by name, an entry is dated 1980. The local time would tell the time zone.
            with (
                copy.video.open("rb") if copy.video else BytesIO(copy.data) as source,
                archive.open(copy.name, "w", force_zip64=bool(copy.video)) as entry,
            ):
                while part := source.read(_PART_BYTES):
                    entry.write(part)
                    yield outbox.take()
    yield outbox.take()
