"""Finds the place names, radius and confidence in a reply, and checks points against the names."""

import re
from collections.abc import Iterator, Sequence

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
# Surrogates stay escaped, since half a pair cannot be stored.
_ESCAPE = re.compile(r"\\u(?![dD][89a-fA-F])([0-9a-fA-F]{4})")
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

_CITY_KM = 60
_MOST_NAMES = 40
_ANY_NAME = re.compile(r"\b[A-ZÀ-ÞĀ-Ž][\w'-]{2,30}+(?: (?:d[aeo] )?[A-ZÀ-Þ][\w'-]{1,30}+){0,2}")

# Words that the other family of languages, and English, do not use.
_O_IS_WEST = re.compile(
    r"\b(?:coordenadas|coordonnées|latitud|longitud|latitudine|longitudine|oeste|ouest|ovest"
    r"|ubicación|localização|ciudad|cidade|città|está|imagen|imagem|immagine|probablemente"
    r"|provavelmente|probabilmente|probablement|aproximadamente|environ|tomada|tirada|prise"
    r"|scattata|trouve|encuentra|c'est|è|é|una|uma|une|dans|pays|país|paese)\b"
)
_O_IS_EAST = re.compile(
    r"\b(?:koordinaten|coördinaten|breite(?:ngrad)?|länge(?:ngrad)?|lengtegraad|ost|oost|stadt"
    r"|standort|bild|wahrscheinlich|vermutlich|waarschijnlijk|ungefähr|ongeveer|etwa|liegt|ligt"
    r"|wurde|aufgenommen|genomen|ist|und|sich|eine[mnr]?|het|een)\b"
)


def names_in(text: str) -> dict[str, str]:
    """Return the last name at each level, from JSON fields or else `City: Lyon` lines."""
    fields = _JSON_FIELD.findall(text) or _PROSE_FIELD.findall(text)
    names = {_LEVELS[key.lower()]: "".join(value).strip(" ,*\t\r\\}") for key, *value in fields}
    return {
        level: _ESCAPE.sub(lambda found: chr(int(found[1], 16)), name)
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
    """Look up the reply's city field in the gazetteer, or else its last guess in prose."""
    if "city" in names:
        name = ", ".join(names[level] for level in ("city", "region") if level in names)
        return next(iter(find_cities(name, names.get("country"))), None)
    prose = text[-_PROSE_SEARCHED:].replace("*", "").strip()
    lone = (name for name in _GUESSED_CITY.findall(prose) if not _is_only_a_country(name))
    found = list(_cities_with_countries(prose)) or [c for name in lone for c in _lone_city(name)]
    return found[-1] if found else None


def is_elsewhere(point: Point, names: dict[str, str], answer: str) -> bool:
    """Tell whether the answer is a known city or country, and the point is not in it."""
    name = names.get("city") or names.get("country") or answer.rstrip(".")
    if name.islower() or name.count(" ") >= _MOST_WORDS_IN_A_NAME:
        return False
    if _is_near(point, name.split(","), _SAME_CITY_KM):
        return False
    if country := find_country(name):
        return countries_at([point.lat], [point.lon]) != [country.code]
    # A village that the gazetteer lacks may share a town's name, so a country must agree.
    return bool(find_cities(name, names.get("country")))


def choose_reading(readings: Sequence[Point], text: str, *, is_letter_o: bool) -> Point | None:
    """Resolve unclear hemispheres by a city that the reply names, its language or a country."""
    names = list(dict.fromkeys(reversed(_ANY_NAME.findall(text))))[:_MOST_NAMES]
    # A sentence's first word has a capital too, as in "Es Madrid".
    names += [name.partition(" ")[2] for name in names if " " in name]
    fitting = [point for point in readings if _is_near(point, names, _CITY_KM)]
    west, east = (bool(words.search(text.lower())) for words in (_O_IS_WEST, _O_IS_EAST))
    if len(fitting) != 1 and is_letter_o and west != east:
        return next(point for point in readings if point.lon <= 0 or east)
    # Three capitals are more often a word than a country's code.
    named = {country.code for name in names if len(name) > 3 and (country := find_country(name))}
    if named and not fitting:
        fitting = [p for p in readings if countries_at([p.lat], [p.lon])[0] in named]
    return fitting[0] if len(fitting) == 1 else None


def _is_near(point: Point, names: Sequence[str], km: float) -> bool:
    return any(distance_km(point, city.position) <= km for n in names for city in find_cities(n))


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


def _lone_city(name: str) -> list[City]:
    large = (c for c in find_cities(name)[:1] if c.population >= _LEAST_PEOPLE_FOR_A_LONE_NAME)
    return [city for city in large if name.startswith(city.name[:4])]


def _is_only_a_country(name: str) -> bool:
    country = find_country(name)
    return country is not None and not any(city.name == name for city in find_cities(name, name))
