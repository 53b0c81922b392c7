import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from geotell.defences.masks import coverage
from geotell.defences.scene.grid import Grid
from geotell.masking.regions import Region

SIZES = st.tuples(st.integers(1, 400), st.integers(1, 400))


@given(SIZES, st.integers(0, 99))
def test_the_price_of_cells_is_the_area_that_their_masks_add(size, seed):
    grid = Grid(size)
    already = [Region.from_box("text", 0, 0, size[0] / 3, size[1] / 2)]
    chosen = np.random.default_rng(seed).random(grid.shape) < 0.3
    added = coverage(size, grid.regions(chosen)) & ~coverage(size, already)
    assert grid.pixels_left(already)[chosen].sum() == added.sum()


def test_a_patchs_score_lands_where_its_view_lies():
    scores = np.array([[0, 1], [0, 0]], dtype=np.float32)
    spread = Grid((280, 280)).spread(scores, (140, 140, 280, 220))
    assert spread.sum() == pytest.approx(1)
    assert spread[7:9, 10:].sum() == pytest.approx(1)
