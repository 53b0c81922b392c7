"""The report in a real browser, and the figures that it writes."""

import re
import shutil
from xml.etree import ElementTree

import polars as pl
import pytest
from playwright.sync_api import expect

from geotell.report.page import write_report
from geotell.runs.store.writer import writing
from tests.support.stored_runs import MARKUP, store_varied_run

pytestmark = pytest.mark.slow

FIGURES = {
    *("figure-1-dataset", "figure-2-samples", "figure-3-mean-and-median", "figure-4-cue-frequency"),
    *("figure-5-error-by-cue", "figure-6-stages", "accuracy-by-distance", "error-histogram"),
    *("cost-and-accuracy", "guesses", "changes", "protection-and-price", "calibration"),
    *("risk-and-coverage", "privacy-and-cost", "by-continent"),
}


def figures_on(page):
    return set(page.locator("figure").evaluate_all("all => all.map(each => each.id)"))


def column(page, number):
    return page.locator(f"#attempts td:nth-child({number})").all_inner_texts()


def test_the_page_has_every_figure_and_says_how_the_run_was_made(visit, report):
    page = visit(report)
    assert figures_on(page) == FIGURES
    assert page.locator(".gallery img").evaluate_all("all => all.map(i => i.naturalWidth)") == (
        [96] * 8
    )
    expect(page.locator(".gallery")).to_contain_text("credit of photo-")
    expect(page.locator("#answer")).to_contain_text("keen comes first of 2")
    expect(page.locator("#results")).to_contain_text("Table 1: other data")
    expect(page.locator("#results")).to_contain_text("† Tried only some")
    for fact in ("Where is it?", "successor", "seed of the intervals", "offline rules"):
        expect(page.locator("#method")).to_contain_text(fact)

    page.select_option("#guesses select", "keen +text")
    expect(page.locator("#guesses .view:visible")).to_contain_text("keen +text")


def test_markup_in_an_id_a_name_or_a_reply_stays_text(visit, report):
    page = visit(report)
    expect(page.locator("#results tbody").first).to_contain_text(f"odd_{MARKUP}")
    expect(page.locator("#accuracy-by-distance .for-desks")).to_contain_text(f"odd_{MARKUP}")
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


def test_each_figure_is_one_file_and_has_its_data(report):
    folder = report.with_name("figures")
    assert {path.name for path in folder.glob("[!.]*.*")} == {f"{name}.pdf" for name in FIGURES}
    assert {path.stem for path in folder.glob("data/*.csv")} == FIGURES
    drawn = pl.read_csv(folder / "data" / "changes.csv")
    assert drawn["geoscore_mean_low"].count() == drawn.height == 4


def test_print_cuts_off_no_column_and_a_phone_keeps_the_names_of_groups(visit, report):
    page = visit(report, width=360)
    page.locator("#results .scrolls").evaluate_all("all => all.forEach(d => d.scrollLeft = 999)")
    assert 0 <= page.locator(".section div").first.bounding_box()["x"] < 40
    page.set_viewport_size({"width": 680, "height": 800})
    page.emulate_media(media="print")
    ends = page.locator(".figures:visible").evaluate_all(
        "all => all.map(each => each.getBoundingClientRect().right)"
    )
    assert len(ends) > 8 and max(ends) <= 680


def test_a_bare_reply_has_a_card_and_is_found_without_its_accents(imported, visit, tmp_path):
    run = imported("id,reply", '0,"{""city"": ""Łódź"", ""lat"": 51.8, ""lon"": 19.5}"')
    write_report(run, tmp_path / "page.html")
    page = visit(tmp_path / "page.html", fragment="#explorer?words=LODZ")
    page.click("#attempts tbody tr")
    expect(page.locator(".card pre")).to_contain_text('"lat": 51.8')
    expect(page.locator("#truth")).to_contain_text("Its photo cannot be found")


def test_a_run_of_nothing_but_errors_gives_a_report(imported, tmp_path):
    write_report(
        imported("id,reply,error", "0,,overloaded"), tmp_path / "page.html", figures=tmp_path
    )
    assert "There are no results" in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_no_photos_leaves_them_out_of_the_page_and_the_figures(geotell, varied_run, tmp_path):
    options = ("--out", tmp_path / "page.html", "--figures", tmp_path, "--no-photos")
    only = ("--setup", "keen", "--figure-format", "svg")
    assert geotell("report", varied_run, *options, *only).status == 0
    assert (tmp_path / "figure-1-dataset.svg").exists()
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
    expect(page.locator("#cues")).to_contain_text("No reply here gives its reasoning")
    assert column(page, 3) == ["0.00", "4297", "no answer"]
    page.click("#attempts tbody tr")
    expect(page.locator(".card")).to_contain_text("0.00 km off")


