"""Clicks that come while work is under way. What is downloaded must be what is shown."""

import time
from zipfile import ZipFile

import pytest
from playwright.sync_api import expect

from geotell.models.locator import ModelChoice
from geotell.support.errors import PhotoError
from geotell.web import guessing, jobs, photos
from tests.support import PATIENCE_MS
from tests.support.model_servers import Fail, ModelServer, Say
from tests.support.page import (
    SIGN,
    TOWER,
    WALL,
    cancel,
    choose,
    download,
    drag,
    is_shown,
    mask_boxes,
    near,
    phone_photo,
    plain,
    saved,
    wait_for_copy,
)

pytestmark = pytest.mark.usefixtures("stand_ins")

HOSTED = "openai-compatible:far"


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_MS / 1000
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def ask_hosted(serve, visit, service):
    page = visit(serve(ModelChoice(HOSTED, base_url=service.base_url)))
    choose(page, **{"a.jpg": phone_photo(), "b.jpg": phone_photo()})
    page.select_option("#model", HOSTED)
    page.click("#ask")
    page.click("[value=yes]")
    expect(page.locator("#tasks")).to_contain_text("Waiting for 127.0.0.1")
    wait_until(lambda: service.count)
    return page


@pytest.mark.parametrize(("first", "last"), [("metadata", "text"), ("text", "metadata")])
def test_the_level_changes_while_a_download_waits(first, last, serve, visit, hold_up, tmp_path):
    copying = hold_up(photos, "protect_photo")
    page = visit(serve())
    choose(page, **{"a.png": plain()})
    page.check(f"[value={first}]")
    page.click("#download")
    expect(page.locator("#tasks")).to_contain_text("Masking it")
    with page.expect_download() as event:
        page.check(f"[value={last}]")
        copying.open()
    assert is_shown(saved(event, tmp_path), SIGN) == (last == "metadata")
    expect(page.locator(".mask")).to_have_count(int(last == "text"))
    expect(page.locator("#tasks li")).to_have_count(0)
    assert copying.calls <= 3


def test_a_copy_that_fails_is_not_asked_for_again_and_again(serve, visit, monkeypatch):
    calls = []

    def refuse(*_, **__):
        calls.append(1)
        raise PhotoError("it would not be clean")

    monkeypatch.setattr(photos, "protect_photo", refuse)
    page = visit(serve())
    choose(page, **{"a.png": plain()})
    expect(page.locator("#checks")).to_contain_text("It would not be clean")
    page.click("#download")
    expect(page.locator("#notices")).to_contain_text("Nothing was downloaded")
    expect(page.locator("#tasks li")).to_have_count(0)
    assert len(calls) == 2


@pytest.mark.parametrize(
    "stop",
    [
        lambda page: cancel(page, "Asking the model"),
        lambda page: (page.click("#close"), page.locator("#notices").get_by_text("Undo").click()),
        lambda page: (page.click("#add-mask"), page.click("#undo")),
        lambda page: page.close(),
    ],
    ids=["cancel", "close the photo", "edit", "close the tab"],
)
def test_a_hosted_check_that_is_stopped_sends_no_more(stop, serve, visit):
    with ModelServer(Fail(429, headers={"retry-after": "600"})) as service:
        page = ask_hosted(serve, visit, service)
        stop(page)
        wait_until(lambda: not jobs.any_running())
        if not page.is_closed():
            wait_for_copy(page)
            expect(page.locator("#ask")).to_be_enabled()
        assert service.count <= 2


def test_local_work_does_not_wait_for_a_hosted_model(serve, visit, tmp_path):
    with ModelServer(Say(delay=600)) as service:
        page = ask_hosted(serve, visit, service)
        assert not is_shown(download(page, tmp_path), SIGN)
        page.click("#strip button:has-text('b.jpg')")
        page.check("#own-level")
        page.check("[value=scene]")
        expect(page.locator("#checks")).to_contain_text("Met: ")
        expect(page.locator("#tasks")).to_contain_text("Waiting for 127.0.0.1")


