"""The control for a masking defence: as much masked, in places chosen by chance."""

from collections.abc import Sequence
from math import ceil, sqrt

import cv2
import numpy as np
from numpy.typing import NDArray

from geotell.defences.masks import coverage
from geotell.masking.regions import Region

_PLACES_TRIED = 24


def random_regions(
    size: tuple[int, int], like: Sequence[Region], random: np.random.Generator
) -> list[Region]:
    """Boxes in random places that match the patches of `like` in number, shape and total area.

    They may land on the real regions, as chance would have it, but avoid each other.
    """
    width, height = size
    real = coverage(size, like)
    owed = int(np.count_nonzero(real))
    patches = cv2.connectedComponentsWithStats(real.view(np.uint8))[2][1:, 2:].tolist()
    shapes = sorted(((area, w / h) for w, h, area in patches), reverse=True)
    taken = np.zeros_like(real)
    boxes = []
    while owed > 0:
        # What rounding and overlaps leave owing goes into further squares.
        area, aspect = shapes.pop(0) if shapes else (owed, 1.0)
        area = min(area, owed)
        w = min(width, max(ceil(area / height), round(sqrt(area * aspect))))
        h = max(1, area // w)
        left, top = _emptiest_place(taken, w, h, random)
        spot = taken[top : top + h, left : left + w]
        owed -= spot.size - int(np.count_nonzero(spot))
        spot[:] = True
        boxes.append(Region.from_box("random", left, top, left + w, top + h))
        if not shapes and owed * 1000 < np.count_nonzero(real):
            break
    return boxes


def _emptiest_place(
    taken: NDArray[np.bool_], width: int, height: int, random: np.random.Generator
) -> tuple[int, int]:
    """The first of a few random places that is clear, or else the clearest."""
    rows, columns = taken.shape
    tried = []
    for _ in range(_PLACES_TRIED):
        left = int(random.integers(columns - width + 1))
        top = int(random.integers(rows - height + 1))
        overlap = np.count_nonzero(taken[top : top + height, left : left + width])
        if not overlap:
            return left, top
        tried.append((overlap, left, top))
    overlap, left, top = min(tried)
    if overlap == width * height:
        # Almost nothing is left, so go to a clear pixel instead of waiting for luck.
        row, column = divmod(int(taken.argmin()), columns)
        return min(column, columns - width), min(row, rows - height)
    return left, top
