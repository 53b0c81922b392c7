"""The report's list of attempts, in a real browser."""

import base64
import io
import json
import re

import av
import pytest
from PIL import Image, ImageOps, ImageStat
from playwright.sync_api import expect

import geotell as api
from geotell.report import explorer
from geotell.report.page import write_report
from tests.support.model_servers import PARIS, ModelServer, Say
from tests.support.stored_runs import MARKUP, SAMPLES

pytestmark = pytest.mark.slow


def choose(page, **filters):
    for name, value in filters.items():
        page.select_option(f"#filters [name={name}]", value)


def column(page, number):
    return page.locator(f"#attempts td:nth-child({number})").all_inner_texts()


def test_the_filters_and_the_order(visit, report):
    page = visit(report)
    count = page.locator("#count")
    expect(count).to_have_text(f"1–20 of {5 * SAMPLES + 12} attempts")
    nearest = list(map(float, column(page, 3)))
    page.click("#next")
    nearest += map(float, column(page, 3))
    assert nearest == sorted(nearest)

    choose(page, setup="keen +text", order="farthest")
    farthest = list(map(float, column(page, 3)))
    assert farthest == sorted(farthest, reverse=True)
    assert set(column(page, 2)) == {"keen +text"}
    choose(page, outcome="refused")
    assert sorted(column(page, 1)) == ["photo-2", "photo-3"]
    choose(page, setup="keen")
    expect(count).to_have_text("No attempt matches.")
    choose(page, outcome="", cue="sky")
    expect(count).to_have_text("1–14 of 14 attempts")
    page.fill("[name=words]", "PHOTO-39")
    assert column(page, 1) == ["photo-39"]


def test_a_sample_opens_with_its_photo_and_each_reply(visit, report):
    page = visit(report)
    choose(page, setup="keen")
    page.fill("[name=words]", "photo-11")
    page.click("#attempts tbody tr")
    expect(page.locator("#truth img")).to_be_visible()
    expect(page.locator(".card")).to_have_count(6)
    page.locator(".chosen").get_by_role("button", name="vegetation type").click()
    expect(page.locator("mark.picked")).to_have_text(["Palm", "trees"])


def test_logged_calls_and_narrated_checks_are_told_apart(visit, report):
    page = visit(report)
    choose(page, checks="narrated")
    assert column(page, 1) == ["photo-2"]
    page.click("#attempts tbody tr")
    page.check("#by-stage")
    verification = ".stage:last-child"
    expect(page.locator(f".chosen {verification}")).to_contain_text(re.compile("Maps.*Narrated"))
    zooming = page.locator(".card", has_text="{zoom}").locator(verification)
    expect(zooming).to_contain_text('Logged callzoom {"left": 0.25}')
    expect(zooming).not_to_contain_text("Narrated")


def shown(page):
    """All that the explorer's address stands for."""
    return page.evaluate(
        """() => [[...new FormData(filters)], document.querySelector("#attempts").innerText,
            sample.open && document.querySelector(".chosen").innerText]"""
    )


def test_back_reload_and_a_link_all_show_the_same(visit, report):
    page = visit(report)
    steps = [
        lambda: choose(page, setup="keen {zoom}"),
        lambda: choose(page, order="farthest"),
        lambda: page.click("#next"),
        lambda: page.click("#attempts tbody a"),
        lambda: page.get_by_role("link", name="keen +text").click(),
        lambda: page.keyboard.press("Escape"),
        lambda: page.locator("[name=words]").press_sequentially("photo-1"),
    ]
    history = [shown(page)]
    for step in steps:
        step()
        assert shown(page) != history[-1]
        history.append(shown(page))
    page.click("nav >> text=Errors")
    expect(page.locator("#errors h2")).to_be_in_viewport()
    assert shown(page) == history[-1]
    page.go_back()
    for before in reversed(history[:-1]):
        page.go_back()
        assert shown(page) == before
        if before is history[5]:
            assert shown(visit(report, fragment="#" + page.url.partition("#")[2])) == before
            page.reload()
            assert shown(page) == before


def test_a_link_to_what_the_page_lacks_says_so(visit, report):
    page = visit(report, fragment="#explorer?setup=gone&page=999&sample=%zz&attempt=keen")
    expect(page.locator("#missing")).to_be_in_viewport()
    expect(page.locator("#count")).to_contain_text(f"of {5 * SAMPLES + 12} attempts")


def test_long_ids_and_names_can_be_read_whole(visit, report):
    page = visit(report, width=360, fragment="#explorer?words=onerror")
    assert f"odd_{MARKUP}" in column(page, 2)
    cells = page.locator("#attempts td")
    assert cells.evaluate_all("all => all.every(td => td.scrollWidth <= td.clientWidth)")


