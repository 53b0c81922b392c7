"""Change a subject's outline by a box, a click or a stroke."""

from collections.abc import Iterable, Sequence

import cv2
import numpy as np
from PIL import Image

from geotell.masking.edits import Action, BoxEdit, Click, Stroke
from geotell.masking.geometry import (
    Mask,
    Pixels,
    bounds_of,
    grown,
    mask_of,
    patches_of,
    patches_touching,
    resized,
    union,
)
from geotell.masking.regions import Box, is_same_box, overlap_area, with_margin
from geotell.masking.subject.group import PETS, SURE, belongings, thing_at, thing_in
from geotell.masking.subject.matting import matte
from geotell.masking.subject.models import Detection, Segmenter

Mend = BoxEdit | Click | Stroke

_LIKELY = 0.6
_WORN = 0.7
"""A share of a thing that lies within someone's outline."""
_SLIVER, _NEAR = 5, 14
"""In pixels of a mask."""
_LOOSE = 0.15
"""A share of the largest kept patch. A click takes a smaller patch, or gap, as one thing."""
_LEFT_BEHIND = 0.3
"""A share of a removed thing. A smaller piece that it leaves behind goes with it."""


def mended(
    outline: Image.Image,
    change: Mend,
    objects: Sequence[Detection],
    segmenter: Segmenter,
    pixels: Pixels,
) -> Image.Image:
    """Return the new outline, which differs only near the change. `pixels` are for matting."""
    before, keeps = np.asarray(outline), change.action is Action.KEEP
    if isinstance(change, Stroke):
        brushed = _brushed(change, outline.size, outline.width / segmenter.size[0])
        return Image.fromarray(
            np.maximum(before, brushed) if keeps else np.minimum(before, 255 - brushed)
        )
    kept = mask_of(outline, segmenter.grid)
    thing = (_to_keep if keeps else _to_remove)(change, kept, objects, segmenter)
    if not (thing & (~kept if keeps else kept)).any():
        return outline
    # The edge is found anew with what stays beside the thing, so that no seam opens.
    beside = kept & grown(thing, 3 * _NEAR)
    wanted = beside | thing if keeps else beside & ~thing
    new = np.asarray(Image.fromarray(matte(wanted, pixels)).resize(outline.size))
    near, inside = (resized(m, outline.size) > 1 / 2 for m in (grown(thing, _NEAR), thing))
    after = np.maximum(before, new) if keeps else np.minimum(before, new) * ~inside
    return Image.fromarray(np.where(near, after, before))


def things_to_choose(objects: Sequence[Detection]) -> list[Detection]:
    """Return each likely person and thing once: the people first, and each kind from the left."""
    things: list[Detection] = []
    for found in objects:
        if found.score >= _LIKELY and not any(is_same_box(found.box, it.box) for it in things):
            things.append(found)
    return sorted(things, key=lambda it: (it.label != "person", it.label, it.box[0]))


def thing_for(change: BoxEdit | Click, objects: Sequence[Detection], segmenter: Segmenter) -> Mask:
    """Return the thing in a box or under a click. A person comes with what they wear and hold."""
    # A tie is part of whoever wears it.
    known = [found for found in objects if found.label != "tie"]
    if isinstance(change, BoxEdit):
        box = change.checked_box_in(segmenter.size)
    elif clicked := thing_at(*change.point, known, segmenter):
        box = clicked
    else:
        return _part_at(change, objects, segmenter)
    if not any(one.label in ("person", *PETS) and is_same_box(one.box, box) for one in objects):
        return _without_others(thing_in(box, objects, segmenter), None, objects, segmenter)
    # Nothing is taken off for a seat: its mask often covers the legs of those who sit on it.
    body = _without_others(segmenter.refined([box]), box, objects, segmenter)
    return union([body, *belongings(body, objects, segmenter)])


