"""Tells, by colour alone, a mark that may be an eye or a mouth from a faint word."""

import cv2
import numpy as np
from shapely import Polygon, get_coordinates, line_interpolate_point

from geotell.masking.networks import Pixels
from geotell.masking.shapes import thickness_of

_HUES = (-12, 34)
"""In degrees. Dark and light skin differ little in hue."""
_SATURATIONS = (0.18, 0.68)
_MOSTLY = 0.7
_DARKER = 0.75
_POINTS = np.linspace(0, 1, 48)


def is_dark_spot_on_skin(pixels: Pixels, spot: Polygon) -> bool:
    thickness = thickness_of(spot)
    hue, saturation, value = _colours_along(pixels, spot.buffer(0.6 * thickness))
    is_skin = ((hue - _HUES[0]) % 360 <= _HUES[1] - _HUES[0]) & (
        saturation.clip(*_SATURATIONS) == saturation
    )
    inside = _colours_along(pixels, spot.buffer(-0.4 * thickness))[2]
    return bool(is_skin.mean() >= _MOSTLY and inside.min() < _DARKER * np.median(value))


def _colours_along(pixels: Pixels, shape: Polygon) -> np.ndarray:
    """Hues, saturations and values."""
    points = get_coordinates(line_interpolate_point(shape.exterior, _POINTS, normalized=True))
    columns, rows = points.clip(0, np.array(pixels.shape[1::-1]) - 1).astype(int).T
    colours = pixels[None, rows, columns] / np.float32(255)
    return np.asarray(cv2.cvtColor(colours, cv2.COLOR_RGB2HSV)[0].T)
