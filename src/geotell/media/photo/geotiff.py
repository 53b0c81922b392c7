"""Reads where on the earth a GeoTIFF's pixels lie."""

from itertools import islice
from math import atan, degrees, sinh

from geotell.media.photo.exif import Directory

_TIE_POINTS, _TRANSFORMATION, _KEYS = 33922, 34264, 34735
_MODEL_TYPE, _PROJECTED_SYSTEM = 1024, 3072
_GEOGRAPHIC = 2
_WEB_MERCATOR, _WEB_MERCATOR_RADIUS = 3857, 6_378_137
_MOST_NUMBERS = 1024


def is_georeferenced(directory: Directory) -> bool:
    return _TIE_POINTS in directory.tags or _TRANSFORMATION in directory.tags


def tied_degrees(directory: Directory) -> tuple[float, float] | None:
    """The latitude and longitude of its first tie point. None for most projected systems."""
    tie, matrix = _numbers(directory, _TIE_POINTS), _numbers(directory, _TRANSFORMATION)
    if len(tie) < 6 and len(matrix) < 16:
        return None
    east, north = tie[3:5] if len(tie) >= 6 else (matrix[3], matrix[7])
    keys = _keys(directory)
    if keys.get(_PROJECTED_SYSTEM) == _WEB_MERCATOR and abs(north) < 4 * _WEB_MERCATOR_RADIUS:
        latitude = atan(sinh(north / _WEB_MERCATOR_RADIUS))
        return degrees(latitude), degrees(east / _WEB_MERCATOR_RADIUS)
    is_geographic = keys.get(_MODEL_TYPE, _GEOGRAPHIC) == _GEOGRAPHIC
    return (north, east) if is_geographic and _PROJECTED_SYSTEM not in keys else None


def system_of(directory: Directory) -> str:
    code = _keys(directory).get(_PROJECTED_SYSTEM)
    return f"EPSG:{code:.0f}" if code and code < 32767 else "a projected system"


def _keys(directory: Directory) -> dict[float, float]:
    """Each entry is a key, a place, a count and a value. Place 0 means the entry itself."""
    numbers = _numbers(directory, _KEYS)
    entries = zip(*[iter(numbers[4:])] * 4, strict=False)
    return {key: value for key, place, _, value in entries if place == 0}


def _numbers(directory: Directory, tag: int) -> list[float]:
    found = directory.tags.get(tag)
    return list(islice(found.numbers(), _MOST_NUMBERS)) if found else []
