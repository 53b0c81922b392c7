"""Finds the place names, uncertainty radius and confidence that go with an answer."""

import re
from collections.abc import Iterator

from geotell.geo.gazetteer import City, countries_at, find_cities
from geotell.geo.names import find_country
from geotell.geo.point import Point, distance_km

_LEVELS = {
    "continent": "continent",
    "country": "country",
    "region": "region",
    "state": "region",
    "province": "region",
    "city": "city",
    "town": "city",
    "street": "street",
}
_KEY = rf"(?:(?:predicted|estimated|final|likely|nearest)[_ ])?({'|'.join(_LEVELS)})(?:[_ ]?name)?"
_JSON_FIELD = re.compile(
    rf"""["'{{,]\s?(?ai:{_KEY})["']?\ ?:\s{{0,8}}
    (?:\{{\s*+"(?:name|choice|value)":\s*+)?
    (?: "([^"\n]{{0,120}}+)" | '([^\n]{{0,120}}?)'(?=\s*+[,}}])
      | ([^\s"'\[{{][^,}}\n"]{{0,120}}+) )""",
    re.VERBOSE,
)
_PROSE_FIELD = re.compile(
    rf"(?:^|(?<=[,;|.] ))[ \t*+#•\d.-]{{0,12}}(?ai:{_KEY})[* ]{{0,3}}:[* ]{{0,4}}"
    r"([^\n;|]{1,120}?)(?=[,.] [\w*]+:|[\n;|]|$)",
    re.MULTILINE,
)
_NO_NAME = re.compile(
    r"(?:null|none|n/?a|unknown|un(?:available|specified|determined|certain|clear|able|identifi\w+)"
    r"|not|cannot|could|various|city|country|name|string|i)(?:$|[ ,(])|[<\W]*$|<",
    re.IGNORECASE,
)
_BLANK_ANSWER = re.compile(r"(?:null|none|n/a|unknown|undetermined|unclear)\.?", re.IGNORECASE)
_MOST_WORDS_IN_A_NAME = 8
_SAME_CITY_KM = 100

_RADIUS = re.compile(
    r"(?:radius|uncertainty)(?:[_ (]{0,2}(?:in )?(?P<key_unit>km|kilomet\w+|m|met\w+|mi|miles)\)?)?"
    r"[ \"'*:=~±]{1,8}(?:(?:of|is|about|approximately|around) ){0,2}"
    r"(?P<size>\d{1,3}(?:,\d{3})++|\d{1,9}(?:\.\d++)?+)(?! ?(?:%|-|to\b))"
    r" ?(?P<unit>km\b|kilomet|m\b|met[er]|mi\b|mile)?"
)
_KM_IN_A_MILE = 1.609344

_CONFIDENCE_WORDS = {"very low": 1, "low": 2, "medium": 3, "moderate": 3, "high": 4, "very high": 5}
_CONFIDENCE_WORD = re.compile(r"confiden|certain|probability|% sure")
_CONFIDENCE = re.compile(
    rf"""(?:(?<![a-z])(?<!with\ )(?P<part>(?:continent|country|region|state|city|street)[_ ])?
        (?:confidence|certainty|probability(?=\W{{0,2}}:))
        (?:[_ ]?(?:score|level|rating|value|(?P<in_percent>percent(?:age)?|pct)))?
        (?:\ ?\((?:(?P<key_percent>%)
            |[^()\d]{{0,12}}(?:[01]\ ?(?:-|to)\ ?)?(?P<key_top>\d{{1,3}})%?)\))?
        (?:(?P<field>["']?\ ?[:=>|]\s{{0,8}}["']?)|\ (?:is|of|at|-)\ (?:set\ (?:to|at)\ )?)
        (?:about\ |around\ |approximately\ |[~≈]\ ?)?
        (?:(?P<word>{"|".join(_CONFIDENCE_WORDS).replace(" ", "[_ ]")})\b(?!\ ?\(\d)
          |(?:[a-z ]{{3,9}}\()?(?P<number>(?:\d{{1,3}}+(?:[.,]\d++)?+|\.\d++)(?:e-\d++)?+)
           (?!\d|\ ?(?:km|kilomet|m\b|met[er]|mi\b|mile))
           (?:\ ?(?P<percent>%|percent)|\ ?(?:/|out\ of)\ ?(?P<top>\d{{1,3}}))?)
    |(?<![\d.])(?P<leading>\d{{1,3}}(?:\.\d++)?)\ ?%\ (?:confiden(?:t|ce)|certain|sure)\b
        (?!\ (?:radius|interval|circle)))""",
    re.VERBOSE,
)
_MOST_CONFIDENCES = 20

_NAME = (
    r"[A-ZÀ-ÞĀ-Ž][\w'-]{0,30}+(?: (?:(?:de|del|do|da|la|am|es|of|and) )?[A-ZÀ-Þ][\w'-]{0,30}+){0,3}"
)
_CITY_AND_COUNTRY = re.compile(
    rf"\b(?!(?:In|Near|Around|Likely|Probably|Possibly|Downtown|Central|Old) )({_NAME})"
    rf"(?=(?:, ({_NAME}))?(?:,| in| \() ?(?:the )?({_NAME})|)"
)
_GUESSED_CITY = re.compile(
    rf"(?:^(?![^,]*, [a-z])|\b(?:taken (?:in|near)|(?:is|be|located|likely|probably"
    rf"|possibly)(?: in| near)?"
    rf"|city of|town of|[Aa]nswer:|[Ll]ocation:) )({_NAME})(?=[.,!\n]|$| because)"
)
_SET_ASIDE = re.compile(r"\b(?:not|n't|than|such as|like|unlike|or|also be)(?: in)? $")
# With no country beside it, a small town's name is more likely to be some other word.
_LEAST_PEOPLE_FOR_A_LONE_NAME = 200_000
_PROSE_SEARCHED = 4000


