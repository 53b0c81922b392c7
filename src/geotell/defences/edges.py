"""Finds a subject's true edge near its outline, and its own colour along that edge."""

from dataclasses import dataclass

import cv2
import numpy as np

from geotell.defences.matting import matte
from geotell.defences.smooth_fill import Floats, blurred, resized, smooth_fill

_DOUBT = 0.008
"""How far the true edge may lie from the outline, as a share of the picture's longer side."""
_OUTWARDS = 0.6
"""The share of that by which a firm edge may move into the background."""
_HAIR_INSIDE, _HAIR_OUTSIDE = 1.2, 1.8
"""The same, for hair."""
_CAMERA_NOISE = 12.0
_FAINTEST, _SOLID = 0.22, 0.75
"""A firm edge's opacity is stretched between these. Cutting in a little leaves no halo."""
_MIST = 0.12
"""Matting leaves this much of a background that it cannot quite tell apart."""
_CLUTTER, _LEAST_CONTRAST = 6, 36.0
_CLEAR_TO_CUT, _CLEAR_TO_ADD = (0.35, 0.6), (0.75, 0.92)
"""How clearly the subject must stand out from its background for matting to begin to have a say,
and to have it all. Adding takes more, since a twig behind the subject looks like a hair."""
_LEAST_PULL, _PULL = 0.002, 0.4


@dataclass(frozen=True)
class Edge:
    opacity: Floats
    colours: Floats
    """The subject's own, carried on past its edge."""
    purity: Floats
    """1 where the picture holds the subject's colour alone."""


def find_edge(pixels: Floats, depth: Floats) -> Edge:
    """`depth` is each pixel's distance from the outline, negative outside it."""
    doubt = max(2.0, _DOUBT * max(depth.shape))
    front, front_spread = _local_colour(pixels, np.clip(depth / doubt, 0, 1) ** 2, doubt)
    back, back_spread = _local_colour(pixels, np.clip(-depth / doubt, 0, 1) ** 2, doubt)
    contrast = _dot(front - back, front - back)
    by_colour = np.clip(_dot(pixels - back, front - back) / (contrast + 1), 0, 1)
    trust = contrast / (contrast + 2 * (front_spread + back_spread) + _CAMERA_NOISE**2)
    firm = _firm_opacity(by_colour, trust, depth, doubt)

    # Against clutter, or a like colour, matting would take bits of the background for hair.
    back, back_spread = _local_colour(pixels, _stretched(-depth / doubt, 0.5, 1.5) ** 2, doubt)
    clutter = front_spread + _CLUTTER * back_spread + _LEAST_CONTRAST**2
    clarity = blurred(contrast / (contrast + clutter), doubt / 2)
    say = _stretched(clarity, *_CLEAR_TO_CUT)
    say_to_add = _stretched(clarity, *_CLEAR_TO_ADD)
    reach = doubt * np.where(say_to_add > 0, _HAIR_OUTSIDE, _OUTWARDS)
    unknown = (say > 0) & (depth < _HAIR_INSIDE * doubt) & (depth > -reach)
    fine = matte(pixels, firm, unknown, _LEAST_PULL + _PULL * (1 - clarity) ** 4)
    change = _stretched(fine, _MIST, 1 - _MIST) - firm
    change *= np.where(change > 0, say_to_add, say)
    opacity = _without_specks(firm + change, depth)

    # Light from behind mixes into the outermost pixels, so they take their colour from further in.
    inner = blurred(opacity, 0.2 * doubt)
    own = smooth_fill(pixels, _stretched(inner, 0.75, 1) * opacity)
    purity = _stretched(inner, 0.5, 1)
    shows = opacity[..., None]
    # What a hair's pixel holds beyond the expected mix is that hair's own shade.
    unmixed = own + shows * (pixels - shows * own - (1 - shows) * back)
    purity += say * (_stretched(inner, 0.95, 1) - purity)
    return Edge(opacity, own + say[..., None] * (unmixed - own), purity)


def _firm_opacity(by_colour: Floats, trust: Floats, depth: Floats, doubt: float) -> Floats:
    """A smooth edge, moved to where the colour changes from the subject's to the background's."""
    trust = trust * np.clip(2 - 2 * np.maximum(depth, -depth / _OUTWARDS) / doubt, 0, 1)
    by_outline = np.clip(0.5 + blurred(depth, 0.3 * doubt) / (0.8 * doubt), 0, 1)
    # Without the median, a net or a hedge behind the subject leaves whiskers on it.
    mixed = np.asarray(cv2.medianBlur(by_outline + trust * (by_colour - by_outline), 5), np.float32)
    return _without_specks(_stretched(blurred(mixed, 0.11 * doubt), _FAINTEST, _SOLID), depth)


def _stretched(values: Floats, low: float, high: float) -> Floats:
    return np.clip((values - low) / (high - low), 0, 1)


def _local_colour(pixels: Floats, weights: Floats, reach: float) -> tuple[Floats, Floats]:
    """The mean colour of the weighted pixels near each pixel, and their variance."""
    size = weights.shape[1], weights.shape[0]
    step = max(1.0, reach / 3)
    coarse = max(1, round(size[0] / step)), max(1, round(size[1] / step))

    def near(values: Floats) -> Floats:
        return blurred(resized(values, coarse), reach / step)

    total = near(weights) + 1e-6
    mean = near(pixels * weights[..., None]) / total[..., None]
    variance = near(_dot(pixels, pixels) * weights) / total - _dot(mean, mean)
    return resized(mean, size), resized(np.maximum(variance, 0), size)


def _without_specks(opacity: Floats, depth: Floats) -> Floats:
    """Drops what lies wholly outside the outline, and closes what lies wholly inside it."""
    for level, side in ((0, depth > 0), (1, depth <= 0)):
        count, patches = cv2.connectedComponents((opacity != level).view(np.uint8))
        is_loose = np.bincount(patches[side], minlength=count) == 0
        opacity[is_loose[patches]] = level
    return opacity


def _dot(a: Floats, b: Floats) -> Floats:
    return np.asarray(np.einsum("yxc,yxc->yx", a, b))
