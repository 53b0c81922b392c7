"""Settles a hemisphere whose letter means west in one language and east in another."""

import re
from collections.abc import Sequence

from geotell.geo.gazetteer import countries_at, find_cities, find_country
from geotell.geo.point import Point, distance_km

_CITY_KM = 60
_MOST_NAMES = 40
_NAME = re.compile(r"\b[A-ZÀ-ÞĀ-Ž][\w'-]{2,30}+(?: (?:d[aeo] )?[A-ZÀ-Þ][\w'-]{1,30}+){0,2}")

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


def settled(readings: Sequence[Point], text: str, *, is_letter_o: bool) -> Point | None:
    """The one reading that fits the place that the reply names, or else its language."""
    names = list(dict.fromkeys(reversed(_NAME.findall(text))))[:_MOST_NAMES]
    # A sentence's first word has a capital too, as in "Es Madrid".
    names += [name.partition(" ")[2] for name in names if " " in name]
    cities = [city.position for name in names for city in find_cities(name)]
    near = [p for p in readings if any(distance_km(p, city) <= _CITY_KM for city in cities)]
    if len(near) == 1:
        return near[0]
    if is_letter_o and (is_west := _is_o_west(text.lower())) is not None:
        return next(point for point in readings if point.lon <= 0 or not is_west)
    return None if near else _in_named_country(readings, names)


def _is_o_west(text: str) -> bool | None:
    west, east = (len(set(words.findall(text))) for words in (_O_IS_WEST, _O_IS_EAST))
    return None if bool(west) == bool(east) else bool(west)


def _in_named_country(readings: Sequence[Point], names: Sequence[str]) -> Point | None:
    # Three capitals are more often a word than a country's code.
    named = {country.code for name in names if len(name) > 3 and (country := find_country(name))}
    codes = countries_at([p.lat for p in readings], [p.lon for p in readings]) if named else ()
    fitting = [point for point, code in zip(readings, codes, strict=False) if code in named]
    return fitting[0] if len(fitting) == 1 else None
