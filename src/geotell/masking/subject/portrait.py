"""Compose a portrait: the cut-out, the ground under it and a backdrop, cropped to the subject."""

from collections.abc import Sequence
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
    patches_of,
    patches_touching,
    resized,
    smooth_fill,
    stretched,
    within,
)
from geotell.masking.options import Backdrop, MaskOptions, MaskStyle, NamedBackdrop
from geotell.masking.regions import Region, with_margin

Window = tuple[int, int, int, int]

WORKING_SIDE = 1600
"""The longer side at which edges are worked out."""
_LIGHT_SIDE = 384
"""The same for the ground, shadows and backdrops, which hold no fine detail."""
_SOFT_CELLS = (4, 3)
"""Along the longer and the shorter side. With 8 or more, a strong model names famous sights."""
_GRAIN, _FADE = 3, 36
_FRINGE = 0.0016
"""How far into a cut-out the old background's light reaches, as a share of the longer side."""

_MARGINS = (0.22, 0.16, 0.22, 0.16)
"""Left, top, right and bottom, as shares of the subject's size."""
_NARROWEST, _WIDEST = 2 / 3, 3 / 2
_LEAST_CROP = 0.4
"""A share of the picture's shorter side."""

_LEAST_FIGURE = 0.15
"""A share of the largest. Anything smaller, such as a ball, may be in the air."""
_GROUND_BEHIND, _GROUND_BEFORE, _GROUND_ASIDE = 0.22, 0.6, 1.3
"""Where the ground has faded away, in sizes of the figure from its feet."""
_SAME_SURFACE, _OTHER_SURFACE = 14, 30
"""Distances in Lab from the colour under the feet."""
_LEAST_ALIKE, _UNBROKEN, _RUGGED = 0.65, (0.65, 0.9), (0.16, 0.1)
_SOFTNESS = 0.005
"""The least blur of the ground, as a share of the figure's size."""
_MOST_PATTERN = 22
"""In levels. A stronger pattern, which could name a city, is flattened to this."""

_LIT_WALL, _SHADED_WALL = (216, 218, 222), (132, 134, 138)
_SUBJECT_LIGHT, _WALL_LIGHT = (70, 160), (0.84, 1.0)
"""A dim subject looks pasted on a bright wall, so the wall dims, but not enough to hide it."""
_LIGHT_REACH = 0.62
_SHADOW, _SHADOW_DEPTH, _CONTACT, _FEET = 0.3, 0.05, 0.45, 0.07
_SHADOW_ON_GROUND = 0.45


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
    shape = _small(opacity) > 1 / 2
    left, top, right, bottom = bounds_of(shape)
    down, across = np.indices(shape.shape, np.float32)
    distance = np.hypot(across - (left + right) / 2, down - (2 * top + bottom) / 3) / _LIGHT_SIDE
    light = np.exp(-((distance / _LIGHT_REACH) ** 2))[..., None].astype(np.float32)
    darker = np.cumsum(subject.convert("L").histogram(opacity.point(lambda v: 255 * (v == 255))))
    dimming = np.interp(np.searchsorted(darker, 0.95 * darker[-1]), _SUBJECT_LIGHT, _WALL_LIGHT)
    wall = np.add(_SHADED_WALL, light * np.subtract(_LIT_WALL, _SHADED_WALL)) * dimming
    return _enlarged(wall * _unshaded(shape)[..., None], opacity.size)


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


def ground_zone(opacity: Image.Image) -> Floats:
    """Return how much ground may show round the feet, from 0 to 1, on a small grid."""
    shape = _small(opacity) > 1 / 2
    zone = np.zeros(shape.shape, np.float32)
    down, across = np.indices(shape.shape, np.float32)
    for figure, size in _figures(shape):
        columns, soles = _soles(figure, size)
        if not len(columns):
            continue
        floor = blurred(_floor(columns, soles, shape), 0.1 * size)
        aside = np.maximum(columns[0] - across, across - columns[-1]).clip(0) / _GROUND_ASIDE
        depth = (down - floor) / np.where(down < floor, _GROUND_BEHIND, _GROUND_BEFORE)
        near = stretched(np.hypot(aside, depth) / size, 1, 0.25)
        zone = np.maximum(zone, near * near * (3 - 2 * near))
    return zone


def _soft_scene(
    image: Image.Image, opacity: Image.Image, covered: Mask, window: Window
) -> Image.Image:
    removed = (np.asarray(opacity) == 0) & ~covered
    pixels, grid = np.asarray(image), fitted(image.size, _LIGHT_SIDE)
    backdrop = soft_backdrop(cell_colours(pixels, removed), grid)
    shape = _small(opacity) > 1 / 2
    if (zone := ground_zone(opacity)).any():
        is_clear = resized((~removed).astype(np.float32), grid) == 0
        ground, share = _ground(resized(pixels, grid), is_clear & (zone > 0), zone, shape)
        backdrop += (ground - backdrop) * share[..., None]
    light = 1 - _SHADOW_ON_GROUND * (1 - _unshaded(shape))
    whole = backdrop * light[..., None]
    return _enlarged(whole, image.size, window)


