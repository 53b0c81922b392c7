"""Make the strip of four 90° views that a model is shown."""

from collections.abc import Sequence
from functools import cache
from math import cos, radians, sin

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from geotell.datasets.imagery.base import Capture
from geotell.media.photo.decode import open_upright, shrunk
from geotell.support.errors import PhotoError

Angles = NDArray[np.float32]

HEADINGS = (0, 90, 180, 270)
VIEW_SIDE = 640
# A view has no use for more, and sampling a wider panorama would alias.
_WIDEST_PANORAMA = 4096
_MARGIN = 4


def render(capture: Capture, files: Sequence[bytes], crop_bottom: int = 0) -> Image.Image:
    """Return a panorama as a strip, or a flat photo as it is, less `crop_bottom` rows."""
    views = [open_upright(file, at_least=_WIDEST_PANORAMA // 2) for file in files]
    if capture.is_panorama and len(views) == 1:
        views = four_views(views[0], capture.heading or 0.0, capture.pitch, capture.roll)
    if (height := min(view.height for view in views)) <= crop_bottom:
        raise PhotoError(f"the picture is only {height} pixels high")
    return Image.fromarray(np.hstack([np.asarray(view)[: height - crop_bottom] for view in views]))


def four_views(
    panorama: Image.Image, centre_heading: float, pitch: float = 0.0, roll: float = 0.0
) -> list[Image.Image]:
    """Cut level views to the north, east, south and west from an equirectangular panorama."""
    import cv2

    pixels = np.asarray(shrunk(panorama, _WIDEST_PANORAMA))
    height, width = pixels.shape[:2]
    pixels_a_degree = width / 360
    # The margins join the two ends, so that no seam shows where a view spans them.
    joined = np.pad(pixels, ((0, 0), (_MARGIN, _MARGIN), (0, 0)), mode="wrap")
    right, down = _view_angles()
    views = []
    for heading in HEADINGS:
        from_left, below = heading - centre_heading + 180 + right, down
        if pitch or roll:
            from_left, below = _in_tilted_picture(from_left, below, pitch, roll)
        columns = from_left % 360 * pixels_a_degree - 0.5 + _MARGIN
        rows = (height - 1) / 2 + below * pixels_a_degree
        views.append(Image.fromarray(cv2.remap(joined, columns, rows, cv2.INTER_CUBIC)))
    return views


def _in_tilted_picture(
    from_left: Angles, below: Angles, pitch: float, roll: float
) -> tuple[Angles, Angles]:
    """Find where a direction in a level panorama lies in one whose camera was tilted."""
    turn, dip = np.radians(from_left - 180), np.radians(below)
    right, up, ahead = np.cos(dip) * np.sin(turn), -np.sin(dip), np.cos(dip) * np.cos(turn)
    cosine, sine = cos(radians(pitch)), sin(radians(pitch))
    up, ahead = up * cosine - ahead * sine, up * sine + ahead * cosine
    cosine, sine = cos(radians(roll)), sin(radians(roll))
    right, up = right * cosine - up * sine, right * sine + up * cosine
    across = np.degrees(np.arctan2(right, ahead)) + 180
    return across, np.degrees(np.arctan2(-up, np.hypot(right, ahead)))


@cache
def _view_angles() -> tuple[Angles, Angles]:
    """Return the degrees to the right of centre, and below the horizon, of a view's pixels."""
    steps = (np.arange(VIEW_SIDE, dtype=np.float32) + 0.5) * 2 / VIEW_SIDE - 1
    x, y = np.meshgrid(steps, steps)
    return np.degrees(np.arctan(x)), np.degrees(np.arctan2(y, np.hypot(x, 1)))
