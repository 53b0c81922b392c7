"""Draw the ground and the shadows under a cut-out, so that nobody floats."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np
from PIL import Image

from geotell.masking.geometry import (
    Floats,
    Mask,
    blurred,
    bounds_of,
    fitted,
    grown,
    mask_of,
    patches_of,
    patches_touching,
    resized,
    smooth_fill,
    stretched,
    union,
)

LIGHT_SIDE = 384
"""The longer side at which shadows and backdrops, which hold no fine detail, are worked out."""

SHARP_GROUND = 0.3
"""Detail is taken from the ground only where its zone is over this, so text is sought there."""

_LEAST_FIGURE = 0.15
"""A share of the largest. Anything smaller, such as a ball, may be in the air."""
_CUT_BY_FRAME = 0.35
"""The share of a figure's width along which it meets the frame's bottom, if it has no feet."""

# All lengths are shares of a figure's size.
_STRIDE, _BACK_ROW = 0.18, 0.3
"""How far above the lowest point another foot casts a shadow, and how far it has ground."""
_BEHIND, _BEFORE, _ASIDE = 0.34, 0.6, 1.3
"""How far from the feet the ground has faded away."""
_UNDERFOOT, _GRAIN, _SHADING, _TILE = 0.08, 0.012, 0.15, 0.07
_SHADOW_DEPTH, _FEET = 0.05, 0.07

_SAME_SURFACE, _OTHER_SURFACE = 14, 28
"""Distances in Lab from the colour under the feet."""
_LIGHTER, _DARKER = 0.7, 0.4
"""How much lightness counts in that distance. What is only darker may be a shadow."""
_MOST_GRAIN = 30
"""In levels. A stronger grain is flattened to this."""
_ROUGHEST = 1.3
"""In multiples of the ground's usual variance."""
_SHADOW, _CONTACT, _SHADOW_ON_GROUND = 0.3, 0.45, 0.6
_FAR_COLOUR, _LIKE_HEIGHT = 0.6, 0.25


@dataclass(frozen=True, slots=True)
class _Figure:
    """One patch of a cut-out that stands within the frame."""

    mask: Mask
    size: float
    """Its height, or more for something that lies down."""
    floor: Floats
    """One row: the height at which it stands, carried on level to each side."""
    aside: Floats
    """One row: how far each column is from its feet."""


def shape_of(opacity: Image.Image) -> Mask:
    """Return a cut-out's outline on the small grid that the other functions here take."""
    return mask_of(opacity, fitted(opacity.size, LIGHT_SIDE))


def ground_zone(shape: Mask, stride: float = _STRIDE) -> Floats:
    """Return how much ground may show round the feet of a cut-out, from 0 to 1."""
    zone, rows = np.zeros(shape.shape, np.float32), _rows(shape)
    for figure in _standing(shape, stride):
        below = rows - blurred(figure.floor, 0.1 * figure.size)
        depth = below / np.where(below < 0, _BEHIND, _BEFORE)
        near = stretched(np.hypot(figure.aside / _ASIDE, depth) / figure.size, 1, 0.2)
        zone = np.maximum(zone, near * near * (3 - 2 * near))
    return zone


def floor_light(shape: Mask) -> Floats:
    """Return how much light reaches the floor round a cut-out, from 0 to 1."""
    light, rows = np.ones(shape.shape, np.float32), _rows(shape)
    for figure in _standing(shape, _STRIDE):
        deep, below = _SHADOW_DEPTH * figure.size, rows - figure.floor
        light *= 1 - _SHADOW * np.exp(-((figure.aside / 2 / deep) ** 2) - (below / deep + 0.3) ** 2)
        feet = (figure.mask & (below >= -_FEET * figure.size)).astype(np.float32)
        light *= 1 - _CONTACT * np.minimum(1, 2 * blurred(feet, 0.3 * deep + 0.3))
    return light


def with_ground(scene: Floats, pixels: Floats, known: Mask, shape: Mask, zone: Floats) -> Floats:
    """Lay a floor into a backdrop. It reads only the `known` pixels of the picture, in the zone.

    A patch of paving can name a city, so the ground gives only its colour and its grain. The grain
    keeps its place right at the feet, and is shuffled in tiles elsewhere.
    """
    grid, fine = shape.shape[::-1], known.shape[::-1]
    figures, rows = list(_standing(shape, _STRIDE)), _rows(shape)
    size = max(figure.size for figure in figures)
    feet = union(one.mask & (rows >= one.floor - _FEET * one.size) for one in figures)
    light = resized(1 - _SHADOW_ON_GROUND * (1 - floor_light(shape)), fine)[..., None]
    seen = (resized(known, grid) == 1) & (zone > 0)
    underfoot = seen & grown(feet, _UNDERFOOT * size + 2)
    if not underfoot.any():
        return scene * light
    colours = resized(pixels * known[..., None], grid)
    surface = _surface(smooth_fill(colours, seen.astype(np.float32)), underfoot, zone > 0, size)
    filled = smooth_fill(colours, (seen & surface).astype(np.float32))
    shading, smooth = (blurred(filled, side * size + 0.5) for side in (_SHADING, _GRAIN))

    is_ground = known & (resized(surface, fine) > 1 / 2)
    tile = 2 * max(2, round(_TILE / 2 * size * fine[0] / grid[0]))
    grain = _even_grain((pixels - resized(smooth, fine)) * is_ground[..., None], is_ground, tile)
    shuffled = _shuffled(grain.mean(axis=2), is_ground & (resized(zone, fine) > 1 / 2), tile)
    # Right at the feet, real blades of grass do the most to hold a figure down.
    contact = blurred(underfoot.astype(np.float32), _UNDERFOOT / 2 * size + 0.5)
    contact = stretched(contact, 0.1, 0.6)
    real = stretched(blurred((surface | shape).astype(np.float32), _GRAIN * size + 0.5), 0.5, 1)
    real *= contact
    # Shuffled tiles carry the floor on to the sides and towards the camera.
    plane = np.maximum.accumulate(ground_zone(shape, _BACK_ROW).max(axis=1, keepdims=True))
    drawn = np.sqrt((plane**3 - real**2).clip(0))
    tint = np.maximum(zone, _FAR_COLOUR * plane)
    real, drawn, tint = (resized(share, fine)[..., None] for share in (real, drawn, tint))
    texture = real * grain + drawn * shuffled[..., None]
    return np.asarray((scene + (resized(shading, fine) - scene) * tint + texture) * light)


