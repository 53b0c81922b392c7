from pathlib import Path

import pytest

from geotell.masking.edits import (
    Action,
    BoxEdit,
    edit_masks,
    edits_by_photo,
    parse_box,
    read_box_file,
)
from geotell.masking.regions import Region
from geotell.support.errors import InputError, PhotoError

HEADER = "file,action,left,top,right,bottom\n"


def from_file(tmp_path, text):
    (tmp_path / "boxes.csv").write_text(text)
    return read_box_file(tmp_path / "boxes.csv")


@pytest.mark.parametrize(
    "text", ["20,0,100,50", "[20, 0, 100, 50]", "20 0 100 50", "20px;0;100,0;50", "10%,0,50 %,50%"]
)
def test_a_box_as_people_type_it(text):
    assert parse_box(text).box_in((200, 100)) == (20, 0, 100, 50)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1,2,3", "four numbers"),
        ("50,50,20,80", "right must be more"),
        ("0.1,0.1,0.5,0.5", "fractions"),
        ("10%,10,50%,50%", "all four"),
        ("1,2,nan,4", "not a number"),
        ("1;2;1,200;400", "thousands or a decimal"),
    ],
)
def test_a_bad_box_names_its_fault(text, cause):
    with pytest.raises(InputError, match=cause):
        parse_box(text)


def test_a_box_can_drop_a_mask_or_keep_a_thing_and_hold_for_a_time():
    word = Region.from_box("text", 10, 10, 20, 20)
    assert edit_masks([word], [parse_box("0,0,30,30", "drop")], (50, 50)) == ([], [])
    assert edit_masks([word], [parse_box("0,0,30,30", "Keep")], (50, 50)) == ([word], [])
    assert parse_box("0,0,30,30@1:02,5-70s").seconds == (62.5, 70)
    with pytest.raises(InputError, match="add, drop, keep or remove"):
        parse_box("0,0,30,30", "erase")


def test_a_file_may_give_edges_or_sizes(tmp_path):
    expected = [BoxEdit(Action.ADD, (10, 20, 1200, 60), photo="a.jpg")]
    assert from_file(tmp_path, HEADER + "a.jpg,Add,10,20,1 200,60") == expected
    assert from_file(tmp_path, "Photo;X;Y;Width;Height\na.jpg;1.0E+01;20;1190;40") == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (HEADER + "a.jpg,add,1,2,30,40\na.jpg,kept,1,2,30,40", "row 3: the action is 'kept'"),
        (HEADER + ",add,1,2,30,40", "row 2: no photo"),
        (HEADER, "no boxes"),
        ("file,left,top\na.jpg,1,2", "needs the columns"),
        ("file,what,left,top,right,bottom\na.jpg,drop,1,2,30,40", "'action'"),
    ],
)
def test_a_bad_file_names_its_fault(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        from_file(tmp_path, text)


def test_a_box_finds_its_one_photo_or_stops_the_work():
    photos = [Path("may/a.jpg"), Path("june/a.jpg"), Path("june/b.JPG")]

    def chosen(name):
        return list(edits_by_photo([BoxEdit(Action.ADD, (1, 2, 3, 4), photo=name)], photos))

    assert chosen("june\\a.jpg") == [photos[1]]
    assert chosen("b.jpg") == [photos[2]]
    assert chosen(None) == photos
    with pytest.raises(InputError, match="Add its folder"):
        chosen("a.jpg")
    with pytest.raises(InputError, match="not among the photos"):
        chosen("c.jpg")


def test_dropping_a_word_leaves_the_larger_mask_round_it():
    word, sign = Region.from_box("text", 40, 40, 60, 50), Region.from_box("sign", 10, 10, 90, 90)
    edits = [parse_box("38,38,62,52", Action.DROP), parse_box("0,0,5,5", Action.DROP)]
    regions, notes = edit_masks([word, sign], edits, (100, 100))
    assert regions == [sign]
    assert notes == ["there was no mask to drop in the box 0,0,5,5"]


def test_a_box_that_would_mask_nothing_fails_the_photo():
    with pytest.raises(PhotoError, match="outside the picture"):
        edit_masks([], [parse_box("200,0,300,50")], (100, 100))
