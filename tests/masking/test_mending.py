"""Clicks on an outline, with a segmenter whose mask of a bench covers those who sit on it."""

import numpy as np
import pytest
from PIL import Image, ImageDraw

from geotell.masking.edits import Action, Click
from geotell.masking.subject import models
from geotell.masking.subject.mending import mended, things_to_choose
from geotell.masking.subject.models import Detection
from tests.support.page import BoxSegmenter

SIZE = 320, 240
BENCH, MAN, CHILD = (20, 120, 300, 180), (60, 30, 130, 170), (220, 100, 250, 170)
BAG, TIE, SCRAP = (30, 50, 62, 90), (88, 50, 102, 90), (280, 20, 300, 40)
OBJECTS = [
    Detection(label, 0.99, box)
    for label, box in zip(
        ("bench", "person", "person", "handbag", "tie"), (BENCH, CHILD, MAN, BAG, TIE), strict=True
    )
]
SPOTS = {
    "head": (75, 45),
    "legs": (95, 150),
    "bag": (40, 70),
    "child": (235, 140),
    "bench": (175, 150),
    "scrap": (290, 30),
}


@pytest.fixture
def after(monkeypatch):
    monkeypatch.setattr(models, "GRID_SIDE", SIZE[0])
    picture, outline = Image.new("RGB", SIZE, "white"), Image.new("L", SIZE)
    colours = "brown", "navy", "green", "red", "grey"
    for box, colour in zip((BENCH, MAN, CHILD, BAG, SCRAP), colours, strict=True):
        ImageDraw.Draw(picture).rectangle(box, colour)
        ImageDraw.Draw(outline).rectangle(box, 255)

    def click(action, point, outline=outline):
        change, segmenter = Click(action, point), BoxSegmenter(picture)
        return mended(outline, change, OBJECTS, segmenter, np.asarray(picture))

    return click


@pytest.mark.parametrize(
    ("point", "gone"),
    [
        (SPOTS["head"], {"head", "legs", "bag"}),
        ((95, 70), {"head", "legs", "bag"}),
        (SPOTS["bench"], {"bench"}),
        (SPOTS["scrap"], {"scrap"}),
        ((180, 50), set()),
    ],
    ids=["a seated man", "his tie", "the bench", "a loose scrap", "the background"],
)
def test_a_click_removes_one_whole_thing(point, gone, after):
    outline = after(Action.REMOVE, point)
    assert {name for name, spot in SPOTS.items() if outline.getpixel(spot) < 128} == gone


def test_keeping_a_bench_does_not_bring_back_who_sat_on_it(after):
    outline = after(Action.KEEP, SPOTS["bench"], Image.new("L", SIZE))
    assert [name for name, spot in SPOTS.items() if outline.getpixel(spot) > 127] == ["bench"]


def test_a_click_fills_a_small_gap_but_not_the_background(after):
    outline = Image.new("L", SIZE)
    ImageDraw.Draw(outline).rectangle((140, 10, 319, 110), 255)
    ImageDraw.Draw(outline).rectangle((260, 15, 305, 45), 0)
    filled = after(Action.KEEP, SPOTS["scrap"], outline)
    assert [filled.getpixel(spot) for spot in ((265, 30), (10, 10))] == [255, 0]


def test_the_keyboard_meets_the_people_first_and_each_once():
    again = Detection("person", 0.9, (61, 31, 130, 170))
    assert [thing.box for thing in things_to_choose([*OBJECTS, again])][:3] == [MAN, CHILD, BENCH]
