"""Fills masks from the pixels round them, so that a masked sign looks like a blank one."""

from math import ceil

import cv2
import numpy as np
from numpy.typing import NDArray

from geotell.defences.smooth_fill import Floats, blurred, outline_colours, resized, smooth_fill

_WORKING_SIDE = 256
"""A fill has no fine detail, so each is worked out at this size or less."""

_SURROUNDINGS = 0.04
"""How far outside a mask its colours are read, as a share of its longer side."""
_LEAST_SURROUNDINGS = 8
_SAME_COLOUR = 6.0
_OTHER_COLOUR = 40.0
"""Distances in RGB, between the two ends of a line across the mask."""
_FACE_SHADING = 30.0
_CLEAR_LINE = 20.0
_SHADING = 0.05
"""The width of a blur that leaves only shading, as a share of the shorter side."""
_MOST_GRAIN = 4.0
_NEARLY_ALL = 0.9


def blend_in(
    pixels: NDArray[np.uint8], covered: NDArray[np.bool_], blank: NDArray[np.bool_] | None = None
) -> None:
    """Replace the covered pixels of an RGB picture. They are erased before anything is read.

    A patch that is `blank`, as a sign's face is, gets its main colour and no lines.
    """
    pixels[covered] = 0
    outlines, _ = cv2.findContours(covered.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    for outline in outlines:
        left, top, width, height = cv2.boundingRect(outline)
        reach = max(_LEAST_SURROUNDINGS, ceil(_SURROUNDINGS * max(width, height)))
        left, top = max(0, left - reach), max(0, top - reach)
        window = np.s_[top : top + height + 2 * reach, left : left + width + 2 * reach]
        own = np.zeros(covered[window].shape, np.uint8)
        cv2.drawContours(own, [outline], -1, 1, cv2.FILLED, offset=(-left, -top))
        is_blank = blank is not None and blank[window][own > 0].mean() > _NEARLY_ALL
        degrees = None if is_blank else cv2.minAreaRect(outline)[2]
        fill = _fill_for(pixels[window], covered[window], degrees)
        cv2.copyTo(fill, own & covered[window], pixels[window])


def _fill_for(
    pixels: NDArray[np.uint8], covered: NDArray[np.bool_], degrees: float | None
) -> NDArray[np.uint8]:
    height, width = covered.shape
    zoom = min(1.0, _WORKING_SIDE / max(height, width))
    size = max(1, round(width * zoom)), max(1, round(height * zoom))
    known = (resized(covered.astype(np.float32), size) == 0).astype(np.float32)
    # Only the pixels next to the mask count, so a thin strip of board outweighs the wall.
    colours, on_outline = outline_colours(pixels, covered, size)
    if degrees is None:
        small = smooth_fill(colours, _of_the_face(colours, on_outline))
    else:
        smooth = smooth_fill(colours, on_outline)
        lined = _continued_lines(smooth, known, degrees)
        # What the lines miss at the mask's edge fades inwards, so that no seam shows.
        fading = np.minimum(1, 2 * blurred(known, 1.5))[..., None]
        small = np.asarray(lined + fading * smooth_fill(smooth - lined, known), np.float32)
    fill = resized(small, (width, height))
    noise = np.random.default_rng(0).standard_normal((height, width, 1), np.float32)
    fill += noise * _grain(pixels, covered)
    return fill.round().clip(0, 255).astype(np.uint8)


def _of_the_face(colours: Floats, on_outline: Floats) -> Floats:
    """Weights that leave out a hand or a twig in front of a sign, which would bleed into it."""
    if not on_outline.any():
        return on_outline
    distance = np.linalg.norm(colours - np.median(colours[on_outline > 0], axis=0), axis=2)
    tolerance = max(_FACE_SHADING, 1.2 * float(np.median(distance[on_outline > 0])))
    return np.asarray(on_outline * np.clip(2 - distance / tolerance, 0, 1), np.float32)


def _continued_lines(smooth: Floats, known: Floats, degrees: float) -> Floats:
    """Joins like colours that face each other across the mask, as a board's edges do."""
    height, width = known.shape
    turn = cv2.getRotationMatrix2D((0, 0), degrees, 1)
    corners = np.array([(0, 0), (width, 0), (width, height), (0, height)]) @ turn[:, :2].T
    turn[:, 2] = -corners.min(axis=0)
    size = [ceil(side) + 1 for side in np.ptp(corners, axis=0)]
    # The median keeps a speck beside the mask from being drawn out into a streak.
    plain = np.asarray(cv2.medianBlur(smooth, 5))
    colours = np.asarray(
        cv2.warpAffine(plain, turn, size, borderMode=cv2.BORDER_REPLICATE), np.float32
    )
    is_known = cv2.warpAffine(known, turn, size) > 0.99

    along, along_weight = _across_rows(colours, is_known)
    down, down_weight = (a.swapaxes(0, 1) for a in _across_rows(colours.swapaxes(0, 1), is_known.T))
    plain_weight = _weight(np.float32(_OTHER_COLOUR), np.float32(min(size)))
    total = along_weight + down_weight + plain_weight
    mixed = (along * along_weight + down * down_weight + colours * plain_weight) / total
    # A faint line is more likely noise at its ends than an edge, and would show as a streak.
    width_of_blur = _SHADING * min(size) + 1
    shading = blurred(mixed, width_of_blur)
    strength = blurred(np.square(mixed - shading).sum(axis=2), width_of_blur)[..., None]
    mixed = shading + (mixed - shading) * np.minimum(1, strength / _CLEAR_LINE**2)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    back = cv2.warpAffine(
        blurred(mixed, 0.8), turn, (width, height), flags=flags, borderMode=cv2.BORDER_REPLICATE
    )
    return np.asarray(back, np.float32)


def _across_rows(colours: Floats, is_known: NDArray[np.bool_]) -> tuple[Floats, Floats]:
    """Each pixel as a mix of the known ones to its left and right, and how far to trust that."""
    height, width = is_known.shape
    rows, columns = np.arange(height)[:, None], np.arange(width)
    left = np.maximum.accumulate(np.where(is_known, columns, -1), axis=1)
    right = np.minimum.accumulate(np.where(is_known, columns, width)[:, ::-1], axis=1)[:, ::-1]
    start, end = colours[rows, left.clip(0)], colours[rows, right.clip(max=width - 1)]
    span = np.maximum(right - left, 1).astype(np.float32)
    mixed = start + (end - start) * ((columns - left) / span)[..., None]
    # In foliage, two ends agree by chance. In a board or a wall, their neighbours agree too.
    difference = blurred(np.linalg.norm(end - start, axis=2), 1.5)
    weight = _weight(difference, span) * ((left >= 0) & (right < width))
    return mixed.astype(np.float32), weight[..., None]


def _weight(difference: Floats | np.float32, span: Floats | np.float32) -> Floats:
    return np.asarray(1 / (span * (1 + (difference / _SAME_COLOUR) ** 2) ** 2), np.float32)


def _grain(pixels: NDArray[np.uint8], covered: NDArray[np.bool_]) -> float:
    """The camera's noise round the mask. A fill without it looks painted on."""
    green = pixels[..., 1].astype(np.int16)
    steps = np.abs(np.diff(green, axis=1))[~(covered[:, 1:] | covered[:, :-1])]
    return min(_MOST_GRAIN, 0.6 * float(np.median(steps))) if steps.size else 0.0
