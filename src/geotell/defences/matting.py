"""Closed-form matting (Levin, Lischinski and Weiss, 2008), which follows single hairs.

In any 3 by 3 window, opacity is taken to be a linear function of colour.
"""

from collections.abc import Callable
from itertools import product

import cv2
import numpy as np
from numpy.typing import NDArray

from geotell.defences.smooth_fill import Floats
from geotell.masking.tracing import Mask

_WINDOW = np.array(list(product((-1, 0, 1), repeat=2)))
_NEIGHBOURS = np.array(list(product(range(-2, 3), repeat=2)))
_NOISE = 1.5
"""In levels of colour. A window that varies less than this is flat."""
_STEPS = 40


def matte(pixels: Floats, guess: Floats, unknown: Mask, pull: Floats) -> Floats:
    """Opacity, worked out anew where it is `unknown`. `pull` holds each pixel to the guess."""
    pixels, guess = (
        np.pad(a, [(2, 2)] * 2 + [(0, 0)] * (a.ndim - 2), mode="edge") for a in (pixels, guess)
    )
    padded = np.pad(unknown, 2)
    steps = np.array([padded.shape[1], 1])
    sought, held = np.flatnonzero(padded), pull[unknown]
    ties = _ties(pixels, padded, steps)
    neighbours = sought + (_NEIGHBOURS @ steps)[:, None]
    spread = np.zeros(guess.size, np.float32)

    def strain(change: Floats) -> Floats:
        spread[sought] = change
        return np.asarray(np.einsum("np,np->p", ties, spread[neighbours]) + held * change)

    wanted = -np.einsum("np,np->p", ties, guess.ravel()[neighbours])
    result = guess[2:-2, 2:-2].copy()
    result[unknown] += _solved(strain, wanted, ties[len(_NEIGHBOURS) // 2] + held)
    return result.clip(0, 1)


def _ties(pixels: Floats, unknown: Mask, steps: NDArray[np.int64]) -> Floats:
    """The matting Laplacian: for each neighbour, its weight for each unknown pixel."""
    is_centre = cv2.dilate(unknown.view(np.uint8), np.ones((3, 3), np.uint8)).ravel()
    centres, sought = np.flatnonzero(is_centre), np.flatnonzero(unknown)
    colours = pixels.reshape(-1, 3)[centres[:, None] + _WINDOW @ steps].astype(np.float64)
    colours -= colours.mean(axis=1, keepdims=True)
    scatter = colours.swapaxes(1, 2) @ colours + len(_WINDOW) * _NOISE**2 * np.eye(3)
    whitened = (colours @ np.linalg.inv(scatter)).astype(np.float32)
    offsets, window_at = colours.astype(np.float32), np.cumsum(is_centre, dtype=np.int32) - 1

    ties = np.zeros((len(_NEIGHBOURS), len(sought)), np.float32)
    for place, shift in enumerate(_WINDOW):
        windows = window_at[sought - shift @ steps]
        likeness = np.einsum("pc,pnc->np", whitened[windows, place], offsets[windows])
        ties[(_WINDOW - shift + 2) @ (5, 1)] -= likeness + 1 / len(_WINDOW)
    ties[len(_NEIGHBOURS) // 2] += len(_WINDOW)
    return ties


def _solved(times: Callable[[Floats], Floats], wanted: Floats, diagonal: Floats) -> Floats:
    """By conjugate gradients. SciPy is too large a dependency for these few lines."""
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
