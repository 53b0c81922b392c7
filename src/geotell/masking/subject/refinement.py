"""Clean up the segmenter's masks: specks, pinholes and disputed patches."""

from collections.abc import Iterator

import cv2
import numpy as np
from numpy.typing import NDArray

from geotell.masking.geometry import Mask, Pixels, closed, grown, patches_of, patches_touching

_SPECK = 0.012
"""A share of the thing's largest patch."""
_PINHOLE, _SMALLEST_VIEW = 0.004, 0.0003
"""Shares of the thing."""
_BEHIND = 60
"""How far from the thing the background's colours are read, in pixels of a mask."""
_COARSE_LEVELS = 8
_SURELY_BEHIND, _LEAST_COLOUR = 0.75, 25

_Floats = NDArray[np.float32]
_Window = tuple[slice, slice]

_HOLE, _HOLE_AT_FRAME = 0.1, 0.04
"""Shares of the thing. A smaller hole may be something that it wears or holds."""
_THIN, _CRACK, _NEAR = 3, 14, 50
"""In pixels of a mask."""
_SMALLEST_BY_COLOUR = 100
"""In pixels. Colours say too little of a smaller piece."""
_FOR_A_HOLE, _FOR_A_CRACK = 0.25, 0.6
"""The evidence needed to take in what both outlines leave out."""
_WHOLE_CELL = 0.9
_RIDGE = 0.001
_LEVELS = 16


def tidied(mask: Mask, pixels: Pixels) -> Mask:
    """Drop specks and close pinholes. `pixels` are the picture, at the size of the mask."""
    mask = large_patches(mask)
    gaps, areas = patches_of(~mask)
    is_closed = areas < _PINHOLE * mask.sum()
    if (may_be_view := is_closed & (areas >= max(1, _SMALLEST_VIEW * mask.sum()))).any():
        behind = np.bincount(gaps.ravel(), _looks_like_background(mask, pixels).ravel())
        is_closed &= ~(may_be_view & (behind > _SURELY_BEHIND * areas))
    return np.asarray(mask | is_closed[gaps])


def large_patches(mask: Mask, least: float = _SPECK) -> Mask:
    """Keep the patches that have at least this share of the largest one's area."""
    patches, areas = patches_of(mask)
    return np.asarray(mask & (areas >= least * areas.max())[patches])


def _colour_bins(pixels: Pixels, levels: int) -> NDArray[np.int64]:
    """Each pixel's colour as one number, with this many levels to a channel."""
    return np.asarray((pixels // (256 // levels)) @ levels ** np.arange(3))


def _looks_like_background(mask: Mask, pixels: Pixels) -> np.ndarray:
    """From 0 to 1. Black and grey count as 0, or a dog's nose could match a dark room."""
    colours = _colour_bins(pixels, _COARSE_LEVELS)
    own, behind = (
        np.bincount(colours[part], minlength=_COARSE_LEVELS**3) / max(1, part.sum())
        for part in (mask, grown(mask, _BEHIND) & ~mask)
    )
    odds = behind / (own + behind + 1e-3)
    return np.asarray(odds[colours] * (np.ptp(pixels, axis=2) >= _LEAST_COLOUR))


def merged(generous: Mask, close: Mask, pixels: Pixels, features: _Floats) -> Mask:
    """Merge two segmentation masks, keeping each disputed patch that looks like the subject.

    `pixels` are the picture at the masks' size, and `features` describe a coarse grid of it.
    """
    agreed, either = generous & close, generous | close
    holes = _holes_in(either)
    behind = ~grown(either | holes, _THIN)
    if (likeness := likeness_to(features, agreed, behind)) is None:
        return generous
    colours = _colour_bins(pixels, _LEVELS)
    # A sliver along the outline can join a hand to a scrap of background, so it is judged apart.
    thick = _thick_part(either & ~agreed)
    cracks = _thick_part(closed(either, _CRACK) & ~either & ~holes)
    slivers = either & ~agreed & ~thick

    result = agreed.copy()
    for part, least in ((thick, 0), (slivers, 0), (holes, _FOR_A_HOLE), (cracks, _FOR_A_CRACK)):
        for near, piece in _pieces(part):
            evidence = likeness[near][piece].mean()
            if piece.sum() >= _SMALLEST_BY_COLOUR:
                evidence += _colour_evidence(colours[near], piece, agreed[near], behind[near])
            result[near] |= piece & (evidence > least)
    return patches_touching(result, generous)


def _holes_in(mask: Mask) -> Mask:
    gaps, areas = patches_of(~mask)
    largest = np.full(len(areas), _HOLE * mask.sum())
    largest[np.r_[gaps[0], gaps[-1], gaps[:, 0], gaps[:, -1]]] = _HOLE_AT_FRAME * mask.sum()
    return np.asarray(~mask & (areas < largest)[gaps])


def _thick_part(mask: Mask) -> Mask:
    return mask & grown(~grown(~mask, _THIN), _THIN + 1)


def _pieces(mask: Mask) -> Iterator[tuple[_Window, Mask]]:
    """A window round each patch, and the patch within it."""
    count, patches, stats, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    for number in range(1, count):
        left, top, width, height, _ = stats[number]
        rows = slice(max(0, top - _NEAR), top + height + _NEAR)
        columns = slice(max(0, left - _NEAR), left + width + _NEAR)
        yield (rows, columns), patches[rows, columns] == number


def likeness_to(features: _Floats, thing: Mask, behind: Mask) -> _Floats | None:
    """From about -1 for the background to 1 for the thing, by a regression on this one picture."""
    rows, columns, _ = features.shape
    own, other = (
        cv2.resize(mask.astype(np.float32), (columns, rows), interpolation=cv2.INTER_AREA).ravel()
        > _WHOLE_CELL
        for mask in (thing, behind)
    )
    if not (own.any() and other.any()):
        return None
    cells = features.reshape(own.size, -1) - features.mean(axis=(0, 1))
    cells = np.c_[cells / (np.linalg.norm(cells, axis=1, keepdims=True) + 1e-6), np.ones(own.size)]
    weighted = cells.T * (own / own.sum() + other / other.sum())
    slopes = np.linalg.solve(
        weighted @ cells + _RIDGE * np.eye(cells.shape[1]), weighted @ (2.0 * own - 1)
    )
    coarse = (cells @ slopes).reshape(rows, columns).astype(np.float32)
    fine = cv2.resize(coarse, thing.shape[::-1], interpolation=cv2.INTER_CUBIC)
    return np.asarray(fine, np.float32)


def _colour_evidence(colours: NDArray[np.int64], piece: Mask, thing: Mask, behind: Mask) -> float:
    """From -0.5, if its colours are found only in the background near it, to 0.5."""
    near = grown(piece, _NEAR)
    own, other = (_histogram(colours[part & near]) for part in (thing, behind))
    return float(((own - other) / (own + other + 1e-4))[colours[piece]].mean() / 2)


def _histogram(colours: NDArray[np.int64]) -> _Floats:
    counts = np.bincount(colours, minlength=_LEVELS**3).reshape((_LEVELS,) * 3)
    spread = cv2.GaussianBlur(counts.astype(np.float32), (3, 3), 0.6)
    return np.asarray(spread.ravel() / max(1, colours.size), np.float32)