def test_the_verdict_follows_the_masks_and_the_position(serve, visit, hold_up):
    page = visit(serve())
    checks = page.locator("#checks")
    choose(page, **{"a.jpg": phone_photo()})
    page.check("[value=scene]")
    expect(checks).to_contain_text("Met: local:large placed the original")
    page.click("#ask")
    expect(page.locator("#guesses dd")).to_contain_text(["0.0 km off", "Lima"])

    judging = hold_up(guessing, "judge")
    page.fill("#at", "Lima")
    expect(page.locator("#at-note")).to_have_text("Taken as the centre of Lima, Peru.")
    expect(checks).to_contain_text("yet to check")
    assert "Met" not in checks.inner_text() and page.locator("#guesses dd").count() == 0
    judging.open()
    expect(checks).to_contain_text("Not met")
    page.fill("#at", "")
    expect(checks).to_contain_text("Met: ")

    page.get_by_label("Mask over part of the scene").click()
    page.keyboard.press("Delete")
    assert "Met" not in checks.inner_text()
    expect(checks).to_contain_text("Not met: local:large still places the copy, 0 km")

    hold_up(guessing, "judge")
    page.click("#add-mask")
    expect(checks).to_contain_text("The last one did not pass")


def test_cancelling_one_photos_scene_leaves_the_level(serve, visit, hold_up, tmp_path):
    searching = hold_up(guessing, "find_scene_regions")
    page = visit(serve())
    choose(page, **{"a.jpg": phone_photo(), "b.jpg": phone_photo()})
    page.check("[value=scene]")
    cancel(page, "Finding what a model goes by")
    expect(page.locator("#checks")).to_contain_text("was cancelled")
    searching.open()
    for name in ("b.jpg", "a.jpg"):
        page.click(f"#strip button:has-text('{name}')")
        expect(page.locator("[value=scene]")).to_be_checked()
        assert not is_shown(download(page, tmp_path), TOWER)


def test_download_all_while_photos_arrive_are_edited_and_close(serve, visit, hold_up, tmp_path):
    page = visit(serve())
    choose(page, **{"edited.png": plain(), "closed.png": plain()})
    expect(page.locator("#strip button")).to_have_count(2)
    auditing = hold_up(photos, "audit_photo")
    choose(page, **{"late.png": plain()})
    page.click("#download-all")
    expect(page.locator("#tasks")).to_contain_text("2 of 3 are ready")
    drag(page, WALL[:2], WALL[2:])
    page.click("#strip button:has-text('closed.png')")
    page.click("#close")
    with page.expect_download() as event:
        auditing.open()
    with ZipFile(saved(event, tmp_path)) as archive:
        assert archive.namelist() == ["photo-001.png", "photo-003.png"]
        assert [is_shown(archive.open(name), WALL) for name in archive.namelist()] == [False, True]
    expect(page.locator("#notices")).to_contain_text("The zip file holds 2 copies")
    expect(page.locator("#notices")).to_contain_text("closed.png was left out")


def test_a_second_tab_and_a_server_that_has_stopped(serve, visit, tmp_path):
    url = serve()
    first = visit(url)
    choose(first, **{"a.png": plain()})
    wait_for_copy(first)
    first.wait_for_function("() => document.getElementById('protected').naturalWidth")
    second = visit(url)
    second.check("[value=metadata]")
    assert is_shown(download(second, tmp_path), SIGN)
    assert not is_shown(download(first, tmp_path), SIGN)

    serve.stop()
    first.click("#download")
    expect(first.locator("#notices")).to_contain_text("Nothing was downloaded. geotell did not")


def test_edits_outlast_a_reload_and_closing_can_be_undone(serve, visit, tmp_path):
    page = visit(serve())
    choose(page, **{"a.png": plain()})
    drag(page, WALL[:2], WALL[2:])
    page.fill("#at", "Reykjavik")
    page.check("[value=scene]")
    expect(page.locator("#checks")).to_contain_text("Met: ")
    before = download(page, tmp_path / "before").read_bytes()

    def is_as_it_was():
        expect(page.locator("[value=scene]")).to_be_checked()
        expect(page.locator("#at")).to_have_value("Reykjavik")
        assert mask_boxes(page) == near(SIGN, TOWER, WALL)
        return download(page, tmp_path / "after").read_bytes() == before

    page.on("dialog", lambda warning: warning.accept())
    page.reload()
    assert is_as_it_was()
    page.click("#close")
    expect(page.locator("#welcome")).to_be_visible()
    page.locator("#notices").get_by_role("button", name="Undo").click()
    assert is_as_it_was()

    page.click("#close")
    with page.expect_response(lambda response: response.request.method == "DELETE"):
        page.get_by_role("button", name="Forget it").click()
    page.reload()
    expect(page.locator("#copy-rows td")).to_contain_text(["a.png", "photo-001.png", "closed"])
    expect(page.locator("#welcome")).to_be_visible()


def test_cancelling_drops_the_photos_that_are_waiting(serve, visit, hold_up):
    auditing = hold_up(photos, "audit_photo")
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
