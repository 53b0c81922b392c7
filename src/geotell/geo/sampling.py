"""Random points round a place, and the boxes that map services search in."""

import random
from math import asin, atan2, cos, degrees, pi, radians, sin, sqrt

from geotell.geo.point import EARTH_RADIUS_KM, Point

Box = tuple[float, float, float, float]
"""West, south, east and north."""


def destination(start: Point, bearing: float, km: float) -> Point:
    """Where a great circle leads from `start`, setting out `bearing` degrees east of north."""
    lat, arc, course = radians(start.lat), km / EARTH_RADIUS_KM, radians(bearing)
    height = max(-1.0, min(1.0, sin(lat) * cos(arc) + cos(lat) * sin(arc) * cos(course)))
    turn = atan2(sin(course) * sin(arc), cos(lat) * cos(arc) - sin(lat) * sin(arc) * cos(course))
    return Point(degrees(asin(height)), (start.lon + degrees(turn) + 180) % 360 - 180)


def point_in_disc(centre: Point, radius_km: float, chance: random.Random) -> Point:
    """Uniform over the disc's area on the sphere."""
    half_arc = asin(sqrt(chance.random()) * sin(min(radius_km / EARTH_RADIUS_KM, pi) / 2))
    return destination(centre, 360 * chance.random(), 2 * half_arc * EARTH_RADIUS_KM)


def boxes_round(centre: Point, km: float) -> list[Box]:
    """The box that holds a small disc, or two where it crosses the antimeridian."""
    reach = degrees(km / EARTH_RADIUS_KM)
    south, north = max(-90.0, centre.lat - reach), min(90.0, centre.lat + reach)
    half_width = min(180.0, reach / cos(radians(max(abs(south), abs(north)))))
    west, east = centre.lon - half_width, centre.lon + half_width
    if west < -180:
        return [(west + 360, south, 180, north), (-180, south, east, north)]
    if east > 180:
        return [(west, south, 180, north), (-180, south, east - 360, north)]
    return [(west, south, east, north)]
