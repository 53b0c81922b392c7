"""Decides what a photo is of: its people and pets, with what they wear, hold and ride."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from PIL import Image

from geotell.masking.belongings import held_by, in_play
from geotell.masking.disputes import settled
from geotell.masking.networks import Pixels
from geotell.masking.objects import DetectedObject, find_objects
from geotell.masking.outlines import Outliner, mask_size
from geotell.masking.people_and_pets import SURE, Outlined, people_and_pets
from geotell.masking.regions import Box, Region, box_area, overlap_area
from geotell.masking.tables import at_table
from geotell.masking.tidying import large_patches, tidied
from geotell.masking.tracing import Mask, grown, patches_touching, regions_of, union

KIND = "subject"

_NEAR = 6
"""In pixels of a mask."""
_MAIN_PART = 0.25
"""A share of a thing's largest patch."""
_SMALL = 0.005
"""A share of the picture. A smaller thing is not worth the time of a second outline."""


@dataclass(frozen=True)
class Thing:
    label: str
    regions: Sequence[Region]


class SubjectFinder:
    """Looks at one RGB picture. Each model runs when it is first needed, and only once."""

    def __init__(self, image: Image.Image) -> None:
        self._image = image
        self._masks: dict[Box, Mask] = {}
        self.grid = mask_size(image.size)

    @cached_property
    def objects(self) -> list[DetectedObject]:
        return find_objects(self._image)

    def subjects(self) -> list[Thing]:
        return [self._thing(found.label, mask) for found, mask in self.subject_masks.items()]

    def regions(self, keep: Sequence[Box] = ()) -> list[Region]:
        """Of the subjects, and of the thing in each box."""
        things = [*self.subjects(), *map(self.thing_in, keep)]
        return [region for thing in things for region in thing.regions]

    def share_kept(self, box: Box) -> float:
        """How much of the box the subjects fill."""
        left, top, right, bottom = (int(edge * self.grid[0] / self._image.width) for edge in box)
        parts = [mask[top : bottom + 1, left : right + 1] for mask in self.subject_masks.values()]
        return float(union(parts).mean())

    def thing_in(self, box: Box) -> Thing:
        return self._thing("thing", self._kept_in(box))

    def thing_at(self, x: float, y: float) -> Thing:
        """The smallest known object under the point, or else whatever is there."""
        column, row = (int(at * self.grid[0] / self._image.width) for at in (x, y))
        for found in sorted(self.objects, key=lambda found: box_area(found.box)):
            if found.score >= SURE and overlap_area(found.box, (x - 1, y - 1, x + 1, y + 1)):
                mask = self.mask_in(found.box)
                if mask[row : row + 1, column : column + 1].any():
                    return self._thing(found.label, self._kept_in(found.box))
        return self._thing("thing", tidied(self._outliner.at_point(x, y), self._pixels))

    def mask_in(self, box: Box) -> Mask:
        if box not in self._masks:
            self._masks[box] = tidied(self._outliner.in_box(box), self._pixels)
        return self._masks[box]

    @cached_property
    def subject_masks(self) -> Outlined:
        area = self._image.width * self._image.height
        beings = people_and_pets(self.objects, self.mask_in, self._pixels, area)
        if not beings:
            return {}
        masks = beings | held_by(beings, self.objects, self.mask_in)
        masks = in_play(beings, self.objects, self.mask_in) | masks
        whole = self._settled({found.box: mask for found, mask in masks.items()})
        # A foot that shows beyond a table would float by itself.
        main_parts = (large_patches(mask & whole, _MAIN_PART) for mask in masks.values())
        whole = patches_touching(whole, grown(union(main_parts), _NEAR))
        claimed = union(masks.values())
        return {found: _share_of(whole, mask, claimed) for found, mask in masks.items()}

    def _kept_in(self, box: Box) -> Mask:
        subjects = self.subject_masks
        parts = at_table(box, subjects, self.objects, self.mask_in)
        # With the subjects, so that no seam opens between them and the thing.
        whole = self._settled({box: self.mask_in(box)}, *parts, *subjects.values())
        own = union([self.mask_in(box), *parts])
        return _share_of(whole, own, union([own, *subjects.values()]))

    def _settled(self, masks: dict[Box, Mask], *beyond_doubt: Mask) -> Mask:
        generous = tidied(union([*masks.values(), *beyond_doubt]), self._pixels)
        close = [
            self._outliner.closely_in_box(box) if mask.mean() > _SMALL else mask
            for box, mask in masks.items()
        ]
        whole = settled(
            generous, union([*close, *beyond_doubt]), self._pixels, self._outliner.features
        )
        return tidied(whole, self._pixels)

    @cached_property
    def _pixels(self) -> Pixels:
        return np.asarray(self._image.resize(self.grid, Image.Resampling.BILINEAR, reducing_gap=2))

    @cached_property
    def _outliner(self) -> Outliner:
        return Outliner(self._image)

    def _thing(self, label: str, mask: Mask) -> Thing:
        return Thing(label, regions_of(mask, KIND, self._image.size))


def _share_of(whole: Mask, own: Mask, claimed: Mask) -> Mask:
    """One thing's part of a settled outline, with the seams and holes beside it."""
    return own & whole | patches_touching(whole & ~claimed, grown(own, 1))


def find_subject(image: Image.Image) -> list[Region]:
    """The subjects of an RGB picture. Empty if there are none."""
    return SubjectFinder(image).regions()
