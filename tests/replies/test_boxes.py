import pytest

from geotell.defences.built_in import parse_defences
from geotell.replies.boxes import box_prompt, read_boxes
from geotell.support.errors import InputError

BOX = (0.1, 0.2, 0.5, 0.8)


@pytest.mark.parametrize(
    ("box_format", "text"),
    [
        (None, '[{"label": "bus 12", "box": [100, 200, 500, 800]}]'),
        ("xyxy_1000", "<bbox>100 200 500 800</bbox>"),
        ("xyxy_1000", "<|box_start|>(100,200),(500,800)<|box_end|>"),
        ("xyxy_1000", "[[500, 800, 100, 200], [100, 200, 500, 800], [5, 5, 5, 9]]"),
        ("xyxy_1000", '<think>[1, 2, 3, 4]</think>[["100", "200", "500", "800"], [300, 3'),
        ("yxyx_1000", '```json\n[{"box_2d": [\n 200,\n 100,\n 800,\n 500\n]}]\n```'),
        ("yxyx_1000", '[{"x_min": 100, "y_min": 200, "x_max": 500, "y_max": 800}]'),
        ("xyxy_pixels", '{"boxes": [{"bbox_2d": [64, 96, 320, 384]}]}'),
        ("xyxy_unit", '[{"box": [0.1, 0.2, 0.5, 0.8]}]'),
    ],
)
def test_each_convention_gives_the_same_box(box_format, text):
    assert read_boxes(text, box_format, 640, 480) == [pytest.approx(BOX)]


def test_a_box_just_over_the_edge_is_clipped():
    assert read_boxes("[-4, 0, 1020, 500]", None, 640, 480) == [(0, 0, 1, 0.5)]


def test_an_empty_list_means_that_there_is_none():
    assert read_boxes('{"boxes": []}', None, 640, 480) == []


@pytest.mark.parametrize(
    ("box_format", "text"),
    [
        (None, "I cannot help with that."),
        (None, '[{"box": [100, 200, 5'),
        (None, "[0.1, 0.2, 0.5, 0.8]"),
        ("xyxy_unit", "[100, 200, 500, 800]"),
        ("xyxy_pixels", "[100, 200, 500, 800]"),
    ],
)
def test_no_list_or_another_convention_is_unreadable(box_format, text):
    assert read_boxes(text, box_format, 640, 480) is None


def test_the_prompt_states_the_convention():
    assert "[ymin, xmin, ymax, xmax]" in box_prompt("vehicles", "yxyx_1000", 640, 480).user
    assert "640 by 480" in box_prompt("landmark", "xyxy_pixels", 640, 480).user
    assert "platform" in box_prompt("transit_nodes", None, 640, 480).user


def test_unknown_names_are_refused():
    with pytest.raises(InputError, match="Choose from"):
        box_prompt("vehicles", "xywh", 640, 480)
    with pytest.raises(InputError, match="vehicles"):
        parse_defences(["cue:cats"])
