"""Reads a place as a person types or pastes it: coordinates, a map link or a town. All offline."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from urllib.parse import unquote

from geotell.geo.coordinates import parse_point
from geotell.geo.gazetteer import WEIGHT_OF_MAIN_NAME, City, find_cities, largest_cities
from geotell.geo.names import country_name, find_country, fold, regions
from geotell.geo.point import Point
from geotell.support.errors import InputError

_LONGEST_TEXT = 4000
_MOST_WORDS = 16
_MOST_CHOICES = 8
# London means the one in England, since no namesake has a tenth of its people.
_CLEAR_LEAD = 10
_UNLIKELY = 100
_LINK = re.compile(r"://|^geo:|^[\w.-]+\.[a-z]{2,}/", re.IGNORECASE)
_LAT, _LON = (rf"(?P<{axis}>-?\d{{1,3}}(?:\.\d+)?)" for axis in ("lat", "lon"))
# The first that matches is taken, so a pin comes before the middle of the view.
_LINK_FORMS = (
    rf".*!3d{_LAT}!4d{_LON}",  # Google. An earlier pair is of a place looked at before.
    rf"[?&]m?lat(?:itude)?={_LAT}&m?(?:lon|lng|longitude)={_LON}",
    rf"\bcp={_LAT}~{_LON}",  # Bing
    rf"\byandex\..*\bpt={_LON},{_LAT}",
    rf"\byandex\..*\bll={_LON},{_LAT}",
    rf"\bmapy\..*\bx={_LON}&y={_LAT}",
    rf"\bto=ll\.{_LAT},{_LON}",  # Waze
    rf"(?:\b(?:q|query|coordinate|destination|daddr)=(?:loc:)?|/search/|/place/){_LAT},[ +]*{_LON}",
    rf"(?:@|^geo:|\b(?:ll|latlng|center|viewpoint|map)=){_LAT},[ +]*{_LON}",
    rf"#(?:map=)?[\d.]+/{_LAT}/{_LON}",  # OpenStreetMap
)


@dataclass(frozen=True)
class TypedPlace:
    point: Point
    label: str
    """How it was understood. Typed again, it gives this place."""
    is_exact: bool
    """False for a town's centre, against which nothing finer than the city can be claimed."""


class AmbiguousPlace(InputError):
    """The text could mean any of `choices`, the likeliest first."""

    def __init__(self, message: str, choices: Sequence[TypedPlace] = ()) -> None:
        super().__init__(message)
        self.choices = choices


def read_place(typed: str) -> TypedPlace:
    """Read a typed place. An unclear one raises an `InputError`, such as `AmbiguousPlace`."""
    text = typed.strip()[:_LONGEST_TEXT]
    try:
        point = _point_in_link(unquote(text)) if _LINK.search(text) else parse_point(text)
    except ValueError as error:
        if _LINK.search(text) or not text or len(re.findall(r"\d+", text)) > 1:
            raise InputError(f"The position cannot be read: {error}.") from None
        return _find_town(text)
    return TypedPlace(point, f"{point.lat:.5f}, {point.lon:.5f}", is_exact=True)


def _point_in_link(link: str) -> Point:
    for form in _LINK_FORMS:
        match = re.search(form, link, re.IGNORECASE)
        if match and not (point := Point(float(match["lat"]), float(match["lon"]))).is_placeholder:
            return point
    raise ValueError(
        "this link holds no coordinates, and geotell opens no link. "
        "Open it yourself, and paste the long address that the browser then shows"
    )


def _find_town(text: str) -> TypedPlace:
    words = fold(re.sub(r"(?<=\b\w)\.(?=\w\b)", "", text)).split()[:_MOST_WORDS]
    # The longest name wins, and the words after it must name its region or country.
    for end in range(len(words), 0, -1):
        name, rest = " ".join(words[:end]), [word for word in words[end:] if not word.isdigit()]
        towns = [town for town in find_cities(name) if _lies_in(town, rest)]
        areas = [area for area in _areas_named(name) if area and _lies_in(area[0], rest)]
        if towns or areas:
            return _choose_town(text, name, towns, areas)
    head = fold(text.partition(",")[0])
    if namesakes := [town for town in find_cities(text) if fold(town.name) == head]:
        raise _ambiguous(f"geotell knows no such town as '{text}'", namesakes)
    raise InputError(
        "geotell knows no such town. It knows those of about 15,000 people or more: "
        "type the nearest, or paste coordinates or a map link."
    )


def _lies_in(town: City, words: Sequence[str]) -> bool:
    return not words or any(
        town.lies_in(" ".join(words[:end])) and _lies_in(town, words[end:])
        for end in range(1, len(words) + 1)
    )


def _areas_named(name: str) -> list[list[City]]:
    """List the largest towns of each country or region of this name."""
    codes = [code.split(".") for known, code in _region_names() if known == name]
    codes += [[country.code]] if len(name) > 2 and (country := find_country(name)) else []
    return [largest_cities(*code) for code in codes]


@cache
def _region_names() -> list[tuple[str, str]]:
    """List regions' names and codes, without abbreviations, which alone could mean anything."""
    return [(fold(n), code) for code, names in regions().items() for n in names if not n.isupper()]


def _choose_town(text: str, name: str, towns: list[City], areas: list[list[City]]) -> TypedPlace:
    def weight(place: City | list[City]) -> int:
        if isinstance(place, list):
            return WEIGHT_OF_MAIN_NAME * sum(town.population for town in place)
        return place.population * (WEIGHT_OF_MAIN_NAME if fold(place.name) == name else 1)

    if spelt_out := [town for town in towns if fold(_centre(town).label) == fold(text)]:
        return _centre(spelt_out[0])
    towns = [town for town in towns if town.part_of not in towns]
    # A region that is named after its main town means that town.
    places: list[City | list[City]] = [*towns, *(area for area in areas if area[0] not in towns)]
    first, *others = places = sorted(places, key=weight, reverse=True)
    if isinstance(first, City) and all(weight(first) > _CLEAR_LEAD * weight(o) for o in others):
        return _centre(first)
    most = _MOST_CHOICES // 2 if others else _MOST_CHOICES
    places = [place for place in places if weight(place) * _UNLIKELY > weight(first)]
    choices = [town for p in places for town in (p[:most] if isinstance(p, list) else [p])]
    cause = "could be several towns" if isinstance(first, City) else "is a region or a country"
    raise _ambiguous(f"'{text}' {cause}", choices)


def _ambiguous(cause: str, towns: Sequence[City]) -> AmbiguousPlace:
    choices = list(dict.fromkeys(map(_centre, towns)))[:_MOST_CHOICES]
    listed = "; ".join(choice.label for choice in choices)
    return AmbiguousPlace(f"{cause}. Choose a town, or give coordinates: {listed}.", choices)


def _centre(town: City) -> TypedPlace:
    region = [name for name in town.region_names[:1] if name != town.name]
    label = ", ".join([town.name, *region, country_name(town.country)])
    return TypedPlace(town.position, label, is_exact=False)
