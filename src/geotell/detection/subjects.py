"""Decides what a photo is of: its people and pets, with what they wear, hold and ride."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from PIL import Image

from geotell.detection.networks import Pixels
from geotell.detection.objects import DetectedObject, find_objects
from geotell.detection.outlines import Outliner, mask_size
from geotell.detection.regions import Box, Region, box_area, overlap_area
from geotell.detection.tidying import large_patches, tidied
from geotell.detection.tracing import Mask, grown, patches_touching, regions_of, rim_of

KIND = "subject"

_PEOPLE_AND_PETS = {"person", "dog", "cat"}
_CARRIED = (
    *("backpack", "handbag", "umbrella", "teddy bear", "cell phone", "remote", "scissors"),
    *("frisbee", "sports ball", "baseball bat", "baseball glove", "tennis racket", "kite"),
    *("hair drier", "toothbrush", "fork", "knife", "spoon", "tie"),
)
_RIDDEN = ("bicycle", "motorcycle", "horse", "skateboard", "surfboard", "skis", "snowboard")
_HELD_UP = ("suitcase", "bird", "cake", "pizza", "wine glass")
_OFTEN_ON_TABLES = (
    *("book", "laptop", "bottle", "cup", "bowl"),
    *("donut", "sandwich", "hot dog", "apple", "banana", "orange", "broccoli", "carrot"),
)
_LEAST_CONTACT = {
    **dict.fromkeys(_CARRIED, 0.02),
    **dict.fromkeys((*_RIDDEN, *_HELD_UP), 0.12),
    **dict.fromkeys(_OFTEN_ON_TABLES, 0.45),
}
"""The share of the shorter of their rims along which a subject touches a thing of its own."""
_CONTACT_IF_UNSURE = 0.7

_SURE = 0.85
_CROWD = 5
_LARGEST = (0.02, 0.07, 0.25, 0.35)
_LEAST_IN_A_CROWD = (0.01, 0.035, 0.038, 0.05)
_LEAST_AMONG_FEW = (0.01, 0.02, 0.038, 0.05)
"""Shares of the picture: the largest subject's, and the least that another must have beside it."""
_MOST_BEINGS, _MOST_HELD = 24, 10
_SAME_BODY = 0.8
_TOUCHING, _NEAR = 5, 6
"""In pixels of a mask."""
_OUT_OF_FOCUS = 0.5
_FAR_SMALLER = 0.3
"""Shares of the largest subject's sharpness and area. Someone under both is in the background."""
_SMALLER, _CUT_BY_FRAME, _APART = 0.4, 0.5, 0.15
"""Shares of the largest subject's area, of a person's height, and of their rim."""
_MAIN_PART = 0.25
"""A share of a thing's largest patch."""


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

    def regions(self, keep: Sequence[Box] = ()) -> list[Region]:
        """Of the subjects, and of the thing in each box."""
        things = [*self.subjects(), *map(self.thing_in, keep)]
        return [region for thing in things for region in thing.regions]

    def share_kept(self, box: Box) -> float:
        """How much of the box the subjects fill."""
        left, top, right, bottom = (int(edge * self.grid[0] / self._image.width) for edge in box)
        parts = [mask[top : bottom + 1, left : right + 1] for mask in self.subject_masks.values()]
        return float(np.logical_or.reduce(parts).mean())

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
        return self._thing("thing", tidied(self._outliner.at_point(x, y), self._pixels))

    def mask_in(self, box: Box) -> Mask:
        return tidied(self._outliner.in_box(box), self._pixels)

    @cached_property
    def subject_masks(self) -> dict[DetectedObject, Mask]:
        beings = self._people_and_pets()
        if not beings:
            return {}
        masks = beings | self._held_by(beings)
        # A foot that shows beyond a table would float by itself.
        wholes = [large_patches(mask, _MAIN_PART) for mask in masks.values()]
        near = grown(np.logical_or.reduce(wholes), _NEAR)
        masks = {found: patches_touching(mask, near) for found, mask in masks.items()}
        # Where two things meet, neither outline may claim the seam.
        together = np.logical_or.reduce(list(masks.values()))
        seams = tidied(together, self._pixels) & ~together
        return {
            found: mask | patches_touching(seams, grown(mask, 1)) for found, mask in masks.items()
        }

    def _people_and_pets(self) -> dict[DetectedObject, Mask]:
        area = self._image.width * self._image.height
        sure = [o for o in self.objects if o.label in _PEOPLE_AND_PETS and o.score >= _SURE]
        sizes = _LEAST_IN_A_CROWD if len(sure) >= _CROWD else _LEAST_AMONG_FEW
        masks: dict[DetectedObject, Mask] = {}
        least = sizes[0]
        for found in sorted(sure, key=lambda o: -box_area(o.box))[:_MOST_BEINGS]:
            if box_area(found.box) / area >= least:
                mask = masks[found] = self.mask_in(found.box)
                least = max(least, float(np.interp(mask.mean(), _LARGEST, sizes)))
        masks = _each_once(masks)
        large = {found: mask for found, mask in masks.items() if mask.mean() >= least}
        if len(large) < 2:
            return large
        main = max(large.values(), key=np.count_nonzero)
        sharpness = _sharpness_in(Image.fromarray(self._pixels).convert("L"))

        def is_bystander(found: DetectedObject, mask: Mask) -> bool:
            size = mask.sum() / main.sum()
            if size < _FAR_SMALLER and sharpness(mask) < _OUT_OF_FOCUS * sharpness(main):
                return True
            is_smaller_person = size < _SMALLER and found.label == "person"
            return bool(is_smaller_person) and _is_at_the_side(mask, list(large.values()))

        return {found: mask for found, mask in large.items() if not is_bystander(found, mask)}

    def _held_by(self, beings: dict[DetectedObject, Mask]) -> dict[DetectedObject, Mask]:
        bodies = np.logical_or.reduce(list(beings.values()))
        reach, body_rim = grown(bodies, _TOUCHING), rim_of(bodies).sum()
        has_rider = any(being.label == "person" for being in beings)
        near = [
            found
            for found in self.objects
            if found.label in _LEAST_CONTACT
            and (has_rider or found.label not in _RIDDEN)
            and any(overlap_area(found.box, being.box) for being in beings)
        ]
        held = {}
        for found in near[:_MOST_HELD]:
            mask = patches_touching(self.mask_in(found.box), reach)
            rim = rim_of(mask)
            least = _LEAST_CONTACT[found.label] if found.score >= _SURE else _CONTACT_IF_UNSURE
            if (rim & reach).sum() > least * min(rim.sum(), body_rim):
                held[found] = mask
        return held

    @cached_property
    def _pixels(self) -> Pixels:
        return np.asarray(self._image.resize(self.grid, Image.Resampling.BILINEAR, reducing_gap=2))

    @cached_property
    def _outliner(self) -> Outliner:
        return Outliner(self._image)

    def _thing(self, label: str, mask: Mask) -> Thing:
        return Thing(label, regions_of(mask, KIND, self._image.size))


