"""The page as a person uses it, in headless Chromium."""

import threading
from zipfile import ZipFile

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont
from playwright.sync_api import expect

from geotell.models.locator import ModelChoice
from geotell.web import work
from tests.support import carriers
from tests.support.model_servers import ModelServer

SIZE = 640, 400
SIGN = 60, 60, 360, 130
WALL = 400, 240, 560, 340
PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}


def street():
    """A sign at the top left, on a wall whose colour differs everywhere from a mask's."""
    image = carriers.quarters(SIZE)
    draw = ImageDraw.Draw(image)
    draw.rectangle((40, 40, 380, 150), "white")
    draw.text((70, 65), "HARBOUR", "black", ImageFont.load_default(56))
    return image


def phone_photo():
    """Stored on its side with a position, as a phone that is held upright saves it."""
    exif = Image.Exif()
    exif.load(carriers.gps())
    exif.update({0x0112: 6, 0x010F: "Acme"})
    return carriers.saved(street().transpose(Image.Transpose.ROTATE_90), exif=exif, quality=95)


def plain():
    return carriers.saved(carriers.quarters(SIZE), "PNG")


def choose(page, **files):
    payloads = [{"name": n, "mimeType": "image/*", "buffer": data} for n, data in files.items()]
    page.set_input_files("#files", payloads)


def drop(page, name, data):
    script = """([name, bytes]) => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([Uint8Array.from(bytes)], name));
        document.dispatchEvent(new DragEvent("drop", { dataTransfer }));
    }"""
    page.wait_for_function("() => document.ondrop !== null")
    page.evaluate(script, [name, list(data)])


def download(page, folder, button="#download"):
    with page.expect_download() as event:
        page.click(button)
    path = folder / event.value.suggested_filename
    event.value.save_as(path)
    return path


def on_screen(page, x, y):
    frame = page.locator("#masks").bounding_box()
    return frame["x"] + x / SIZE[0] * frame["width"], frame["y"] + y / SIZE[1] * frame["height"]


def drag(page, start, end):
    page.mouse.move(*on_screen(page, *start))
    page.mouse.down()
    page.mouse.move(*on_screen(page, *end), steps=2)
    page.mouse.up()


def swipe(page, start, end):
    session = page.context.new_cdp_session(page)
    for kind, spots in (("touchStart", [start]), ("touchMove", [end]), ("touchEnd", [])):
        points = [dict(zip("xy", on_screen(page, *spot), strict=True)) for spot in spots]
        session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})


def mask_boxes(page):
    script = "all => all.map(m => m.getBBox()).map(b => [b.x, b.y, b.x + b.width, b.y + b.height])"
    return page.locator(".mask").evaluate_all(script)


def near(*boxes):
    return [pytest.approx(box, abs=3) for box in boxes]


def change(path, original, box):
    """The mean difference of the pixels in a box."""
    copy, before = (np.asarray(i.crop(box), float) for i in (Image.open(path), original))
    return np.abs(copy - before).mean()


def is_covered(path, box):
    is_flat = np.asarray(Image.open(path).crop(box)).std(axis=(0, 1)).max() < 3
    return is_flat and change(path, street(), box) > 30


def test_a_rotated_photo_with_a_position_and_a_sign(serve, visit, geotell, tmp_path):
    page = visit(serve())
    choose(page, **{"<b>trip.jpg": phone_photo()})
    expect(page.locator("#strip")).to_contain_text("<b>trip.jpg")
    expect(page.locator(".finding").first).to_contain_text("Its exact position")
    expect(page.locator(".finding").first).to_contain_text("Reykjav")
    expect(page.locator(".chip")).to_contain_text(["HARBOUR"])
    expect(page.locator("#map .pin")).to_be_visible()

    (tmp_path / "trip.jpg").write_bytes(phone_photo())
    assert geotell("protect", tmp_path / "trip.jpg", "--out", tmp_path / "cli").status == 0
    (from_protect,) = (tmp_path / "cli").glob("*.jpg")
    untouched = download(page, tmp_path / "first")
    assert untouched.read_bytes() == from_protect.read_bytes()
    assert not is_covered(untouched, WALL)

    drag(page, WALL[:2], WALL[2:])
    copy = download(page, tmp_path / "second")
    assert copy.name == "photo-001.jpg" and Image.open(copy).size == SIZE
    assert is_covered(copy, (80, 80, 330, 115)) and is_covered(copy, (404, 244, 556, 336))
    assert change(copy, street(), (0, 220, 300, 400)) < 3
    assert "GPS:GPSLatitude" in carriers.exiftool(tmp_path / "trip.jpg")[0]
    assert carriers.exiftool_complaints(copy.parent) == []

    page.click("#view-compare")
    expect(page.locator("#protected")).to_have_js_property("naturalWidth", SIZE[0])

    page.check("[value=metadata]")
    copy = download(page, tmp_path / "third")
    assert change(copy, street(), SIGN) < 5 and is_covered(copy, (404, 244, 556, 336))
    assert carriers.exiftool_complaints(copy.parent) == []


