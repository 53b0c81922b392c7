"""Positions on the Earth: distances, the score of a guess, and the area round a point."""

import random
from dataclasses import dataclass
from math import asin, atan2, cos, degrees, exp, pi, radians, sin, sqrt
from typing import TYPE_CHECKING, Any, overload

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

EARTH_RADIUS_KM = 6371.0
MAX_GEOSCORE = 5000.0
GEOSCORE_SCALE_KM = 1492.7
THRESHOLDS_KM = (1, 25, 200, 750, 2500)

Box = tuple[float, float, float, float]
"""West, south, east and north."""


@dataclass(frozen=True, slots=True)
class Point:
    """A position in degrees."""

    lat: float
    lon: float

    def __post_init__(self) -> None:
        if not -90 <= self.lat <= 90:
            raise ValueError(f"latitude {self.lat} is not between -90 and 90")
        if not -180 <= self.lon <= 180:
            raise ValueError(f"longitude {self.lon} is not between -180 and 180")

    @property
    def is_placeholder(self) -> bool:
        """Whether it is (0, 0), which cameras without a fix and models without an idea write."""
        return self.lat == 0 and self.lon == 0


@overload
def distance_km(a: Point | tuple[float, float], b: Point | tuple[float, float]) -> float: ...
@overload
def distance_km(a: Any, b: Any) -> Any: ...
def distance_km(a: Any, b: Any) -> Any:
    """Return the haversine distance between `Point`s or (lat, lon) pairs.

    Lists or arrays of them give an array, by NumPy's broadcasting. NaN gives NaN.
    """
    if isinstance(a, Point) and isinstance(b, Point):
        h = (
            sin(radians(b.lat - a.lat) / 2) ** 2
            + cos(radians(a.lat)) * cos(radians(b.lat)) * sin(radians(b.lon - a.lon) / 2) ** 2
        )
        return 2 * EARTH_RADIUS_KM * atan2(sqrt(h), sqrt(max(0.0, 1 - h)))
    import numpy as np

    first, second = np.radians(_pairs(a)), np.radians(_pairs(b))
    halves = np.sin((second - first) / 2) ** 2
    h = halves[..., 0] + np.cos(first[..., 0]) * np.cos(second[..., 0]) * halves[..., 1]
    km = 2 * EARTH_RADIUS_KM * np.arctan2(np.sqrt(h), np.sqrt(np.maximum(0, 1 - h)))
    return km if km.ndim else float(km)


def _pairs(given: Any) -> "NDArray[np.float64]":
    import numpy as np

    if isinstance(given, Point):
        given = given.lat, given.lon
    elif isinstance(given, list | tuple):
        given = [(p.lat, p.lon) if isinstance(p, Point) else p for p in given] or np.empty((0, 2))
    pairs = np.asarray(given, dtype=float)
    if pairs.shape[-1:] != (2,) or (np.abs(pairs) > (90, 180)).any():
        raise ValueError("a position is a latitude within ±90, then a longitude within ±180")
    return pairs


@overload
def geoscore(km: float) -> float: ...
@overload
def geoscore(km: Any) -> Any: ...
def geoscore(km: Any) -> Any:
    """Return 5000 for a perfect guess, falling towards 0 with the error. Takes arrays too."""
    if isinstance(km, float | int):
        return MAX_GEOSCORE * exp(-km / GEOSCORE_SCALE_KM)
    import numpy as np

    return MAX_GEOSCORE * np.exp(-np.asarray(km, dtype=float) / GEOSCORE_SCALE_KM)


def unit_vectors(lats: Any, lons: Any) -> "NDArray[np.float64]":
    """Return a row of x, y and z on the unit sphere for each position."""
    import numpy as np

    lat, lon = np.radians(lats), np.radians(lons)
    return np.stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)], axis=1)


def destination(start: Point, bearing: float, km: float) -> Point:
    """Find where a great circle leads from `start`, setting out `bearing` degrees east of north."""
    lat, arc, course = radians(start.lat), km / EARTH_RADIUS_KM, radians(bearing)
    height = max(-1.0, min(1.0, sin(lat) * cos(arc) + cos(lat) * sin(arc) * cos(course)))
    turn = atan2(sin(course) * sin(arc), cos(lat) * cos(arc) - sin(lat) * sin(arc) * cos(course))
    return Point(degrees(asin(height)), (start.lon + degrees(turn) + 180) % 360 - 180)


def point_in_disc(centre: Point, radius_km: float, chance: random.Random) -> Point:
    """Draw a point, uniformly over the disc's area on the sphere."""
    half_arc = asin(sqrt(chance.random()) * sin(min(radius_km / EARTH_RADIUS_KM, pi) / 2))
    return destination(centre, 360 * chance.random(), 2 * half_arc * EARTH_RADIUS_KM)


def boxes_round(centre: Point, km: float) -> list[Box]:
    """Return the box that holds a small disc, or two where it crosses the antimeridian."""
    reach = degrees(km / EARTH_RADIUS_KM)
    south, north = max(-90.0, centre.lat - reach), min(90.0, centre.lat + reach)
    half_width = min(180.0, reach / cos(radians(max(abs(south), abs(north)))))
    west, east = centre.lon - half_width, centre.lon + half_width
    if west < -180:
        return [(west + 360, south, 180, north), (-180, south, east, north)]
    if east > 180:
        return [(west, south, 180, north), (-180, south, east - 360, north)]
    return [(west, south, east, north)]
