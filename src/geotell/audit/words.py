"""Find positions and place names in free text: a caption, a comment, a file name or a sign."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

from geotell.audit.findings import Finding, Kind, quoted
from geotell.audit.guesses import city_label
from geotell.geo.coordinates import parse_latitude, parse_longitude, parse_point
from geotell.geo.gazetteer import nearest_city, places_named_in
from geotell.geo.point import Point, distance_km
from geotell.masking.regions import Region
from geotell.media.photo.position import point_or_none, stored_degrees

_LONGEST_PROSE = 20_000
_MOST_PLACES = 8
_NEAR_KM = 50
NOT_READ = {
    Kind.TEXT: "may be text, which geotell cannot read",
    Kind.CODE: "a damaged code, which another scanner may still read",
}

_PARTS = r"""\d{1,3}(?:(?:[.,°º:'′’"″ ]{1,3}|\ deg\ )\d{1,12}){1,4}[°º'′’"″” ]{0,3}"""
_VALUE = rf"(?:{_PARTS}(?-i:[NSEW])|[-−+]?\d{{1,3}}(?:\.\d+|,\d{{3,}}))"
# In C2PA's CBOR, the byte that gives a value's length reads as a letter.
_LATITUDE, _LONGITUDE = (
    re.compile(
        rf"(?:(?<![a-z])(?:{short})|(?:{long})[a-x]?)[^\w\n−-]{{0,6}}({_VALUE})", re.IGNORECASE
    )
    for short, long in (("lat|gps_?lat", "latitude"), ("lon|lng|long|gps_?lon", "longt?itude"))
)
_DECIMAL = r"[-−+]?\d{1,3}\.\d"
_MARKED_PAIRS = (
    re.compile(r"geo:([-+]?\d[\d.]*),([-+]?\d[\d.]*)", re.IGNORECASE),
    re.compile(rf"(?:@|\b(?:q|ll|query|center|destination)=)({_DECIMAL}+)(?:,|%2C) ?({_DECIMAL}+)"),
    re.compile(rf"#map=\d+/({_DECIMAL}+)/({_DECIMAL}+)"),
    re.compile(r"(?<![\d.])([-+]\d\d\.\d{2,})([-+]\d{1,3}\.\d{2,})"),  # ISO 6709, as in videos.
    re.compile(rf"(?<![\d.])({_PARTS}[NS])[,;/_ ]{{0,3}}({_PARTS}[EW])(?![a-z])"),
    re.compile(rf"(?<![A-Za-z])([NS]):? ?({_PARTS})[,;/_ ]{{0,3}}([EW]):? ?({_PARTS})"),
    re.compile(rf"(?<![A-Za-z])([EW]):? ?({_PARTS})[,;/_ ]{{0,3}}([NS]):? ?({_PARTS})"),
)
_BARE_PAIR = re.compile(rf"(?<![\d.])({_DECIMAL}{{3,}})[,;_ ]{{1,3}}({_DECIMAL}{{3,}})")


def position_in(text: str, *, is_prose: bool = True) -> Point | None:
    """Find a position. Outside prose, two bare decimals are too common to count as one."""
    return next((point for point in _positions(text, is_prose) if not point.is_placeholder), None)


def position_findings(text: str, where: str) -> list[Finding]:
    """Report a position in text that a program wrote."""
    point = position_in(text, is_prose=False)
    return [coordinates(point, where)] if point else []


def findings_in_words(text: str, where: str, region: Region | None = None) -> Iterator[Finding]:
    if point := position_in(text):
        yield coordinates(point, where, region)
    if places := places_named_in(text[:_LONGEST_PROSE]):
        yield Finding(Kind.PLACE_NAME, where, ", ".join(places[:_MOST_PLACES]), region=region)


def picture_findings(regions: Iterable[Region]) -> Iterator[Finding]:
    for region in regions:
        if region.kind in (Kind.TEXT, Kind.CODE):
            detail = quoted(region.text) if region.text else NOT_READ[Kind(region.kind)]
            yield Finding(Kind(region.kind), "picture", detail, region=region)
            yield from findings_in_words(region.text or "", "picture", region)


def coordinates(point: Point, where: str, region: Region | None = None) -> Finding:
    if point.is_placeholder:
        detail = "0, 0, which is what a camera writes when it has no position"
        return Finding(Kind.COORDINATES, where, detail, point, ranks_as=Kind.METADATA)
    city = nearest_city(point)
    km = distance_km(point, city.position)
    nearness = "in or near" if km <= _NEAR_KM else f"{km:,.0f} km from"
    detail = f"{point.lat:.5f}, {point.lon:.5f}, {nearness} {city_label(city)}"
    return Finding(Kind.COORDINATES, where, detail, point, region)


def _positions(text: str, is_prose: bool) -> Iterator[Point]:
    for lat, lon in zip(_LATITUDE.findall(text), _LONGITUDE.findall(text), strict=False):
        if point := point_or_none(_angle(lat, parse_latitude), _angle(lon, parse_longitude)):
            yield point
    for pattern in (*_MARKED_PAIRS, _BARE_PAIR) if is_prose else _MARKED_PAIRS:
        for parts in pattern.findall(text):
            half = len(parts) // 2
            with suppress(ValueError):
                yield parse_point(f"{''.join(parts[:half])}; {''.join(parts[half:])}")


def _angle(text: str, parse: Callable[[str], float]) -> float:
    try:
        return parse(text)
    except ValueError:
        return stored_degrees(text)
