"""Finds the people and vehicles that a photo is not of."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
from PIL import Image

from geotell.masking.objects import DetectedObject
from geotell.masking.regions import Box, Region, box_area
from geotell.masking.subjects import KIND, SubjectFinder
from geotell.masking.tracing import Mask, grown, regions_of, union

_KINDS = {
    "people": dict.fromkeys(["person"], "person"),
    "vehicles": dict.fromkeys(["car", "bus", "truck", "motorcycle", "bicycle", "train"], "vehicle"),
}
_SMALLEST_OUTLINED = 0.004
"""A share of the picture. SAM misses parts of anything smaller, so its whole box is masked."""
_MARGIN = 0.06
_MOSTLY = 0.7
_SOFT_EDGE = 6
"""In pixels of a mask. The subject's colour reaches this far past its outline."""


def find_hidden(
    image: Image.Image, hide: Collection[str], keep: Sequence[Box] = ()
) -> list[Region]:
    """Regions of kind `person` or `vehicle`. They leave out the subject, and the things in `keep`.

    `hide` holds `people`, `vehicles` or both.
    """
    kinds = {label: kind for name in hide for label, kind in _KINDS[name].items()}
    finder = SubjectFinder(image)
    if not (wanted := [found for found in finder.objects if found.label in kinds]):
        return []
    nothing = np.zeros(finder.grid[::-1], np.bool_)
    subject = union([nothing, *finder.subject_masks.values(), *map(finder.mask_in, keep)])
    regions = []
    for found in wanted:
        if found not in finder.subject_masks:
            mask = _mask_of(found, finder, image.size)
            # The detector often sees one subject twice.
            if mask.any() and subject[mask].mean() < _MOSTLY:
                margin = 2 + round(_MARGIN * mask.sum() ** 0.5)
                regions += regions_of(
                    grown(mask, margin) & ~subject, kinds[found.label], image.size
                )
    in_front = tuple(regions_of(grown(subject, _SOFT_EDGE), KIND, image.size))
    return [replace(region, in_front=in_front) for region in regions]


def _mask_of(found: DetectedObject, finder: SubjectFinder, size: tuple[int, int]) -> Mask:
    if box_area(found.box) >= _SMALLEST_OUTLINED * size[0] * size[1]:
        return finder.mask_in(found.box)
    left, top, right, bottom = (round(edge * finder.grid[0] / size[0]) for edge in found.box)
    mask = np.zeros(finder.grid[::-1], np.bool_)
    mask[top : bottom + 1, left : right + 1] = True
    return mask
