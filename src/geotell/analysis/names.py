"""Whether a reply named the right continent, country, region, city and street."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache

import polars as pl

from geotell.analysis.accuracy import Rate, rate_of
from geotell.analysis.places import country_code, us_state_names
from geotell.geo.gazetteer import find_cities, same_city
from geotell.geo.names import fold

LEVELS = ("continent", "country", "region", "city", "street")

_Same = Callable[[str, str, str | None], bool]
"""Given what was said, the truth, and the true country."""

_SAME_PLACE_KM = 100
_CONTINENTS = {
    "africa": "Africa",
    "antarctic": "Antarctica",
    "asia": "Asia",
    "middle east": "Asia",
    "europe": "Europe",
    "north america": "North America",
    "central america": "North America",
    "caribbean": "North America",
    "oceania": "Oceania",
    "australia": "Oceania",
    "australasia": "Oceania",
    "south america": "South America",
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


@dataclass(frozen=True)
class Names:
    """A level is scored where the dataset gives its truth and the setup ever names it."""

    right: Mapping[str, Rate]
    first_wrong: Mapping[str, int]
    """How many attempts first went wrong at each level, from the coarsest down."""


def score_names(attempts: pl.DataFrame) -> Names:
    """Needs each level's column and its `truth_` twin. Naming nothing is wrong."""
    judges: dict[str, _Same] = {
        "continent": lambda said, truth, _: _same_continent(said, truth),
        "country": lambda said, truth, _: country_code(said) == truth,
        "region": lambda said, truth, code: _region_key(said, code) == _region_key(truth, code),
        "city": _same_city,
        "street": lambda said, truth, _: _street_key(said) == _street_key(truth),
    }
    levels = [
        each for each in LEVELS if attempts[each].count() and attempts[f"truth_{each}"].count()
    ]
    if not levels:
        return Names({}, {})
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
    first_wrong = verdicts.select(
        pl.coalesce(pl.when(~pl.col(level)).then(pl.lit(level)) for level in levels)
    ).to_series()
    return Names(
        right={level: rate for level in levels if (rate := rate_of(verdicts, pl.col(level)))},
        first_wrong={level: int((first_wrong == level).sum()) for level in levels},
    )


def _judge(attempts: pl.DataFrame, level: str, same: _Same, elsewhere: pl.Series) -> pl.Series:
    cases = attempts.select(
        said=pl.when(~elsewhere).then(level), truth=f"truth_{level}", country="truth_country"
    )
    distinct = cases.unique().drop_nulls(["said", "truth"])
    right = pl.Series("right", [same(*case) for case in distinct.iter_rows()], dtype=pl.Boolean)
    judged = cases.join(
        distinct.with_columns(right),
        on=cases.columns,
        how="left",
        nulls_equal=True,
        maintain_order="left",
    )
    verdict = pl.when(pl.col("truth").is_not_null()).then(pl.col("right").fill_null(False))
    return judged.select(verdict.alias(level)).to_series()


def _same_continent(said: str, truth: str) -> bool:
    """Southeast Asia is Asia. "Europe or Asia" hedges, and is neither."""
    words = fold(said)
    return {name for alias, name in _CONTINENTS.items() if f" {alias}" in f" {words}"} == {truth}


def _same_city(said: str, truth: str, country: str | None) -> bool:
    """A large run has far more pairs of names than names, and most pairs have nothing in common."""
    if said == truth:
        return True
    related = not _marks(said, country).isdisjoint(_marks(truth, country))
    return related and same_city(said, truth, country)


@lru_cache(maxsize=200_000)
def _marks(name: str, country: str | None) -> frozenset[str | int]:
    """Two names of one city share a word, or a city of the gazetteer."""
    cities = ((city.part_of or city).id for city in find_cities(name, country))
    return frozenset([*fold(name).split(), *cities])


def _region_key(name: str, country: str | None) -> set[str]:
    bare = fold(name.partition(",")[0])
    words = set((us_state_names().get(bare, bare) if country == "US" else bare).split())
    return words - _KINDS_OF_REGION or words


def _street_key(name: str) -> list[str]:
    """The street without a house number, and with its usual abbreviations spelt out."""
    words = fold(name).split()
    numbered = words[-1:] if _NUMBERED_ROADS.intersection(words[-2:-1]) else []
    return [_STREET_WORDS.get(word, word) for word in words if not word.isdigit()] + numbered
