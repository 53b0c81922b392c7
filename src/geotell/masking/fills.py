"""Paint over regions: a blend with the surroundings, a grey fill, a blur or pixelation."""

from collections.abc import Iterable, Sequence
from itertools import product
from math import ceil

import cv2
import numpy as np
from PIL import Image, ImageFilter

from geotell.masking.geometry import (
    Floats,
    Mask,
    Pixels,
    blurred,
    coverage,
    grown,
    outline_colours,
    resized,
    smooth_fill,
    stencil_of,
    within,
)
from geotell.masking.options import MaskStyle
from geotell.masking.regions import Region
from geotell.media.photo.decode import cropped

FILL = (128, 128, 128)

_CELLS_ACROSS = 3
_SMALLEST_CELL = 8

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

_TILE, _CONTEXT, _SEARCH = 32, 8, 64
_DETAIL = 2.5
"""In cells, of which a mask is about a tile thick. A blur of the last width removes texture."""
_THINNEST = 10
_PLAIN, _ROUGH = 2.0, 4.0
"""Levels of detail along a mask's outline. With less than the first, it lies on a blank sign."""
_LEAST_ROUGH = 0.5
"""A share of the outline."""
_FILL_WEIGHT = 0.45
_MOST_ROUGHER = 2.0


def apply_masks(
    image: Image.Image,
    regions: Iterable[Region],
    style: MaskStyle = MaskStyle.FILL,
    in_front: Image.Image | None = None,
) -> Image.Image:
    """Return a copy with the regions painted over. It is RGB, or RGBA with every mask opaque.

    A blend beside what `in_front` shows takes no colour from it.
    """
    masked = image.convert("RGBA" if image.has_transparency_data else "RGB")
    if style == MaskStyle.BLEND:
        return _blended(masked, list(regions), in_front)
    for region in regions:
        if (placed := stencil_of(image.size, region)) is None:
            continue
        box, stencil = placed
        if style == MaskStyle.FILL:
            masked.paste(FILL, box, stencil)
        else:
            masked.paste(_smear(cropped(masked, box).convert("RGB"), style), box, stencil)
    return masked


def _blended(
    image: Image.Image, regions: Sequence[Region], in_front: Image.Image | None
) -> Image.Image:
    if not regions:
        return image
    covered = coverage(image.size, regions)
    signs = coverage(image.size, (region for region in regions if region.kind == "sign"))
    _blend(image, covered, covered, signs)
    if in_front:
        front = np.asarray(in_front.resize(image.size, Image.Resampling.NEAREST)) > 0
        if behind := [region for region in regions if _is_behind(region, front)]:
            _blend(image, covered | front, coverage(image.size, behind), signs)
    return image


def _is_behind(region: Region, front: Mask) -> bool:
    left, top, right, bottom = within(region.box, (front.shape[1], front.shape[0]))
    if left >= right or top >= bottom:
        return False
    own = coverage((right - left, bottom - top), [region.moved(-left, -top)])
    return bool(0 < front[top:bottom, left:right][own].sum() < own.sum() / 2)


def _blend(image: Image.Image, unread: Mask, painted: Mask, blank: Mask) -> None:
    pixels = np.array(image.convert("RGB"))
    _inpaint(pixels, unread, blank)
    _add_texture(pixels, unread, painted & ~blank)
    image.paste(Image.fromarray(pixels), mask=Image.fromarray(painted))


