"""Masks the cells that most draw a contrastive model to the true place, a few at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from io import BytesIO
from itertools import count, pairwise
from math import ceil

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from geotell.defences.masks import FILL, apply_masks
from geotell.defences.scene.goal import Goal, SceneMask
from geotell.defences.scene.grid import Grid
from geotell.geo.point import Point
from geotell.masking.regions import Region
from geotell.media.photo.decode import jpeg_of, shrunk
from geotell.models.local.attribution import Attribution, Trace, embeddings_of
from geotell.models.local.contrastive import ContrastiveLocator
from geotell.models.local.pretrained import once
from geotell.models.local.views import short_side_needed, view_boxes, views_of
from geotell.support.progress import Progress, silent

Cells = NDArray[np.bool_]
Belief = NDArray[np.float64]

_CELLS_A_BATCH = 6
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

    def __init__(
        self, image: Image.Image, goal: Goal, guide: ContrastiveLocator, progress: Progress = silent
    ) -> None:
        self._goal, self._guide, self._progress = goal, guide, progress
        self._trial_numbers = count(1)
        self._encoder, self._atlas = guide.load()
        self._attribution = once(Attribution, guide.repo, self._encoder, FILL)
        self._grid = Grid(image.size)
        needed = short_side_needed(*image.size, self._encoder.side)
        self._image = shrunk(image, ceil(needed * max(image.size) / min(image.size)))
        self._detail = self._grid.detail(self._image)
        self._price = self._grid.pixels_left(goal.already)
        self._allowance = int(self._price.sum() - (1 - goal.budget) * image.width * image.height)
        self._shared: dict[bytes, Belief] = {}

        self._first = self._look(np.zeros(self._grid.shape, dtype=np.bool_), already=())
        target: Point = goal.truth or self._atlas.best_guess(self._first.belief).position
        self._km = self._atlas.km_from(target)
        self._nearness = np.exp((self._km.min() - self._km) / (_PULL_REACH * goal.beyond_km))
        # A first guess may be off by the whole distance, so only twice that clears the truth.
        self._clear_km = goal.beyond_km * (1 if goal.truth else 2)
        self._first_pull = self._pull(self._first)

    @property
    def heat(self) -> NDArray[np.float32]:
        """The whole first batch is at full heat, so that one cell cannot outshine the rest."""
        telling = np.clip(self._first_pull, 0, None)
        full = np.sort(telling, axis=None)[-_CELLS_A_BATCH:][0] or telling.max() or 1
        return np.asarray(np.minimum(telling / full, 1))

    def find(self) -> SceneMask:
        steps = list(self._grow())
        batches = [after.cells & ~before.cells for before, after in pairwise(steps)]
        if self._is_ample(steps[-1]):
            steps.append(self._prune(steps[-1], batches[:-1]))
        else:
            steps += self._exchange(steps[-1], batches)
        # Out of budget, a mask that only just works is better than a larger one that does not.
        best = next(filter(self._works, reversed(steps)), None)
        final = best or steps[-1]
        return SceneMask(
            self._grid.regions(final.cells),
            reached=best is not None,
            km_before=self._km_of(self._first.belief),
            km_after=self._km_of(final.belief),
            guided_by=self._guide.profile.name,
            heat=self.heat,
        )

    def _grow(self) -> Iterator[_Look]:
        """Ever larger masks, until one works with room to spare or the budget is spent."""
        already = self._goal.already
        look = self._look(self._first.cells, already) if already else self._first
        while True:
            yield replace(look, traces=())
            if self._is_ample(look):
                return
            pull = self._first_pull if look is self._first else self._pull(look)
            cells = self._with_next_batch(look.cells, pull)
            if np.array_equal(cells, look.cells):
                return
            look = self._look(cells, already)

    def _prune(self, best: _Look, batches: Sequence[Cells]) -> _Look:
        """Give back any batch of cells that later ones have made needless."""
        for batch in reversed(batches):
            cells = best.cells & ~batch
            look = _Look(cells, self._belief(self._masked(cells, self._goal.already)), ())
            if self._is_ample(look):
                best = look
        return best

    def _exchange(self, best: _Look, batches: Sequence[Cells]) -> Iterator[_Look]:
        """Ever better masks of one size: each batch in turn makes way for what now pulls most."""
        if not batches:
            return
        pull = self._pull(self._look(best.cells, self._goal.already))
        for batch in batches:
            cells = self._with_next_batch(best.cells & ~batch, np.where(best.cells, 0, pull))
            look = self._look(cells, self._goal.already)
            if look.belief @ self._nearness < best.belief @ self._nearness:
                yield (best := replace(look, traces=()))
                if self._is_ample(best):
                    return
                pull = self._pull(look)

    def _with_next_batch(self, cells: Cells, pull: NDArray[np.float32]) -> Cells:
        """`cells` and the next few that pull most, so far as the budget will pay for them."""
        if not (pull[~cells] > 0).any():
            # The estimate can be low everywhere. Its order still helps. A pull of 0 means unseen.
            pull = np.where(pull < 0, pull - 2 * pull.min(), 0)
        grown = cells.copy()
        added = 0
        for index in np.argsort(-pull, axis=None, kind="stable"):
            if added == _CELLS_A_BATCH or pull.flat[index] <= 0:
                break
            left = self._allowance - self._price[grown].sum()
            if not grown.flat[index] and 0 < self._price.flat[index] <= left:
                grown.flat[index] = True
                added += 1
        return grown

    def _works(self, look: _Look) -> bool:
        return all(self._km_of(belief) > self._goal.beyond_km for belief in self._trials(look))

    def _is_ample(self, look: _Look) -> bool:
        favour = np.where(self._km <= self._clear_km, _MARGIN, 1.0)
        return all(
            min(self._km_of(belief), self._km_of(favour * belief)) > self._clear_km
            for belief in self._trials(look)
        )

    def _trials(self, look: _Look) -> Iterator[Belief]:
        """The belief about the masked photo, and then about it saved as a JPEG and halved."""
        yield look.belief
        key = look.cells.tobytes()
        if key not in self._shared:
            saved = jpeg_of(self._masked(look.cells, self._goal.already), _SHARED_QUALITY)
            self._shared[key] = self._belief(Image.open(BytesIO(saved)).reduce(2))
        yield self._shared[key]

    def _km_of(self, belief: Belief) -> float:
        return float(self._km[self._atlas.expected_scores(belief).argmax()])

    def _pull(self, look: _Look) -> NDArray[np.float32]:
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

    def _look(self, cells: Cells, already: Sequence[Region]) -> _Look:
        traces = self._attribution.trace(self._views(self._masked(cells, already)))
        return _Look(cells, self._atlas.belief(embeddings_of(traces)), traces)

    def _belief(self, image: Image.Image) -> Belief:
        return self._atlas.belief(self._encoder.embed_pictures(self._views(image)))

    def _views(self, image: Image.Image) -> list[Image.Image]:
        self._progress("Trying masks", next(self._trial_numbers), None)
        return views_of(image, self._encoder.side, self._grid.size)

    def _masked(self, cells: Cells, already: Sequence[Region]) -> Image.Image:
        width, height = self._grid.size
        across, down = self._image.width / width, self._image.height / height
        regions = (*already, *self._grid.regions(cells))
        scaled = (region.scaled(across, down) for region in regions)
        return apply_masks(self._image, scaled, self._goal.style)
