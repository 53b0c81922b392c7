"""Paints over parts of a picture."""

from collections.abc import Iterable, Sequence
from math import ceil, floor

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFilter

from geotell.defences.styles import MaskStyle
from geotell.masking.regions import Region
from geotell.media.photo.decode import cropped

FILL = (128, 128, 128)

_CELLS_ACROSS = 3
_SMALLEST_CELL = 8

_Mask = NDArray[np.bool_]


def apply_masks(
    image: Image.Image, regions: Iterable[Region], style: MaskStyle = MaskStyle.FILL
) -> Image.Image:
    """A copy with the regions painted over. It is RGB, or RGBA with every mask opaque."""
    masked = image.convert("RGBA" if image.has_transparency_data else "RGB")
    if style == MaskStyle.BLEND:
        return _blended(masked, list(regions))
    for region in regions:
        if (placed := _stencil(image.size, region)) is None:
            continue
        box, stencil = placed
        if style == MaskStyle.FILL:
            masked.paste(FILL, box, stencil)
        else:
            masked.paste(_smear(cropped(masked, box).convert("RGB"), style), box, stencil)
    return masked


def coverage(size: tuple[int, int], regions: Iterable[Region]) -> _Mask:
    """Which pixels `apply_masks` paints, as rows and columns."""
    covered = np.zeros(size[::-1], dtype=np.bool_)
    for region in regions:
        if (placed := _stencil(size, region)) is not None:
            (left, top, right, bottom), stencil = placed
            covered[top:bottom, left:right] |= np.asarray(stencil) > 0
    return covered


def masked_share(size: tuple[int, int], regions: Sequence[Region]) -> float:
    """The part of the picture that the regions cover, from 0 to 1. Overlaps count once."""
    return int(np.count_nonzero(coverage(size, regions))) / (size[0] * size[1])


def _stencil(
    size: tuple[int, int], region: Region
) -> tuple[tuple[int, int, int, int], Image.Image] | None:
    """The region's box within the picture, and its shape within that box."""
    x0, y0, x1, y1 = region.box
    left, top = max(0, floor(x0)), max(0, floor(y0))
    right, bottom = min(size[0], ceil(x1)), min(size[1], ceil(y1))
    if left >= right or top >= bottom:
        return None
    stencil = Image.new("L", (right - left, bottom - top))
    points = [(x - left, y - top) for x, y in region.polygon]
    if all(x in (x0, x1) and y in (y0, y1) for x, y in region.polygon) and len(set(points)) == 4:
        # A box may reach far past the picture, where the drawing code would overflow.
        stencil.paste(255, (0, 0, *stencil.size))
    else:
        ImageDraw.Draw(stencil).polygon(points, fill=255)
    return (left, top, right, bottom), stencil


def _blended(image: Image.Image, regions: Sequence[Region]) -> Image.Image:
    covered = coverage(image.size, regions)
    signs = coverage(image.size, (region for region in regions if region.kind == "sign"))
    _blend(image, covered, covered, signs)
    if behind := [region for region in regions if region.in_front]:
        in_front = coverage(image.size, {front for region in behind for front in region.in_front})
        _blend(image, covered | in_front, coverage(image.size, behind), signs)
    return image


def _blend(image: Image.Image, unread: _Mask, painted: _Mask, blank: _Mask) -> None:
    from geotell.defences.blending import blend_in
    from geotell.defences.texture import add_texture

    pixels = np.array(image.convert("RGB"))
    blend_in(pixels, unread, blank)
    add_texture(pixels, unread, painted & ~blank)
    image.paste(Image.fromarray(pixels), mask=Image.fromarray(painted))


def _smear(patch: Image.Image, style: MaskStyle) -> Image.Image:
    cell = max(_SMALLEST_CELL, min(patch.size) // _CELLS_ACROSS)
    if style == MaskStyle.BLUR:
        return patch.filter(ImageFilter.GaussianBlur(cell * 0.75))
    return patch.reduce(cell).resize(patch.size, Image.Resampling.NEAREST)
