import numpy as np
import pytest

from geotell.masking.subject.refinement import tidied

GRASS, DARK, COAT, BADGE = (40, 160, 50), (10, 10, 10), (230, 225, 220), (200, 30, 30)


@pytest.mark.parametrize(
    ("behind", "in_gap", "is_closed"),
    [(GRASS, GRASS, False), (GRASS, BADGE, True), (GRASS, COAT, True), (DARK, DARK, True)],
)
def test_a_pinhole_is_closed_unless_the_background_plainly_shows_in_it(behind, in_gap, is_closed):
    mask = np.zeros((300, 300), np.bool_)
    mask[50:250, 50:250] = mask[5:9, 5:9] = True
    pixels = np.where(mask[..., None], COAT, behind).astype(np.uint8)
    gap = np.s_[100:110, 100:110]
    mask[gap], pixels[gap] = False, in_gap
    tidy = tidied(mask, pixels)
    assert (tidy[gap] == is_closed).all() and not tidy[:40].any()
