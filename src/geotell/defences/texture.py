"""Gives a smooth fill the texture round it, such as bricks or leaves, from pixels that stay."""

from itertools import product

import cv2
import numpy as np
from numpy.typing import NDArray

from geotell.defences.smooth_fill import Floats, blurred, outline_colours, resized
from geotell.masking.tracing import Mask, grown

_TILE, _CONTEXT, _SEARCH = 32, 8, 64
_DETAIL = 2.5
"""In cells, of which a mask is about a tile thick. A blur of the last width removes texture."""
_THINNEST = 10
_PLAIN, _ROUGH = 2.0, 4.0
"""Levels of detail along a mask's outline. With less than the first, it lies on a blank board."""
_LEAST_ROUGH = 0.5
"""A share of the outline."""
_FILL_WEIGHT = 0.45
_MOST_ROUGHER = 2.0


def add_texture(pixels: NDArray[np.uint8], unread: Mask, filled: Mask) -> None:
    """`pixels` hold a smooth fill in all of `unread`, which has `filled` within it."""
    outlines, _ = cv2.findContours(filled.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    for outline in outlines:
        thickness = 3 * cv2.contourArea(outline) / max(1, cv2.arcLength(outline, closed=True))
        cell = max(1, round(thickness / _TILE))
        left, top, width, height = cv2.boundingRect(outline)
        reach = cell * (_SEARCH + _CONTEXT)
        rows = _whole_cells(top, height, reach, cell, filled.shape[0])
        columns = _whole_cells(left, width, reach, cell, filled.shape[1])
        own = np.zeros(filled[rows, columns].shape, np.uint8)
        if thickness >= _THINNEST and min(own.shape) >= _TILE * cell:
            cv2.drawContours(
                own, [outline], -1, 1, cv2.FILLED, offset=(-columns.start, -rows.start)
            )
            is_own = own.view(np.bool_) & filled[rows, columns]
            _add_to(pixels[rows, columns], unread[rows, columns], is_own, cell)


def _add_to(pixels: NDArray[np.uint8], unread: Mask, own: Mask, cell: int) -> None:
    wanted = _in_cells(own, cell)
    roughness = _roughness_along_outline(pixels, unread, wanted)
    if (roughness > _PLAIN).sum() <= _LEAST_ROUGH * np.isfinite(roughness).sum():
        return
    surroundings, overall = _Surroundings(pixels, unread, cell), float(np.nanmedian(roughness))
    ramp = np.hanning(_TILE * cell + 2)[1:-1].astype(np.float32)
    taper = np.outer(ramp, ramp)[..., None]
    added, total = np.zeros(pixels.shape, np.float32), np.zeros((*own.shape, 1), np.float32)
    for top, left in product(*map(_starts, wanted.shape)):
        if wanted[_tile(top, left)].any():
            near = roughness[_tile(top, left, margin=_CONTEXT)]
            level = float(np.nanmedian(near)) if np.isfinite(near).sum() > _TILE / 2 else overall
            total[_tile(top, left, cell)] += taper**2
            if level > _PLAIN:
                added[_tile(top, left, cell)] += taper * surroundings.detail_for(top, left, level)
    # Unlike textures partly cancel where tiles overlap, and the root makes up for that.
    textured = pixels[own] + added[own] / np.sqrt(np.maximum(total[own], 0.25))
    pixels[own] = textured.round().clip(0, 255)


def _roughness_along_outline(pixels: NDArray[np.uint8], unread: Mask, wanted: Mask) -> Floats:
    """Not a number elsewhere. A board's rim beside the outline is no texture."""
    colours, on = outline_colours(pixels, unread, (wanted.shape[1], wanted.shape[0]))
    on[~grown(wanted, 1.5)] = 0
    mean = blurred(colours * on[..., None], _DETAIL) / (blurred(on, _DETAIL)[..., None] + 1e-6)
    return np.where(on > 0, np.abs(colours - mean).mean(axis=2), np.nan).astype(np.float32)


class _Surroundings:
    """The picture round one mask, in cells."""

    def __init__(self, pixels: NDArray[np.uint8], unread: Mask, cell: int) -> None:
        self._pixels, self._cell = pixels, cell
        hidden = _in_cells(unread, cell)
        self._colours = resized(pixels, (hidden.shape[1], hidden.shape[0]))
        self._smooth = blurred(self._colours, _DETAIL)
        self._padded = np.pad(self._colours, [(_CONTEXT,) * 2] * 2 + [(0, 0)], mode="reflect")
        self._weights = np.pad(np.where(hidden, _FILL_WEIGHT, 1).astype(np.float32), _CONTEXT)
        square = np.ones((_TILE, _TILE), np.uint8)
        self._is_barred = cv2.dilate(hidden.view(np.uint8), square, anchor=(0, 0)) > 0

    def detail_for(self, top: int, left: int, level: float) -> Floats | float:
        """From the tile nearby that looks most like this one and what is round it."""
        side = _TILE + 2 * _CONTEXT
        here = np.s_[top : top + side, left : left + side]
        y, x = max(0, top - _SEARCH), max(0, left - _SEARCH)
        area = self._padded[y : top + side + _SEARCH, x : left + side + _SEARCH]
        cost = cv2.matchTemplate(area, self._padded[here], cv2.TM_SQDIFF, mask=self._weights[here])
        cost[self._is_barred[y : y + cost.shape[0], x : x + cost.shape[1]]] = np.inf
        if np.isinf(cost.min()):
            return 0.0
        down, across = divmod(int(cost.argmin()), cost.shape[1])
        source = _tile(y + down, x + across)
        roughness = np.abs(self._colours[source] - self._smooth[source]).mean()
        gain = min(1, (level - _PLAIN) / (_ROUGH - _PLAIN), _MOST_ROUGHER * level / (roughness + 1))
        smooth = resized(self._smooth[source], (_TILE * self._cell, _TILE * self._cell))
        return np.float32(gain) * (self._pixels[_tile(y + down, x + across, self._cell)] - smooth)


def _in_cells(mask: Mask, cell: int) -> Mask:
    return resized(mask.astype(np.float32), (mask.shape[1] // cell, mask.shape[0] // cell)) > 0


def _whole_cells(start: int, length: int, reach: int, cell: int, limit: int) -> slice:
    first = max(0, start - reach)
    return slice(first, first + (min(limit, start + length + reach) - first) // cell * cell)


def _starts(length: int) -> list[int]:
    return [*range(0, length - _TILE, _TILE // 2), length - _TILE]


def _tile(top: int, left: int, cell: int = 1, margin: int = 0) -> tuple[slice, ...]:
    return tuple(
        slice(max(0, start - margin) * cell, (start + _TILE + margin) * cell)
        for start in (top, left)
    )
