"""Clicks that come while work is under way. Nothing may be lost or sent by surprise."""

from zipfile import ZipFile

import pytest
from PIL import Image
from playwright.sync_api import expect

from geotell.models.locator import ModelChoice
from geotell.support.errors import PhotoError
from geotell.web import copies, files, jobs
from tests.support import carriers
from tests.support.model_servers import Fail, ModelServer, Say
from tests.support.page import (
    SIGN,
    TOWER,
    WALL,
    cancel,
    choose,
    click,
    download,
    drag,
    is_shown,
    mask_boxes,
    near,
    plain,
    saved,
    set_level,
    show_file,
    use,
    wait_for_copy,
    wait_until,
)

pytestmark = pytest.mark.usefixtures("stand_ins")

HOSTED = "openai-compatible:far"


def add(page, name):
    count = page.locator("#strip button").count()
    choose(page, **{name: plain()})
    expect(page.locator("#strip button")).to_have_count(count + 1)


def with_hosted(serve, visit, service, **photos):
    page = visit(serve(ModelChoice(HOSTED, base_url=service.base_url)))
    choose(page, **photos)
    page.select_option("#model", HOSTED)
    return page


def send(page):
    page.click("#ask")
    page.click("[value=yes]")


def is_saved(page):
    return page.evaluate("import('/static/saving.js').then((it) => !it.hasUnsavedChanges())")


def has_focus(page):
    return page.evaluate("document.activeElement !== document.body")


def test_settings_belong_to_one_file_until_applied_to_all(street_page):
    page = street_page()
    page.select_option("#backdrop", "studio")
    add(page, "b.png")
    show_file(page, "b.png")
    expect(page.locator("#backdrop")).to_have_value("soft")
    expect(page.locator("#crop")).to_be_checked()
    set_level(page, "text")
    show_file(page, "a.png")
    expect(page.locator("#levels [value=subject]")).to_be_checked()
    page.click("#apply-to-all")
    show_file(page, "b.png")
    expect(page.locator("#backdrop")).to_have_value("studio")
    page.locator("#notices").get_by_text("Undo").click()
    expect(page.locator("#levels [value=text]")).to_be_checked()


def test_a_waiting_download_keeps_its_settings_and_outlasts_a_reload(
    street_page, hold_up, tmp_path
):
    copying = hold_up(copies, "make_copy")
    page = street_page("text")
    page.click("#download")
    assert has_focus(page)
    set_level(page, "metadata")
    wait_until(lambda: is_saved(page))
    page.reload()
    expect(page.locator("#tasks")).to_contain_text("Preparing the download")
    with page.expect_download() as event:
        copying.open()
    assert not is_shown(saved(event, tmp_path), SIGN)
    expect(page.locator("#copy-rows")).to_contain_text("photo-001.png: Text and hidden data")
    expect(page.locator("#copy-rows")).to_contain_text("later changes are not downloaded")


def test_a_download_waits_for_a_backdrop_that_is_loading(street_page, tmp_path):
    page, held = street_page(), []
    page.route("**/backdrops/*", lambda route: held.append(route))
    pink = carriers.saved(Image.new("RGB", (64, 64), (250, 180, 200)), "PNG")
    page.set_input_files("#backdrop-file", {"name": "p.png", "mimeType": "", "buffer": pink})
    page.click("#download")
    page.select_option("#backdrop", "soft")
    wait_for_copy(page)
    with page.expect_download() as event:
        held[0].continue_()
    assert Image.open(saved(event, tmp_path)).getpixel((2, 2)) == (250, 180, 200)


def test_a_copy_that_fails_is_not_asked_for_again_and_again(street_page, monkeypatch):
    calls = []

    def refuse(*_, **__):
        calls.append(1)
        raise PhotoError("it would not be clean")

    monkeypatch.setattr(copies, "make_copy", refuse)
    page = street_page("text")
    expect(page.locator("#checks")).to_contain_text("It would not be clean")
    calls.clear()
    page.click("#download")
    expect(page.locator("#notices")).to_contain_text("Nothing was downloaded")
    expect(page.locator("#tasks li")).to_have_count(0)
    assert len(calls) == 1


def test_cancelling_a_hanging_check_sends_no_other_photo(serve, visit, tmp_path):
    with ModelServer(Say(delay=600)) as service:
        page = with_hosted(serve, visit, service, **{"a.png": plain(), "b.png": plain()})
        send(page)
        wait_until(lambda: service.count == 2)
        show_file(page, "b.png")
        assert download(page, tmp_path).exists()
        page.click("#ask", force=True)
        expect(page.locator("#ask-note")).to_contain_text("Wait for the answer about a.png")
        expect(page.locator("#consent")).to_be_hidden()
        cancel(page, "Asking")
        assert has_focus(page)
        expect(page.locator("#ask")).to_be_enabled()
        wait_until(lambda: not jobs.any_running())
        assert service.count == 2


