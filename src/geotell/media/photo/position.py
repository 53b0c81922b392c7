"""Read the position that a camera or an editor stored in a photo."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from math import atan, degrees, isnan, nan, sinh
from pathlib import Path

from geotell.geo.point import Point
from geotell.media.photo.blocks import Block, Holds, blocks_of
from geotell.media.photo.formats import read_photo
from geotell.media.photo.tags import Directory, read_directories, read_properties

_TIE_POINTS, _TRANSFORMATION, _KEYS = 33922, 34264, 34735
_MODEL_TYPE, _PROJECTED_SYSTEM = 1024, 3072
_GEOGRAPHIC = 2
_WEB_MERCATOR, _WEB_MERCATOR_RADIUS = 3857, 6_378_137
_MOST_NUMBERS = 1024
_GPS_LATITUDE, _GPS_DESTINATION_LATITUDE = 2, 20
# DJI's drones spell it "Longtitude".
_XMP_AXIS = re.compile(r"(.*?)(?:(latitude)|longt?itude)(ref)?", re.IGNORECASE)
_NUMBER = re.compile(r"(\d+(?:\.\d+)?)(?:/(\d+))?")


@dataclass(frozen=True, slots=True)
class StoredPosition:
    point: Point
    where: str
    is_destination: bool = False


def read_position(source: Path | bytes) -> Point | None:
    """Read where a photo was taken, from EXIF or XMP. A camera's (0, 0) for no fix is None."""
    return position_among(blocks_of(read_photo(source)))


def position_among(blocks: Iterable[Block]) -> Point | None:
    for block in sorted(blocks, key=lambda block: block.holds is not Holds.EXIF):
        for stored in positions_in(block):
            if not stored.is_destination and not stored.point.is_placeholder:
                return stored.point
    return None


def positions_in(block: Block) -> Iterator[StoredPosition]:
    if block.holds is Holds.XMP:
        yield from _in_xmp(block)
    elif block.holds is Holds.EXIF:
        for directory in read_directories(block.data):
            if isinstance(point := georeference(directory), Point):
                yield StoredPosition(point, "GeoTIFF tie point")
            if directory.name != "GPS":
                continue
            if point := _in_gps(directory, _GPS_LATITUDE):
                yield StoredPosition(point, f"{block.where} GPS")
            if point := _in_gps(directory, _GPS_DESTINATION_LATITUDE):
                yield StoredPosition(point, f"{block.where} GPS destination", is_destination=True)


def georeference(directory: Directory) -> Point | str | None:
    """Return a GeoTIFF's first tie point or, if it cannot be converted, its system's name."""
    if not directory.tags.keys() & {_TIE_POINTS, _TRANSFORMATION}:
        return None
    tie, matrix = directory.numbers(_TIE_POINTS, 6), directory.numbers(_TRANSFORMATION, 16)
    east, north = tie[3:5] if len(tie) == 6 else matrix[3:8:4] if len(matrix) == 16 else (nan, nan)
    # An entry is a key, a location (0 for inline), a count and a value.
    entries = zip(*[iter(directory.numbers(_KEYS, _MOST_NUMBERS)[4:])] * 4, strict=False)
    keys = {key: value for key, place, _, value in entries if place == 0}
    point, code = None, keys.get(_PROJECTED_SYSTEM)
    if code == _WEB_MERCATOR and abs(north) < 4 * _WEB_MERCATOR_RADIUS:
        latitude = atan(sinh(north / _WEB_MERCATOR_RADIUS))
        point = point_or_none(degrees(latitude), degrees(east / _WEB_MERCATOR_RADIUS))
    elif code is None and keys.get(_MODEL_TYPE, _GEOGRAPHIC) == _GEOGRAPHIC:
        point = point_or_none(north, east)
    return point or (f"EPSG:{code:.0f}" if code and code < 32767 else "a projected system")


def stored_degrees(text: str) -> float:
    """Read XMP's `48,53.32N`, a decimal, or degrees, minutes and seconds. NaN if none is there."""
    numbers = _NUMBER.findall(text[:100])
    angle = _degrees(float(top) / (float(bottom or 1) or nan) for top, bottom in numbers)
    is_negative = re.search(r"^\s*[-−]|(?<![A-Z])(S|W|SOUTH|WEST)\b", text.upper())
    return -angle if is_negative else angle


def point_or_none(lat: float, lon: float) -> Point | None:
    try:
        return Point(lat, lon)
    except ValueError:
        return None


def _in_gps(gps: Directory, latitude: int) -> Point | None:
    axes = []
    for number in (latitude, latitude + 2):
        if number not in gps.tags:
            return None
        tag = gps.tags[number]
        degrees = stored_degrees(tag.text()) if tag.is_bytes else _degrees(tag.numbers())
        axes.append(_signed(degrees, gps.text(number - 1)))
    return point_or_none(*axes)


def _in_xmp(block: Block) -> Iterator[StoredPosition]:
    values: dict[str, dict[str, str]] = {}
    for name, value in read_properties(block.data):
        if axis := _XMP_AXIS.fullmatch(name[:100]):
            key = ("lat" if axis[2] else "lon") + (" side" if axis[3] else "")
            values.setdefault(axis[1], {}).setdefault(key, value)
    for prefix, found in values.items():
        lat, lon = (
            _signed(stored_degrees(found.get(key, "")), found.get(f"{key} side", ""))
            for key in ("lat", "lon")
        )
        if point := point_or_none(lat, lon):
            is_destination = "dest" in prefix.lower() or "target" in prefix.lower()
            yield StoredPosition(point, f"{block.where} {prefix.rstrip(':')}", is_destination)


def _degrees(parts: Iterable[float]) -> float:
    # Some cameras write 0/0 for the minutes or seconds that they do not use.
    whole, *rest = list(islice(parts, 3)) or [nan]
    fraction = sum(abs(part) / 60**place for place, part in enumerate(rest, 1) if not isnan(part))
    return float(whole - fraction if whole < 0 else whole + fraction)


def _signed(degrees: float, side: str) -> float:
    return -abs(degrees) if side.upper().startswith(("S", "W")) else degrees
