"""The charts can be read on any screen, in any font, and without telling colours apart."""

import re
import subprocess
from collections import Counter
from itertools import combinations
from math import log10
from xml.etree import ElementTree

import polars as pl
import pytest

from geotell import InputError
from geotell.report import result_figures
from geotell.report.figures import FONT, Figure, save_figures, text_width, wrap
from geotell.report.page import write_report
from tests.support.attempts import made_up_attempts, made_up_samples, score_attempts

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


@pytest.mark.parametrize("figure", ["accuracy-by-distance", "cost-and-accuracy"])
def test_each_setup_has_its_own_shape(visit, report, figure):
    marks = visit(report).locator(f"#{figure} .for-desks .mark-symbol.role-mark path")
    dots = marks.evaluate_all(
        """all => all.map(dot => [dot.ariaLabel.split(": ")[0], dot.getAttribute("d")])"""
    )
    shapes = {name.partition(" §")[0]: shape for name, shape in dots}
    assert len(set(shapes.values())) == len(shapes) >= 5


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


def scored(*setups):
    return score_attempts(pl.concat(setups), made_up_samples(max(map(len, setups))))


def drawn(figure, role):
    """The SVG elements of the first view's marks of one kind, such as `symbol`."""
    tree = ElementTree.fromstring(next(iter(figure.views.values()))(600))
    groups = (g for g in tree.iter() if g.get("class", "").startswith(f"mark-{role} role-mark"))
    return [mark for group in groups for mark in group]


def across(mark):
    return float(re.search(r"translate\(([-\d.]+)", mark.get("transform"))[1])


def test_marks_with_one_value_are_drawn_at_that_value():
    radii = [0.5, 50.0, 900.0]
    scores = scored(*(made_up_attempts(f"m{n}", [1] * 3, radius_km=radii) for n in range(8)))
    places = sorted(set(map(across, drawn(result_figures.calibration(scores), "symbol"))))
    assert len(places) == 3
    assert (places[1] - places[0]) / (places[2] - places[0]) == pytest.approx(2 / log10(1800))


def test_a_figure_carries_the_warnings_of_the_table():
    few = made_up_attempts("few", [1, "refused", "error"])
    figure = result_figures.mean_against_median(scored(few, made_up_attempts("all", [9] * 6)))
    words = " ".join(" ".join(ElementTree.fromstring(figure.views[""](600)).itertext()).split())
    for warning in ("few †§ (n=2, 1 error, 1 refused)", "† Tried only some", "§ Incomplete"):
        assert warning in words


def test_each_family_of_defences_is_a_curve_from_the_undefended_picture():
    similarities = {"": 1.0, "blur:32": 0.6, "blur:8": 0.4, "blur:16": 0.5, "blank": 0.1}
    similarities |= {"text+jpeg:30": 0.8, "text+jpeg:5": 0.7, "text:blend": 0.9}
    setups = (
        made_up_attempts(f"m +{name}".removesuffix(" +"), [1, 900], similarity=similarity)
        for name, similarity in similarities.items()
    )
    lines = drawn(result_figures.privacy_against_cost(scored(*setups)), "line")
    curves = [[float(x) for x in re.findall(r"[ML]([\d.]+),", line.get("d"))] for line in lines]
    blur, jpeg = (curve for curve in curves if len(curve) > 1)
    assert [x / blur[-1] * 0.6 for x in blur] == pytest.approx([0, 0.4, 0.5, 0.6], abs=0.001)
    assert len(jpeg) == 3


def words_in(pdf):
    """Each word that Poppler finds, with its box in points."""
    listing = subprocess.run(["pdftotext", "-bbox", pdf, "-"], capture_output=True, check=True)
    found = re.findall(r"<word ([^>]*)>(.*?)</word>", listing.stdout.decode())
    return [(word, *map(float, re.findall(r'"(.*?)"', box))) for box, word in found]


@pytest.mark.slow
@pytest.mark.parametrize("points", [230, 396])
def test_every_pdf_renders_at_its_width_with_text_that_can_be_read(
    report, varied_run, tmp_path, points
):
    folder = report.with_name("figures") if points == 396 else tmp_path
    if points != 396:
        write_report(varied_run, tmp_path / "page.html", figures=folder, figure_width=f"{points}pt")
    pdfs = list(folder.glob("*.pdf"))
    assert len(pdfs) > 12
    for pdf in pdfs:
        page = subprocess.run(
            ["pdftoppm", "-r", "72", "-gray", pdf], capture_output=True, check=True
        )
        assert (int(page.stdout.split()[1]), page.stderr) == (points, b""), pdf.name
        words = words_in(pdf)
        assert words, pdf.name
        for word, left, _, right, _ in words:
            assert 0 <= left < right <= points, (pdf.name, word)
        # Poppler gives a word of 7 pt a box 6.54 high. A figure's text is all of one size.
        heights = Counter(round(bottom - top, 2) for _, _, top, _, bottom in words)
        assert heights.most_common(1)[0][0] >= 6.54, pdf.name
        for one, other in combinations(words, 2):
            shared = [min(one[n + 2], other[n + 2]) - max(one[n], other[n]) for n in (1, 2)]
            assert min(shared) < 2.5, (pdf.name, one, other)


def figure(name, words="x"):
    frame = 'xmlns="http://www.w3.org/2000/svg" width="90" height="20" viewBox="0 0 90 20"'
    svg = f'<svg {frame}><text y="15" font-family="{FONT}">{words}</text></svg>'
    return Figure(name, {"": lambda width: svg}, pl.DataFrame({"name": ["=1+1", "-5", "-1+A1"]}))


def test_no_installed_font_breaks_a_pdf(tmp_path):
    """CI installs a colour emoji font, whose letters are bitmaps."""
    save_figures([figure("a", "Palm 🌴 1️⃣ 👩‍💻 © 通 trees")], tmp_path, "run", 300, "pdf")
    assert {"Palm", "trees"} < {word for word, *_ in words_in(tmp_path / "a.pdf")}


def test_a_run_replaces_only_its_own_figures(tmp_path, write):
    def files():
        return {
            str(path.relative_to(tmp_path)): path.read_bytes() for path in tmp_path.rglob("*.*")
        }

    save_figures([figure("guesses"), figure("changes")], tmp_path, "first", 300, "pdf")
    write("calibration.pdf", "mine")
    before = files()
    assert before["data/changes.csv"] == b"name\n'=1+1\n-5\n'-1+A1\n"
    with pytest.raises(InputError, match="another run's figures"):
        save_figures([figure("guesses", "y")], tmp_path, "second", 300, "pdf")
    with pytest.raises(InputError, match=r"calibration\.pdf would be replaced"):
        save_figures([figure("guesses", "y"), figure("calibration")], tmp_path, "first", 300, "pdf")
    assert files() == before
    save_figures([figure("guesses")], tmp_path, "first", 300, "svg")
    assert files().keys() ^ before.keys() == {"changes.pdf", "data/changes.csv", "guesses.svg"}
