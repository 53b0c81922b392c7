"""Masks by mouse, keyboard and finger."""

import pytest
from playwright.sync_api import expect

from tests.support.page import (
    PHONE,
    SIGN,
    WALL,
    choose,
    download,
    drag,
    is_shown,
    mask_boxes,
    near,
    on_screen,
    plain,
)

pytestmark = pytest.mark.usefixtures("stand_ins")


def swipe(page, start, end):
    session = page.context.new_cdp_session(page)
    (x0, y0), (x1, y1) = on_screen(page, *start), on_screen(page, *end)
    way = [{"x": x0 + (x1 - x0) * step / 4, "y": y0 + (y1 - y0) * step / 4} for step in range(5)]
    strokes = [("touchStart", way[:1]), *(("touchMove", [spot]) for spot in way), ("touchEnd", [])]
    for kind, points in strokes:
        session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})


def test_masks_by_mouse_and_keyboard_with_undo(serve, visit, tmp_path):
    page = visit(serve())
    choose(page, **{"plain.png": plain()})
    page.check("[value=metadata]")
    expect(page.locator("#undo")).to_be_disabled()
    drag(page, (300, 140), (400, 200))
    drag(page, (350, 170), (450, 270))
    assert mask_boxes(page) == near((400, 240, 500, 300))
    drag(page, (500, 300), (560, 340))
    assert mask_boxes(page) == near(WALL)
    page.click("#delete-mask")
    assert mask_boxes(page) == []
    page.click("#undo")
    assert not is_shown(download(page, tmp_path), WALL)

    page.press("#add-mask", "Enter")
    for key in ["ArrowRight"] * 5 + ["Shift+ArrowDown"] * 5:
        page.keyboard.press(key)
    assert mask_boxes(page) == near(WALL, (272, 168, 400, 248))
    page.keyboard.press("n")
    page.keyboard.press("Delete")
    assert mask_boxes(page) == near((272, 168, 400, 248))
    page.keyboard.press("Control+z")
    assert len(mask_boxes(page)) == 2
    page.keyboard.press("Control+Shift+z")
    assert is_shown(download(page, tmp_path), WALL)


def test_going_back_to_the_delete_button_keeps_the_chosen_mask(serve, visit):
    page = visit(serve())
    choose(page, **{"plain.png": plain()})
    drag(page, WALL[:2], WALL[2:])
    for _ in ("Undo", "Delete mask"):
        page.keyboard.press("Shift+Tab")
    expect(page.locator("#delete-mask")).to_be_focused()
    page.keyboard.press("Enter")
    assert mask_boxes(page) == near(SIGN)


def test_a_finger_scrolls_over_masks_and_moves_a_small_one(serve, visit):
    page = visit(serve(), **PHONE)
    choose(page, **{f"{'long' * 40}.png": plain()})
    drag(page, (500, 300), (512, 310))
    page.keyboard.press("Escape")
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["viewport"]["width"]

    page.touchscreen.tap(*on_screen(page, 485, 290))
    expect(page.locator(".selected")).to_have_attribute("aria-label", "Your mask")
    swipe(page, (506, 305), (306, 205))
    expect(page.locator(".revealing")).to_have_count(0)
    page.wait_for_function("() => document.querySelector('.selected').getBBox().x < 400")
    assert mask_boxes(page) == near(SIGN, (300, 200, 312, 210))

    page.touchscreen.tap(*on_screen(page, 100, 100))
    expect(page.locator(".selected")).to_have_attribute("aria-label", "Mask over text")
    swipe(page, (130, 110), (130, -100))
    page.wait_for_function("() => scrollY > 0")
    assert mask_boxes(page) == near(SIGN, (300, 200, 312, 210))
