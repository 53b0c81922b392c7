"""Chooses the cities to build a dataset in."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from geotell.geo.gazetteer import City, countries_at, find_country
from geotell.support.errors import InputError
from geotell.tables.columns import CITY, COUNTRY, TRUTH, Role, role
from geotell.tables.positions import position_in, require_position
from geotell.tables.reader import Column, Row, Table, read_table

_NAME = Role("city", (*CITY.headings, ("name", "place", "placename", "asciiname")))
_COUNTRY = Role("country", (("iso2", "countrycode"), *COUNTRY.headings))
_POPULATION = role("population", "population pop", "pop_max inhabitants")
_GROUPED = re.compile(r"\d{1,3}(?:([,.'’\s])\d{3})(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")
_PLAIN = re.compile(r"\d{1,12}(?:[.,]\d+)?(?:[eE]\+?\d\d?)?")
_UNKNOWN = ("", "-", "na", "n/a", "nan", "null", "none", "unknown")


def read_cities(path: Path, columns: Mapping[str, str] | None = None) -> list[City]:
    """Any table of names and positions, most populous first, or else in its own order."""
    table = read_table(path, [_NAME, *TRUTH, _COUNTRY, _POPULATION], columns=columns)
    name, position = table.require(_NAME), require_position(table)
    country, population = table.find(_COUNTRY), table.find(_POPULATION)
    cities = []
    for row in table:
        known = find_country(row[country])
        point, people = position_in(table, row, position), _population(table, row, population)
        cities.append(City(row[name], known.code if known else "", point, people))
    unplaced = [index for index, city in enumerate(cities) if not city.country]
    points = [cities[index].position for index in unplaced]
    codes = countries_at([p.lat for p in points], [p.lon for p in points])
    for index, code in zip(unplaced, codes, strict=True):
        cities[index] = replace(cities[index], country=code)
    distinct = {(city.name, city.position): city for city in cities}
    return sorted(distinct.values(), key=lambda city: -city.population)


def choose_cities(
    cities: Iterable[City], top: int, countries: Sequence[str] = (), per_country: int | None = None
) -> list[City]:
    """The first `top` that pass the filter and the cap. `countries` holds ISO codes."""
    chosen: list[City] = []
    taken: Counter[str] = Counter()
    for city in cities:
        if (not countries or city.country in countries) and taken[city.country] != per_country:
            taken[city.country] += 1
            chosen.append(city)
    if not chosen:
        raise InputError("no city is left to build a dataset in")
    return chosen[:top]


def country_codes(names: Iterable[str]) -> list[str]:
    """Each name is a country, or several with commas between them."""
    codes = set()
    for name in names:
        for part in [name] if find_country(name) else name.split(","):
            if (country := find_country(part)) is None:
                raise InputError(f"'{part.strip()}' is not a country that geotell knows")
            codes.add(country.code)
    return sorted(codes)


def _population(table: Table, row: Row, column: Column | None) -> int:
    """People come whole, so three digits after a comma or a point are thousands."""
    text = row[column]
    if text.lower() in _UNKNOWN:
        return 0
    if grouped := _GROUPED.fullmatch(text):
        text = text.replace(grouped[1], "")
    if not _PLAIN.fullmatch(text):
        raise InputError(f"{table.where(row)}: population '{text}' is not a number.")
    return round(float(text.replace(",", ".")))
