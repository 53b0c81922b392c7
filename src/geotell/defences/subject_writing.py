"""Tells the writing on a subject from the writing that goes with its background."""

from collections.abc import Sequence

import numpy as np

from geotell.defences.cut_out import CutOut
from geotell.defences.masks import coverage
from geotell.defences.smooth_fill import Floats, blurred, resized
from geotell.masking.grounds import core_of, within_rims
from geotell.masking.regions import Region
from geotell.masking.writing import detect_for_blending
from geotell.media.photo.decode import cropped

_CONTEXT = 0.06
"""How far round the subject writing is looked for, as a share of the picture's longer side."""
_LEAST_KEPT = {"text": 0.25, "sign": 0.8}
"""Of a region. With less, only its margin touches the subject, which a mask would bite into."""
_SURELY_ON_IT, _AS_LETTERED = 0.7, 0.5
"""Text with less than the first share on the subject is behind it, unless the part on it has the
second share of the other part's strokes."""


def writing_on(kept: CutOut) -> list[Region]:
    """On the subject, or on a piece of the background that was taken for part of it.

    The background near it is searched too, since the ends of a sign's lines do not look like
    writing alone.
    """
    if not kept.subject:
        return []
    boxes, size = np.array([region.box for region in kept.subject]), kept.image.size
    reach = _CONTEXT * max(size)
    corners = np.array([boxes[:, :2].min(axis=0) - reach, boxes[:, 2:].max(axis=0) + reach])
    left, top, right, bottom = corners.clip(0, size).round().astype(int).ravel().tolist()
    found = detect_for_blending(cropped(kept.image, (left, top, right, bottom)))
    return showing_on(kept, [region.moved(left, top) for region in found])


def showing_on(kept: CutOut, regions: Sequence[Region]) -> list[Region]:
    """A sign is drawn in to its face, since here it is a thing that the subject has."""
    grey = resized(np.asarray(kept.image.convert("L")), kept.working_size)
    strokes = np.abs(grey - blurred(grey, 2))
    return within_rims(region for region in regions if _shows(region, kept, strokes))


def _shows(region: Region, kept: CutOut, strokes: Floats) -> bool:
    is_text = region.kind == "text"
    across, down = np.divide(kept.working_size, kept.image.size).tolist()
    shape = (core_of(region) if is_text else region).scaled(across, down)
    core = coverage(kept.working_size, [shape])
    depth = kept.depth[core]
    share = (depth > 0).sum() / max(1, depth.size)
    if share <= _LEAST_KEPT.get(region.kind, 0):
        return False
    on_it, off_it = strokes[core][depth > kept.rim], strokes[core][depth < -kept.rim]
    if not is_text or share > _SURELY_ON_IT or not (on_it.size and off_it.size):
        return True
    return bool(on_it.mean() > _AS_LETTERED * off_it.mean())
