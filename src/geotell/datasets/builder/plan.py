"""Plan a build: choose its cities, and draw the points at which to look for pictures."""

import hashlib
import random
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from geotell.datasets.imagery.base import SourceName
from geotell.datasets.imagery.sources import SOURCES
from geotell.datasets.imagery.views import HEADINGS, VIEW_SIDE
from geotell.geo import gazetteer
from geotell.geo.gazetteer import City, countries_named_or_at
from geotell.geo.names import find_country
from geotell.geo.point import Point, point_in_disc
from geotell.support.checking import as_list, checked
from geotell.support.errors import InputError
from geotell.tables.columns import CITY, COUNTRY, TRUTH, Role, role
from geotell.tables.reader import Column, Row, Table, position_in, read_table, require_position

_NAME = Role("city", (*CITY.headings, ("name", "place", "placename", "asciiname")))
_COUNTRY = Role("country", (("iso2", "countrycode"), *COUNTRY.headings))
_POPULATION = role("population", "population pop", "pop_max inhabitants")
_GROUPED = re.compile(r"\d{1,3}(?:([,.'’\s])\d{3})(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")
_PLAIN = re.compile(r"\d{1,12}(?:[.,]\d+)?(?:[eE]\+?\d\d?)?")
_UNKNOWN = ("", "-", "na", "n/a", "nan", "null", "none", "unknown")
_MOST_POINTS = 1_000_000
# Beyond this, Mapillary would refuse the search box in the far north.
_LONGEST_SEARCH_METRES = 2000

_Count = Annotated[int, Field(ge=1, le=_MOST_POINTS)]


@checked
class Recipe:
    """Everything that decides what a dataset holds. The defaults are the paper's."""

    source: SourceName = SourceName.PANORAMAX
    top: _Count = 1000
    points: _Count = 5
    """For each city."""
    radius_km: Annotated[float, Field(ge=0, le=1000)] = 10.0
    seed: int = 0
    cities: Path | str | None = None
    """A table to use in place of the gazetteer."""
    columns: Mapping[str, str] = field(default_factory=dict)
    countries: Annotated[Sequence[str], BeforeValidator(as_list)] = ()
    per_country: _Count | None = None
    search_metres: Annotated[int, Field(ge=1, le=_LONGEST_SEARCH_METRES)] | None = None
    """How far from a point its camera may be. None is the source's default."""
    flat: bool = False
    crop_bottom: Annotated[int, Field(ge=0, lt=VIEW_SIDE)] = 0


@dataclass(frozen=True, slots=True)
class SearchPoint:
    """A point at which to look for a picture. Its id becomes the sample's, and names no place."""

    id: str
    city: City
    point: Point


class BuildPlan:
    """A recipe's cities and points. Making one sends and writes nothing."""

    def __init__(self, recipe: Recipe) -> None:
        if recipe.flat and recipe.source is SourceName.GOOGLE:
            raise InputError("--flat is for Panoramax and Mapillary; Google has only panoramas")
        self.recipe, self.cities = recipe, _choose_cities(recipe)
        self.search_metres = recipe.search_metres or SOURCES[recipe.source].search_metres
        if len(self.cities) * recipe.points > _MOST_POINTS:
            raise InputError(f"a build has at most {_MOST_POINTS:,} points")
        self.targets: list[SearchPoint] = []
        for rank, city in enumerate(self.cities, start=1):
            # Each city has its own stream, so that its points do not depend on the other cities.
            chance = random.Random(f"{recipe.seed} {city.position.lat:.4f} {city.position.lon:.4f}")
            for number in range(1, recipe.points + 1):
                point = point_in_disc(city.position, recipe.radius_km, chance)
                self.targets.append(SearchPoint(f"c{rank:04d}-p{number}", city, point))

    def settings(self) -> dict[str, Any]:
        """Return what is saved with the dataset. A build resumes only if all of it is the same."""
        places = [(c.name, c.country, c.position.lat, c.position.lon) for c in self.cities]
        given = {name: value for name, value in vars(self.recipe).items() if name != "columns"}
        return given | {
            "cities": Path(self.recipe.cities).name if self.recipe.cities else "GeoNames",
            "countries": _country_codes(self.recipe.countries),
            "search_metres": self.search_metres,
            "cities_chosen": len(self.cities),
            "cities_sha256": hashlib.sha256(ascii(places).encode()).hexdigest(),
            "headings": list(HEADINGS),
            "view_side": VIEW_SIDE,
        }


def read_cities(path: Path, columns: Mapping[str, str] | None = None) -> list[City]:
    """Read a table of names and positions. Where it gives populations, the largest come first."""
    table = read_table(path, [_NAME, *TRUTH, _COUNTRY, _POPULATION], columns=columns)
    name, position = table.require(_NAME), require_position(table)
    country, population = table.find(_COUNTRY), table.find(_POPULATION)
    points = [position_in(table, row, position) for row in table]
    codes = countries_named_or_at([row[country] for row in table], points)
    cities = [
        City(row[name], code, point, _population(table, row, population))
        for row, code, point in zip(table, codes, points, strict=True)
    ]
    distinct = {(city.name, city.position): city for city in cities}
    return sorted(distinct.values(), key=lambda city: -city.population)


def _choose_cities(recipe: Recipe) -> list[City]:
    """Return the first `top` cities of the wanted countries, within each country's cap."""
    wanted, file = _country_codes(recipe.countries), recipe.cities
    chosen: list[City] = []
    taken: Counter[str] = Counter()
    for city in read_cities(Path(file), recipe.columns) if file else gazetteer.cities():
        if (not wanted or city.country in wanted) and taken[city.country] != recipe.per_country:
            taken[city.country] += 1
            chosen.append(city)
    if not chosen:
        raise InputError("no city is left to build a dataset in")
    return chosen[: recipe.top]


def _country_codes(names: Iterable[str]) -> list[str]:
    """Turn names into ISO codes. One name may hold several countries, with commas between."""
    codes = set()
    for name in names:
        for part in [name] if find_country(name) else name.split(","):
            if (country := find_country(part)) is None:
                raise InputError(f"'{part.strip()}' is not a country that geotell knows")
            codes.add(country.code)
    return sorted(codes)


def _population(table: Table, row: Row, column: Column | None) -> int:
    """Read a whole number of people, so three digits after a comma or a point are thousands."""
    text = row[column]
    if text.lower() in _UNKNOWN:
        return 0
    if grouped := _GROUPED.fullmatch(text):
        text = text.replace(grouped[1], "")
    if not _PLAIN.fullmatch(text):
        raise InputError(f"{table.where(row)}: population '{text}' is not a number.")
    return round(float(text.replace(",", ".")))