def find_subject(image: Image.Image) -> list[Region]:
    """The subjects of an RGB picture. Empty if there are none."""
    return SubjectFinder(image).regions()


def _is_at_the_side(mask: Mask, others: Sequence[Mask]) -> bool:
    """Cut by the frame and apart from the rest: the photo was not framed round this person."""
    is_cut = mask[:, (0, -1)].sum() >= _CUT_BY_FRAME * mask.any(axis=1).sum()
    rim, rest = rim_of(mask), np.logical_or.reduce([o for o in others if o is not mask])
    return bool(is_cut and (rim & grown(rest, _TOUCHING)).sum() < _APART * rim.sum())


def _each_once(masks: dict[DetectedObject, Mask]) -> dict[DetectedObject, Mask]:
    """The detector may see one person twice, and its less sure box takes in more background."""
    kept: dict[DetectedObject, Mask] = {}
    for found in sorted(masks, key=lambda found: -found.score):
        mask = masks[found]
        if mask.any() and all(other[mask].mean() < _SAME_BODY for other in kept.values()):
            kept[found] = mask
    return kept


def _sharpness_in(grey: Image.Image) -> Callable[[Mask], float]:
    """Fine detail over coarse, so that a dark or plain coat does not count as blurred."""
    levels = np.asarray(grey, np.float32)
    fine, middling, coarse = (cv2.GaussianBlur(levels, (0, 0), sigma) for sigma in (1, 2, 8))
    detail, shapes = cv2.absdiff(fine, middling), cv2.absdiff(middling, coarse)
    return lambda mask: float(detail[mask].sum() / (shapes[mask].sum() + 1))
