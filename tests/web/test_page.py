"""The page as a person uses it, in headless Chromium."""

from zipfile import ZipFile

import numpy as np
from PIL import Image
from playwright.sync_api import expect

from geotell.models.locator import ModelChoice
from geotell.web import guessing
from tests.support import carriers
from tests.support.model_servers import ModelServer
from tests.support.page import (
    SIGN,
    SIZE,
    TOWER,
    WALL,
    choose,
    download,
    drag,
    is_shown,
    on_screen,
    phone_photo,
    plain,
    wait_for_copy,
)


def drop(page, name, data):
    script = """([name, bytes]) => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([Uint8Array.from(bytes)], name));
        document.dispatchEvent(new DragEvent("drop", { dataTransfer }));
    }"""
    page.wait_for_function("() => document.ondrop !== null")
    page.evaluate(script, [name, list(data)])


def on_the_screen(page):
    """The picture as the browser draws it, at the photo's size."""
    page.wait_for_function("() => document.getElementById('protected').naturalWidth")
    return carriers.opened(page.locator("#frame").screenshot()).convert("RGB").resize(SIZE)


def test_a_rotated_photo_with_a_position_and_a_sign(serve, visit, geotell, tmp_path):
    page = visit(serve())
    choose(page, **{"<b>trip.jpg": phone_photo()})
    expect(page.locator("#strip")).to_contain_text("<b>trip.jpg")
    expect(page.locator(".finding").first).to_contain_text("Its exact position")
    expect(page.locator(".finding").first).to_contain_text("Reykjav")
    expect(page.locator("#findings")).not_to_contain_text("EXIF")
    expect(page.locator("#technical")).to_contain_text("EXIF GPS")
    expect(page.locator(".chip")).to_contain_text(["HARBOUR"])
    expect(page.locator("#map .pin")).to_be_visible()

    (tmp_path / "trip.jpg").write_bytes(phone_photo())
    assert geotell("protect", tmp_path / "trip.jpg", "--out", tmp_path / "cli").status == 0
    (from_protect,) = (tmp_path / "cli").glob("*.jpg")
    assert download(page, tmp_path / "first").read_bytes() == from_protect.read_bytes()

    drag(page, WALL[:2], WALL[2:])
    copy = download(page, tmp_path / "second")
    assert copy.name == "photo-001.jpg" and Image.open(copy).size == SIZE
    assert [is_shown(copy, box) for box in (SIGN, WALL, TOWER)] == [False, False, True]
    assert "GPS:GPSLatitude" in carriers.exiftool(tmp_path / "trip.jpg")[0]
    assert carriers.exiftool_complaints(copy.parent) == []


def test_the_picture_on_the_screen_is_the_copy(stand_ins, serve, visit, tmp_path):
    page = visit(serve())
    choose(page, **{"plain.png": plain()})
    drag(page, WALL[:2], WALL[2:])
    for style, colour in (("blend", carriers.QUARTERS[3]), ("fill", (128, 128, 128))):
        page.select_option("#style", style)
        for picture in (Image.open(download(page, tmp_path)), on_the_screen(page)):
            assert np.allclose(picture.getpixel((480, 290)), colour, atol=12)
    page.click("#views [value=both]")
    assert [is_shown(on_the_screen(page), box) for box in (TOWER, WALL)] == [True, False]


def test_things_are_kept_and_dropped_by_a_click(stand_ins, serve, visit, tmp_path):
    def kept():
        copy = download(page, tmp_path)
        return [box for box in (SIGN, TOWER, WALL) if is_shown(copy, box)]

    def corner():
        return Image.open(download(page, tmp_path)).getpixel((2, 2))

    page = visit(serve())
    choose(page, **{"plain.png": plain()})
    page.check("[value=subject]")
    assert kept() == [TOWER]
    expect(page.locator(".mask")).to_have_count(0)
    page.mouse.click(*on_screen(page, 150, 290))
    expect(page.locator("#checks")).to_contain_text("Nothing is kept yet")
    page.click("#download")
    expect(page.locator("#notices")).to_contain_text("plain.png was left out: Nothing is kept")
    page.mouse.click(*on_screen(page, 480, 290))
    assert kept() == [WALL]
    page.get_by_role("checkbox", name="person").check()
    assert kept() == [TOWER, WALL]

    page.select_option("#backdrop", "colour")
    page.fill("#backdrop-colour", "#102030")
    assert corner() == (16, 32, 48)
    with page.expect_file_chooser() as chooser:
        page.select_option("#backdrop", "picture")
    pink = carriers.saved(Image.new("RGB", (64, 64), (250, 180, 200)), "PNG")
    chooser.value.set_files({"name": "pink.png", "mimeType": "image/png", "buffer": pink})
    expect(page.locator("#backdrop-change")).to_contain_text("pink.png")
    assert corner() == (250, 180, 200)


