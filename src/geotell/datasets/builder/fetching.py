"""Download and save a service's pictures, for a build or again for a manifest."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from enum import StrEnum
from math import isfinite
from pathlib import Path
from typing import Any

from geotell.datasets.image_files import file_of
from geotell.datasets.imagery.base import Capture, Gone, ServiceFault, Source, SourceName
from geotell.datasets.imagery.services import USUAL_ACCESS, Access, open_source
from geotell.datasets.imagery.views import render
from geotell.datasets.opening import open_dataset
from geotell.datasets.sample import Dataset, Sample
from geotell.geo.point import distance_km
from geotell.media.photo.decode import jpeg_of
from geotell.support.checking import CheckedProgress, checks_arguments
from geotell.support.errors import InputError, PhotoError
from geotell.support.files import replacing
from geotell.support.progress import silent
from geotell.support.workers import spread

_JPEG_QUALITY = 92
# Services refine their positions by a few metres from time to time.
_MOVED_METRES = 25
_JPEG = (".jpg", ".jpeg")
_ANGLES = ("heading", "pitch", "roll")


def source_digest(files: Sequence[bytes]) -> str:
    """Hash the bytes as the service sent them, which no version of an image library changes."""
    return hashlib.sha256(b"".join(files)).hexdigest()


def save_picture(path: Path, capture: Capture, files: Sequence[bytes], crop_bottom: int) -> None:
    """Save a picture, always encoded afresh, because a service's files may hold its position."""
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


class State(StrEnum):
    PRESENT = "already there"
    FETCHED = "fetched"
    CHANGED = "changed"
    GONE = "gone"
    FAILED = "failed"


@dataclass(frozen=True, slots=True)
class Fetched:
    id: str
    state: State
    detail: str = ""


@dataclass(frozen=True, slots=True)
class _Wanted:
    sample: Sample
    path: Path
    source: SourceName
    source_id: str
    as_built: Mapping[str, Any]
    """The fields of `Capture` that shaped the picture. The service may have changed them since."""
    crop_bottom: int


@checks_arguments
def fetch_images(
    manifest: Path | str,
    access: Access = USUAL_ACCESS,
    *,
    keep_changed: bool = False,
    columns: Mapping[str, str] | None = None,
    progress: CheckedProgress = silent,
) -> list[Fetched]:
    """Fetches the images that are missing, and tells what became of each row.

    A picture that has changed or moved since the manifest was written is saved only with
    `keep_changed`. The manifest itself is never altered.
    """
    dataset = open_dataset(manifest, columns=columns)
    missing = [sample for sample in dataset.samples if not file_of(dataset.path_of(sample))]
    wanted = [_wanted(dataset, sample) for sample in missing]
    results = {sample.id: Fetched(sample.id, State.PRESENT) for sample in dataset.samples}
    with ExitStack() as stack:
        names = sorted({item.source for item in wanted})
        sources = {name: stack.enter_context(open_source(name, access)) for name in names}

        def fetch(item: _Wanted) -> Fetched:
            return _fetch(sources[item.source], item, keep_changed)

        for done, result in enumerate(spread(fetch, wanted, threads=access.concurrency), start=1):
            results[result.id] = result
            progress("Fetching", done, len(wanted))
    return list(results.values())


def _wanted(dataset: Dataset, sample: Sample) -> _Wanted:
    where, extra = f"{dataset.source}, id '{sample.id}'", sample.extra
    source, source_id = sample.origin
    if source not in set(SourceName) or not source_id:
        raise InputError(
            f"{where}: fetching needs the columns source ({', '.join(SourceName)}) and source_id"
        )
    path = Path(os.path.abspath(dataset.path_of(sample)))  # noqa: PTH100 (links are the user's own)
    # A manifest may come from a stranger, and must not choose where files are written.
    if not path.is_relative_to(dataset.source.parent) or path.suffix.lower() not in _JPEG:
        raise InputError(
            f"{where}: the file must be a .jpg inside the manifest's folder, "
            f"not '{sample.file or sample.id}'"
        )
    crop = extra.get("crop_bottom") or "0"
    with suppress(ValueError):
        angles = {name: float(extra.get(name, "").replace(",", ".") or 0) for name in _ANGLES}
        if crop.isdecimal() and all(map(isfinite, angles.values())):
            as_built = {"is_panorama": extra.get("layout") == "strip", **angles}
            return _Wanted(sample, path, SourceName(source), source_id, as_built, int(crop))
    raise InputError(f"{where}: heading, pitch, roll or crop_bottom is not a usable number")


def _fetch(source: Source, item: _Wanted, keep_changed: bool) -> Fetched:
    sample = item.sample
    try:
        capture = source.by_id(item.source_id)
        files = source.download(capture)
        change = _change(sample, capture, files)
        if keep_changed or not change:
            save_picture(item.path, replace(capture, **item.as_built), files, item.crop_bottom)
    except Gone as error:
        return Fetched(sample.id, State.GONE, str(error))
    except (ServiceFault, PhotoError) as error:
        return Fetched(sample.id, State.FAILED, str(error))
    return Fetched(sample.id, State.CHANGED if change else State.FETCHED, change)


def _change(sample: Sample, capture: Capture, files: Sequence[bytes]) -> str:
    if (metres := distance_km(capture.position, sample.position) * 1000) > _MOVED_METRES:
        return f"the service now puts the camera {metres:.0f} m away"
    if sample.extra.get("source_sha256", "") not in ("", source_digest(files)):
        return "the service now sends a different image"
    return ""
