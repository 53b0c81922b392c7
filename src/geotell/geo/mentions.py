"""Finds place names in free text, such as a sign or a file name, with few false alarms."""

import re
from difflib import SequenceMatcher
from functools import cache
from importlib.resources import files

from geotell.geo.city_index import query
from geotell.geo.countries import countries
from geotell.geo.names import fold

_MOST_WORDS = 5
_FEWEST_LETTERS = 4
_LONGEST_UNSPACED_NAME = 6
# A short name is often a word, a brand or a misread sign, so it needs a larger city.
_POPULATION_FOR_FOUR_LETTERS = 250_000
_POPULATION_FOR_MAIN_NAME = 50_000
_POPULATION_FOR_OTHER_NAME = 400_000
_POPULATION_FOR_SHORT_OTHER_NAME = 1_200_000
_LIKENESS, _LIKENESS_FROM_ANOTHER_LETTER = 0.5, 0.75
_UNLIKE_BUT_IN_USE = frozenset(
    {"wien", "koln", "cologne", "saigon", "bombay", "madras", "calcutta", "peking", "pekin"}
    | {"rangoon", "mecca", "firenze", "kapstadt", "kaapstad", "krungthep", "helsingfors"}
)

_UNSPACED_SCRIPT = re.compile("[\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]+")
_WORD_JOINS = re.compile(r"(?<=[a-z])(?=[A-Z])|\d+")


def places_named_in(text: str) -> list[str]:
    """The cities and countries that the text names, each once, under their usual names.

    Small towns are passed over, and so are names that are also everyday words or personal names.
    """
    words = fold(_WORD_JOINS.sub(" ", _UNSPACED_SCRIPT.sub(" ", text))).split()
    found = _longest_matches(words, " ", _MOST_WORDS)
    for run in _UNSPACED_SCRIPT.findall(text):
        found += _longest_matches(list(fold(run)), "", _LONGEST_UNSPACED_NAME)
    return list(dict.fromkeys(found))


def _longest_matches(units: list[str], joiner: str, longest: int) -> list[str]:
    found = []
    start = 0
    while start < len(units):
        step = 1
        for length in range(min(longest, len(units) - start), 0, -1):
            if place := _place(joiner.join(units[start : start + length])):
                found.append(place)
                step = length
                break
        start += step
    return found


def _place(name: str) -> str | None:
    unspaced = bool(_UNSPACED_SCRIPT.match(name))
    if name in _everyday_words() or len(name) < (2 if unspaced else _FEWEST_LETTERS):
        return None
    if name in _country_names():
        return _country_names()[name]
    rows = query(
        "SELECT cities.name, population, is_main FROM names JOIN cities USING (rank) "
        "WHERE names.name = ? ORDER BY is_main DESC, rank",
        name,
    )
    for city, population, is_main in rows:
        if population >= _population_needed(name, is_main, unspaced) and (
            is_main or _is_in_use(name, city)
        ):
            return str(city)
    return None


def _is_in_use(other_name: str, city: str) -> bool:
    """The gazetteer also lists nicknames and names of long ago. Those are mostly brands and
    people today, as Kirin is for Jilin, so a name in Latin letters must resemble the city's own."""
    if not other_name.isascii() or other_name in _UNLIKE_BUT_IN_USE or " " in other_name:
        return True
    own = fold(city)
    likeness = max(SequenceMatcher(None, other_name, part).ratio() for part in (own, *own.split()))
    return likeness >= (_LIKENESS if other_name[0] == own[0] else _LIKENESS_FROM_ANOTHER_LETTER)


def _population_needed(name: str, is_main: bool, unspaced: bool) -> int:
    if is_main:
        return _POPULATION_FOR_MAIN_NAME if len(name) > 4 else _POPULATION_FOR_FOUR_LETTERS
    is_short = not unspaced and max(map(len, name.split())) <= 5
    return _POPULATION_FOR_SHORT_OTHER_NAME if is_short else _POPULATION_FOR_OTHER_NAME


@cache
def _country_names() -> dict[str, str]:
    return {
        fold(name): country.name
        for country in countries()
        for name in (*country.other_names, country.name)
    }


@cache
def _everyday_words() -> frozenset[str]:
    listed = files("geotell.geo").joinpath("data/everyday-words.txt").read_text("utf-8")
    return frozenset(word.replace("_", " ") for word in listed.split())