def _to_keep(
    change: BoxEdit | Click, kept: Mask, objects: Sequence[Detection], segmenter: Segmenter
) -> Mask:
    """The thing named, or the part that it lacks. A click in a small gap also fills that gap."""
    thing = thing_for(change, objects, segmenter)
    if isinstance(change, BoxEdit):
        return thing
    spot = _spot(change, segmenter)
    is_body = any((body & spot).any() for body in _bodies_near(spot, objects, segmenter).values())
    if not is_body and (thing & kept).sum() > thing.sum() / 2:
        thing = _part_at(change, objects, segmenter)
    gap = patches_touching(~kept, spot)
    is_open = gap[(0, -1), :].any() or gap[:, (0, -1)].any()
    return thing if is_open or gap.sum() > _LOOSE * kept.sum() else thing | gap


def _to_remove(
    change: BoxEdit | Click, kept: Mask, objects: Sequence[Detection], segmenter: Segmenter
) -> Mask:
    """The thing named, with its scraps. A loose scrap goes whole, though it may be no thing."""
    patches, areas = patches_of(kept)
    if isinstance(change, BoxEdit):
        box = segmenter.box_mask(change.box_in(segmenter.size))
        loose = kept & (np.bincount(patches[box], minlength=len(areas)) >= areas)[patches]
        thing = loose | thing_for(change, objects, segmenter)
    else:
        patch = patches_touching(kept, grown(_spot(change, segmenter), _SLIVER))
        if patch.sum() <= _LOOSE * areas.max():
            return patch
        thing = thing_for(change, objects, segmenter)
    return with_scraps(thing, kept, _bodies_near(thing, objects, segmenter).values())


def with_scraps(thing: Mask, kept: Mask, bodies: Iterable[Mask]) -> Mask:
    """A removed thing, with the slivers and pieces that it would leave. Nobody is a scrap."""
    rest, near = kept & ~grown(thing, 1), grown(thing, _NEAR)
    rest &= grown(~grown(~rest, _SLIVER), _SLIVER + 1) | ~near
    patches, areas = patches_of(rest)
    is_scrap = np.bincount(patches[grown(near, _SLIVER)], minlength=len(areas)) > 0
    is_scrap &= (areas < _LEFT_BEHIND * (thing & kept).sum()) & (areas < areas.max())
    for body in bodies:
        if rest[body].mean() > 1 / 2:
            is_scrap &= np.bincount(patches[body], minlength=len(areas)) < areas / 2
    return np.asarray(thing | kept & ~(rest & ~is_scrap[patches]))


def _without_others(
    thing: Mask, own: Box | None, objects: Sequence[Detection], segmenter: Segmenter
) -> Mask:
    """Take off the people and pets that the segmenter took in along with a thing."""
    # One who covers most of it holds or wears it, or is the same person detected twice.
    others = [
        body
        for box, body in _bodies_near(thing, objects, segmenter).items()
        if not (own and is_same_box(own, box)) and body[thing].mean() < _WORN
    ]
    return thing & ~union(others) if others else thing


def _bodies_near(
    thing: Mask, objects: Sequence[Detection], segmenter: Segmenter
) -> dict[Box, Mask]:
    left, top, right, bottom = (edge / segmenter.zoom for edge in bounds_of(thing))
    near = with_margin((left, top, right, bottom), 0.05)
    bodies = {
        found.box: segmenter.in_box(found.box)
        for found in objects
        if found.label in ("person", *PETS) and found.score >= SURE
        if overlap_area(found.box, near)
    }
    return {box: body for box, body in bodies.items() if body.any()}


def _part_at(click: Click, objects: Sequence[Detection], segmenter: Segmenter) -> Mask:
    """What the segmenter sees under a click, without asking the detector."""
    near = grown(_spot(click, segmenter), _SLIVER)
    part = patches_touching(segmenter.at_point(*click.point), near)
    return _without_others(part, None, objects, segmenter)


def _spot(click: Click, segmenter: Segmenter) -> Mask:
    return segmenter.box_mask((*click.point, *click.point))


def _brushed(stroke: Stroke, size: tuple[int, int], zoom: float) -> Pixels:
    points = np.round(np.array(stroke.points[:1] + stroke.points) * zoom).astype(np.int32)
    canvas = np.zeros(size[::-1], np.uint8)
    # Antialiasing adds about a pixel to the line.
    width = max(1, round(2 * stroke.radius * zoom) - 1)
    cv2.polylines(canvas, [points], False, 255, width, cv2.LINE_AA)
    return canvas
