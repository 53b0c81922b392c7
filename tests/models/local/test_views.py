import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from geotell.models.local.contrastive import short_side_needed, view_boxes, views_of

SIDES = st.integers(1, 20_000)


def test_an_ordinary_photo_is_seen_whole_and_by_its_centre():
    assert view_boxes(400, 300) == [(0, 0, 400, 300), (50, 0, 350, 300)]
    assert view_boxes(300, 400) == [(0, 0, 300, 400), (0, 50, 300, 350)]
    assert view_boxes(300, 300) == [(0, 0, 300, 300)]


def test_a_sphere_is_seen_in_four_squares_round_the_horizon():
    colours = [(255, 0, 0), (0, 255, 0), (0, 0, 255), (255, 255, 0)]
    sphere = Image.new("RGB", (800, 400))
    for turn, colour in enumerate(colours):
        sphere.paste(colour, (200 * turn, 100, 200 * turn + 200, 300))
    views = views_of(sphere, 50, sphere.size)
    assert [view.crop((3, 3, 47, 47)).getcolors() for view in views] == [
        [(44 * 44, colour)] for colour in colours
    ]


@pytest.mark.parametrize("size", [(3000, 1000), (2200, 1000), (1000, 4500), (12_000, 1000)])
def test_a_panorama_is_covered_by_squares(size):
    seen = np.zeros(size[::-1], dtype=bool)
    for left, top, right, bottom in view_boxes(*size):
        assert right - left == pytest.approx(bottom - top)
        seen[round(top) : round(bottom), round(left) : round(right)] = True
    assert seen.all()


@given(SIDES, SIDES)
def test_views_are_few_and_inside_the_photo(width, height):
    boxes = view_boxes(width, height)
    assert 1 <= len(boxes) <= 12
    for left, top, right, bottom in boxes:
        assert 0 <= left < right <= width
        assert 0 <= top < bottom <= height


@given(SIDES, SIDES)
def test_views_can_be_cut_from_a_smaller_copy(width, height):
    copy = Image.new("RGB", (width // 97 + 1, height // 97 + 1))
    assert {view.size for view in views_of(copy, 8, (width, height))} == {(8, 8)}


def test_a_sphere_is_decoded_large_enough_for_its_views():
    assert short_side_needed(4000, 3000, 224) == 3 * 224
    assert short_side_needed(4000, 2000, 224) == 6 * 224
