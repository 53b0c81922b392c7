"""Street pictures near a point, for the `imagery` tool. None of them may give the sample away."""

import threading
from collections.abc import Callable, Generator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path

from PIL import Image

from geotell.datasets.imagery.base import Capture, Gone, SourceName
from geotell.datasets.imagery.sources import Access, open_source
from geotell.datasets.imagery.views import render
from geotell.datasets.neighbours import fingerprint, look_alike
from geotell.datasets.opening import open_dataset
from geotell.datasets.sample import Dataset, Sample
from geotell.geo.point import Point, distance_km
from geotell.media.photo.decode import jpeg_of, open_upright, shrunk
from geotell.support.errors import PhotoError
from geotell.tables.columns import heading_key

_DATASET_SEARCH_KM = 5.0
_SAME_SPOT_KM = 0.025
# Without sequence ids to compare, a picture this near the truth counts as from the same outing.
_SAME_OUTING_KM = 1.0
_LONGEST_SIDE = 2560
_JPEG_QUALITY = 88
_KM_IN_A_DEGREE = 111.0
_SEQUENCE_HEADINGS = ("sequence", "sequenceid", "collection")
_AUTHOR_HEADINGS = ("author", "creator", "creatorusername", "creatorid", "flickrowner", "owner")

_opening = threading.Lock()


@dataclass(frozen=True, slots=True)
class NearbyPicture:
    data: bytes
    """A JPEG with no metadata."""
    credit: str
    """For the log, not for the model."""


_Candidates = Generator[tuple[Sample, Callable[[], Image.Image], str], None, None]
"""Pictures that might be shown, each with a function that loads it, and its credit."""


def pictures_near(
    source: str, point: Point, *, exclude: Sample, own_images: Sequence[Image.Image], limit: int
) -> list[NearbyPicture]:
    """Find pictures in `panoramax`, `mapillary` or a dataset, nearest first.

    They never include `exclude` itself, a copy of its image, or a picture of its sequence.
    """
    own = list(map(fingerprint, own_images))
    found: list[NearbyPicture] = []
    search = _at_service if source in list(SourceName) else _in_dataset
    with closing(search(source, point)) as candidates:
        for candidate, load, credit in candidates:
            if len(found) >= limit:
                break
            if _may_reveal(candidate, exclude):
                continue
            with suppress(Gone, PhotoError):
                mark = fingerprint(image := load())
                if not any(look_alike(mark, other) for other in own):
                    data = jpeg_of(shrunk(image, _LONGEST_SIDE), _JPEG_QUALITY)
                    found.append(NearbyPicture(data, credit))
    return found


def _at_service(name: str, point: Point) -> _Candidates:
    def load(capture: Capture) -> Image.Image:
        return render(capture, service.download(capture))

    with open_source(SourceName(name), Access()) as service:
        for capture in service.near(point, service.search_metres, flat=True):
            origin = {"source": name, "source_id": capture.id}
            extra = origin | {"sequence": capture.sequence, "author": capture.author}
            credits = filter(None, (f"{name} {capture.id}", capture.author, capture.licence))
            sample = Sample(capture.id, capture.position, extra=extra)
            yield sample, partial(load, capture), ", ".join(credits)


def _in_dataset(source: str, point: Point) -> _Candidates:
    def load(sample: Sample) -> Image.Image:
        return open_upright(dataset.read(sample))

    with _opening:
        dataset = _opened(source, Path.cwd())
    reach = _DATASET_SEARCH_KM / _KM_IN_A_DEGREE
    in_band = (s for s in dataset.samples if abs(s.position.lat - point.lat) <= reach)
    for km, _, sample in sorted((distance_km(point, s.position), s.id, s) for s in in_band):
        if km <= _DATASET_SEARCH_KM:
            credit = ", ".join(filter(None, (sample.id, _cell(sample, _AUTHOR_HEADINGS))))
            yield sample, partial(load, sample), credit


@lru_cache(maxsize=1)
def _opened(source: str, _relative_to: Path) -> Dataset:
    return open_dataset(source)


def _may_reveal(candidate: Sample, secret: Sample) -> bool:
    """Tell whether a candidate may be the sample being asked about, or from the same outing."""
    km, both = distance_km(candidate.position, secret.position), (candidate, secret)
    # OSV-5M names each file by its Mapillary id.
    name, secret_name = (sample.origin[1] or Path(sample.id).stem for sample in both)
    sequence, secret_sequence = (_cell(sample, _SEQUENCE_HEADINGS) for sample in both)
    author, secret_author = (_cell(sample, _AUTHOR_HEADINGS) for sample in both)
    if name == secret_name or km <= _SAME_SPOT_KM or (sequence and sequence == secret_sequence):
        return True
    if sequence and secret_sequence and candidate.origin[0] == secret.origin[0]:
        return False
    return km <= _SAME_OUTING_KM or bool(author and author == secret_author)


def _cell(sample: Sample, headings: Sequence[str]) -> str:
    """Return the first of these columns that is filled, or ""."""
    cells = {heading_key(heading): cell for heading, cell in sample.extra.items()}
    return next(filter(None, map(cells.get, headings)), "")
