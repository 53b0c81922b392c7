"""Find the parts of a scene that draw a contrastive model to the true place.

This is a research tool, behind `run --defence scene` and the heat map of `audit --html`. Masks
that put off one model seldom put off another, so it protects nobody.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from io import BytesIO
from itertools import pairwise
from math import ceil, sqrt

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from geotell.geo.point import Point
from geotell.masking.fills import FILL, apply_masks
from geotell.masking.regions import Region
from geotell.media.photo.decode import jpeg_of, shrunk
from geotell.models.local.attribution import Attribution, Trace, embeddings_of
from geotell.models.local.contrastive import (
    Box,
    ContrastiveLocator,
    short_side_needed,
    view_boxes,
    views_of,
)
from geotell.models.local.pretrained import once
from geotell.models.locator import Locator
from geotell.models.registry import open_locator

Cells = NDArray[np.bool_]
Belief = NDArray[np.float64]

_BEYOND_KM, _BUDGET = 200.0, 0.25
"""The search aims to put the guess this far off, masking at most this share of the picture."""
_CELLS, _PIXELS_A_CELL = 196, 16
_FAINT_SLOPE = 4.0
"""In grey levels a pixel."""
_CELLS_A_BATCH = 6
_MARGIN = 3.0
"""The guess must stay away even if places near the truth were this many times as likely."""
_SHARED_QUALITY = 75
_REACH = 2.0
"""In multiples of the target distance. Pushing on the neighbours too stops a guess next door."""


@dataclass(frozen=True)
class _Look:
    """What the model makes of the photo with some cells masked."""

    cells: Cells
    belief: Belief
    traces: Sequence[Trace]


class SceneSearch:
    """One photo before one model."""

    def __init__(
        self, image: Image.Image, truth: Point | None, guide: Locator | None = None
    ) -> None:
        """Without a truth, the model's own guess stands in. The model is `local` unless `guide` is
        another contrastive one, so the photo never leaves this process."""
        model = guide if isinstance(guide, ContrastiveLocator) else open_locator("local")
        assert isinstance(model, ContrastiveLocator)
        self._encoder, self._atlas = model.load()
        self._attribution = once(Attribution, model.repo, self._encoder, FILL)
        self._grid = _Grid(image.size)
        needed = short_side_needed(*image.size, self._encoder.side)
        self._image = shrunk(image, ceil(needed * max(image.size) / min(image.size)))
        self._detail = self._grid.detail(self._image)
        self._price = self._grid.areas
        self._allowance = int(_BUDGET * image.width * image.height)
        self._shared: dict[bytes, Belief] = {}

        self._first = self._look(np.zeros(self._grid.shape, dtype=np.bool_))
        self._km = self._atlas.km_from(truth or self._atlas.best_guess(self._first.belief).position)
        self._nearness = np.exp((self._km.min() - self._km) / (_REACH * _BEYOND_KM))
        self._first_saliency = self._saliency(self._first)

    @property
    def heat(self) -> NDArray[np.float32]:
        """A coarse grid over the picture, from 0 to 1: how much each cell points to the place."""
        # The whole first batch is at full heat, so that one cell cannot outshine the rest.
        telling = np.clip(self._first_saliency, 0, None)
        full = np.sort(telling, axis=None)[-_CELLS_A_BATCH:][0] or telling.max() or 1
        return np.asarray(np.minimum(telling / full, 1))

    def find(self) -> list[Region]:
        """Mask the cells that draw the model most, a few at a time, until its guess is far off."""
        steps = list(self._grow())
        batches = [after.cells & ~before.cells for before, after in pairwise(steps)]
        if self._is_ample(steps[-1]):
            steps.append(self._prune(steps[-1], batches[:-1]))
        else:
            steps += self._exchange(steps[-1], batches)
        # Out of budget, a mask that only just works is better than a larger one that does not.
        return self._grid.regions(next(filter(self._works, reversed(steps)), steps[-1]).cells)

    def _grow(self) -> Iterator[_Look]:
        """Ever larger masks, until one works with room to spare or the budget is spent."""
        look = self._first
        while True:
            yield replace(look, traces=())
            if self._is_ample(look):
                return
            saliency = self._first_saliency if look is self._first else self._saliency(look)
            cells = self._with_next_batch(look.cells, saliency)
            if np.array_equal(cells, look.cells):
                return
            look = self._look(cells)

    def _prune(self, best: _Look, batches: Sequence[Cells]) -> _Look:
        """Give back any batch of cells that later ones have made needless."""
        for batch in reversed(batches):
            cells = best.cells & ~batch
            look = _Look(cells, self._belief(self._masked(cells)), ())
            if self._is_ample(look):
                best = look
        return best

    def _exchange(self, best: _Look, batches: Sequence[Cells]) -> Iterator[_Look]:
        """Ever better masks of one size: each batch in turn makes way for the most salient."""
        if not batches:
            return
        saliency = self._saliency(self._look(best.cells))
        for batch in batches:
            cells = self._with_next_batch(best.cells & ~batch, np.where(best.cells, 0, saliency))
            look = self._look(cells)
            if look.belief @ self._nearness < best.belief @ self._nearness:
                yield (best := replace(look, traces=()))
                if self._is_ample(best):
                    return
                saliency = self._saliency(look)

    def _with_next_batch(self, cells: Cells, saliency: NDArray[np.float32]) -> Cells:
        """`cells` and the next few most salient ones, so far as the budget will pay for them."""
        if not (saliency[~cells] > 0).any():
            # The estimate can be low everywhere. Its order still helps, and 0 means unseen.
            saliency = np.where(saliency < 0, saliency - 2 * saliency.min(), 0)
        grown = cells.copy()
        added = 0
        for index in np.argsort(-saliency, axis=None, kind="stable"):
            if added == _CELLS_A_BATCH or saliency.flat[index] <= 0:
                break
            left = self._allowance - self._price[grown].sum()
            if not grown.flat[index] and 0 < self._price.flat[index] <= left:
                grown.flat[index] = True
                added += 1
        return grown

    def _works(self, look: _Look) -> bool:
        return all(self._km_of(belief) > _BEYOND_KM for belief in self._trials(look))

    def _is_ample(self, look: _Look) -> bool:
        favour = np.where(self._km <= _BEYOND_KM, _MARGIN, 1.0)
        return all(
            min(self._km_of(belief), self._km_of(favour * belief)) > _BEYOND_KM
            for belief in self._trials(look)
        )

    def _trials(self, look: _Look) -> Iterator[Belief]:
        """The belief about the masked photo, and then about it saved as a JPEG and halved."""
        yield look.belief
        key = look.cells.tobytes()
        if key not in self._shared:
            saved = jpeg_of(self._masked(look.cells), _SHARED_QUALITY)
            self._shared[key] = self._belief(Image.open(BytesIO(saved)).reduce(2))
        yield self._shared[key]

    def _km_of(self, belief: Belief) -> float:
        return float(self._km[self._atlas.expected_scores(belief).argmax()])

    def _saliency(self, look: _Look) -> NDArray[np.float32]:
        """How much each cell adds to the log-odds that the photo was taken near the target."""
        near, far = look.belief * self._nearness, look.belief * (1 - self._nearness)
        contrast = near / near.sum() - far / far.sum()
        direction = np.einsum("p,pd->d", contrast.astype(np.float32), self._atlas.weights)
        scores = self._attribution.patch_scores(look.traces, direction)
        boxes = view_boxes(*self._grid.size)
        # A transformer keeps notes on the whole picture in empty patches. Masked, they just move.
        return np.asarray(
            self._detail * np.sum(list(map(self._grid.spread, scores, boxes)), axis=0)
        )

    def _look(self, cells: Cells) -> _Look:
        traces = self._attribution.trace(self._views(self._masked(cells)))
        return _Look(cells, self._atlas.belief(embeddings_of(traces)), traces)

    def _belief(self, image: Image.Image) -> Belief:
        return self._atlas.belief(self._encoder.embed_pictures(self._views(image)))

    def _views(self, image: Image.Image) -> list[Image.Image]:
        return views_of(image, self._encoder.side, self._grid.size)

    def _masked(self, cells: Cells) -> Image.Image:
        width, height = self._grid.size
        across, down = self._image.width / width, self._image.height / height
        scaled = (region.scaled(across, down) for region in self._grid.regions(cells))
        return apply_masks(self._image, scaled)


class _Grid:
    """About 200 near-square cells, with their edges on whole pixels."""

    def __init__(self, size: tuple[int, int]) -> None:
        self.size = width, height = size
        columns = min(max(round(sqrt(_CELLS * width / height)), 1), width, _CELLS)
        rows = min(max(round(_CELLS / columns), 1), height)
        self.shape = rows, columns
        self._xs = np.linspace(0, width, columns + 1).round().astype(int)
        self._ys = np.linspace(0, height, rows + 1).round().astype(int)

    @property
    def areas(self) -> NDArray[np.int64]:
        return np.asarray(np.outer(np.diff(self._ys), np.diff(self._xs)))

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
            Region.from_box("scene", xs[start], ys[row], xs[end], ys[row + 1])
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