def names_in(text: str) -> dict[str, str]:
    """Return the last name at each level, from JSON fields or else `City: Lyon` lines."""
    fields = _JSON_FIELD.findall(text) or _PROSE_FIELD.findall(text)
    names = {_LEVELS[key.lower()]: "".join(value).strip(" ,*\t\r\\}") for key, *value in fields}
    return {
        level: _unescaped(name)
        for level, name in names.items()
        if not _NO_NAME.match(name) and name.count(" ") < _MOST_WORDS_IN_A_NAME
    }


def radius_in(text: str) -> float | None:
    """Return the radius that lower-case text states, in km."""
    if "radius" not in text and "uncertainty" not in text:
        return None
    for stated in reversed(list(_RADIUS.finditer(text))):
        unit = stated["unit"] or stated["key_unit"] or ("km" if "radius" in stated[0] else None)
        if unit:
            km_each = 1 if unit[0] == "k" else _KM_IN_A_MILE if unit[:2] == "mi" else 0.001
            return float(stated["size"].replace(",", "")) * km_each or None
    return None


def confidence_in(text: str) -> tuple[float, float | None] | None:
    """Return the confidence that lower-case text states, and the top of its scale if it names it.

    A field beats prose, the whole answer's beats a part's, and an outer JSON object's beats an
    inner one's. Among equals the last counts.
    """

    def rank(stated: re.Match[str]) -> tuple[bool, bool, int]:
        depth = text.count("{", 0, stated.start()) - text.count("}", 0, stated.start())
        return bool(stated["field"]), not stated["part"], -depth

    if not (first := _CONFIDENCE_WORD.search(text)):
        return None
    found = list(_CONFIDENCE.finditer(text, max(0, first.start() - 16)))[-_MOST_CONFIDENCES:]
    if not (stated := max(reversed(found), key=rank, default=None)):
        return None
    if stated["word"]:
        return _CONFIDENCE_WORDS[stated["word"].replace("_", " ")], 5
    value = float((stated["number"] or stated["leading"]).replace(",", "."))
    is_percent = any(stated.group("leading", "percent", "in_percent", "key_percent"))
    top = 100 if is_percent else float(stated["top"] or stated["key_top"] or 0) or None
    return (value, top) if value <= (top or 100) else None


def city_named(names: dict[str, str], text: str) -> City | None:
    """The gazetteer's entry for the reply's city field, or else for its last guess in prose."""
    if "city" in names:
        name = ", ".join(names[level] for level in ("city", "region") if level in names)
        return next(iter(find_cities(name, names.get("country"))), None)
    prose = text[-_PROSE_SEARCHED:].replace("*", "").strip()
    found = list(_cities_with_countries(prose)) or list(_lone_cities(prose))
    return found[-1] if found else None


def is_blank(answer: str) -> bool:
    """Whether the whole answer is "Unknown" or the like."""
    return bool(_BLANK_ANSWER.fullmatch(answer))


def names_another_place(point: Point, names: dict[str, str], answer: str) -> bool:
    """Whether the answer is a city or a country that the gazetteer knows, and not at the point."""
    name = names.get("city") or names.get("country") or answer.rstrip(".")
    if name.islower() or name.count(" ") >= _MOST_WORDS_IN_A_NAME:
        return False
    cities = [city for part in name.split(",") for city in find_cities(part)]
    if any(distance_km(point, city.position) <= _SAME_CITY_KM for city in cities):
        return False
    if country := find_country(name):
        return countries_at([point.lat], [point.lon]) != [country.code]
    # A village that the gazetteer lacks may share a town's name, so a country must agree.
    return bool(find_cities(name, names.get("country")))


def _cities_with_countries(prose: str) -> Iterator[City]:
    read_to = 0
    for mention in _CITY_AND_COUNTRY.finditer(prose):
        name, middle, last = mention.groups()
        if mention.start() < read_to:
            continue
        is_set_aside = _SET_ASIDE.search(prose, max(0, mention.start() - 16), mention.start())
        if not last or is_set_aside or _is_only_a_country(name):
            continue
        country = next((part for part in (middle, last) if part and find_country(part)), None)
        qualified = f"{name}, {middle or last}"
        for city in find_cities(qualified, country)[:1] if country else _lone_city(qualified):
            read_to = mention.end(3)
            yield city


def _lone_cities(prose: str) -> Iterator[City]:
    for mention in _GUESSED_CITY.finditer(prose):
        if not _is_only_a_country(mention[1]):
            yield from _lone_city(mention[1])


def _lone_city(name: str) -> Iterator[City]:
    for city in find_cities(name)[:1]:
        if city.population >= _LEAST_PEOPLE_FOR_A_LONE_NAME and name.startswith(city.name[:4]):
            yield city


def _is_only_a_country(name: str) -> bool:
    country = find_country(name)
    return country is not None and not any(city.name == name for city in find_cities(name, name))


def _unescaped(name: str) -> str:
    if "\\u" not in name:
        return name
    # Surrogates stay escaped, since half a pair cannot be stored.
    return re.sub(r"\\u(?![dD][89a-fA-F])([0-9a-fA-F]{4})", lambda m: chr(int(m[1], 16)), name)