def _ground(pixels: Floats, known: Mask, zone: Floats, shape: Mask) -> tuple[Floats, Floats]:
    """The softened ground, and how much of it shows: none unless it continues under the feet."""
    size = max(size for _, size in _figures(shape))
    underfoot = known & (zone > 0.9) & grown(shape, 0.08 * size + 2)
    if not underfoot.any():
        return pixels, np.zeros_like(zone)
    filled = smooth_fill(pixels, known.astype(np.float32))
    lab = cv2.cvtColor(blurred(filled, 0.02 * size + 0.5) / 255, cv2.COLOR_RGB2LAB)
    # Shadows fall on the ground, so lightness counts for less than hue.
    offsets = (lab - np.median(lab[underfoot], axis=0)) * np.array((0.6, 1, 1), np.float32)
    alike = stretched(np.linalg.norm(offsets, axis=2), _OTHER_SURFACE, _SAME_SURFACE)
    if alike[underfoot].mean() < _LEAST_ALIKE:
        return pixels, np.zeros_like(zone)
    surface = patches_touching((alike > 1 / 2) & (zone > 0), underfoot)
    filled = smooth_fill(pixels, (known & surface).astype(np.float32))
    shading = blurred(filled, 0.15 * size + 1)
    pattern = _MOST_PATTERN * np.tanh(
        (blurred(filled, _SOFTNESS * size + 0.3) - shading) / _MOST_PATTERN
    )
    share = zone * stretched(blurred(surface.astype(np.float32), 0.08 * size + 1), 0.1, 0.8)
    # A broken or rugged surface may be roofs, rocks or a skyline, so it gives only its colour.
    near = known & (zone > 1 / 2)
    contrast = np.abs(pattern[near]).mean() / (shading[near].mean() + _MOST_PATTERN)
    pattern *= stretched(surface[near].mean(dtype=np.float32), *_UNBROKEN)
    pattern *= stretched(contrast, *_RUGGED)
    return shading + pattern * zone[..., None], share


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
    return apply_masks(extended, masks, style)


def _figures(shape: Mask) -> list[tuple[Mask, float]]:
    """Each large patch, with its size. That is its height, or less for something lying down."""
    patches, areas = patches_of(shape)
    large = np.flatnonzero(areas >= max(1, _LEAST_FIGURE * areas.max()))
    boxes = [bounds_of(patches == number) for number in large]
    return [
        (patches == number, max(bottom - top, (right - left) / 2))
        for number, (left, top, right, bottom) in zip(large, boxes, strict=True)
    ]


def _soles(figure: Mask, size: float) -> tuple[np.ndarray, np.ndarray]:
    """The columns and rows at which a figure stands. There are none if the frame cuts it off."""
    columns = np.flatnonzero(figure.any(axis=0))
    lowest = len(figure) - 1 - figure[::-1, columns].argmax(axis=0)
    if (lowest == len(figure) - 1).mean() > 0.35:
        return columns[:0], lowest[:0]
    corners = cv2.convexHull(np.column_stack([columns, lowest]).astype(np.int32))[:, 0]
    chord = np.interp(corners[:, 0], columns[[0, -1]], lowest[[0, -1]])
    feet = corners[(corners[:, 1] >= chord) & (corners[:, 1] >= lowest.max() - 0.18 * size)]
    feet = feet[feet[:, 0].argsort()]
    return feet[:, 0], feet[:, 1]


def _floor(columns: np.ndarray, soles: np.ndarray, shape: Mask) -> Floats:
    """One row: the height at which a figure stands, carried on level to each side."""
    return np.asarray(np.interp(np.arange(shape.shape[1]), columns, soles)[None], np.float32)


def _unshaded(shape: Mask) -> Floats:
    """How much light reaches the floor, round each figure that stands within the frame."""
    light = np.ones(shape.shape, np.float32)
    down, across = np.indices(shape.shape, np.float32)
    for figure, size in _figures(shape):
        columns, soles = _soles(figure, size)
        if len(columns):
            floor, deep = _floor(columns, soles, shape), _SHADOW_DEPTH * size
            aside = np.maximum(columns[0] - across, across - columns[-1]).clip(0) / (2 * deep)
            light *= 1 - _SHADOW * np.exp(-(aside**2) - ((down - floor + deep / 3) / deep) ** 2)
            feet = (figure & (down >= floor - _FEET * size)).astype(np.float32)
            light *= 1 - _CONTACT * np.minimum(1, 2 * blurred(feet, 0.3 * deep + 0.3))
    return light


def _small(opacity: Image.Image) -> Floats:
    return resized(np.asarray(opacity), fitted(opacity.size, _LIGHT_SIDE)) / np.float32(255)


def _enlarged(
    levels: np.ndarray, size: tuple[int, int], window: Window | None = None
) -> Image.Image:
    """Enlarge a backdrop to a picture's size, or to one window of it."""
    left, top, right, bottom = window or (0, 0, *size)
    zoom = np.array(levels.shape[1::-1] * 2) / (size * 2)
    small = Image.fromarray((levels - _GRAIN / 2).round().clip(0, 255 - _GRAIN).astype(np.uint8))
    box = np.minimum(zoom * (left, top, right, bottom), small.size * 2)
    smooth = np.asarray(
        small.resize((right - left, bottom - top), Image.Resampling.BICUBIC, tuple(box))
    )
    # Without noise, so even a slope would show as bands.
    noise = np.random.default_rng(0).integers(0, _GRAIN + 1, (*smooth.shape[:2], 1), np.uint8)
    return Image.fromarray(np.minimum(smooth, 255 - _GRAIN) + noise)
