"""The cells that a scene mask is made of."""

from collections.abc import Sequence
from math import sqrt

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from geotell.defences.masks import coverage
from geotell.defences.scene.goal import KIND
from geotell.masking.regions import Region
from geotell.models.local.views import Box

CELLS = 196
_PIXELS_A_CELL = 16
_FAINT_SLOPE = 4.0
"""In grey levels a pixel."""


class Grid:
    """About 200 near-square cells, with their edges on whole pixels."""

    def __init__(self, size: tuple[int, int]) -> None:
        self.size = width, height = size
        columns = min(max(round(sqrt(CELLS * width / height)), 1), width, CELLS)
        rows = min(max(round(CELLS / columns), 1), height)
        self.shape = rows, columns
        self._xs = np.linspace(0, width, columns + 1).round().astype(int)
        self._ys = np.linspace(0, height, rows + 1).round().astype(int)

    def pixels_left(self, masked: Sequence[Region]) -> NDArray[np.int64]:
        """How many pixels of each cell the regions leave showing."""
        showing = ~coverage(self.size, masked)
        bands = [band.sum(axis=0) for band in np.split(showing, self._ys[1:-1])]
        return np.asarray(np.add.reduceat(bands, self._xs[:-1], axis=1))

    def detail(self, image: Image.Image) -> NDArray[np.float32]:
        """From 0 for a flat cell, such as clear sky, to nearly 1 for one with edges in it."""
        rows, columns = self.shape
        grey = image.convert("L").resize((columns * _PIXELS_A_CELL, rows * _PIXELS_A_CELL))
        slopes = np.hypot(*np.gradient(np.asarray(grey, dtype=np.float32)))
        slope = slopes.reshape(rows, _PIXELS_A_CELL, columns, _PIXELS_A_CELL).mean(axis=(1, 3))
        return np.asarray(slope / (slope + _FAINT_SLOPE))

    def spread(self, scores: NDArray[np.float32], box: Box) -> NDArray[np.float32]:
        """Share out among the cells the scores of patches that tile `box`."""
        left, top, right, bottom = box
        down = _overlaps(self._ys, np.linspace(top, bottom, scores.shape[0] + 1))
        across = _overlaps(self._xs, np.linspace(left, right, scores.shape[1] + 1))
        return np.asarray(np.einsum("ry,yx,cx->rc", down, scores, across), dtype=np.float32)

    def regions(self, chosen: NDArray[np.bool_]) -> list[Region]:
        """A box for each run of chosen cells along a row."""
        xs, ys = self._xs.tolist(), self._ys.tolist()
        return [
            Region.from_box(KIND, xs[start], ys[row], xs[end], ys[row + 1])
            for row, cells in enumerate(chosen)
            for start, end in np.flatnonzero(np.diff(cells, prepend=False, append=False)).reshape(
                -1, 2
            )
        ]


def _overlaps(cell_edges: NDArray[np.int64], edges: NDArray[np.float64]) -> NDArray[np.float64]:
    """The share of each patch (columns) that lies in each cell (rows), along one axis."""
    starts = np.maximum(cell_edges[:-1, None], edges[:-1])
    ends = np.minimum(cell_edges[1:, None], edges[1:])
    return np.asarray(np.clip(ends - starts, 0, None) / np.diff(edges))
