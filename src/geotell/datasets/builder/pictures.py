"""The step that building and fetching share: from a service's picture to a file and a row."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from geotell.datasets.imagery.base import Capture, SourceName
from geotell.datasets.imagery.views import render
from geotell.media.photo.decode import jpeg_of
from geotell.support.files import replacing

_JPEG_QUALITY = 92


def source_digest(files: Sequence[bytes]) -> str:
    """Of the bytes as the service sent them, which no version of an image library changes."""
    return hashlib.sha256(b"".join(files)).hexdigest()


def save_picture(path: Path, capture: Capture, files: Sequence[bytes], crop_bottom: int) -> None:
    """Always encodes afresh, because a service's files may hold their position."""
    jpeg = jpeg_of(render(capture, files, crop_bottom), _JPEG_QUALITY)
    with replacing(path) as scratch:
        scratch.write_bytes(jpeg)


def provenance(
    source: SourceName, capture: Capture, crop_bottom: int, source_sha256: str
) -> dict[str, str]:
    """The manifest's columns that credit a picture and let `dataset fetch` make it again."""
    return {
        "source": source.value,
        "source_id": capture.id,
        "sequence": capture.sequence,
        "author": capture.author,
        "licence": capture.licence,
        "date": capture.date,
        "url": capture.page,
        "layout": "strip" if capture.is_panorama else "flat",
        "heading": "" if capture.heading is None else repr(capture.heading),
        "crop_bottom": str(crop_bottom),
        "source_sha256": source_sha256,
        "pitch": repr(capture.pitch) if capture.pitch else "",
        "roll": repr(capture.roll) if capture.roll else "",
    }
