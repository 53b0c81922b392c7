"""The page as a person uses it, in headless Chromium."""

from pathlib import Path
from tempfile import mkdtemp
from zipfile import ZipFile

import numpy as np
from PIL import Image
from PIL.PngImagePlugin import PngInfo
from playwright.sync_api import expect

from geotell.models.locator import ModelChoice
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
    phone_photo,
    plain,
    set_level,
    street,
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
    wait_for_copy(page)
    page.evaluate("document.getElementById('protected').decode()")
    return carriers.opened(page.locator("#frame").screenshot()).convert("RGB").resize(SIZE)


def from_protect(geotell, photo, *options):
    out = Path(mkdtemp(dir=photo.parent))
    assert geotell("protect", photo, "--out", out, *options).status == 0
    return next(out.glob("photo*")).read_bytes()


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
    expect(page.locator("#checks")).to_contain_text("its scene cannot be hidden")
    expect(page.locator("#checks")).to_contain_text("choose another level")
    page.click("#download")
    expect(page.locator("#notices")).to_contain_text("Nothing was downloaded")
    for level in ("metadata", "text"):
        set_level(page, level)
        copy = download(page, tmp_path / "first").read_bytes()
        assert copy == from_protect(geotell, tmp_path / "trip.jpg", "--level", level)
        expect(page.locator("#checks li").first).to_contain_text("still shows the place")

    drag(page, WALL[:2], WALL[2:])
    copy = download(page, tmp_path / "second")
    assert copy.name == "photo-001-3.jpg" and Image.open(copy).size == SIZE
    assert [is_shown(copy, box) for box in (SIGN, WALL, TOWER)] == [False, False, True]
    assert "GPS:GPSLatitude" in carriers.exiftool(tmp_path / "trip.jpg")[0]
    assert carriers.exiftool_complaints(copy.parent) == []


def test_the_picture_on_the_screen_is_the_copy(street_page, tmp_path):
    page = street_page("text")
    drag(page, WALL[:2], WALL[2:])
    for style, colour in (("blend", carriers.QUARTERS[3]), ("fill", (128, 128, 128))):
        page.select_option("#style", style)
        for picture in (Image.open(download(page, tmp_path)), on_the_screen(page)):
            assert np.allclose(picture.getpixel((480, 290)), colour, atol=12)
    page.click("#views [value=both]")
    assert [is_shown(on_the_screen(page), box) for box in (TOWER, WALL)] == [True, False]


def test_an_untouched_real_photo_is_what_protect_writes(serve, visit, geotell, shared_data, write):
    photo = write("man.jpg", (shared_data / "people/000000000510.jpg").read_bytes())
    page = visit(serve())
    choose(page, **{"man.jpg": photo.read_bytes()})
    assert download(page, photo.parent).read_bytes() == from_protect(geotell, photo)


def test_the_backdrops_and_the_crop_match_protect(stand_ins, serve, visit, geotell, write):
    def is_as_with(*options):
        return download(page, photo.parent).read_bytes() == from_protect(geotell, photo, *options)

    photo = write("a.png", plain())
    picture = write("noise.png", carriers.saved(carriers.noise(), "PNG"))
    page = visit(serve())
    choose(page, **{"a.png": plain()})
    assert is_as_with()
    for name in ("studio", "transparent"):
        page.select_option("#backdrop", name)
        assert is_as_with("--backdrop", name)
    page.uncheck("#crop")
    page.select_option("#backdrop", "colour")
    page.fill("#backdrop-colour", "#102030")
    assert is_as_with("--backdrop", "#102030", "--no-crop")
    with page.expect_file_chooser() as chooser:
        page.select_option("#backdrop", "picture")
    chooser.value.set_files(picture)
    assert is_as_with("--backdrop", picture, "--no-crop")


def test_bad_files_among_good_ones_and_a_zip(stand_ins, serve, visit, shared_data, tmp_path):
    heic = (shared_data / "metadata/androidx-media/sample_MP.heic").read_bytes()
    long_name = f"{'a long name ' * 12}.png"
    page = visit(serve())
    drop(page, long_name, carriers.png_with(b"tEXt", b"Comment\0" + carriers.POSITION))
    expect(page.locator("#map .pin")).to_be_visible()
    bad = {"notes.jpg": b"Buy milk", "cut.png": plain()[:200]}
    choose(page, **bad, **{"live.HEIC": heic})
    expect(page.locator("#notices li")).to_contain_text(list(bad)[::-1])
    expect(page.locator("#strip button")).to_have_count(2)
    set_level(page, "metadata")
    page.click("#apply-to-all")
    with ZipFile(download(page, tmp_path, "#download-all")) as archive:
        assert archive.namelist() == ["photo-001.png", "photo-002.jpg"]
        assert {entry.date_time[0] for entry in archive.infolist()} == {1980}
        archive.extractall(tmp_path / "copies")
    assert carriers.exiftool_complaints(tmp_path / "copies") == []
    rows = [f"{long_name}photo-001.png", "live.HEICphoto-002.jpg"]
    expect(page.locator("#copy-rows tr")).to_contain_text(rows)
    page.click("#add-mask")
    expect(page.locator("#copy-rows tr").first).to_contain_text("changes are not downloaded")
    expect(page.locator("#copy-rows tr").last).not_to_contain_text("not downloaded")


def test_the_position_field_and_the_map_of_guesses(street_page):
    page = street_page("text")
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


def test_an_ambiguous_town_gives_choices_and_a_town_is_no_street(street_page):
    page = street_page("text")
    page.fill("#at", "Cambridge")
    expect(page.locator("#ask")).to_be_disabled()
    page.locator("#at-choices").get_by_text("Cambridge, Mass").click()
    expect(page.locator("#at-note")).to_contain_text("Cambridge, Massachusetts")
    page.fill("#at", "Reykjavik")
    page.click("#ask")
    expect(page.locator("#guesses dd").first).to_contain_text("Reykjav")
    expect(page.locator("#guesses dd").first).not_to_contain_text("street")


def test_a_position_in_a_comment_is_the_truth(stand_ins, serve, visit):
    page = visit(serve())
    comment = PngInfo()
    comment.add_text("Comment", carriers.POSITION.decode())
    choose(page, **{"a.png": carriers.saved(street(), "PNG", pnginfo=comment)})
    page.click("#ask")
    expect(page.locator("#guesses dd").first).to_contain_text("km off")


def test_a_hosted_model_is_sent_nothing_until_the_user_agrees(stand_ins, serve, visit):
    with ModelServer() as service:
        page = visit(serve(ModelChoice("openai-compatible:far", base_url=service.base_url)))
        choose(page, **{"harbour.jpg": phone_photo()})
        page.select_option("#model", "openai-compatible:far")
        for decline in (lambda: page.click("[value=no]"), lambda: page.keyboard.press("Escape")):
            page.click("#ask")
            expect(page.locator("#consent")).to_contain_text("Send harbour.jpg to 127.0.0.1")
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
