"""Change a subject's outline by a box, a click or a stroke."""

from collections.abc import Sequence

import cv2
import numpy as np
from PIL import Image

from geotell.masking.edits import Action, BoxEdit, Click, Stroke
from geotell.masking.geometry import Mask, Pixels, grown, mask_of, patches_of, resized, union
from geotell.masking.regions import is_same_box
from geotell.masking.subject.group import belongings, thing_at, thing_in
from geotell.masking.subject.matting import matte
from geotell.masking.subject.models import Detection, Segmenter

Mend = BoxEdit | Click | Stroke

_LIKELY = 0.6
_SLIVER, _NEAR = 5, 14
"""In pixels of a mask."""
_SCRAP = 0.15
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
    kept, thing = mask_of(outline, segmenter.grid), thing_for(change, objects, segmenter)
    if not keeps:
        thing = _with_scraps(thing | _patches_named(change, kept, segmenter), kept)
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
    if isinstance(change, BoxEdit):
        box = change.checked_box_in(segmenter.size)
    elif known := thing_at(*change.point, objects, segmenter):
        box = known
    else:
        return segmenter.at_point(*change.point)
    thing = thing_in(box, objects, segmenter)
    is_person = any(one.label == "person" and is_same_box(one.box, box) for one in objects)
    return union([thing, *belongings(thing, objects, segmenter)]) if is_person else thing


def _patches_named(change: BoxEdit | Click, kept: Mask, segmenter: Segmenter) -> Mask:
    """Loose scraps, which the segmenter does not know as things, in the box or under the click."""
    patches, areas = patches_of(kept)
    if isinstance(change, BoxEdit):
        box = segmenter.box_mask(change.box_in(segmenter.size))
        is_named = np.bincount(patches[box], minlength=len(areas)) >= areas
    else:
        point = segmenter.box_mask((*change.point, *change.point))
        is_named = np.bincount(patches[point], minlength=len(areas)) > 0
        is_named &= areas < _SCRAP * areas.max()
    return np.asarray(kept & is_named[patches])


def _with_scraps(thing: Mask, kept: Mask) -> Mask:
    """A removed thing, with the slivers and loose pieces that it would leave behind."""
    rest, near = kept & ~grown(thing, 1), grown(thing, _NEAR)
    rest &= grown(~grown(~rest, _SLIVER), _SLIVER + 1) | ~near
    patches, areas = patches_of(rest)
    touches = np.bincount(patches[grown(near, _SLIVER)], minlength=len(areas)) > 0
    is_scrap = touches & (areas < _SCRAP * (thing & kept).sum()) & (areas < areas.max())
    return np.asarray(thing | kept & ~(rest & ~is_scrap[patches]))


def _brushed(stroke: Stroke, size: tuple[int, int], zoom: float) -> Pixels:
    points = np.round(np.array(stroke.points[:1] + stroke.points) * zoom).astype(np.int32)
    canvas = np.zeros(size[::-1], np.uint8)
    # Antialiasing adds about a pixel to the line.
    width = max(1, round(2 * stroke.radius * zoom) - 1)
    cv2.polylines(canvas, [points], False, 255, width, cv2.LINE_AA)
    return canvas
