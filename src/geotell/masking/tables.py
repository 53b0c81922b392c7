"""Finds what belongs to a table that is kept, and would otherwise be sliced off it."""

from collections.abc import Sequence

import cv2
import numpy as np

from geotell.masking.objects import DetectedObject
from geotell.masking.people_and_pets import SURE, Outline, Outlined
from geotell.masking.regions import Box, is_same_box, overlap_area, with_margin
from geotell.masking.tracing import Mask, grown, patches_of

TABLE = "dining table"
_ON_TABLES = (
    *("bottle", "wine glass", "cup", "bowl", "vase", "laptop", "book"),
    *("cake", "pizza", "sandwich", "hot dog", "donut"),
)
_MOST_CHAIRS, _MOST_ON_TABLE = 3, 10
_BESIDE = 0.03
_LEAST_CUT = 0.2
"""The share of a subject's width that ends at a chair in front."""
_SEAM = 8
"""In pixels of a mask."""
_NOTCH = 0.1
"""A share of a table. A larger gap is a view past it."""


def at_table(
    box: Box, subjects: Outlined, objects: Sequence[DetectedObject], outline: Outline
) -> list[Mask]:
    """What stands on the table in the box, if there is one, and chairs that hide a subject."""
    if not any(found.label == TABLE and is_same_box(found.box, box) for found in objects):
        return []
    near = [found for found in objects if found.score >= SURE and overlap_area(found.box, box)]
    things = [found.box for found in near if _stands_on(found, box)][:_MOST_ON_TABLE]
    chairs = [
        found.box for found in near if found.label == "chair" and is_beside(found.box, subjects)
    ][:_MOST_CHAIRS]
    in_front = [
        chair
        for chair in map(outline, chairs)
        if any(_cuts_off(chair, body) for body in subjects.values())
    ]
    return [*map(outline, things), *in_front, _notches_in_top(outline(box))]


def is_beside(furniture: Box, subjects: Outlined) -> bool:
    """The box of someone behind a table ends where the table's begins."""
    return any(overlap_area(furniture, with_margin(found.box, _BESIDE)) for found in subjects)


def _stands_on(found: DetectedObject, table: Box) -> bool:
    left, _, right, bottom = found.box
    is_over = table[0] < (left + right) / 2 < table[2] and table[1] < bottom <= table[3] + 1
    return found.label in _ON_TABLES and is_over


def _notches_in_top(table: Mask) -> Mask:
    """Where a thing that the detector does not know, such as a napkin, hides the far edge."""
    is_above = ~np.logical_or.accumulate(table) & table.any(axis=0)
    hull = np.zeros(table.shape, np.uint8)
    if table.any():
        cv2.fillConvexPoly(hull, cv2.convexHull(cv2.findNonZero(table.view(np.uint8))), 1)
    gaps = hull.view(np.bool_) & is_above
    patches, areas = patches_of(gaps)
    return np.asarray(gaps & (areas < _NOTCH * table.sum())[patches])


def _cuts_off(chair: Mask, body: Mask) -> bool:
    underside = body[:-1] & ~body[1:]
    above_chair = np.zeros_like(underside)
    above_chair[: 1 - _SEAM] = grown(chair & ~body, _SEAM)[_SEAM:]
    return bool((underside & above_chair).any(axis=0).sum() > _LEAST_CUT * body.any(axis=0).sum())
