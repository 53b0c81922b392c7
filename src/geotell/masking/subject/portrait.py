"""Compose a portrait: the cut-out, the ground under it and a backdrop, cropped to the subject."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import cv2
import numpy as np
from PIL import Image, ImageChops, ImageOps

from geotell.masking.fills import apply_masks
from geotell.masking.geometry import (
    Floats,
    Mask,
    as_image,
    blurred,
    bounds_of,
    coverage,
    fitted,
    grown,
    resized,
    smooth_fill,
    stretched,
    within,
)
from geotell.masking.options import Backdrop, MaskOptions, MaskStyle, NamedBackdrop
from geotell.masking.regions import Region, with_margin
from geotell.masking.subject.ground import (
    LIGHT_SIDE,
    floor_light,
    ground_zone,
    shape_of,
    with_ground,
)

Window = tuple[int, int, int, int]

WORKING_SIDE = 1600
"""The longer side at which edges are worked out."""
_SOFT_CELLS = (4, 3)
"""Along the longer and the shorter side. With 8 or more, a strong model names famous sights."""
_DITHER, _FADE = 3, 36
_FRINGE = 0.0016
"""How far into a cut-out the old background's light reaches, as a share of the longer side."""

_MARGINS = (0.22, 0.16, 0.22, 0.16)
"""Left, top, right and bottom, as shares of the subject's size."""
_NARROWEST, _WIDEST = 2 / 3, 3 / 2
_LEAST_CROP = 0.4
"""A share of the picture's shorter side."""

_LIT_WALL, _SHADED_WALL = (216, 218, 222), (132, 134, 138)
_SUBJECT_LIGHT, _WALL_LIGHT = (70, 160), (0.84, 1.0)
"""A dim subject looks pasted on a bright wall, so the wall dims, but not enough to hide it."""
_LIGHT_REACH = 0.62


def compose(
    image: Image.Image,
    outline: Image.Image,
    masks: Sequence[Region],
    window: Window,
    options: MaskOptions,
) -> Image.Image:
    """Return the portrait of one window of a picture. It is RGBA on a transparent backdrop."""
    opacity = outline.resize(image.size, Image.Resampling.BICUBIC)
    covered = coverage(image.size, masks)
    part, shows = image.crop(window), opacity.crop(window)
    moved = [mask.moved(-window[0], -window[1]) for mask in masks]
    subject = _foreground(part, shows, moved, options.style, _FRINGE * max(image.size))
    if options.backdrop is NamedBackdrop.TRANSPARENT:
        return Image.merge("RGBA", (*subject.split(), shows))
    if options.backdrop is NamedBackdrop.SOFT:
        portrait = _soft_scene(image, opacity, covered, window)
    else:
        portrait = draw_backdrop(options.backdrop, subject, shows)
    portrait.paste(subject, mask=shows)
    return portrait


def isolated(image: Image.Image, kept: Mask) -> tuple[Image.Image, Window]:
    """Return the part of a picture round a mask, with nothing of what lies outside the mask.

    The kept colours fade outwards, since a text detector takes a silhouette for one huge letter.
    """
    small = resized(np.asarray(image), kept.shape[::-1])
    near = stretched(blurred(grown(kept, _FADE).astype(np.float32), _FADE / 3), 0.05, 0.95)
    mean = small[kept].mean(axis=0)
    surround = mean + near[..., None] * (smooth_fill(small, kept.astype(np.float32)) - mean)
    zoom = max(image.size) / max(kept.shape)
    window = within(with_margin(tuple(np.multiply(bounds_of(kept), zoom)), 0.03), image.size)
    shows = Image.fromarray(kept).resize(image.size).crop(window)
    outside = as_image(surround, image.size).crop(window)
    return Image.composite(image.crop(window), outside, shows), window


def crop_window(opacity: Image.Image) -> Window:
    """Return the subject's box with margins, in a usual shape and within the picture."""
    box = np.array(opacity.getbbox() or (0, 0, *opacity.size), float)
    size = np.sqrt(np.prod(box[2:] - box[:2]))
    box += np.array(_MARGINS) * (-1, -1, 1, 1) * size
    frame = np.array(opacity.size)
    start, end = box[:2].clip(0), np.minimum(box[2:], frame)
    width, height = np.maximum(end - start, _LEAST_CROP * frame.min())
    sides = np.minimum(frame, (max(width, _NARROWEST * height), max(height, width / _WIDEST)))
    left, top = ((start + end - sides) / 2).clip(0, frame - sides).astype(int).tolist()
    return left, top, left + max(1, round(sides[0])), top + max(1, round(sides[1]))


