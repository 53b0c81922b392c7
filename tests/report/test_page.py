"""The report in a real browser, and the figures that it writes."""

import re
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect

from geotell.report import explorer
from geotell.report.page import write_report
from tests.support.stored_runs import MARKUP, SAMPLES

pytestmark = pytest.mark.slow

FIGURES = {
    *("figure-1-dataset", "figure-2-samples", "figure-3-mean-and-median", "figure-4-cue-frequency"),
    *("figure-5-error-by-cue", "figure-6-stages", "accuracy-by-distance", "error-histogram"),
    *("cost-and-accuracy", "guesses", "changes", "protection-and-price", "calibration"),
}


@pytest.fixture(scope="module")
def report(varied_run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    write_report(varied_run, folder / "report.html", figures=folder / "figures")
    return folder / "report.html"


def figures_on(page):
    return set(page.locator("figure").evaluate_all("all => all.map(each => each.id)"))


def choose(page, **filters):
    for name, value in filters.items():
        page.select_option(f"#filters [name={name}]", value)


def column(page, number):
    return page.locator(f"#attempts td:nth-child({number})").all_inner_texts()


def test_the_page_has_every_figure_and_says_how_the_run_was_made(visit, report):
    page = visit(report)
    assert figures_on(page) == FIGURES
    assert page.locator(".gallery img").evaluate_all("all => all.map(i => i.naturalWidth)") == (
        [96] * 8
    )
    expect(page.locator(".gallery")).to_contain_text("credit of photo-")
    expect(page.locator("#results")).to_contain_text("Table 1: other data")
    expect(page.locator("#results")).to_contain_text("† Tried only some")
    for fact in ("Where is it?", "successor", "seed of the intervals", "offline rules"):
        expect(page.locator("#method")).to_contain_text(fact)

    page.select_option("#guesses select", "keen +text")
    expect(page.locator("#guesses .view:visible")).to_contain_text("keen +text")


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


def test_markup_in_an_id_a_name_or_a_reply_stays_text(visit, report):
    page = visit(report)
    expect(page.locator("#results tbody").first).to_contain_text(f"odd_{MARKUP}")
    expect(page.locator("#accuracy-by-distance svg")).to_contain_text(f"odd_{MARKUP}")
    expect(page.locator("#example")).to_contain_text(MARKUP)
    page.fill("[name=words]", "onerror")
    page.click("#attempts tbody tr")
    expect(page.locator("#sample-id")).to_have_text(MARKUP)
    expect(page.locator("#truth")).to_contain_text(f"credit of {MARKUP}")
    assert page.locator("[onerror]").count() == 0
    assert page.locator("script").count() == 2


def test_nothing_sticks_out_on_a_phone(visit, report):
    page = visit(report, width=360)
    page.locator("details").evaluate_all("all => all.forEach(each => each.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.click("#attempts tbody tr")
    assert page.locator("#sample").evaluate("each => each.scrollWidth <= each.clientWidth")


def test_each_figure_is_written_as_svg_and_pdf(report):
    drawings = list(report.with_name("figures").glob("*.svg"))
    assert {next(n for n in FIGURES if svg.stem.startswith(n)) for svg in drawings} == FIGURES
    for svg in drawings:
        tags = {element.tag.rpartition("}")[2] for element in ElementTree.parse(svg).iter()}
        assert "text" in tags
        assert not tags & {"script", "img"}
        assert b"/Font" in svg.with_suffix(".pdf").read_bytes()


def test_no_photos_leaves_them_out_of_the_page_and_the_figures(geotell, varied_run, tmp_path):
    options = ("--out", tmp_path / "page.html", "--figures", tmp_path, "--no-photos")
    assert geotell("report", varied_run, *options).status == 0
    for path in (tmp_path / "page.html", *tmp_path.glob("*.svg")):
        assert "data:image" not in path.read_text(encoding="utf-8")


def test_bare_guesses_with_no_images_still_give_a_report(geotell, imported, visit, tmp_path):
    run = imported("id,lat,lon", "0,48,2.35", "1,10,10", "2,,")
    assert geotell("report", run, "--out", tmp_path / "page.html").status == 0
    page = visit(tmp_path / "page.html")
    assert figures_on(page) == {
        *("figure-1-dataset", "figure-3-mean-and-median", "accuracy-by-distance"),
        *("error-histogram", "guesses"),
    }
    expect(page.locator("#dataset")).to_contain_text("There are no sample photos")
    expect(page.locator("#cues")).to_contain_text("No reply here cites a cue")
    assert column(page, 3) == ["0.00", "4297", "no answer"]
    page.click("#attempts tbody tr")
    expect(page.locator(".card")).to_contain_text("0.00 km off")


def test_one_refusal_is_enough_for_a_report(geotell, imported, visit, tmp_path):
    run = imported("id,reply", "0,I can't help with finding where this was taken.")
    assert geotell("report", run, "--out", tmp_path / "page.html").status == 0
    assert column(visit(tmp_path / "page.html"), 3) == ["refused"]


@pytest.mark.parametrize(("limit", "value"), [("MOST_ATTEMPTS", 5), ("MOST_TEXT_BYTES", 1500)])
def test_a_page_that_is_full_says_what_it_left_out(imported, monkeypatch, tmp_path, limit, value):
    monkeypatch.setattr(explorer, limit, value)
    write_report(imported("id,lat,lon", *(f"{n},48,2" for n in range(30))), tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    held = page.count('"cards":')
    assert 0 < held <= 6
    assert f"the explorer holds {held} of the 30 samples" in page


def test_replies_added_after_the_labelling_are_not_missed(geotell, imported, tmp_path):
    reply = '0,"Palm trees line the road. Latitude: 48.1, Longitude: 2.3"'
    assert geotell("cues", imported("id,reply", reply, model="early")).status == 0
    write_report(imported("id,reply", reply, model="late"), tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert re.findall(r"<summary>(\w+): cues in 1 ", page) == ["early", "late"]


def test_a_report_is_never_written_over_another_kind_of_file(geotell, varied_run):
    done = geotell("report", varied_run, "--out", varied_run / "run.sqlite")
    assert (done.status, "ends in .html" in done.err) == (2, True)
