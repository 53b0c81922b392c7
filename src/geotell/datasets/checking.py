"""Look for what would spoil a benchmark, and sum up where a dataset's photos are."""

import hashlib
import logging
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cache
from pathlib import Path
from typing import NamedTuple

from geotell.datasets import neighbours
from geotell.datasets.image_files import file_of, read_picture
from geotell.datasets.neighbours import USUAL_APART_KM, CopyFinder, Neighbours, positions_of
from geotell.datasets.opening import DatasetSource, open_dataset
from geotell.datasets.sample import Dataset, Sample
from geotell.datasets.subsets import countries_of
from geotell.geo import gazetteer
from geotell.geo.gazetteer import countries_at, countries_containing, find_cities, nearest_city
from geotell.geo.names import country_name, find_country
from geotell.geo.point import Point, destination, distance_km
from geotell.media.capacity import worker_count
from geotell.media.photo.decode import open_upright
from geotell.media.video.formats import is_video
from geotell.support.checking import AsGiven, CheckedProgress, checks_arguments
from geotell.support.errors import InputError, PhotoError
from geotell.support.progress import Progress, silent
from geotell.support.workers import spread

# The outlines are coarse, so a point this near a country may be in it.
_BORDER_KM = 10
_CITY_KM = 50
# The outlines also lack small islands.
_ISLAND_KM = 400
_ANTARCTIC = -60
_all_cities = cache(gazetteer.cities)
_log = logging.getLogger(__name__)


class ProblemKind(StrEnum):
    BAD_ROW = "bad_row"
    MISSING = "missing"
    BROKEN = "broken"
    DUPLICATE = "duplicate"
    SWAPPED = "swapped"
    WRONG_COUNTRY = "wrong_country"
    NO_POSITION = "no_position"
    SHARED_PHOTO = "shared_photo"
    NEAR_COPY = "near_copy"
    NEAR_POSITION = "near_position"


@dataclass(frozen=True, slots=True)
class Problem:
    kind: ProblemKind
    id: str | None
    """None for a row that could not be read."""
    detail: str


@dataclass(frozen=True)
class DatasetCheck:
    """A dataset's problems and coverage. Counts are in falling order, and countries are codes."""

    samples: int
    left_out: Mapping[str, int]
    problems: Sequence[Problem]
    distinct_positions: int
    by_continent: Mapping[str, int]
    by_country: Mapping[str, int]


class _File(NamedTuple):
    sample_id: str
    digest: bytes
    fingerprint: int


@checks_arguments
def check_dataset(
    path: AsGiven[DatasetSource],
    *,
    split: str | None = None,
    columns: Mapping[str, str] | None = None,
    images: bool = True,
    progress: CheckedProgress = silent,
    against: AsGiven[DatasetSource | None] = None,
    against_split: str | None = None,
    apart_km: float = USUAL_APART_KM,
) -> DatasetCheck:
    """Look for missing, broken and repeated pictures, and doubtful positions.

    Without `images`, only the table is read.
    With `against`, a sample is a problem if that dataset has its photo or one within `apart_km`.
    """
    if apart_km < 0:
        raise InputError(f"--apart-km is a distance of 0 or more, and not {apart_km:g}.")
    other = None if against is None else open_dataset(against, split=against_split)
    bad_rows: list[str] = []
    dataset = open_dataset(path, split=split, columns=columns, bad_rows=bad_rows)
    samples = dataset.samples
    located = countries_at(*positions_of(sample.position for sample in samples).T)
    problems = [Problem(ProblemKind.BAD_ROW, None, message) for message in bad_rows]
    problems += _position_problems(samples, located)
    files, unread = _read_files(dataset, progress, "Reading images") if images else ([], [])
    problems += [*unread, *_duplicates(files)]
    if other:
        name = str(against) if isinstance(against, str | Path) else "the other dataset"
        others, unread = _read_files(other, progress, f"Reading {name}") if images else ([], [])
        if count := len(unread):
            _log.warning("%s: %d files are missing or broken, and were not compared.", name, count)
        gravest: dict[str, Problem] = {}
        for kind, id_, detail in _overlaps(samples, files, other.samples, others, apart_km):
            gravest.setdefault(id_, Problem(kind, id_, f"{detail} in {name}"))
        problems += gravest.values()
    doubted = {problem.id for problem in problems if problem.kind is ProblemKind.WRONG_COUNTRY}
    codes = [
        at if sample.id in doubted else code
        for sample, at, code in zip(samples, located, countries_of(samples), strict=True)
    ]
    continents = Counter(country.continent for code in codes if (country := find_country(code)))
    return DatasetCheck(
        len(samples),
        dataset.left_out,
        sorted(problems, key=lambda problem: list(ProblemKind).index(problem.kind)),
        len({sample.position for sample in samples}),
        dict(continents.most_common()),
        dict(Counter(codes).most_common()),
    )