def _even_grain(detail: Floats, is_ground: Mask, tile: int) -> Floats:
    """Flatten a strong grain, and fade out what is rougher than the rest: a line or a thing."""
    grain = _MOST_GRAIN * np.tanh(detail / _MOST_GRAIN)
    power = blurred(np.square(grain).mean(axis=2), tile / 8)
    usual = np.median(power[is_ground]) if is_ground.any() else 0
    calm = np.minimum(1, _ROUGHEST * usual / (power + 1e-3))[..., None]
    return np.asarray(grain * calm / max(1, 2.2 * np.sqrt(usual) / _MOST_GRAIN), np.float32)


def _surface(colours: Floats, underfoot: Mask, zone: Mask, size: float) -> Mask:
    """What joins the feet, and has the main colour under them."""
    lab = cv2.cvtColor(blurred(colours, 2 * _GRAIN * size + 0.5) / 255, cv2.COLOR_RGB2LAB)
    offsets = lab - np.median(lab[underfoot], axis=0)
    offsets[..., 0] *= np.where(offsets[..., 0] > 0, _LIGHTER, _DARKER)
    distance = np.linalg.norm(offsets, axis=2)
    # Another thing goes whole, with the parts of it that are nearly of the ground's colour.
    others = grown(distance > _OTHER_SURFACE, 2 * _UNDERFOOT * size) & (distance > _SAME_SURFACE)
    # A painted line is too thin to be a thing.
    others = patches_touching(others, ~grown(distance <= _OTHER_SURFACE, 2 * _GRAIN * size))
    return patches_touching(zone & ~grown(others, 2 * _GRAIN * size), underfoot)


def _shuffled(grain: Floats, sources: Mask, side: int) -> Floats:
    """Cover a picture with overlapping tiles, each taken at random from a like height."""
    square = np.ones((side, side), np.uint8)
    fits = cv2.erode(sources.view(np.uint8), square, anchor=(0, 0), borderValue=0)
    tops, lefts = np.nonzero(fits)
    height, width = sources.shape
    result = np.zeros((height + 2 * side, width + 2 * side), np.float32)
    if not len(tops):
        return result[:height, :width]
    # The squares of these weights add up to 1, which keeps the grain's strength.
    ramp = np.sin(np.pi * (np.arange(side, dtype=np.float32) + 0.5) / side)
    taper, random = np.outer(ramp, ramp), np.random.default_rng(0)
    roughness = cv2.boxFilter(grain**2, -1, (side, side), anchor=(0, 0))[tops, lefts]
    for y, x in product(*(range(0, length + side, side // 2) for length in sources.shape)):
        level = np.clip(np.searchsorted(tops, y - side) / len(tops), _LIKE_HEIGHT, 1 - _LIKE_HEIGHT)
        picks = ((level + _LIKE_HEIGHT * random.uniform(-1, 1, 3)) * (len(tops) - 1)).astype(int)
        # The calmest of a few holds no edge of a line or of a thing.
        pick = picks[roughness[picks].argmin()]
        tile = grain[tops[pick] : tops[pick] + side, lefts[pick] : lefts[pick] + side]
        result[y : y + side, x : x + side] += taper * tile
    return result[side:-side, side:-side]


def _standing(shape: Mask, stride: float) -> Iterator[_Figure]:
    patches, areas = patches_of(shape)
    across = np.arange(shape.shape[1], dtype=np.float32)[None]
    for number in np.flatnonzero(areas >= max(1, _LEAST_FIGURE * areas.max())):
        left, top, right, bottom = bounds_of(mask := patches == number)
        size, columns = max(bottom - top, (right - left) / 2), np.arange(left, right)
        lowest = len(mask) - 1 - mask[::-1, columns].argmax(axis=0)
        if (lowest == len(mask) - 1).mean() > _CUT_BY_FRAME:
            continue
        corners = cv2.convexHull(np.column_stack([columns, lowest]).astype(np.int32))[:, 0]
        chord = np.interp(corners[:, 0], columns[[0, -1]], lowest[[0, -1]])
        feet = corners[(corners[:, 1] >= chord) & (corners[:, 1] >= bottom - 1 - stride * size)]
        xs, ys = feet[feet[:, 0].argsort()].T
        aside = np.maximum(xs[0] - across, across - xs[-1]).clip(0).astype(np.float32)
        yield _Figure(mask, size, np.interp(across, xs, ys).astype(np.float32), aside)


def _rows(shape: Mask) -> Floats:
    return np.arange(len(shape), dtype=np.float32)[:, None]