def test_masks_by_mouse_and_keyboard_with_undo(serve, visit, tmp_path):
    page = visit(serve())
    drop(page, "commented.png", carriers.png_with(b"tEXt", b"Comment\0" + carriers.POSITION))
    expect(page.locator("#map .pin")).to_be_visible()
    page.click("#remove")
    drop(page, "plain.png", plain())
    expect(page.locator("#undo")).to_be_disabled()
    expect(page.locator("#masks")).to_be_visible()
    drag(page, (100, 100), (200, 160))
    drag(page, (150, 130), (250, 230))
    assert mask_boxes(page) == near((200, 200, 300, 260))
    drag(page, (300, 260), (360, 300))
    assert mask_boxes(page) == near((200, 200, 360, 300))
    page.click("#delete-mask")
    assert mask_boxes(page) == []
    page.click("#undo")
    page.click("#undo")
    assert mask_boxes(page) == near((200, 200, 300, 260))

    page.press("#add-mask", "Enter")
    for key in ["ArrowRight"] * 5 + ["Shift+ArrowDown"] * 5:
        page.keyboard.press(key)
    assert mask_boxes(page)[1:] == near((272, 168, 400, 248))
    page.keyboard.press("Shift+Tab")
    page.keyboard.press("Delete")
    assert mask_boxes(page) == near((272, 168, 400, 248))
    page.keyboard.press("Control+z")
    assert len(mask_boxes(page)) == 2
    page.keyboard.press("Control+Shift+z")
    copy = download(page, tmp_path)
    assert is_covered(copy, (274, 170, 398, 246))
    assert change(copy, carriers.quarters(SIZE), (200, 200, 250, 260)) == 0


def test_masks_by_touch_at_phone_width(serve, visit):
    page = visit(serve(), **PHONE)
    choose(page, **{f"{'long' * 40}.png": plain()})
    expect(page.locator("#masks")).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["viewport"]["width"]
    swipe(page, (100, 100), (300, 260))
    expect(page.locator(".mask")).to_have_count(1)
    swipe(page, (200, 180), (400, 240))
    page.wait_for_function("() => document.querySelector('.mask').getBBox().x > 250")
    assert mask_boxes(page) == near((300, 160, 500, 320))
    page.tap("#delete-mask")
    expect(page.locator(".mask")).to_have_count(0)
    page.tap("#undo")
    expect(page.locator(".mask")).to_have_count(1)


def test_bad_files_among_good_ones_and_a_zip(serve, visit, shared_data, tmp_path):
    heic = (shared_data / "metadata/androidx-media/sample_MP.heic").read_bytes()
    page = visit(serve())
    bad = {"notes.jpg": b"Buy milk", "cut.png": plain()[:200]}
    choose(page, **{"first.png": plain()}, **bad, **{"live.HEIC": heic})
    expect(page.locator("#strip button")).to_contain_text(["first.png", "live.HEIC"])
    expect(page.locator("#notices li")).to_contain_text(list(bad))
    with ZipFile(download(page, tmp_path, "#download-all")) as archive:
        assert archive.namelist() == ["photo-001.png", "photo-002.jpg"]
        archive.extractall(tmp_path / "copies")
    assert carriers.exiftool_complaints(tmp_path / "copies") == []

    with page.expect_response(lambda response: response.request.method == "DELETE"):
        page.click("#remove")
    page.reload()
    expect(page.locator("#strip strong")).to_have_text(["live.HEIC"])


def test_cancelling_drops_the_photos_that_are_waiting(serve, visit, monkeypatch):
    audit_photo, started, release, names = (
        work.audit_photo,
        threading.Event(),
        threading.Event(),
        [],
    )

    def held_up(data, name):
        names.append(name)
        if name == "slow.png":
            started.set()
            release.wait()
        return audit_photo(data, name)

    monkeypatch.setattr(work, "audit_photo", held_up)
    page = visit(serve())
    choose(page, **{"slow.png": plain(), "waiting.png": plain()})
    expect(page.locator("#tasks")).to_contain_text("(1 of 2)")
    assert started.wait(60)
    page.get_by_role("button", name="Cancel").click()
    expect(page.locator("#tasks li")).to_have_count(0)
    release.set()
    choose(page, **{"later.png": plain()})
    expect(page.locator("#strip strong")).to_have_text(["later.png"])
    assert names == ["slow.png", "later.png"]
    expect(page.locator("#notices li")).to_have_count(0)


def test_a_hosted_model_is_sent_nothing_until_the_user_agrees(serve, visit):
    with ModelServer() as service:
        page = visit(serve(ModelChoice("openai-compatible:far", base_url=service.base_url)))
        choose(page, **{"harbour.jpg": phone_photo()})
        page.select_option("#model", "openai-compatible:far")
        for decline in (lambda: page.click("[value=no]"), lambda: page.keyboard.press("Escape")):
            page.click("#ask")
            expect(page.locator("#consent")).to_contain_text("Send this photo to 127.0.0.1")
            decline()
            expect(page.locator("#consent")).to_be_hidden()
        expect(page.locator("#checks")).to_contain_text("solid mask")
        assert service.requests == []

        page.click("#ask")
        page.click("[value=yes]")
        expect(page.locator("#guesses dd")).to_contain_text(["Paris", "Paris"])
    sent = [image for request in service.requests for image in request.images]
    assert len(set(sent)) == len(sent) == 2
    assert not any(carriers.opened(image).getexif() for image in sent)
    assert not any("harbour" in str(request.body) for request in service.requests)


def test_the_local_model_guesses_and_guides_the_scene_level(local, serve, visit):
    page = visit(serve())
    choose(page, **{"plain.png": plain()})
    expect(page.locator("#model option")).to_have_text(["local"])
    page.fill("#at", "north")
    page.click("#ask")
    expect(page.locator("#notices")).to_contain_text("The position cannot be read")
    page.fill("#at", "64.15° N, 21.94° W")
    page.click("#ask")
    expect(page.locator("#guesses dd")).to_contain_text(["km off", "km off"])
    expect(page.locator("#caveat")).to_contain_text("no assurance")
    page.click("#add-mask")
    expect(page.locator("#guesses dd")).to_have_count(0)
    page.check("[value=scene]")
    expect(page.locator("#checks")).to_contain_text("200 km")
    page.click("#add-mask")
    expect(page.locator("#checks")).to_contain_text("masks have changed since the model tried")
