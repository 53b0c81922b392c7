import numpy as np
from PIL import Image, ImageDraw

from geotell.masking.geometry import closed, coverage, patches_touching, regions_of


def drawn(*shapes):
    image = Image.new("1", (120, 80))
    for shape, box, fill in shapes:
        getattr(ImageDraw.Draw(image), shape)(box, fill)
    return np.array(image, np.uint8) > 0


def test_regions_trace_a_mask_and_leave_its_holes_open():
    mask = drawn(
        ("ellipse", (10, 5, 110, 75), 1),
        ("ellipse", (25, 25, 50, 55), 0),
        ("rectangle", (70, 30, 95, 50), 0),
    )
    traced = coverage((480, 320), regions_of(mask, "subject", (480, 320)))[2::4, 2::4]
    assert not traced[40, 37] and not traced[40, 82]
    assert (traced == mask).mean() > 0.95


def test_a_mask_that_meets_the_frame_leaves_no_strip_along_it():
    mask = drawn(("rectangle", (0, 40, 119, 79), 1))
    assert coverage((1200, 800), regions_of(mask, "subject", (1200, 800)))[410:].all()


def test_only_narrow_gaps_are_closed():
    mask = drawn(*(("rectangle", (left, 0, left + 19, 79), 1) for left in (0, 24, 80)))
    assert closed(mask, 4)[40, 22] and not closed(mask, 4)[40, 60]


def test_a_patch_is_kept_whole_if_any_of_it_is_touched():
    left, right = (drawn(("rectangle", (x, 10, x + 30, 60), 1)) for x in (5, 70))
    touch = drawn(("rectangle", (0, 0, 6, 11), 1))
    assert (patches_touching(left | right, touch) == left).all()
