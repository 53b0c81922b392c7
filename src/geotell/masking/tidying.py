"""Clears an outlined thing of stray specks and of pinholes."""

import numpy as np
from numpy.typing import NDArray

from geotell.masking.networks import Pixels
from geotell.masking.tracing import Mask, grown, patches_of

_SPECK = 0.012
"""A share of the thing's largest patch."""
_PINHOLE, _SMALLEST_VIEW = 0.004, 0.0003
"""Shares of the thing."""
_BEHIND = 60
"""How far from the thing the background's colours are read, in pixels of a mask."""
_LEVELS = 8
_SURELY_BEHIND, _LEAST_COLOUR = 0.75, 25


def tidied(mask: Mask, pixels: Pixels) -> Mask:
    """`pixels` are the picture, at the size of the mask."""
    mask = large_patches(mask, _SPECK)
    gaps, areas = patches_of(~mask)
    is_closed = areas < _PINHOLE * mask.sum()
    if (may_be_view := is_closed & (areas >= max(1, _SMALLEST_VIEW * mask.sum()))).any():
        behind = np.bincount(gaps.ravel(), _looks_like_background(mask, pixels).ravel())
        is_closed &= ~(may_be_view & (behind > _SURELY_BEHIND * areas))
    return np.asarray(mask | is_closed[gaps])


def large_patches(mask: Mask, least: float) -> Mask:
    """`least` is a share of the largest."""
    patches, areas = patches_of(mask)
    return np.asarray(mask & (areas >= least * areas.max())[patches])


def colour_bins(pixels: Pixels, levels: int) -> NDArray[np.int64]:
    """Each pixel's colour as one number, with this many levels to a channel."""
    return np.asarray((pixels // (256 // levels)) @ levels ** np.arange(3))


def _looks_like_background(mask: Mask, pixels: Pixels) -> np.ndarray:
    """From 0 to 1. Black and grey count as 0, or a dog's nose could match a dark room."""
    colours = colour_bins(pixels, _LEVELS)
    own, behind = (
        np.bincount(colours[part], minlength=_LEVELS**3) / max(1, part.sum())
        for part in (mask, grown(mask, _BEHIND) & ~mask)
    )
    odds = behind / (own + behind + 1e-3)
    return np.asarray(odds[colours] * (np.ptp(pixels, axis=2) >= _LEAST_COLOUR))