def test_bad_files_among_good_ones_and_a_zip(stand_ins, serve, visit, shared_data, tmp_path):
    heic = (shared_data / "metadata/androidx-media/sample_MP.heic").read_bytes()
    long_name = f"{'a long name ' * 12}.png"
    page = visit(serve())
    drop(page, long_name, carriers.png_with(b"tEXt", b"Comment\0" + carriers.POSITION))
    expect(page.locator("#map .pin")).to_be_visible()
    bad = {"notes.jpg": b"Buy milk", "cut.png": plain()[:200]}
    choose(page, **bad, **{"live.HEIC": heic})
    expect(page.locator("#notices li")).to_contain_text(list(bad))
    with ZipFile(download(page, tmp_path, "#download-all")) as archive:
        assert archive.namelist() == ["photo-001.png", "photo-002.jpg"]
        assert {entry.date_time[0] for entry in archive.infolist()} == {1980}
        archive.extractall(tmp_path / "copies")
    assert carriers.exiftool_complaints(tmp_path / "copies") == []
    rows = [f"{long_name}photo-001.png", "live.HEICphoto-002.jpg"]
    expect(page.locator("#copy-rows tr")).to_contain_text(rows)
    expect(page.locator("#copy-rows td:last-child")).to_have_text(["Yes", "Yes"])
    page.click("#add-mask")
    expect(page.locator("#copy-rows td:last-child")).to_have_text(["An earlier copy", "Yes"])


def test_the_position_field_and_the_map_of_guesses(stand_ins, serve, visit):
    page = visit(serve())
    choose(page, **{"plain.png": plain()})
    drag(page, TOWER[:2], TOWER[2:])
    page.click("#ask")
    labels = page.locator("#guess-map .label")
    expect(labels).to_contain_text(["The original: Reykjav", "The copy: Lima"])

    page.fill("#at", "Nowhereton")
    expect(page.locator("#at-note")).to_contain_text("no such town")
    expect(page.locator("#ask")).to_be_disabled()
    page.fill("#at", "https://www.openstreetmap.org/#map=12/41.15/-8.61")
    expect(page.locator("#at-note")).to_contain_text("in or near Porto")
    expect(page.locator("#guesses-note")).to_contain_text("Ask again")
    page.click("#ask")
    expect(labels).to_contain_text(["The original", "True place", "The copy"])
    expect(page.locator("#guesses dd")).to_contain_text(["km off", "km off"])


def test_a_hosted_model_is_sent_nothing_until_the_user_agrees(stand_ins, serve, visit):
    with ModelServer() as service:
        page = visit(serve(ModelChoice("openai-compatible:far", base_url=service.base_url)))
        choose(page, **{"harbour.jpg": phone_photo()})
        page.select_option("#model", "openai-compatible:far")
        for decline in (lambda: page.click("[value=no]"), lambda: page.keyboard.press("Escape")):
            page.click("#ask")
            expect(page.locator("#consent")).to_contain_text("Send this photo to 127.0.0.1")
            decline()
            expect(page.locator("#consent")).to_be_hidden()
        wait_for_copy(page)
        assert service.requests == []

        page.click("#ask")
        page.click("[value=yes]")
        expect(page.locator("#guesses dd")).to_contain_text(["Paris", "Paris"])
    sent = [image for request in service.requests for image in request.images]
    assert len(set(sent)) == len(sent) == 2
    assert not any(carriers.opened(image).getexif() for image in sent)
    assert not any("harbour" in str(request.body) for request in service.requests)


def test_the_real_local_model_guides_the_scene_level(local, serve, visit, monkeypatch):
    monkeypatch.setattr(guessing, "DEFAULT_CHECKER", "local")
    page = visit(serve())
    choose(page, **{"plain.png": carriers.saved(carriers.quarters(SIZE), "PNG")})
    expect(page.locator("#model option")).to_have_text(["local", "local:large"])
    page.fill("#at", "64,15 -21,94")
    page.check("[value=scene]")
    expect(page.locator("#checks")).to_contain_text("local could not place the original")
