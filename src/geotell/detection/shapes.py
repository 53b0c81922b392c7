"""Polygons as arrays of x and y for OpenCV, and as shapely's for arithmetic."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from shapely import MultiPoint, Polygon, get_coordinates

Corners = NDArray[np.float32]


def hull(points: ArrayLike) -> Polygon:
    return MultiPoint(np.reshape(points, (-1, 2))).convex_hull


def corners_of(polygon: Polygon) -> Corners:
    return np.asarray(get_coordinates(polygon)[:-1], np.float32)


def share_within(shape: Polygon, other: Polygon) -> float:
    return float(shape.intersection(other).area / shape.area) if shape.area else 0.0


def widened(polygon: Polygon, margin: float) -> Polygon:
    """The polygon with each side moved out by at least `margin`, and needless corners dropped."""
    wide = polygon.buffer(margin, cap_style="square", join_style="mitre", mitre_limit=1.5)
    box = wide.oriented_envelope
    return box if box.area <= 1.1 * wide.area else wide