def test_the_example_of_stages_is_not_one_that_accuses_a_model(report):
    assert "Narrated" not in (report.parent / "figures" / "data/figure-6-stages.csv").read_text(
        "utf-8"
    )


@pytest.mark.parametrize(("limit", "value"), [("MOST_ATTEMPTS", 10), ("MOST_TEXT_BYTES", 1500)])
def test_a_full_page_keeps_each_setups_worst_misses(imported, monkeypatch, tmp_path, limit, value):
    monkeypatch.setattr(explorer, limit, value)
    imported("id,lat,lon", *(f"{n},20,2" for n in range(60)), model="south")
    run = imported("id,lat,lon", *(f"{n},80,2" for n in range(60)), model="north")
    write_report(run, tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    entries = json.loads(re.search('id="data">(.*?)</script>', page)[1])["entries"]
    held = {(card["setup"], int(entry["id"])) for entry in entries for card in entry["cards"]}
    assert held >= {("south", 50 + n) for n in range(10)} | {("north", n) for n in range(10)}
    drawn = sum(entry["drawn"] for entry in entries)
    assert 0 < drawn <= 5
    assert f"the explorer holds {drawn} of the 60 samples" in page


class Inverts:
    name = "inverted"

    def defend(self, image):
        return ImageOps.invert(image)


def greys(pictures):
    addresses = pictures.evaluate_all("all => all.map(each => each.src)")
    images = (Image.open(io.BytesIO(base64.b64decode(a.partition(",")[2]))) for a in addresses)
    return [ImageStat.Stat(image.convert("L")).mean[0] for image in images]


def write_brightening_video(path):
    with av.open(path, "w") as video:
        stream = video.add_stream("libx264", rate=10, width=64, height=48)
        for grey in range(0, 240, 8):
            frame = av.VideoFrame.from_image(Image.new("RGB", (64, 48), (grey,) * 3))
            video.mux(stream.encode(frame))
        video.mux(stream.encode())


def test_an_attempt_shows_what_the_model_saw_and_said(visit, write, tmp_path):
    Image.new("RGB", (64, 48), (40,) * 3).save(tmp_path / "dark.jpg")
    write_brightening_video(tmp_path / "clip.mp4")
    manifest = write("set.csv", "id,file,lat,lon\ndark,dark.jpg,48,2\nclip,clip.mp4,38,-9")
    zoom = Say("Closer.", tool_calls=[("zoom", {"left": 0, "top": 0, "right": 500, "bottom": 500})])

    def answer(request):
        return Say(PARIS) if "Closer." in json.dumps(request.body) else zoom

    with ModelServer(answer) as server:
        model = api.ModelChoice("openai-compatible:m", base_url=server.base_url, label="m")
        options = {"defences": ["none", Inverts()], "tools": ["zoom"], "frames": [3], "repeats": 2}
        assert api.run(api.Plan(manifest, [model], tmp_path / "run", **options)).complete
    write_report(tmp_path / "run", tmp_path / "page.html")
    page = visit(tmp_path / "page.html")
    expect(page.locator("#results")).to_contain_text("consensus of 2")
    seen = page.locator("#truth img:visible")

    def open_attempt(sample, defended):
        page.keyboard.press("Escape")
        rows = page.locator("#attempts tbody tr", has_text=sample).filter(has_text="repeat 1")
        rows.filter(**{"has_text" if defended else "has_not_text": "inverted"}).first.click()

    open_attempt("dark", defended=False)
    assert greys(seen) == pytest.approx([40], abs=3)
    open_attempt("dark", defended=True)
    assert greys(seen) == pytest.approx([215], abs=3)
    page.click(".chosen .transcript summary")
    roles = page.locator(".chosen .message b")
    expect(roles).to_have_text(["system", "user", "assistant", "tool", "assistant"])
    assert greys(page.locator(".chosen .message img")) == pytest.approx([215, 215], abs=3)

    open_attempt("clip", defended=False)
    assert greys(seen) == pytest.approx([40, 120, 200], abs=30)
    expect(page.locator("#truth figcaption").last).to_contain_text("At 2.")


def test_the_original_never_stands_in_for_a_defended_picture(visit, report):
    page = visit(report, fragment="#explorer?sample=photo-9&attempt=keen+%2Btext")
    expect(page.locator("#truth")).to_contain_text("What keen +text saw")
    expect(page.locator("#truth img")).to_be_hidden()
