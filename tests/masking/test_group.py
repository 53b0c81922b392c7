import numpy as np
import pytest
from PIL import Image

from geotell.masking.geometry import union
from geotell.masking.options import Hidden, MaskOptions
from geotell.masking.pipeline import Finder
from geotell.masking.subject.group import find_group, outline_of, thing_in
from geotell.masking.subject.models import Detection, Segmenter
from geotell.media.photo.decode import open_upright

SIDE = 1024


class Boxes(Segmenter):
    """Each thing fills its box."""

    def __init__(self):
        noise = np.random.default_rng(0).integers(0, 256, (SIDE, SIDE, 3), np.uint8)
        super().__init__(Image.fromarray(noise))

    in_box = Segmenter.box_mask

    def refined(self, boxes, *certain):
        return union([*map(self.in_box, boxes), *certain])


def seen(label, *box, score=0.99):
    return Detection(label, score, box)


PERSON = seen("person", 200, 100, 400, 600)


def group_with(*others, hide=()):
    return set(find_group([PERSON, *others], Boxes(), hide)) - {PERSON}


def test_people_of_a_like_size_stay_and_far_ones_go():
    child, guard = seen("person", 600, 350, 700, 600), seen("person", 800, 300, 830, 400)
    assert group_with(child, guard) == {child}


def test_a_back_row_stays_by_touch_unless_people_are_hidden():
    row = [seen("person", left, 90, left + 100, 200, score=0.7) for left in (402, 504)]
    stranger = seen("person", 800, 90, 900, 200, score=0.7)
    assert group_with(*row, stranger) == set(row)
    assert group_with(*row, hide=[Hidden.PEOPLE]) == set()


def test_a_far_figure_goes_even_where_it_touches():
    assert group_with(seen("person", 402, 100, 440, 220)) == set()


def test_a_figure_whose_feet_show_high_beside_the_group_stands_far_behind():
    figure = seen("person", 402, 100, 482, 310)
    assert group_with(figure) == set()
    assert figure in group_with(figure, seen("dining table", 380, 305, 900, 700))


def test_half_a_person_at_the_side_of_the_frame_goes():
    assert group_with(seen("person", 950, 100, SIDE, 600)) == set()


@pytest.mark.parametrize(
    ("label", "stays"),
    [("bench", True), ("horse", True), ("surfboard", True), ("tv", False), ("car", False)],
)
def test_what_is_joined_to_the_group_stays_but_for_screens_and_vehicles(label, stays):
    assert bool(group_with(seen(label, 400, 300, 700, 620))) == stays


def test_a_bicycle_stays_if_it_is_ridden_and_goes_if_it_is_parked():
    ridden, parked = seen("bicycle", 150, 400, 450, 700), seen("bicycle", 400, 300, 700, 620)
    assert group_with(ridden, parked) == {ridden}


def test_furniture_that_ends_above_the_knees_is_behind():
    assert (
        group_with(seen("chair", 400, 150, 520, 330), seen("dining table", 0, 200, 200, 330))
        == set()
    )


def test_a_table_brings_what_stands_on_it_and_not_what_is_on_a_shelf():
    table, bottle = seen("dining table", 100, 600, 900, 960), seen("bottle", 700, 500, 740, 660)
    objects = [table, bottle, seen("bottle", 800, 200, 840, 360)]
    assert group_with(*objects) == {table, bottle}
    kept = thing_in(table.box, objects, Boxes())
    assert kept[520, 720] and not kept[220, 820]


def test_a_ball_in_reach_is_in_play_and_a_far_one_or_a_speck_is_not():
    near, far = seen("sports ball", 480, 160, 520, 200), seen("frisbee", 800, 160, 880, 200)
    assert group_with(near, far, seen("sports ball", 420, 160, 426, 166)) == {near}


def test_a_box_brings_one_thing_and_not_its_neighbour():
    kept = thing_in((370, 100, 600, 600), [PERSON], Boxes())
    assert kept[300, 500] and not kept[300, 390]


def test_a_scene_with_only_far_people_has_no_subject():
    assert find_group([seen("person", 800, 300, 830, 400)], Boxes(), ()) == {}


@pytest.mark.slow
def test_a_bench_keeps_its_legs_and_not_the_fence_behind_them(shared_data):
    finder = Finder(open_upright(shared_data / "people" / "000000000510.jpg"))
    outline = outline_of(finder.group(MaskOptions()), finder.segmenter)
    under_seat = outline[590:620]
    assert under_seat[:, 110:180].any() and under_seat[:, 870:930].any()
    assert not under_seat[:, 200:380].any()
