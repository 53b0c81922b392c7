"""Carries known colours smoothly into the rest of a picture."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]

_GREY = 128.0
# A coarse cell with a quarter of its pixels known needs no help from a coarser one.
_TRUST = 4.0


def smooth_fill(colours: Floats, known: Floats) -> Floats:
    """`known` is each pixel's weight, from 0 to 1. A pixel of weight 0 has no effect at all."""
    return _filled(colours * known[..., None], known)


def outline_colours(
    pixels: NDArray[np.uint8], covered: NDArray[np.bool_], size: tuple[int, int]
) -> tuple[Floats, Floats]:
    """The colours that border the covered pixels, at this size, and 1 where there is one."""
    outline = cv2.dilate(covered.view(np.uint8), np.ones((3, 3), np.uint8)) - covered
    rows, columns = np.nonzero(outline)
    height, width = covered.shape
    cells = rows * size[1] // height * size[0] + columns * size[0] // width
    counts, *sums = (
        np.bincount(cells, values, size[0] * size[1]).reshape(size[::-1])
        for values in (None, *pixels[rows, columns].T)
    )
    means = np.dstack(sums) / np.maximum(counts, 1)[..., None]
    return means.astype(np.float32), (counts > 0).astype(np.float32)


def resized(values: NDArray[Any], size: tuple[int, int]) -> Floats:
    """Averaged when it shrinks, and interpolated when it grows."""
    method = cv2.INTER_AREA if size[0] < values.shape[1] else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(values, size, interpolation=method), np.float32)


def blurred(values: Floats, sigma: float) -> Floats:
    return np.asarray(cv2.GaussianBlur(values, (0, 0), sigma), np.float32)


def _filled(weighted: Floats, weights: Floats) -> Floats:
    height, width = weights.shape
    if height == width == 1:
        return weighted / weights if weights.any() else np.full_like(weighted, _GREY)
    colours, half = (np.asarray(cv2.pyrDown(a), np.float32) for a in (weighted, weights))
    gain = np.minimum(_TRUST, 1 / np.maximum(half, 1e-6))
    coarse = cv2.pyrUp(_filled(colours * gain[..., None], half * gain), dstsize=(width, height))
    return np.asarray(weighted + (1 - weights[..., None]) * coarse, np.float32)