def test_a_photo_with_no_copy_is_not_sent_when_it_gets_one(serve, visit):
    with ModelServer() as service:
        page = with_hosted(serve, visit, service, **{"a.jpg": carriers.saved()})
        expect(page.locator("#checks")).to_contain_text("cannot be hidden")
        page.click("#ask", force=True)
        expect(page.locator("#ask-note")).to_contain_text("no copy")
        expect(page.locator("#consent")).to_be_hidden()
        set_level(page, "text")
        wait_for_copy(page)
        wait_until(lambda: not jobs.any_running())
        assert service.count == 0


def test_a_send_that_fails_is_not_repeated(serve, visit):
    with ModelServer(Fail(429, headers={"retry-after": "0"})) as service:
        page = with_hosted(serve, visit, service, **{"a.png": plain()})
        send(page)
        expect(page.locator("#guesses")).to_contain_text("could not be asked")
        assert service.count == 2


def test_download_all_takes_in_the_files_that_are_arriving(street_page, hold_up, tmp_path):
    page = street_page("text")
    auditing = hold_up(files, "audit_content")
    choose(page, **{"late.png": plain(), "empty.jpg": carriers.saved()})
    page.click("#download-all")
    drag(page, WALL[:2], WALL[2:])
    page.click("#close")
    with page.expect_download() as event:
        auditing.open()
    with ZipFile(saved(event, tmp_path)) as archive:
        assert archive.namelist() == ["photo-001.png", "photo-002.png"]
        assert is_shown(archive.open("photo-001.png"), WALL)
    expect(page.locator("#notices")).to_contain_text("The zip file holds 2 copies")
    expect(page.locator("#notices")).to_contain_text("empty.jpg was left out: no person")


def test_a_second_tab_adds_to_the_first_ones_masks(street_page, visit, tmp_path):
    first = street_page("metadata")
    wait_until(lambda: is_saved(first))
    second = visit(first.url)
    drag(first, WALL[:2], WALL[2:])
    wait_until(lambda: is_saved(first))
    drag(second, TOWER[:2], TOWER[2:])
    expect(second.locator("#notices")).to_contain_text("Another tab changed it too")
    assert mask_boxes(second) == near(WALL, TOWER)
    assert is_shown(download(first, tmp_path), TOWER)
    first.reload()
    expect(first.locator(".mask")).to_have_count(2)


def test_a_failed_save_is_reported_and_tried_again(street_page, serve):
    page = street_page("metadata")
    page.route("**/saved?*", lambda route: route.abort(), times=1)
    page.click("#add-mask")
    expect(page.locator("#notices")).to_contain_text("A reload would lose your last changes")
    expect(page.locator("#notices li")).to_have_count(0)
    page.reload()
    expect(page.locator(".mask")).to_have_count(1)
    serve.stop()
    page.click("#download")
    expect(page.locator("#notices")).to_contain_text("geotell did not answer")


def test_a_closed_file_keeps_its_edits_until_it_is_forgotten(street_page, tmp_path):
    page = street_page()
    download(page, tmp_path)
    use(page, "keep")
    click(page, WALL)
    add(page, "a.png")
    page.dblclick("#close")
    expect(page.locator("#strip strong")).to_have_text(["a.png (2)"])
    page.press("#close", "Enter")
    expect(page.locator("#welcome button")).to_be_focused()
    add(page, "c.png")
    wait_until(lambda: is_saved(page))
    page.reload()
    first, second, _ = (page.locator("#copy-rows tr").nth(row) for row in range(3))
    expect(first).to_contain_text("photo-001.png: All but the subjectYour later changes are not")
    expect(second).to_contain_text("a.png (2)Nothing")
    second.get_by_text("Forget").click()
    expect(page.locator("#copy-rows tr")).to_have_count(2)
    first.get_by_text("Reopen").click()
    assert has_focus(page) and is_shown(download(page, tmp_path), WALL)


def test_the_newest_notice_is_in_view(street_page):
    page = street_page("metadata")
    choose(page, **{f"{number}.jpg": b"no photo" for number in range(12)})
    expect(page.locator("#notices li")).to_have_count(12)
    page.locator("#notices li").last.scroll_into_view_if_needed()
    page.click("#close")
    expect(page.locator("#notices").get_by_role("button", name="Undo")).to_be_in_viewport(ratio=1)


def test_cancelling_drops_the_files_that_are_waiting(serve, visit, hold_up):
    auditing = hold_up(files, "audit_content")
    page = visit(serve())
    choose(page, **{"slow.png": plain(), "waiting.png": plain()})
    expect(page.locator("#tasks")).to_contain_text("slow.png (1 of 2)Looking for positions")
    cancel(page, "slow.png")
    expect(page.locator("#tasks li")).to_have_count(0)
    auditing.open()
    choose(page, **{"later.png": plain()})
    expect(page.locator("#strip strong")).to_have_text(["later.png"])
    assert auditing.calls == 2
    expect(page.locator("#notices li")).to_have_count(0)
