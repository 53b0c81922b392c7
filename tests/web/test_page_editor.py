"""Mending and masks by mouse, keyboard and finger."""

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from geotell.masking import pipeline
from geotell.masking.regions import Region
from tests.support import carriers
from tests.support.page import (
    PHONE,
    SIGN,
    SIZE,
    TOWER,
    WALL,
    choose,
    click,
    download,
    drag,
    is_shown,
    mask_boxes,
    near,
    on_screen,
    set_level,
    swipe,
    use,
    wait_for_copy,
)


@pytest.fixture
def kept(tmp_path):
    def boxes(page):
        copy = download(page, tmp_path)
        return [box for box in (TOWER, WALL) if is_shown(copy, box)]

    return boxes


def test_a_later_click_wins_and_undo_and_reset_work(street_page, kept):
    page = street_page()
    assert kept(page) == [TOWER]
    use(page, "keep")
    click(page, WALL)
    assert kept(page) == [TOWER, WALL]
    use(page, "remove")
    click(page, TOWER)
    assert kept(page) == [WALL]
    click(page, WALL)
    expect(page.locator("#checks")).to_contain_text("Nothing is kept")
    page.click("#undo")
    page.click("#reset")
    assert kept(page) == [TOWER]
    page.keyboard.press("Control+z")
    assert kept(page) == [WALL]


def test_a_stroke_takes_what_it_covers_at_any_zoom(street_page, tmp_path):
    page = street_page()
    page.select_option("#backdrop", "transparent")
    use(page, "remove")
    page.fill("#brush", "30")
    widths = []
    for x in (130, 170):
        widths.append(30 * SIZE[0] / page.locator("#editor").bounding_box()["width"])
        drag(page, (x, 260), (x, 320))
        page.keyboard.down("Control")
        page.mouse.wheel(0, -120)
        page.keyboard.up("Control")
        expect(page.locator("#zoom-out")).to_be_enabled()
    row = np.asarray(Image.open(download(page, tmp_path)))[290, :, 3]
    gone = [(row[x - 19 : x + 19] < 128).sum() for x in (130, 170)]
    assert gone == pytest.approx(widths, abs=3) and widths[1] < 0.7 * widths[0]
    assert row[152] == 255


def test_no_click_is_lost_while_another_is_worked_on(street_page, hold_up, kept):
    page = street_page()
    wait_for_copy(page)
    mending = hold_up(pipeline, "mended")
    use(page, "keep")
    click(page, WALL)
    use(page, "remove")
    click(page, TOWER)
    expect(page.locator("#gestures > *")).to_have_count(2)
    mending.open()
    assert kept(page) == [WALL] and mending.calls == 2
    page.click("#undo")
    assert kept(page) == [TOWER, WALL] and mending.calls == 2


def test_a_mask_does_not_swallow_a_click(street_page, kept):
    page = street_page()
    use(page, "mask")
    drag(page, (460, 280), (500, 300))
    page.keyboard.press("k")
    click(page, WALL)
    assert kept(page) == [TOWER, WALL]


def test_the_keyboard_reaches_every_thing_and_any_spot(street_page, kept, tmp_path):
    page = street_page()
    wait_for_copy(page)
    page.press("#tools [value=keep]", "Enter")
    for key in "n", "n", "Enter":
        page.keyboard.press(key)
    expect(page.locator("#aimed-name")).to_have_text("bench, 2 of 2")
    for key in "r", "n", "Enter":
        page.keyboard.press(key)
    assert kept(page) == [WALL]
    page.press("#editor", "k")
    for key in ["ArrowUp"] * 24 + ["Enter"]:
        page.keyboard.press(key)
    assert Image.open(download(page, tmp_path)).getpixel((200, 140)) == (255, 255, 255)


def test_a_finger_mends_by_tap_and_stroke(street_page, tmp_path):
    page = street_page(**PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["viewport"]["width"]
    use(page, "keep")
    page.touchscreen.tap(*on_screen(page, 480, 290))
    use(page, "remove")
    swipe(page, (150, 240), (150, 340))
    copy = Image.open(download(page, tmp_path))
    assert is_shown(copy, WALL)
    assert [copy.getpixel((x, 290)) == (255, 255, 255) for x in (120, 150)] == [True, False]


@pytest.mark.parametrize("kind", ["text", "sign", "code"])
def test_an_enlarged_mask_is_painted_whole(kind, stand_ins, serve, visit, monkeypatch, tmp_path):
    """Whatever lies within the outline, the copy is the same."""
    monkeypatch.setattr(pipeline, "detect", lambda *_, **__: [Region.from_box(kind, *SIGN)])
    copies = []
    for seed in (1, 2):
        picture = Image.new("RGB", SIZE, "brown")
        picture.paste("navy", (70, 70, 350, 120))
        picture.paste(carriers.noise((300, 60), seed), (90, 150))
        page = visit(serve())
        choose(page, **{"a.png": carriers.saved(picture, "PNG")})
        set_level(page, "text")
        ((_, _, right, bottom),) = mask_boxes(page)
        click(page, SIGN)
        drag(page, (right, bottom), (420, 230))
        assert mask_boxes(page)[0][2:] == pytest.approx((420, 230), abs=3)
        copies.append(download(page, tmp_path).read_bytes())
    assert copies[0] == copies[1]


def test_masks_by_mouse_and_keyboard_with_undo(street_page, tmp_path):
    page = street_page("metadata")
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


def test_a_finger_scrolls_over_masks_and_moves_a_small_one(street_page):
    page = street_page("text", **PHONE)
    drag(page, (500, 300), (512, 310))
    page.keyboard.press("Escape")
    assert len(mask_boxes(page)) == 2

    page.touchscreen.tap(*on_screen(page, 485, 290))
    expect(page.locator("#mask-name")).to_contain_text("Your mask")
    swipe(page, (506, 305), (306, 205))
    expect(page.locator(".revealing")).to_have_count(0)
    page.wait_for_function("() => document.querySelector('.selected').getBBox().x < 400")
    assert mask_boxes(page) == near(SIGN, (300, 200, 312, 210))

    page.touchscreen.tap(*on_screen(page, 100, 100))
    expect(page.locator("#mask-name")).to_contain_text("Mask over a code")
    scrolled = page.evaluate("scrollY")
    swipe(page, (130, 110), (130, -100))
    page.wait_for_function(f"() => scrollY > {scrolled}")
    assert mask_boxes(page) == near(SIGN, (300, 200, 312, 210))
