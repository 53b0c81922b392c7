"""Download and save a service's pictures, for a build or again for a manifest."""

import hashlib
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from enum import StrEnum
from math import isfinite
from pathlib import Path
from typing import Any

from geotell.datasets.builder.plan import Recipe
from geotell.datasets.image_files import file_of
from geotell.datasets.imagery.base import Capture, Gone, ServiceFault, SourceName
from geotell.datasets.imagery.sources import USUAL_ACCESS, Access, open_source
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


def provenance(recipe: Recipe, capture: Capture, source_sha256: str) -> dict[str, str]:
    """Return the manifest's columns that credit a picture and let `dataset fetch` make it again."""
    return {
        "source": recipe.source.value,
        "source_id": capture.id,
        "sequence": capture.sequence,
        "author": capture.author,
        "licence": capture.licence,
        "date": capture.date,
        "url": capture.page,
        "layout": "strip" if capture.is_panorama else "flat",
        "heading": "" if capture.heading is None else repr(capture.heading),
        "crop_bottom": str(recipe.crop_bottom),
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


@checks_arguments
def fetch_images(
    manifest: Path | str,
    access: Access = USUAL_ACCESS,
    *,
    keep_changed: bool = False,
    columns: Mapping[str, str] | None = None,
    progress: CheckedProgress = silent,
) -> list[Fetched]:
    """Fetch the images that are missing, and tell what became of each row.

    A picture that has changed or moved since the manifest was written is saved only with
    `keep_changed`. The manifest itself is never altered.
    """
    dataset = open_dataset(manifest, columns=columns)
    missing = [sample for sample in dataset.samples if not file_of(dataset.path_of(sample))]
    savers = {sample.id: _saver(dataset, sample) for sample in missing}
    results = {sample.id: Fetched(sample.id, State.PRESENT) for sample in dataset.samples}

    def fetch(sample: Sample) -> Fetched:
        source = sources[sample.origin[0]]
        try:
            files = source.download(capture := source.by_id(sample.origin[1]))
            if not (change := _change(sample, capture, files)) or keep_changed:
                savers[sample.id](capture, files)
        except (Gone, ServiceFault, PhotoError) as error:
            state = State.GONE if isinstance(error, Gone) else State.FAILED
            return Fetched(sample.id, state, str(error))
        return Fetched(sample.id, State.CHANGED if change else State.FETCHED, change)

    with ExitStack() as stack:
        names = sorted({sample.origin[0] for sample in missing})
        sources = {n: stack.enter_context(open_source(SourceName(n), access)) for n in names}
        for done, result in enumerate(spread(fetch, missing, threads=access.concurrency), start=1):
            results[result.id] = result
            progress("Fetching", done, len(missing))
    return list(results.values())


def _saver(dataset: Dataset, sample: Sample) -> Callable[[Capture, Sequence[bytes]], None]:
    """Check a row, and return a function that saves its picture as the row says it was made."""
    where, extra = f"{dataset.source}, id '{sample.id}'", sample.extra
    if sample.origin[0] not in set(SourceName) or not sample.origin[1]:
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
            # The service may have changed these since.
            as_built: dict[str, Any] = {"is_panorama": extra.get("layout") == "strip", **angles}
            rows = int(crop)
            return lambda got, files: save_picture(path, replace(got, **as_built), files, rows)
    raise InputError(f"{where}: heading, pitch, roll or crop_bottom is not a usable number")


def _change(sample: Sample, capture: Capture, files: Sequence[bytes]) -> str:
    if (metres := distance_km(capture.position, sample.position) * 1000) > _MOVED_METRES:
        return f"the service now puts the camera {metres:.0f} m away"
    if sample.extra.get("source_sha256", "") not in ("", source_digest(files)):
        return "the service now sends a different image"
    return ""
