"""Polygons as arrays of x and y for OpenCV, and as shapely's for arithmetic."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from shapely import MultiPoint, Polygon, get_coordinates

Corners = NDArray[np.float32]


def hull(points: ArrayLike) -> Polygon:
    return MultiPoint(np.reshape(points, (-1, 2))).convex_hull


def corners_of(polygon: Polygon) -> Corners:
    return np.asarray(get_coordinates(polygon)[:-1], np.float32)


def rounded_corners(polygon: Polygon) -> tuple[tuple[float, float], ...]:
    """As a region holds them."""
    return tuple((round(x, 1), round(y, 1)) for x, y in corners_of(polygon).tolist())


def thickness_of(polygon: Polygon) -> float:
    """The width of a long strip, and half that of a square."""
    return float(2 * polygon.area / polygon.length) if polygon.length else 0.0


def share_within(shape: Polygon, other: Polygon) -> float:
    return float(shape.intersection(other).area / shape.area) if shape.area else 0.0


def widened(polygon: Polygon, margin: float) -> Polygon:
    """The polygon with each side moved out by at least `margin`, and needless corners dropped."""
    wide = polygon.buffer(margin, cap_style="square", join_style="mitre", mitre_limit=1.5)
    box = wide.oriented_envelope
    return box if box.area <= 1.1 * wide.area else wide
