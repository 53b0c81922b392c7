import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from geotell.masking.fills import FILL, apply_masks
from geotell.masking.geometry import coverage, masked_share
from geotell.masking.options import MaskStyle
from geotell.masking.regions import Region

SIZE = (64, 48)
points = st.tuples(st.floats(-30, 90), st.floats(-30, 80))
regions = st.lists(
    st.builds(
        Region,
        st.sampled_from(["text", "sign"]),
        st.lists(points, min_size=3, max_size=6).map(tuple),
    ),
    max_size=3,
)


def noise(seed, channels=3):
    return np.random.default_rng(seed).integers(0, 256, (*SIZE[::-1], channels), np.uint8)


@given(regions)
def test_fill_is_one_colour_where_coverage_says_and_nothing_else_changes(regions):
    pixels, covered = noise(1), coverage(SIZE, regions)
    image = Image.fromarray(pixels)
    masked = np.asarray(apply_masks(image, regions))
    assert (masked[covered] == FILL).all()
    assert (masked[~covered] == pixels[~covered]).all()
    assert (np.asarray(image) == pixels).all()


@given(regions)
def test_a_blend_is_the_same_whatever_it_covers_and_changes_nothing_else(regions):
    one, covered = noise(1), coverage(SIZE, regions)
    other = np.where(covered[..., None], noise(2), one)
    first, second = (
        np.asarray(apply_masks(Image.fromarray(pixels), regions, MaskStyle.BLEND))
        for pixels in (one, other)
    )
    assert (first == second).all()
    assert (first[~covered] == one[~covered]).all()


def test_a_blend_carries_on_the_edge_between_a_board_and_its_wall():
    image = Image.new("RGB", SIZE, "tan")
    image.paste("navy", (0, 24, *SIZE))
    masked = apply_masks(image, [Region.from_box("text", 16, 10, 48, 38)], MaskStyle.BLEND)
    errors = np.abs(np.asarray(masked, int) - np.asarray(image))
    assert max(errors[:20].max(), errors[28:].max()) < 12


@pytest.mark.parametrize("zoom", [1, 5])
def test_a_blend_on_bricks_has_bricks_and_owes_nothing_to_what_it_hides(zoom):
    rows, columns = np.indices((200 * zoom, 300 * zoom)) // zoom
    is_mortar = (rows % 8 < 2) | ((columns + rows // 8 * 9) % 18 < 2)
    wall = np.where(is_mortar[..., None], (200, 195, 185), (160, 70, 50)).astype(np.uint8)
    region = Region.from_box("text", *(edge * zoom for edge in (90, 84, 210, 124)))
    inside = np.s_[84 * zoom : 124 * zoom, 90 * zoom : 210 * zoom]
    lettered = wall.copy()
    lettered[inside] = np.random.default_rng(0).integers(0, 256, wall[inside].shape)
    first, second = (
        np.asarray(apply_masks(Image.fromarray(pixels), [region], MaskStyle.BLEND))
        for pixels in (wall, lettered)
    )
    assert (first == second).all()
    assert np.corrcoef(first[inside][..., 1].ravel(), is_mortar[inside].ravel())[0, 1] > 0.7


def test_a_blank_sign_takes_no_colour_from_a_thumb_on_its_rim():
    image = Image.new("RGB", SIZE, "navy")
    image.paste("tan", (24, 0, 36, 8))
    masked = apply_masks(image, [Region.from_box("sign", 8, 8, 56, 40)], MaskStyle.BLEND)
    assert np.abs(np.asarray(masked, int) - np.asarray(image)).max() < 12


def test_a_blend_takes_no_colour_from_what_stands_in_front():
    image = Image.new("RGB", SIZE, "navy")
    image.paste("red", (0, 0, 20, 48))
    subject = Image.fromarray(coverage(SIZE, [Region.from_box("subject", 0, 0, 22, 48)]))
    passer_by = Region.from_box("person", 20, 8, 44, 40)
    masked = apply_masks(image, [passer_by], MaskStyle.BLEND, subject)
    assert np.abs(np.asarray(masked, int) - np.asarray(image)).max() < 4


@pytest.mark.parametrize("style", MaskStyle)
def test_only_blend_and_fill_keep_no_trace_of_what_they_cover(style):
    box = [Region.from_box("text", 8, 8, 56, 40)]
    one, other = noise(1), noise(1)
    other[8:40, 8:32] = 0
    masked = [apply_masks(Image.fromarray(pixels), box, style) for pixels in (one, other)]
    assert (masked[0].tobytes() == masked[1].tobytes()) == (style in ("blend", "fill"))
    assert np.asarray(masked[0])[8:40, 8:56].std() < one.std() / 3


@pytest.mark.parametrize("style", MaskStyle)
def test_a_mask_on_a_transparent_picture_is_not_see_through(style):
    masked = apply_masks(Image.fromarray(noise(1, 4)), [Region.from_box("user", 0, 0, 9, 9)], style)
    assert masked.getchannel("A").crop((0, 0, 9, 9)).getextrema() == (255, 255)


def test_a_box_takes_every_pixel_that_it_touches():
    rows, columns = np.nonzero(coverage(SIZE, [Region.from_box("user", 2.9, 3.9, 10.1, 7.1)]))
    assert (columns.min(), rows.min(), columns.max(), rows.max()) == (2, 3, 10, 7)


def test_the_masked_share_counts_overlaps_once_and_only_the_picture():
    left, top = Region.from_box("user", -1e12, 0, 32, 1e12), Region.from_box("user", 0, 0, 64, 24)
    assert masked_share(SIZE, [left, top]) == 0.75
    assert masked_share(SIZE, [Region.from_box("user", 70, 0, 80, 9)]) == 0
