"""Reads where a photo was taken, as its owner types or pastes it. Nothing is looked up online."""

import re
from dataclasses import dataclass
from urllib.parse import unquote_plus

from geotell.audit.guesses import city_label
from geotell.audit.words import coordinates, position_in
from geotell.geo.coordinates import parse_point
from geotell.geo.gazetteer import City, find_cities
from geotell.geo.names import find_country
from geotell.geo.point import Point
from geotell.support.errors import InputError

_LONGEST_TEXT = 4000
_LINK = re.compile(r"://|^geo:|^[\w.-]+\.[a-z]{2,}/", re.IGNORECASE)
_LAT, _LON = (rf"(?P<{axis}>[-+]?\d+(?:\.\d+)?)" for axis in ("lat", "lon"))
# A pin comes before the middle of the view, which `position_in` reads.
_LINK_FORMS = tuple(
    map(
        re.compile,
        (
            rf".*!3d{_LAT}!4d{_LON}",  # Google. An earlier pair is of a place looked at before.
            rf"mlat={_LAT}&mlon={_LON}",  # OpenStreetMap
            rf"\bcp={_LAT}~{_LON}",  # Bing
            rf"(?:\bcoordinate=|/search/|/place/){_LAT}, *{_LON}",  # Apple, Google
            rf"\byandex\..*\b(?:ll|pt)={_LON},{_LAT}",
            rf"\bmapy\..*\bx={_LON}&y={_LAT}",
        ),
    )
)


@dataclass(frozen=True)
class TypedPosition:
    point: Point
    words: str
    """How it was understood, for the user to check."""


def read_typed_position(typed: str) -> TypedPosition:
    """Coordinates, a map's link or a town's name. Raises an InputError that says what to do."""
    text = typed.strip()[:_LONGEST_TEXT]
    try:
        if _LINK.search(text):
            point = _in_link(text)
        elif city := _town(text):
            return TypedPosition(city.position, f"the centre of {city_label(city)}")
        else:
            point = parse_point(text)
    except ValueError as error:
        raise InputError(f"The position cannot be read: {error}.") from error
    return TypedPosition(point, coordinates(point, "").detail)


def _in_link(link: str) -> Point:
    link = unquote_plus(link)
    if match := next(filter(None, (form.search(link) for form in _LINK_FORMS)), None):
        return Point(float(match["lat"]), float(match["lon"]))
    if point := position_in(link):
        return point
    raise ValueError(
        "this link holds no coordinates, and geotell opens no link. "
        "Open it yourself, and paste the long address that the browser then shows"
    )


def _town(text: str) -> City | None:
    """None for text that is meant as coordinates."""
    if any(character.isdigit() for character in text):
        return None
    town, _, last = (part.strip() for part in text.rpartition("," if "," in text else " "))
    found, country = find_cities(text), town and find_country(last)
    if country and "," in text:
        # A small town must not be taken for its namesake abroad. `CA` may be a state, though.
        state = "GA" if country.code == "GE" else last.upper()
        found = [city for city in found if city.country == country.code or city.region == state]
    elif country and not found:
        found = find_cities(town, last)
    if not found:
        raise ValueError(
            "geotell knows no such town. It knows those of about 15,000 people or more: "
            "type the nearest, or paste a map link"
        )
    return found[0]
