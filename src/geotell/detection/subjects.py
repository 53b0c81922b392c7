"""Decides what a photo is of: its people and pets, with what they wear, hold and ride."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from PIL import Image

from geotell.detection.objects import DetectedObject, find_objects
from geotell.detection.outlines import Outliner, mask_size
from geotell.detection.regions import Box, Region, box_area, overlap_area
from geotell.detection.tracing import Mask, grown, patches_of, regions_of

KIND = "subject"

_PEOPLE_AND_PETS = {"person", "dog", "cat"}
_RIDDEN = {"bicycle", "motorcycle", "horse", "skateboard", "surfboard", "skis", "snowboard"}
_CARRIED = {
    *("backpack", "handbag", "suitcase", "tie", "umbrella", "teddy bear", "book", "laptop"),
    *("cell phone", "remote", "scissors", "hair drier", "toothbrush", "bird"),
    *("frisbee", "sports ball", "baseball bat", "baseball glove", "tennis racket", "kite"),
    *("bottle", "wine glass", "cup", "bowl", "fork", "knife", "spoon", "cake", "pizza", "donut"),
    *("sandwich", "hot dog", "apple", "banana", "orange", "broccoli", "carrot"),
}

_SURE = 0.85
_LARGE, _SMALLEST = 0.033, 0.008
"""Shares of the picture. Anyone so large is a subject, and nobody so small."""
_AS_LARGE = 0.5
"""Between those, a subject is at least this share of the largest."""
_MOST_OUTLINED = 16
_TOUCHING = 5
_LEAST_CONTACT = 0.12
"""The share of its rim along which a thing must touch a subject, to be held."""
_SPECK = 0.04
_PINHOLE = 0.004
"""Shares of a thing's largest patch, and of its whole area."""


@dataclass(frozen=True)
class Thing:
    label: str
    regions: Sequence[Region]


class SubjectFinder:
    """Looks at one RGB picture. Each model runs when it is first needed, and only once."""

    def __init__(self, image: Image.Image) -> None:
        self._image = image
        self.grid = mask_size(image.size)

    @cached_property
    def objects(self) -> list[DetectedObject]:
        return find_objects(self._image)

    def subjects(self) -> list[Thing]:
        return [self._thing(found.label, mask) for found, mask in self.subject_masks.items()]

    def thing_in(self, box: Box) -> Thing:
        return self._thing("thing", self.mask_in(box))

    def thing_at(self, x: float, y: float) -> Thing:
        """The smallest known object under the point, or else whatever is there."""
        column, row = (int(at * self.grid[0] / self._image.width) for at in (x, y))
        for found in sorted(self.objects, key=lambda found: box_area(found.box)):
            if found.score >= _SURE and overlap_area(found.box, (x - 1, y - 1, x + 1, y + 1)):
                mask = self.mask_in(found.box)
                if mask[row : row + 1, column : column + 1].any():
                    return self._thing(found.label, mask)
        return self._thing("thing", _tidied(self._outliner.at_point(x, y)))

    def mask_in(self, box: Box) -> Mask:
        return _tidied(self._outliner.in_box(box))

    @cached_property
    def subject_masks(self) -> dict[DetectedObject, Mask]:
        beings = self._people_and_pets()
        if not beings:
            return {}
        return beings | self._held_by(beings)

    def _people_and_pets(self) -> dict[DetectedObject, Mask]:
        area = self._image.width * self._image.height
        sure = (o for o in self.objects if o.label in _PEOPLE_AND_PETS and o.score >= _SURE)
        masks: dict[DetectedObject, Mask] = {}
        least = _SMALLEST
        for found in sorted(sure, key=lambda o: -box_area(o.box))[:_MOST_OUTLINED]:
            if box_area(found.box) / area >= least:
                mask = masks[found] = self.mask_in(found.box)
                least = min(_LARGE, max(least, _AS_LARGE * mask.mean()))
        return {found: mask for found, mask in masks.items() if mask.mean() >= least}

    def _held_by(self, beings: dict[DetectedObject, Mask]) -> dict[DetectedObject, Mask]:
        bodies = np.logical_or.reduce(list(beings.values()))
        reach = grown(bodies, _TOUCHING)
        near = [
            found
            for found in self.objects
            if found.label in _CARRIED | _RIDDEN
            and any(overlap_area(found.box, being.box) for being in beings)
        ]
        held = {}
        for found in near[:_MOST_OUTLINED]:
            mask = self.mask_in(found.box)
            rim = mask & grown(~mask, 1)
            if rim.any() and reach[rim].mean() >= _LEAST_CONTACT:
                held[found] = mask
        return held

    @cached_property
    def _outliner(self) -> Outliner:
        return Outliner(self._image)

    def _thing(self, label: str, mask: Mask) -> Thing:
        return Thing(label, regions_of(mask, KIND, self._image.size))


def find_subject(image: Image.Image, keep: Sequence[Box] = ()) -> list[Region]:
    """The subjects of an RGB picture, and the thing in each box. Empty if there are none."""
    finder = SubjectFinder(image)
    things = [*finder.subjects(), *map(finder.thing_in, keep)]
    return [region for thing in things for region in thing.regions]


def _tidied(mask: Mask) -> Mask:
    """Without stray specks, and with its pinholes closed."""
    patches, areas = patches_of(mask)
    mask = mask & (areas >= _SPECK * areas.max())[patches]
    gaps, areas = patches_of(~mask)
    return np.asarray(mask | (areas < _PINHOLE * mask.sum())[gaps])