def _position_problems(samples: Sequence[Sample], located: Sequence[str]) -> Iterator[Problem]:
    on_land = countries_containing(*positions_of(sample.position for sample in samples).T)
    for sample, code, land in zip(samples, located, on_land, strict=True):
        point, stated = sample.position, find_country(sample.country or "")
        mirror = Point(point.lon, point.lat) if abs(point.lon) <= 90 else None
        text, doubt = f"({point.lat:g}, {point.lon:g})", None
        if point.is_placeholder:
            yield Problem(ProblemKind.NO_POSITION, sample.id, "(0, 0) is a camera without a fix")
        elif stated and stated.code != code and not _is_near_country(point, stated.code):
            if mirror and _is_near_country(mirror, stated.code):
                doubt = f"is not in {stated.name}"
            else:
                place = f"{'in' if land else 'at sea, nearest to'} {country_name(code)}"
                detail = f"the table says {sample.country}, but {text} is {place}"
                yield Problem(ProblemKind.WRONG_COUNTRY, sample.id, detail)
        elif mirror and not stated:
            doubt = _doubt_without_country(sample, mirror, bool(land))
        if doubt:
            detail = f"{text} {doubt}, but ({point.lon:g}, {point.lat:g}) fits"
            yield Problem(ProblemKind.SWAPPED, sample.id, detail)


def _doubt_without_country(sample: Sample, mirror: Point, is_on_land: bool) -> str | None:
    """Say why a position looks wrong, if `mirror`, its swapped twin, looks right."""
    point = sample.position
    if named := [city.position for city in find_cities(sample.city or "")]:
        is_there = [any(distance_km(p, c) <= _CITY_KM for c in named) for p in (point, mirror)]
        return f"is not near {sample.city}" if is_there == [False, True] else None
    if point.lat > _ANTARCTIC and (is_on_land or _countries_round(point)):
        return None
    is_peopled = [distance_km(p, nearest_city(p).position) <= _CITY_KM for p in (point, mirror)]
    return "is far from any town" if is_peopled == [False, True] else None


def _is_near_country(point: Point, code: str) -> bool:
    if around := _countries_round(point):
        city = nearest_city(point)
        is_by_its_city = city.country == code and distance_km(point, city.position) <= _CITY_KM
        if code in around or is_by_its_city:
            return True
    reach = _BORDER_KM if around else _ISLAND_KM
    return any(distance_km(point, city) <= reach for city in _cities_of(code))


def _countries_round(point: Point) -> set[str]:
    ring = [destination(point, bearing, _BORDER_KM) for bearing in range(0, 360, 45)]
    return set(countries_containing(*positions_of([point, *ring]).T)) - {""}


@cache
def _cities_of(code: str) -> list[Point]:
    return [city.position for city in _all_cities() if city.country == code]


def _read_files(
    dataset: Dataset, progress: Progress, task: str
) -> tuple[list[_File], list[Problem]]:
    """Read every sample's files. Return those that decode, and a problem for each other one."""

    def inspect(job: tuple[str, list[Path]]) -> tuple[str, list[_File | Problem]]:
        return job[0], [_read_file(job[0], path) for path in job[1]]

    results = {}
    jobs = ((sample.id, dataset.paths_of(sample)) for sample in dataset.samples)
    for id_, result in spread(inspect, jobs, threads=worker_count()):
        results[id_] = result
        progress(task, len(results), len(dataset.samples))
    read = [file for sample in dataset.samples for file in results[sample.id]]
    return [f for f in read if isinstance(f, _File)], [f for f in read if isinstance(f, Problem)]


def _read_file(sample_id: str, path: Path) -> _File | Problem:
    if not file_of(path):
        return Problem(ProblemKind.MISSING, sample_id, str(path))
    try:
        if is_video(path):
            from geotell.media.video.frames import sharp_frames

            image = sharp_frames(path, 1)[0].image
            with path.open("rb") as file:
                digest = hashlib.file_digest(file, "sha256")
        else:
            digest = hashlib.sha256(content := read_picture(path))
            image = open_upright(content, neighbours.FINGERPRINT_SIDE)
    except PhotoError as error:
        return Problem(ProblemKind.BROKEN, sample_id, str(error))
    return _File(sample_id, digest.digest(), neighbours.fingerprint(image))


def _duplicates(files: Sequence[_File]) -> Iterator[Problem]:
    copies = CopyFinder()
    for id_, _, fingerprint in files:
        if (original := copies.find(fingerprint)) is None:
            copies.keep(id_, fingerprint)
        elif original != id_:
            yield Problem(ProblemKind.DUPLICATE, id_, f"looks the same as {original}")


def _overlaps(
    samples: Sequence[Sample],
    files: Sequence[_File],
    others: Sequence[Sample],
    other_files: Sequence[_File],
    km: float,
) -> Iterator[tuple[ProblemKind, str, str]]:
    """Yield what the samples share with another dataset's, the gravest kind first."""
    by_digest = {file.digest: file.sample_id for file in other_files}
    for id_, digest, _ in files:
        if twin := by_digest.get(digest):
            yield ProblemKind.SHARED_PHOTO, id_, f"is the same file as {twin}"
    by_origin = {other.origin: other.id for other in others if all(other.origin)}
    for one in samples:
        if twin := by_origin.get(one.origin):
            yield ProblemKind.SHARED_PHOTO, one.id, f"is the same {one.origin[0]} picture as {twin}"
    copies = CopyFinder()
    for id_, _, fingerprint in other_files:
        copies.keep(id_, fingerprint)
    for id_, _, fingerprint in files:
        if twin := copies.find(fingerprint):
            yield ProblemKind.NEAR_COPY, id_, f"looks the same as {twin}"
    own, theirs = (positions_of(one.position for one in part) for part in (samples, others))
    for one, index, apart in zip(samples, *Neighbours(theirs).nearest(own, km), strict=True):
        if index >= 0:
            yield ProblemKind.NEAR_POSITION, one.id, f"is {apart:.1f} km from {others[index].id}"
