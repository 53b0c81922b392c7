"""The charts can be read on any screen, in any font, and without telling colours apart."""

from itertools import combinations
from math import dist

import pytest

from geotell.report.charts import number, shift_apart
from geotell.report.figures import FONT, Drawing, Figure, save_figures, text_width, wrap

TEXT_BOXES = """all => all.filter(text => text.getBoundingClientRect().width).map(text => {
    const box = text.getBoundingClientRect(), frame = text.ownerSVGElement.getBoundingClientRect();
    const scale = frame.width / text.ownerSVGElement.viewBox.baseVal.width;
    return {
        words: text.textContent,
        size: scale * parseFloat(getComputedStyle(text).fontSize),
        beyond: Math.max(frame.left - box.left, box.right - frame.right),
    };
})"""


@pytest.mark.parametrize("width", [360, 768, 1280])
def test_no_label_is_small_cut_short_or_clipped_in_a_wider_font(visit, report, width):
    page = visit(report, width=width)
    page.add_style_tag(content='svg text { font-family: "DejaVu Sans Mono", monospace; }')
    labels = page.locator(".view text").evaluate_all(TEXT_BOXES)
    assert len(labels) > 200
    assert [each for each in labels if each["size"] < 9 or each["beyond"] > 0] == []
    assert [each for each in labels if "…" in each["words"]] == []


@pytest.mark.parametrize(
    "figure", ["accuracy-by-distance", "cost-and-accuracy", "figure-4-cue-frequency"]
)
def test_each_setup_has_its_own_shape_and_no_dot_hides_another(visit, report, figure):
    marks = visit(report).locator(f"#{figure} .for-desks .mark-symbol.role-mark path")
    dots = marks.evaluate_all(
        """all => all.map(dot => [dot.ariaLabel.split(": ")[0], dot.getAttribute("d"),
            dot.getCTM().e, dot.getCTM().f])"""
    )
    shapes = {setup: shape for setup, shape, *_ in dots}
    assert len(set(shapes.values())) == len(shapes) >= 5
    assert min(dist(a[2:], b[2:]) for a, b in combinations(dots, 2)) >= 6


def test_dark_mode_reaches_the_charts_and_the_controls(visit, report):
    page = visit(report)
    page.emulate_media(color_scheme="dark")

    def lightness(selector, part):
        colours = page.locator(selector).evaluate_all(
            f"all => all.map(each => getComputedStyle(each).{part}.match(/\\d+/g).slice(0, 3))"
        )
        return [max(map(int, colour)) for colour in colours]

    assert max(lightness("body, nav, select, dialog", "backgroundColor")) < 50
    assert max(lightness(".view svg > rect", "fill")) < 50
    assert min(lightness(".view text", "fill")) > 160


def test_a_long_name_is_wrapped_and_loses_nothing():
    name = "openrouter:some-vendor/" + "W" * 40 + "-2026 +random:cue:landmark 通义千问" * 2
    lines = wrap(name, 116)
    assert "".join(lines) == name
    assert max(text_width(line.strip()) for line in lines) <= 116


def test_dots_in_one_place_are_set_side_by_side_inside_the_plot():
    x, y = (number(field, scale={"domain": [0, 1]}) for field in "xy")
    rows = shift_apart([{"x": 0, "y": 0.5}] * 3 + [{"x": 0, "y": 1}], x, y, 100, 100)
    assert [row["shift"] for row in rows] == [0, 10, 20, 0]


def test_only_the_figures_of_an_earlier_report_are_removed(tmp_path, write):
    svg = f'<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9" font-family="{FONT}"/>'

    def figure(name, *views):
        return Figure(name, "", "", dict.fromkeys(views, Drawing(svg)))

    save_figures([figure("guesses", "a", "b"), figure("changes", "")], tmp_path)
    own = {write(name, "mine") for name in ("calibration.pdf", "guesses-9-x.svg", "notes.txt")}
    own.add(write("changes-for-the-talk.svg", svg))
    save_figures([figure("guesses", "a")], tmp_path)
    assert set(tmp_path.iterdir()) == own | {tmp_path / "guesses.svg", tmp_path / "guesses.pdf"}


@pytest.mark.slow
def test_every_figure_that_a_report_writes_can_be_removed_by_the_next(report, tmp_path, write):
    for path in (report.parent / "figures").iterdir():
        write(path.name, path.read_bytes())
    assert len(list(tmp_path.iterdir())) > 20
    save_figures([], tmp_path)
    assert list(tmp_path.iterdir()) == []
