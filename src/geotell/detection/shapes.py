"""Convex polygons, as arrays of x and y."""

from collections.abc import Iterable

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

Polygon = NDArray[np.float32]


def hull(point_sets: Iterable[ArrayLike]) -> Polygon:
    points = np.vstack([np.reshape(points, (-1, 2)) for points in point_sets]).astype(np.float32)
    return np.asarray(cv2.convexHull(points), np.float32).reshape(-1, 2)


def area(polygon: Polygon) -> float:
    return cv2.contourArea(polygon)


def shared_area(a: Polygon, b: Polygon) -> float:
    return max(0.0, cv2.intersectConvexConvex(a, b)[0])


def widened(polygon: Polygon, margin: float) -> Polygon:
    """The polygon with each side moved out by at least `margin`, and needless corners dropped."""
    wide = hull(polygon + np.array((x, y)) * margin for x in (-1, 1) for y in (-1, 1))
    box = np.asarray(cv2.boxPoints(cv2.minAreaRect(wide)), np.float32)
    return box if area(box) <= 1.1 * area(wide) else wide