def _smear(patch: Image.Image, style: MaskStyle) -> Image.Image:
    cell = max(_SMALLEST_CELL, min(patch.size) // _CELLS_ACROSS)
    if style == MaskStyle.BLUR:
        return patch.filter(ImageFilter.GaussianBlur(cell * 0.75))
    return patch.reduce(cell).resize(patch.size, Image.Resampling.NEAREST)


def _inpaint(pixels: Pixels, covered: Mask, blank: Mask) -> None:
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
        is_blank = blank[window][own > 0].mean() > _NEARLY_ALL
        degrees = None if is_blank else cv2.minAreaRect(outline)[2]
        fill = _fill_for(pixels[window], covered[window], degrees)
        cv2.copyTo(fill, own & covered[window], pixels[window])


def _fill_for(pixels: Pixels, covered: Mask, degrees: float | None) -> Pixels:
    height, width = covered.shape
    zoom = min(1.0, _WORKING_SIDE / max(height, width))
    size = max(1, round(width * zoom)), max(1, round(height * zoom))
    known = (resized(covered.astype(np.float32), size) == 0).astype(np.float32)
    # Only the pixels next to the mask count, so a thin strip of sign outweighs the wall.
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
    main = np.median(colours[on_outline > 0], axis=0)
    distance = np.linalg.norm(colours - main, axis=2)
    # On a dark face, a small difference shows as a stain.
    shading = _FACE_SHADING * np.interp(main.max(), (0, 128), (0.2, 1))
    tolerance = max(shading, 1.2 * np.median(distance[on_outline > 0]))
    return np.asarray(on_outline * np.clip(2 - distance / tolerance, 0, 1), np.float32)


def _continued_lines(smooth: Floats, known: Floats, degrees: float) -> Floats:
    """Joins like colours that face each other across the mask, as a sign's edges do."""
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


def _across_rows(colours: Floats, is_known: Mask) -> tuple[Floats, Floats]:
    """Each pixel as a mix of the known ones to its left and right, and how far to trust that."""
    height, width = is_known.shape
    rows, columns = np.arange(height)[:, None], np.arange(width)
    left = np.maximum.accumulate(np.where(is_known, columns, -1), axis=1)
    right = np.minimum.accumulate(np.where(is_known, columns, width)[:, ::-1], axis=1)[:, ::-1]
    start, end = colours[rows, left.clip(0)], colours[rows, right.clip(max=width - 1)]
    span = np.maximum(right - left, 1).astype(np.float32)
    mixed = start + (end - start) * ((columns - left) / span)[..., None]
    # In foliage, two ends agree by chance. In a sign or a wall, their neighbours agree too.
    difference = blurred(np.linalg.norm(end - start, axis=2), 1.5)
    weight = _weight(difference, span) * ((left >= 0) & (right < width))
    return mixed.astype(np.float32), weight[..., None]


def _weight(difference: Floats | np.float32, span: Floats | np.float32) -> Floats:
    return np.asarray(1 / (span * (1 + (difference / _SAME_COLOUR) ** 2) ** 2), np.float32)


def _grain(pixels: Pixels, covered: Mask) -> float:
    """The camera's noise round the mask. A fill without it looks painted on."""
    green = pixels[..., 1].astype(np.int16)
    steps = np.abs(np.diff(green, axis=1))[~(covered[:, 1:] | covered[:, :-1])]
    return min(_MOST_GRAIN, 0.6 * float(np.median(steps))) if steps.size else 0.0


def _add_texture(pixels: Pixels, unread: Mask, filled: Mask) -> None:
    """Give the smooth fill in `filled` the texture round it, from pixels outside `unread`."""
    outlines, _ = cv2.findContours(filled.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    for outline in outlines:
        thickness = 3 * cv2.contourArea(outline) / max(1, cv2.arcLength(outline, closed=True))
        cell = max(1, round(thickness / _TILE))
        left, top, width, height = cv2.boundingRect(outline)
        reach = cell * (_SEARCH + _CONTEXT)
        rows = _whole_cells(top, height, reach, cell, filled.shape[0])
        columns = _whole_cells(left, width, reach, cell, filled.shape[1])
        own = np.zeros(filled[rows, columns].shape, np.uint8)
        if thickness >= _THINNEST and min(own.shape) >= _TILE * cell:
            cv2.drawContours(
                own, [outline], -1, 1, cv2.FILLED, offset=(-columns.start, -rows.start)
            )
            is_own = own.view(np.bool_) & filled[rows, columns]
            _add_to(pixels[rows, columns], unread[rows, columns], is_own, cell)


def _add_to(pixels: Pixels, unread: Mask, own: Mask, cell: int) -> None:
    wanted = _in_cells(own, cell)
    roughness = _roughness_along_outline(pixels, unread, wanted)
    if (roughness > _PLAIN).sum() <= _LEAST_ROUGH * np.isfinite(roughness).sum():
        return
    surroundings, overall = _Surroundings(pixels, unread, cell), float(np.nanmedian(roughness))
    ramp = np.hanning(_TILE * cell + 2)[1:-1].astype(np.float32)
    taper = np.outer(ramp, ramp)[..., None]
    added, total = np.zeros(pixels.shape, np.float32), np.zeros((*own.shape, 1), np.float32)
    for top, left in product(*map(_starts, wanted.shape)):
        if wanted[_tile(top, left)].any():
            near = roughness[_tile(top, left, margin=_CONTEXT)]
            level = float(np.nanmedian(near)) if np.isfinite(near).sum() > _TILE / 2 else overall
            total[_tile(top, left, cell)] += taper**2
            if level > _PLAIN:
                added[_tile(top, left, cell)] += taper * surroundings.detail_for(top, left, level)
    # Unlike textures partly cancel where tiles overlap, and the root makes up for that.
    textured = pixels[own] + added[own] / np.sqrt(np.maximum(total[own], 0.25))
    pixels[own] = textured.round().clip(0, 255)


def _roughness_along_outline(pixels: Pixels, unread: Mask, wanted: Mask) -> Floats:
    """Not a number elsewhere. A sign's rim beside the outline is no texture."""
    colours, on = outline_colours(pixels, unread, (wanted.shape[1], wanted.shape[0]))
    on[~grown(wanted, 1.5)] = 0
    mean = blurred(colours * on[..., None], _DETAIL) / (blurred(on, _DETAIL)[..., None] + 1e-6)
    return np.where(on > 0, np.abs(colours - mean).mean(axis=2), np.nan).astype(np.float32)


class _Surroundings:
    """The picture round one mask, in cells."""

    def __init__(self, pixels: Pixels, unread: Mask, cell: int) -> None:
        self._pixels, self._cell = pixels, cell
        hidden = _in_cells(unread, cell)
        self._colours = resized(pixels, (hidden.shape[1], hidden.shape[0]))
        self._smooth = blurred(self._colours, _DETAIL)
        self._padded = np.pad(self._colours, [(_CONTEXT,) * 2] * 2 + [(0, 0)], mode="reflect")
        self._weights = np.pad(np.where(hidden, _FILL_WEIGHT, 1).astype(np.float32), _CONTEXT)
        square = np.ones((_TILE, _TILE), np.uint8)
        self._is_barred = cv2.dilate(hidden.view(np.uint8), square, anchor=(0, 0)) > 0

    def detail_for(self, top: int, left: int, level: float) -> Floats | float:
        """From the tile nearby that looks most like this one and what is round it."""
        side = _TILE + 2 * _CONTEXT
        here = np.s_[top : top + side, left : left + side]
        y, x = max(0, top - _SEARCH), max(0, left - _SEARCH)
        area = self._padded[y : top + side + _SEARCH, x : left + side + _SEARCH]
        cost = cv2.matchTemplate(area, self._padded[here], cv2.TM_SQDIFF, mask=self._weights[here])
        cost[self._is_barred[y : y + cost.shape[0], x : x + cost.shape[1]]] = np.inf
        if np.isinf(cost.min()):
            return 0.0
        down, across = divmod(int(cost.argmin()), cost.shape[1])
        source = _tile(y + down, x + across)
        roughness = np.abs(self._colours[source] - self._smooth[source]).mean()
        gain = min(1, (level - _PLAIN) / (_ROUGH - _PLAIN), _MOST_ROUGHER * level / (roughness + 1))
        smooth = resized(self._smooth[source], (_TILE * self._cell, _TILE * self._cell))
        return np.float32(gain) * (self._pixels[_tile(y + down, x + across, self._cell)] - smooth)


def _in_cells(mask: Mask, cell: int) -> Mask:
    return resized(mask.astype(np.float32), (mask.shape[1] // cell, mask.shape[0] // cell)) > 0


def _whole_cells(start: int, length: int, reach: int, cell: int, limit: int) -> slice:
    first = max(0, start - reach)
    return slice(first, first + (min(limit, start + length + reach) - first) // cell * cell)


def _starts(length: int) -> list[int]:
    return [*range(0, length - _TILE, _TILE // 2), length - _TILE]


def _tile(top: int, left: int, cell: int = 1, margin: int = 0) -> tuple[slice, ...]:
    return tuple(
        slice(max(0, start - margin) * cell, (start + _TILE + margin) * cell)
        for start in (top, left)
    )
