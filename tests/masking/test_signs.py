import numpy as np
import pytest
from PIL import Image, ImageDraw

from geotell.masking.fills import apply_masks
from geotell.masking.geometry import coverage
from geotell.masking.options import MaskStyle
from geotell.masking.regions import Region
from geotell.masking.text.detection import line_of
from geotell.masking.text.signs import intrusions, shrunk_to_sign

WALL, BOARD, OTHER_BOARD = (170, 80, 50), (20, 60, 150), (20, 130, 60)


def shrunk(image, regions):
    return [shrunk_to_sign(np.asarray(image), region) for region in regions]


def street(*boards):
    """Gives the picture, and which of its pixels are ink."""
    image, ink = Image.new("RGB", (400, 200), WALL), Image.new("L", (400, 200))
    for (left, top, right, bottom), colour in boards:
        ImageDraw.Draw(image).rectangle((left, top, right, bottom), colour, "white", 3)
        middle = (left + right) / 2, (top + bottom) / 2
        ImageDraw.Draw(ink).text(middle, "RUA NOVA", 255, anchor="mm", font_size=30)
    image.paste("white", mask=ink)
    return image, np.asarray(ink) > 32


def test_a_mask_wider_than_its_board_leaves_a_blank_board_with_its_rim():
    image, ink = street(((110, 76, 290, 124), BOARD))
    regions = shrunk(image, [Region.from_box("text", 100, 66, 300, 134)])
    assert coverage(image.size, regions)[ink].all()
    copy, blank = np.asarray(apply_masks(image, regions, MaskStyle.BLEND), int), np.array(image)
    blank[80:121, 114:287] = BOARD
    assert np.abs(copy - blank).max() <= 3


@pytest.mark.parametrize(
    ("boards", "box"),
    [
        ([((20, 76, 200, 124), BOARD), ((200, 76, 380, 124), OTHER_BOARD)], (10, 66, 390, 134)),
        ([((110, 56, 290, 100), BOARD), ((110, 100, 290, 144), OTHER_BOARD)], (100, 46, 300, 154)),
        ([((-40, 76, 140, 124), BOARD)], (-50, 66, 150, 134)),
    ],
)
def test_no_ink_comes_out_from_under_a_mask(boards, box):
    image, ink = street(*boards)
    assert coverage(image.size, shrunk(image, [Region.from_box("text", *box)]))[ink].all()


@pytest.mark.parametrize(
    "region",
    [
        Region.from_box("user", 100, 66, 300, 134),
        Region.from_box("code", 100, 66, 300, 134),
        Region.from_box("text", 500, 300, 600, 340),
        Region.from_box("text", 10, 10, 11, 11),
        Region.from_box("text", 10, 10, 90, 40),
    ],
)
def test_other_masks_stay_whole(region):
    image, _ = street(((110, 76, 290, 124), BOARD))
    assert shrunk(image, [region]) == [region]


def test_a_table_that_reaches_into_a_mask_is_spared_and_no_letter_is():
    image = Image.new("RGB", (400, 240), (20, 30, 60))
    ImageDraw.Draw(image).text((110, 80), "LISBOA", "white", font_size=48, stroke_width=2)
    is_ink = np.asarray(image)[..., 0] > 60
    image.paste("white", (0, 145, 400, 240))
    mask = Region.from_box("text", 95, 70, 295, 160)
    spared = coverage(image.size, intrusions(np.asarray(image), mask, line_of(mask)))
    assert spared[145:160, 95:295].all() and not (spared & is_ink).any()
