import numpy as np
import pytest
from geotell.masking.belongings import in_play
from geotell.masking.objects import DetectedObject
from geotell.masking.people_and_pets import people_and_pets
from geotell.masking.tables import at_table

from geotell.masking.geometry import union

SIDE = 500
PIXELS = np.random.default_rng(0).integers(0, 256, (SIDE, SIDE, 3), np.uint8)


def seen(label, *box):
    return DetectedObject(label, 0.99, box)


def outline(box):
    mask = np.zeros((SIDE, SIDE), np.bool_)
    mask[box[1] : box[3], box[0] : box[2]] = True
    return mask


PERSON = seen("person", 100, 50, 200, 250)
SUBJECTS = {PERSON: outline(PERSON.box)}


@pytest.mark.parametrize(("height", "friend_stays"), [(30, True), (110, False)])
def test_distant_figures_make_no_crowd(height, friend_stays):
    friend = seen("person", 220, 100, 270, 220)
    others = [seen("person", left, 300, left + 25, 300 + height) for left in (50, 150, 250, 350)]
    chosen = people_and_pets([PERSON, friend, *others], outline, PIXELS, SIDE**2)
    assert set(chosen) == ({PERSON, friend} if friend_stays else {PERSON})


def test_a_ball_in_reach_is_in_play_and_a_far_one_or_a_speck_is_not():
    near, far = seen("sports ball", 240, 80, 260, 100), seen("frisbee", 400, 80, 440, 100)
    others = [far, seen("sports ball", 210, 80, 213, 83), seen("bottle", 240, 150, 260, 190)]
    assert list(in_play(SUBJECTS, [*others, near], outline)) == [near]


def test_a_table_brings_what_stands_on_it_and_a_chair_in_front_of_the_subject():
    table = seen("dining table", 50, 270, 450, 480)
    own = [seen("bottle", 300, 220, 320, 300), seen("chair", 110, 250, 190, 280)]
    others = [seen("chair", 190, 150, 260, 275), seen("bottle", 350, 100, 370, 180)]
    objects = [PERSON, table, *others, *own]
    parts = at_table(table.box, SUBJECTS, objects, outline)
    assert (union(parts) == union(outline(found.box) for found in own)).all()
    assert at_table((280, 200, 340, 320), SUBJECTS, objects, outline) == []


def test_a_notch_in_a_table_top_is_closed_and_a_view_past_it_is_not():
    table = seen("dining table", 50, 60, 450, 480)
    napkin, floor = outline((280, 60, 330, 90)), outline((120, 200, 380, 480))
    view = outline((80, 60, 250, 150))
    shape = outline(table.box) & ~napkin & ~floor & ~view
    added = union(at_table(table.box, {}, [table], lambda _: shape))
    assert (added == napkin).all()