def test_one_refusal_is_enough_for_a_report(geotell, imported, visit, tmp_path):
    run = imported("id,reply", "0,I can't help with finding where this was taken.")
    assert geotell("report", run, "--out", tmp_path / "page.html").status == 0
    assert column(visit(tmp_path / "page.html"), 3) == ["refused"]


def test_replies_added_after_the_labelling_are_not_missed(geotell, imported, tmp_path):
    reply = '0,"Palm trees line the road. Latitude: 48.1, Longitude: 2.3"'
    assert geotell("cues", imported("id,reply", reply, model="early")).status == 0
    write_report(imported("id,reply", reply, model="late"), tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert re.findall(r"<div>(\w+): 1 replies", page) == ["early", "late"]


def test_a_report_is_never_written_over_another_kind_of_file(geotell, varied_run):
    done = geotell("report", varied_run, "--out", varied_run / "run.sqlite")
    assert (done.status, "ends in .html" in done.err) == (2, True)


def test_replies_that_a_judge_has_not_labelled_are_not_said_to_cite_nothing(
    imported, visit, tmp_path
):
    run = imported("id,reply", '0,"Palm trees line the road. Latitude: 48.1, Longitude: 2.3"')
    with writing(run) as writer:
        writer.start_labelling("judge j")
    write_report(run, tmp_path / "page.html")
    page = visit(tmp_path / "page.html", fragment="#explorer?cue=unlabelled")
    expect(page.locator("#cues")).to_contain_text("judge j has not labelled 1 of the replies")
    page.click("#attempts tbody tr")
    expect(page.locator(".card")).to_contain_text("Its cues have not been labelled")


def test_a_run_finds_its_photos_after_a_move_or_is_pointed_at_them(geotell, tmp_path):
    def report(run, *options):
        only = ("--setup", "keen", "--thresholds", "0.05,7")
        done = geotell("report", run, "--out", tmp_path / "page.html", *only, *options)
        page = (tmp_path / "page.html").read_text(encoding="utf-8")
        assert ("within 7 km" in page, "keen +text" in page) == (True, False)
        return "data:image/jpeg" in page, "--dataset" in done.err + page

    (tmp_path / "old" / "set").mkdir(parents=True)
    store_varied_run(tmp_path / "old" / "set")
    (tmp_path / "old").rename(tmp_path / "new")
    assert report(tmp_path / "new" / "set" / "run") == (True, False)
    run = shutil.move(tmp_path / "new" / "set" / "run", tmp_path / "alone")
    assert report(run) == (False, True)
    assert report(run, "--dataset", tmp_path / "new" / "set") == (True, False)


def test_a_baseline_of_distances_stands_beside_a_model(geotell, imported, visit, tmp_path):
    imported("id,lat,lon", "0,48,2.35", "1,10,10", model="model")
    run = imported("id,km", "0,12", "1,300", model="people")
    assert geotell("report", run, "--out", tmp_path / "page.html").status == 0
    page = visit(tmp_path / "page.html")
    expect(page.locator("#ranking .name > :first-child")).to_have_text(["people", "model"])
    expect(page.locator("#guesses")).to_contain_text("known only by their distance")
    assert column(page, 3) == ["0.00", "12.0", "300.0", "4297"]


def test_names_with_control_characters_are_drawn_and_stay_apart(imported, visit, tmp_path):
    for model in "ab":
        run = imported("id,reply", '0,"Palm trees. Latitude: 48.1, Longitude: 2.3"', model=model)
    with writing(run) as writer:
        for old, new in (("a", "m\x1b\x00"), ("b", "m\x07\r\x9f")):
            writer.db.execute("UPDATE setups SET name = ? WHERE name = ?", (new, old))
        writer.db.commit()
    write_report(run, tmp_path / "page.html", figures=tmp_path, figure_format="svg")
    for svg in tmp_path.glob("*.svg"):
        ElementTree.parse(svg)
    page = visit(tmp_path / "page.html")
    expect(page.locator("#accuracy-by-distance")).to_contain_text(r"m\x1b\x00")
    page.select_option("[name=setup]", index=2)
    page.reload()
    expect(page.locator("#count")).to_have_text("1–1 of 1 attempts")
