"""Turn a binary mask into an alpha matte that follows the picture's edges and hair."""

from collections.abc import Callable
from itertools import product

import cv2
import numpy as np
from numpy.typing import NDArray

from geotell.masking.geometry import (
    Floats,
    Mask,
    Pixels,
    blurred,
    bounds_of,
    resized,
    stretched,
    within,
)

_WINDOW = np.array(list(product((-1, 0, 1), repeat=2)))
_NEIGHBOURS = np.array(list(product(range(-2, 3), repeat=2)))
_NOISE = 1.5
"""In levels of colour. A window that varies less than this is flat."""
_STEPS = 40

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
_LEAST_PRIOR, _PRIOR = 0.002, 0.4


def _closed_form(pixels: Floats, guess: Floats, unknown: Mask, prior: Floats) -> Floats:
    """Closed-form matting (Levin, Lischinski and Weiss, 2008) of the `unknown` pixels.

    `prior` weighs how firmly each pixel is held to the guess.
    """
    pixels, guess = (
        np.pad(a, [(2, 2)] * 2 + [(0, 0)] * (a.ndim - 2), mode="edge") for a in (pixels, guess)
    )
    padded = np.pad(unknown, 2)
    steps = np.array([padded.shape[1], 1])
    sought, held = np.flatnonzero(padded), prior[unknown]
    laplacian = _laplacian(pixels, padded, steps)
    neighbours = sought + (_NEIGHBOURS @ steps)[:, None]
    spread = np.zeros(guess.size, np.float32)

    def times_matrix(change: Floats) -> Floats:
        spread[sought] = change
        return np.asarray(np.einsum("np,np->p", laplacian, spread[neighbours]) + held * change)

    wanted = -np.einsum("np,np->p", laplacian, guess.ravel()[neighbours])
    result = guess[2:-2, 2:-2].copy()
    result[unknown] += _solved(times_matrix, wanted, laplacian[len(_NEIGHBOURS) // 2] + held)
    return result.clip(0, 1)


def _laplacian(pixels: Floats, unknown: Mask, steps: NDArray[np.int64]) -> Floats:
    """The matting Laplacian: for each neighbour, its weight for each unknown pixel."""
    is_centre = cv2.dilate(unknown.view(np.uint8), np.ones((3, 3), np.uint8)).ravel()
    centres, sought = np.flatnonzero(is_centre), np.flatnonzero(unknown)
    colours = pixels.reshape(-1, 3)[centres[:, None] + _WINDOW @ steps].astype(np.float64)
    colours -= colours.mean(axis=1, keepdims=True)
    scatter = colours.swapaxes(1, 2) @ colours + len(_WINDOW) * _NOISE**2 * np.eye(3)
    whitened = (colours @ np.linalg.inv(scatter)).astype(np.float32)
    offsets, window_at = colours.astype(np.float32), np.cumsum(is_centre, dtype=np.int32) - 1

    laplacian = np.zeros((len(_NEIGHBOURS), len(sought)), np.float32)
    for place, shift in enumerate(_WINDOW):
        windows = window_at[sought - shift @ steps]
        likeness = np.einsum("pc,pnc->np", whitened[windows, place], offsets[windows])
        laplacian[(_WINDOW - shift + 2) @ (5, 1)] -= likeness + 1 / len(_WINDOW)
    laplacian[len(_NEIGHBOURS) // 2] += len(_WINDOW)
    return laplacian


def _solved(times: Callable[[Floats], Floats], wanted: Floats, diagonal: Floats) -> Floats:
    """Solve by conjugate gradients. SciPy is too large a dependency for these few lines."""
    answer, rest = np.zeros_like(wanted), wanted.copy()
    direction, before = np.zeros_like(wanted), np.inf
    for _ in range(_STEPS):
        scaled = rest / diagonal
        if (error := float((rest * scaled).sum())) < 1e-8:
            break
        direction = scaled + error / before * direction
        effect = times(direction)
        step = error / float((direction * effect).sum())
        answer += step * direction
        rest -= step * effect
        before = error
    return answer


def matte(mask: Mask, pixels: Pixels) -> Pixels:
    """Return the opacity of a mask's thing, from 0 to 255, at the size of `pixels`."""
    height, width = pixels.shape[:2]
    opacity = np.zeros((height, width), np.uint8)
    if not mask.any():
        return opacity
    doubt = max(2.0, _DOUBT * max(height, width))
    zoom = max(height, width) / max(mask.shape)
    near = np.multiply(bounds_of(mask), zoom) + np.array([-6, -6, 6, 6]) * doubt
    left, top, right, bottom = within(tuple(near), (width, height))
    inwards, outwards = (
        cv2.distanceTransform(side.view(np.uint8), cv2.DIST_L2, 5) for side in (mask, ~mask)
    )
    depth = resized(np.clip(inwards - outwards, -1e4, 1e4) * zoom, (width, height))
    window = np.s_[top:bottom, left:right]
    opacity[window] = np.round(
        255 * _alpha(pixels[window].astype(np.float32), depth[window], doubt)
    )
    return opacity


def _alpha(pixels: Floats, depth: Floats, doubt: float) -> Floats:
    """`depth` is each pixel's distance from the mask's edge, negative outside it."""
    front, front_spread = _local_colour(pixels, np.clip(depth / doubt, 0, 1) ** 2, doubt)
    back, back_spread = _local_colour(pixels, np.clip(-depth / doubt, 0, 1) ** 2, doubt)
    contrast = _dot(front - back, front - back)
    by_colour = np.clip(_dot(pixels - back, front - back) / (contrast + 1), 0, 1)
    trust = contrast / (contrast + 2 * (front_spread + back_spread) + _CAMERA_NOISE**2)
    firm = _firm_opacity(by_colour, trust, depth, doubt)

    # Against clutter, or a like colour, matting would take bits of the background for hair.
    _, back_spread = _local_colour(pixels, stretched(-depth / doubt, 0.5, 1.5) ** 2, doubt)
    clutter = front_spread + _CLUTTER * back_spread + _LEAST_CONTRAST**2
    clarity = blurred(contrast / (contrast + clutter), doubt / 2)
    say = stretched(clarity, *_CLEAR_TO_CUT)
    say_to_add = stretched(clarity, *_CLEAR_TO_ADD)
    reach = doubt * np.where(say_to_add > 0, _HAIR_OUTSIDE, _OUTWARDS)
    unknown = (say > 0) & (depth < _HAIR_INSIDE * doubt) & (depth > -reach)
    fine = _closed_form(pixels, firm, unknown, _LEAST_PRIOR + _PRIOR * (1 - clarity) ** 4)
    change = stretched(fine, _MIST, 1 - _MIST) - firm
    change *= np.where(change > 0, say_to_add, say)
    return _without_specks(firm + change, depth)


def _firm_opacity(by_colour: Floats, trust: Floats, depth: Floats, doubt: float) -> Floats:
    """A smooth edge, moved to where the colour changes from the subject's to the background's."""
    trust = trust * np.clip(2 - 2 * np.maximum(depth, -depth / _OUTWARDS) / doubt, 0, 1)
    by_outline = np.clip(0.5 + blurred(depth, 0.3 * doubt) / (0.8 * doubt), 0, 1)
    # Without the median, a net or a hedge behind the subject leaves whiskers on it.
    mixed = np.asarray(cv2.medianBlur(by_outline + trust * (by_colour - by_outline), 5), np.float32)
    return _without_specks(stretched(blurred(mixed, 0.11 * doubt), _FAINTEST, _SOLID), depth)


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
