"""Tells the people and pets that a photo is of from those who only happen to be in it."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np
from PIL import Image

from geotell.masking.networks import Pixels
from geotell.masking.objects import DetectedObject
from geotell.masking.regions import Box, box_area
from geotell.masking.tracing import Mask, grown, rim_of, union

Outlined = dict[DetectedObject, Mask]
Outline = Callable[[Box], Mask]

SURE = 0.85
TOUCHING = 5
"""In pixels of a mask."""

_LABELS = {"person", "dog", "cat"}
_CROWD, _DISTANT = 5, 0.1
"""A crowd has this many, not counting those whose box is under this share of the largest."""
_LARGEST = (0.02, 0.07, 0.25, 0.35)
_LEAST_IN_A_CROWD = (0.01, 0.035, 0.038, 0.05)
_LEAST_AMONG_FEW = (0.01, 0.02, 0.038, 0.05)
"""Shares of the picture: the largest subject's, and the least that another must have beside it."""
_MOST = 24
_SAME_BODY = 0.8
_OUT_OF_FOCUS = 0.5
_FAR_SMALLER = 0.3
"""Shares of the largest subject's sharpness and area. Someone under both is in the background."""
_SMALLER, _CUT_BY_FRAME, _APART = 0.4, 0.5, 0.15
"""Shares of the largest subject's area, of a person's height, and of their rim."""


def people_and_pets(
    objects: Sequence[DetectedObject], outline: Outline, pixels: Pixels, area: int
) -> Outlined:
    """`pixels` are the picture at the size of a mask, and `area` is its own."""
    sure = [found for found in objects if found.label in _LABELS and found.score >= SURE]
    sure.sort(key=lambda found: -box_area(found.box))
    near = sum(box_area(found.box) >= _DISTANT * box_area(sure[0].box) for found in sure)
    sizes = _LEAST_IN_A_CROWD if near >= _CROWD else _LEAST_AMONG_FEW
    masks: Outlined = {}
    least = sizes[0]
    for found in sure[:_MOST]:
        if box_area(found.box) / area >= least:
            mask = masks[found] = outline(found.box)
            least = max(least, float(np.interp(mask.mean(), _LARGEST, sizes)))
    large = {found: mask for found, mask in _each_once(masks).items() if mask.mean() >= least}
    return _without_bystanders(large, pixels) if len(large) > 1 else large


def _without_bystanders(masks: Outlined, pixels: Pixels) -> Outlined:
    main = max(masks.values(), key=np.count_nonzero)
    sharpness = _sharpness_in(Image.fromarray(pixels).convert("L"))

    def is_bystander(found: DetectedObject, mask: Mask) -> bool:
        size = mask.sum() / main.sum()
        if size < _FAR_SMALLER and sharpness(mask) < _OUT_OF_FOCUS * sharpness(main):
            return True
        is_smaller_person = size < _SMALLER and found.label == "person"
        return bool(is_smaller_person) and _is_at_the_side(mask, list(masks.values()))

    return {found: mask for found, mask in masks.items() if not is_bystander(found, mask)}


def _is_at_the_side(mask: Mask, others: Sequence[Mask]) -> bool:
    """Cut by the frame and apart from the rest: the photo was not framed round this person."""
    is_cut = mask[:, (0, -1)].sum() >= _CUT_BY_FRAME * mask.any(axis=1).sum()
    rim, rest = rim_of(mask), union(other for other in others if other is not mask)
    return bool(is_cut and (rim & grown(rest, TOUCHING)).sum() < _APART * rim.sum())


def _each_once(masks: Outlined) -> Outlined:
    """The detector may see one person twice, and its less sure box takes in more background."""
    kept: Outlined = {}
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
