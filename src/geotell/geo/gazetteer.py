"""Cities and countries by name and by position, offline. The data is GeoNames' (CC BY 4.0)."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

from geotell.geo.city_index import query
from geotell.geo.countries import Country, countries, find_country, us_states
from geotell.geo.mentions import places_named_in
from geotell.geo.names import fold
from geotell.geo.point import Point

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import ArrayLike, NDArray

__all__ = [
    "City",
    "Country",
    "cities",
    "countries",
    "countries_at",
    "find_cities",
    "find_country",
    "name_counts",
    "nearest_city",
    "places_named_in",
    "same_city",
    "us_states",
]

_FIELDS = "id, cities.name, country, lat, lon, population, region, part_of"
# A city's own name counts for more than another city's old or foreign one.
_WEIGHT_OF_MAIN_NAME = 20
_POINTS_AT_ONCE = 64


@dataclass(frozen=True, slots=True)
class City:
    """A place of about 15,000 people or more."""

    name: str
    country: str
    """ISO 3166-1 alpha-2."""
    position: Point
    population: int
    id: int = 0
    """Its GeoNames id."""
    region: str = ""
    """GeoNames' code for the state or province, such as `TX`."""
    part_of: "City | None" = None
    """For a borough or an inner suburb, the city that it belongs to."""


def cities(min_population: int = 0) -> list[City]:
    """Most populous first, with boroughs left out."""
    where = "population >= ? AND part_of IS NULL"
    rows = query(f"SELECT {_FIELDS} FROM cities WHERE {where} ORDER BY rank", min_population)
    return [_city(row) for row in rows]


def find_cities(name: str, country: str | None = None) -> list[City]:
    """The cities and boroughs of this name in any language, likeliest first.

    `country` is a name or a code, and is passed over if it is neither. The name may go on with
    a state or a country, as in `Paris, TX`.
    """
    return list(_find_cities(name, country or ""))


def same_city(a: str, b: str, country: str | None = None) -> bool:
    """Whether two names mean one city. A borough counts as its city."""
    if set(_spellings(a)) & set(_spellings(b)):
        return True
    first, second = ([city.part_of or city for city in find_cities(n, country)] for n in (a, b))
    return bool(first and second) and (first[0] in second or second[0] in first)


def nearest_city(point: Point) -> City:
    """In a district or a suburb, this is the city that people elsewhere would know it by."""
    (rank,) = _nearest_ranks([point.lat], [point.lon])
    return _ranked(query("SELECT named_after FROM cities WHERE rank = ?", rank)[0][0])


def name_counts() -> dict[int, int]:
    """By `City.id`, how many names a city has in all languages: a measure of its renown."""
    return dict(query("SELECT id, name_count FROM cities"))


def countries_at(lats: "ArrayLike", lons: "ArrayLike") -> list[str]:
    """The ISO code at each point, good to a few km. At sea it is that of the nearest city."""
    import numpy as np

    from geotell.geo.outlines import countries_containing

    lat, lon = np.asarray(lats, dtype=float), np.asarray(lons, dtype=float)
    codes = countries_containing(lat, lon)
    at_sea = [index for index, code in enumerate(codes) if not code]
    for index, rank in zip(at_sea, _nearest_ranks(lat[at_sea], lon[at_sea]), strict=True):
        codes[index] = _ranked(rank).country
    return codes


@lru_cache(maxsize=4096)
def _find_cities(name: str, country: str) -> Sequence[City]:
    qualifiers = [part.strip() for part in name.split(",")[1:]]
    within = find_country(country)
    for spelling in _spellings(name):
        rows = query(
            f"SELECT {_FIELDS} FROM names JOIN cities USING (rank) WHERE names.name = ? "
            f"ORDER BY population * (CASE WHEN is_main THEN {_WEIGHT_OF_MAIN_NAME} ELSE 1 END) "
            "DESC, rank",
            spelling,
        )
        found = [city for city in map(_city, rows) if not within or city.country == within.code]
        if found:
            return sorted(found, key=lambda city: not _lies_in(city, qualifiers))
    return ()


def _lies_in(city: City, qualifiers: Iterable[str]) -> bool:
    return any(
        find_country(text) == find_country(city.country)
        or (city.country == "US" and _state_codes().get(fold(text)) == city.region)
        for text in qualifiers
    )


@cache
def _state_codes() -> dict[str, str]:
    return {fold(text): code for code, name in us_states().items() for text in (code, name)}


def _spellings(name: str) -> list[str]:
    """The name as it is, then without what follows a comma or bracket, then without `City`."""
    head = fold(re.split(r"[,(/]", name)[0])
    bare = head.removeprefix("city of ").removeprefix("greater ").removesuffix(" city")
    return [spelling for spelling in dict.fromkeys((fold(name), head, bare)) if spelling]


def _city(row: Sequence[Any]) -> City:
    id_, name, country, lat, lon, population, region, parent = row
    part_of = None if parent is None else _ranked(parent)
    return City(name, country, Point(lat, lon), population, id_, region, part_of)


@lru_cache(maxsize=4096)
def _ranked(rank: int) -> City:
    return _city(query(f"SELECT {_FIELDS} FROM cities WHERE rank = ?", rank)[0])


def _nearest_ranks(lats: "ArrayLike", lons: "ArrayLike") -> list[int]:
    points = _unit_vectors(lats, lons)
    ranks: list[int] = []
    for start in range(0, len(points), _POINTS_AT_ONCE):
        closeness = points[start : start + _POINTS_AT_ONCE] @ _city_vectors().T
        ranks += closeness.argmax(axis=1).tolist()
    return ranks


@cache
def _city_vectors() -> "NDArray[np.float64]":
    return _unit_vectors(*zip(*query("SELECT lat, lon FROM cities ORDER BY rank"), strict=True))


def _unit_vectors(lats: "ArrayLike", lons: "ArrayLike") -> "NDArray[np.float64]":
    import numpy as np

    lat, lon = np.radians(lats), np.radians(lons)
    return np.stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)], axis=1)
