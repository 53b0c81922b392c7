"""Masks the cells that most draw a contrastive model to the true place, a few at a time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from io import BytesIO
from itertools import pairwise
from math import ceil

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from geotell.geo.point import Point
from geotell.locators.attribution import Attribution, Trace, embeddings_of
from geotell.locators.contrastive import ContrastiveLocator
from geotell.locators.pretrained import once
from geotell.locators.views import short_side_needed, view_boxes, views_of
from geotell.photos.decode import jpeg_of, shrunk
from geotell.privacy.mask import FILL, apply_masks
from geotell.privacy.regions import Region
from geotell.privacy.scene_goal import Goal, SceneMask
from geotell.privacy.scene_grid import Grid

Cells = NDArray[np.bool_]
Belief = NDArray[np.float64]

_CELLS_A_STEP = 6
_MARGIN = 3.0
"""The guess must stay away even if places near the truth were this many times as likely."""
_SHARED_QUALITY = 75
_PULL_REACH = 2.0
"""In multiples of the target distance. Pushing on the neighbours too stops a guess next door."""


@dataclass(frozen=True)
class _Look:
    """What the model makes of the photo with some cells masked."""

    cells: Cells
    belief: Belief
    traces: Sequence[Trace]


class SceneSearch:
    """One photo before one model."""

    def __init__(self, image: Image.Image, goal: Goal, guide: ContrastiveLocator) -> None:
        self._goal, self._guide = goal, guide
        self._encoder, self._atlas = guide.load()
        self._attribution = once(Attribution, guide.repo, self._encoder, FILL)
        self._grid = Grid(image.size)
        # Twice what the model takes in, which leaves room for the trial at half size.
        needed = 2 * short_side_needed(*image.size, self._encoder.side)
        self._image = shrunk(image, ceil(needed * max(image.size) / min(image.size)))
        self._no_cells: Cells = np.zeros(self._grid.shape, dtype=np.bool_)
        self._lasting: dict[bytes, bool] = {}

        self._first = self._look(self._no_cells, already=())
        target: Point = goal.truth or self._atlas.best_guess(self._first.belief).position
        self._km = self._atlas.km_from(target)
        self._first_pull = self._pull(self._first)

    @property
    def heat(self) -> NDArray[np.float32]:
        telling = np.clip(self._first_pull, 0, None)
        return np.asarray(telling / (telling.max() or 1))

    def find(self) -> SceneMask:
        steps = self._grow()
        reached = [step for step in steps if self._is_away(step.belief)]
        # Out of budget, a mask that only just works is better than a larger one that does not.
        best = next((step for step in reversed(reached) if self._lasts(step.cells)), None)
        if best is not None:
            best = self._prune(best, steps)
        final = best or steps[-1]
        return SceneMask(
            self._grid.regions(final.cells),
            reached=best is not None,
            km_before=self._km_of(self._first.belief),
            km_after=self._km_of(final.belief),
            guided_by=self._guide.profile.name,
            heat=self.heat,
        )

    def _grow(self) -> list[_Look]:
        """Ever larger masks, until one works with room to spare or the budget is spent."""
        already = self._goal.already
        width, height = self._grid.size
        price = self._grid.pixels_left(already)
        allowance = int(price.sum() - (1 - self._goal.budget) * width * height)
        look = self._look(self._no_cells, already) if already else self._first
        steps = [replace(look, traces=())]
        while not (self._is_away(look.belief, _MARGIN) and self._lasts(look.cells)):
            pull = self._first_pull if look is self._first else self._pull(look)
            cells = _add_best(look.cells, pull, price, allowance)
            if np.array_equal(cells, look.cells):
                break
            look = self._look(cells, already)
            steps.append(replace(look, traces=()))
        return steps

    def _prune(self, best: _Look, steps: Sequence[_Look]) -> _Look:
        """Give back the cells of any earlier step that the later ones have made needless."""
        if not self._is_away(best.belief, _MARGIN):
            return best
        for before, after in reversed(list(pairwise(steps[:-1]))):
            cells = best.cells & ~(after.cells & ~before.cells)
            belief = self._belief(self._masked(cells, self._goal.already))
            if self._is_away(belief, _MARGIN) and self._lasts(cells):
                best = _Look(cells, belief, ())
        return best

    def _lasts(self, cells: Cells) -> bool:
        """Whether the guess is still away once the copy is saved as a JPEG and halved."""
        key = cells.tobytes()
        if key not in self._lasting:
            saved = jpeg_of(self._masked(cells, self._goal.already), _SHARED_QUALITY)
            self._lasting[key] = self._is_away(self._belief(Image.open(BytesIO(saved)).reduce(2)))
        return self._lasting[key]

    def _is_away(self, belief: Belief, margin: float = 1.0) -> bool:
        favoured = np.where(self._km <= self._goal.beyond_km, margin, 1.0) * belief
        return min(self._km_of(belief), self._km_of(favoured)) > self._goal.beyond_km

    def _km_of(self, belief: Belief) -> float:
        return float(self._km[self._atlas.expected_scores(belief).argmax()])

    def _pull(self, look: _Look) -> NDArray[np.float32]:
        """How much each cell adds to the log-odds that the photo was taken near the target."""
        nearness = np.exp((self._km.min() - self._km) / (_PULL_REACH * self._goal.beyond_km))
        near, far = look.belief * nearness, look.belief * (1 - nearness)
        contrast = near / near.sum() - far / far.sum()
        direction = np.einsum("p,pd->d", contrast.astype(np.float32), self._atlas.weights)
        scores = self._attribution.patch_scores(look.traces, direction)
        boxes = view_boxes(*self._grid.size)
        return np.asarray(np.sum(list(map(self._grid.spread, scores, boxes)), axis=0))

    def _look(self, cells: Cells, already: Sequence[Region]) -> _Look:
        traces = self._attribution.trace(self._views(self._masked(cells, already)))
        return _Look(cells, self._atlas.belief(embeddings_of(traces)), traces)

    def _belief(self, image: Image.Image) -> Belief:
        return self._atlas.belief(self._encoder.embed_pictures(self._views(image)))

    def _views(self, image: Image.Image) -> list[Image.Image]:
        return views_of(image, self._encoder.side, self._grid.size)

    def _masked(self, cells: Cells, already: Sequence[Region]) -> Image.Image:
        width, height = self._grid.size
        across, down = self._image.width / width, self._image.height / height
        return apply_masks(
            self._image,
            (
                replace(region, polygon=tuple((x * across, y * down) for x, y in region.polygon))
                for region in (*already, *self._grid.regions(cells))
            ),
        )


def _add_best(
    cells: Cells, pull: NDArray[np.float32], price: NDArray[np.int64], allowance: int
) -> Cells:
    """`cells` and the next few that pull most, so far as `allowance` pixels will pay for them."""
    grown = cells.copy()
    added = 0
    for index in np.argsort(-pull, axis=None, kind="stable"):
        if added == _CELLS_A_STEP or pull.flat[index] <= 0:
            break
        if not grown.flat[index] and 0 < price.flat[index] <= allowance - price[grown].sum():
            grown.flat[index] = True
            added += 1
    return grown
