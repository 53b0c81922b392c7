"""Whether a reply named the right continent, country, region, city and street."""

from collections.abc import Callable
from functools import lru_cache

import polars as pl

from geotell.analysis.accuracy import Record, rate_of
from geotell.analysis.samples import country_code
from geotell.geo.gazetteer import find_cities, same_city
from geotell.geo.names import fold, regions

LEVELS = ("continent", "country", "region", "city", "street")

_Same = Callable[[str, str, str | None], bool]
"""Judges a name, given what was said, the truth, and the true country."""

_SAME_PLACE_KM = 100
_CONTINENTS = {
    "Africa": ("africa",),
    "Antarctica": ("antarctic",),
    "Asia": ("asia", "middle east"),
    "Europe": ("europe",),
    "North America": ("north america", "central america", "caribbean"),
    "Oceania": ("oceania", "australia", "australasia"),
    "South America": ("south america",),
}
_KINDS_OF_REGION = {"of", "state", "province", "prefecture", "region", "oblast", "governorate"}
_NUMBERED_ROADS = {"route", "highway", "hwy", "interstate", "calle", "carrera"}
_STREET_WORDS = {
    "saint": "street",  # Which is how `fold` spells out "St".
    "rd": "road",
    "ave": "avenue",
    "av": "avenue",
    "blvd": "boulevard",
    "dr": "drive",
    "ln": "lane",
    "hwy": "highway",
    "sq": "square",
    "n": "north",
    "s": "south",
    "e": "east",
    "w": "west",
}


def score_names(attempts: pl.DataFrame) -> Record:
    """Return, for each level, the share named `right` and the count that go `first_wrong` there.

    A level is scored where the dataset gives its `truth_` column and the setup ever names it.
    Naming nothing is wrong.
    """
    judges: dict[str, _Same] = {
        "continent": lambda said, truth, _: _continents_in(said) == {truth},
        "country": lambda said, truth, _: country_code(said) == truth,
        "region": lambda said, truth, code: _region_key(said, code) == _region_key(truth, code),
        "city": _same_city,
        "street": lambda said, truth, _: _street_key(said) == _street_key(truth),
    }
    levels = [n for n in LEVELS if attempts[n].count() and attempts[f"truth_{n}"].count()]
    if not levels:
        return {"right": {}, "first_wrong": {}}
    verdicts = attempts.select("cluster")
    near = (attempts["km"] <= _SAME_PLACE_KM).fill_null(False)
    # Paris, Texas is not a right answer for Paris, France: finer names count in the right place.
    elsewhere = pl.repeat(False, attempts.height, eager=True)
    for level in levels:
        right = _judge(attempts, level, judges[level], elsewhere)
        verdicts = verdicts.with_columns(right)
        if level != "continent":
            elsewhere |= attempts[level].is_not_null() & ~right.fill_null(True) & ~near
    if "city" in levels and "region" in levels:
        # The right city is in the right region, in whichever language that is named.
        implied = pl.col("city") & near & pl.col("region").is_not_null()
        verdicts = verdicts.with_columns(pl.col("region") | implied.fill_null(False))
    first = verdicts.select(pl.coalesce(pl.when(~pl.col(n)).then(pl.lit(n)) for n in levels))
    return {
        "right": {level: rate for level in levels if (rate := rate_of(verdicts, pl.col(level)))},
        "first_wrong": {level: int((first.to_series() == level).sum()) for level in levels},
    }


def _judge(attempts: pl.DataFrame, level: str, same: _Same, elsewhere: pl.Series) -> pl.Series:
    """Judge each distinct case once. The verdict is null where the truth is unknown."""
    said = pl.when(~elsewhere).then(level)
    cases = attempts.select(said=said, truth=f"truth_{level}", country="truth_country")
    distinct = cases.unique().drop_nulls(["said", "truth"])
    right = distinct.filter(pl.Series([same(*case) for case in distinct.rows()], dtype=pl.Boolean))
    is_right = pl.struct(pl.all()).is_in(right.to_struct().implode())
    return cases.select(pl.when(pl.col("truth").is_not_null()).then(is_right).alias(level))[level]


def _continents_in(said: str) -> set[str]:
    """Find the continents in a name. "Southeast Asia" gives one, and "Europe or Asia" two."""
    words = f" {fold(said)}"
    return {name for name, aliases in _CONTINENTS.items() if any(f" {a}" in words for a in aliases)}


def _same_city(said: str, truth: str, country: str | None) -> bool:
    # A large run has far more pairs of names than names, and most pairs have nothing in common.
    related = not _city_keys(said, country).isdisjoint(_city_keys(truth, country))
    return said == truth or (related and same_city(said, truth, country))


@lru_cache(maxsize=200_000)
def _city_keys(name: str, country: str | None) -> frozenset[str | int]:
    """Return a name's words and gazetteer ids. Two names of one city share one of these."""
    cities = ((city.part_of or city).id for city in find_cities(name, country))
    return frozenset([*fold(name).split(), *cities])


def _region_key(name: str, country: str | None) -> set[str]:
    """Reduce a region's name to its own words. A US state's postal code is spelt out."""
    name = name.partition(",")[0].strip(" .")
    state = regions().get(f"US.{name.upper()}") if country == "US" else None
    words = set(fold(state[0] if state else name).split())
    return words - _KINDS_OF_REGION or words


def _street_key(name: str) -> list[str]:
    """Drop a street's house number, and spell out its usual abbreviations."""
    words = fold(name).split()
    numbered = words[-1:] if _NUMBERED_ROADS.intersection(words[-2:-1]) else []
    return [_STREET_WORDS.get(word, word) for word in words if not word.isdigit()] + numbered