def draw_backdrop(backdrop: Backdrop, subject: Image.Image, opacity: Image.Image) -> Image.Image:
    """Draw a picture, a colour or the studio wall. None of them reads a removed pixel."""
    if isinstance(backdrop, Image.Image):
        return ImageOps.fit(backdrop, opacity.size, Image.Resampling.LANCZOS)
    if isinstance(backdrop, tuple):
        return Image.new("RGB", opacity.size, backdrop)
    shape = shape_of(opacity)
    left, top, right, bottom = bounds_of(shape)
    down, across = np.indices(shape.shape, np.float32)
    distance = np.hypot(across - (left + right) / 2, down - (2 * top + bottom) / 3) / LIGHT_SIDE
    light = np.exp(-((distance / _LIGHT_REACH) ** 2))[..., None].astype(np.float32)
    darker = np.cumsum(subject.convert("L").histogram(opacity.point(lambda v: 255 * (v == 255))))
    dimming = np.interp(np.searchsorted(darker, 0.95 * darker[-1]), _SUBJECT_LIGHT, _WALL_LIGHT)
    wall = np.add(_SHADED_WALL, light * np.subtract(_LIT_WALL, _SHADED_WALL)) * dimming
    return _enlarged(wall * floor_light(shape)[..., None], opacity.size)


def cell_colours(pixels: np.ndarray, removed: Mask) -> Floats:
    """Return the average colour of the removed pixels in each of at most 4 × 3 cells."""
    height, width = removed.shape
    columns, rows = _SOFT_CELLS if width >= height else _SOFT_CELLS[::-1]
    colours, known = np.zeros((rows, columns, 3), np.float32), np.zeros((rows, columns), np.float32)
    for row, (top, bottom) in enumerate(pairwise(np.arange(rows + 1) * height // rows)):
        for column, (left, right) in enumerate(pairwise(np.arange(columns + 1) * width // columns)):
            if (cell := removed[top:bottom, left:right]).any():
                mean = cv2.mean(pixels[top:bottom, left:right], cell.astype(np.uint8))
                colours[row, column], known[row, column] = np.round(mean[:3]), 1
    return smooth_fill(colours, known)


def soft_backdrop(colours: Floats, size: tuple[int, int]) -> Floats:
    """Spread `cell_colours` smoothly over a picture of this size."""
    spread = cv2.resize(colours, size, interpolation=cv2.INTER_CUBIC)
    return blurred(np.asarray(spread, np.float32), max(size) / 24)


def _soft_scene(
    image: Image.Image, opacity: Image.Image, covered: Mask, window: Window
) -> Image.Image:
    removed, grid = (np.asarray(opacity) == 0) & ~covered, fitted(image.size, LIGHT_SIDE)
    whole = as_image(soft_backdrop(cell_colours(np.asarray(image), removed), grid), grid)
    left, top, right, bottom = window
    size = right - left, bottom - top
    working = fitted(size, min(max(size), WORKING_SIDE))
    box = np.minimum(np.multiply(window, grid * 2) / (image.size * 2), grid * 2)
    scene = np.asarray(whole.resize(working, Image.Resampling.BICUBIC, tuple(box)), np.float32)
    if (zone := ground_zone(shape := shape_of(opacity.crop(window)))).any():
        known = resized(~removed[top:bottom, left:right], working) == 0
        pixels = resized(np.asarray(image.crop(window)), working)
        scene = with_ground(scene, pixels, known, shape, zone)
    return _enlarged(scene, size)


def _foreground(
    image: Image.Image,
    opacity: Image.Image,
    masks: Sequence[Region],
    style: MaskStyle,
    fringe: float,
) -> Image.Image:
    """The subject with its masks painted, and its own colours carried out past its edge.

    So the edge shows no halo of the old background, and a mask takes no colour from it.
    """
    working = fitted(image.size, min(max(image.size), WORKING_SIDE))
    sigma = max(0.6, fringe * max(working) / max(image.size))
    solid = resized(np.asarray(opacity), working) / np.float32(255)
    inner = blurred(solid, sigma) * (solid > 0)
    is_clear = resized((np.asarray(opacity) == 0) | coverage(image.size, masks), working) == 0
    own = smooth_fill(resized(np.asarray(image), working), stretched(inner, 0.7, 1) ** 2 * is_clear)
    purity = ImageChops.darker(as_image(255 * stretched(inner, 0.55, 0.98), image.size), opacity)
    extended = Image.composite(image, as_image(own, image.size), purity)
    # Lines and texture carried across a shirt or a cake show as smears, so each is left blank.
    return apply_masks(extended, [replace(mask, kind="sign") for mask in masks], style)


def _enlarged(levels: Floats, size: tuple[int, int]) -> Image.Image:
    smooth = np.asarray(as_image((levels - _DITHER / 2).clip(0, 255 - _DITHER), size))
    # Without noise, so even a slope would show as bands.
    noise = np.random.default_rng(0).integers(0, _DITHER + 1, (*smooth.shape[:2], 1), np.uint8)
    return Image.fromarray(smooth + noise)
