"""What `geotell score` prints for a terminal, Markdown and LaTeX."""

import json
import os
import re
import subprocess
import sys
from html import escape
from pathlib import Path

import polars as pl
import pytest
from markdown_it import MarkdownIt

from geotell.analysis.cues import Cues, summarise_cues
from geotell.analysis.intervals import Interval
from geotell.analysis.options import ScoreOptions
from geotell.analysis.scores import cue_table, masked_cues
from geotell.analysis.table import PERCENT, Cell
from geotell.report.text_formats import as_latex, as_markdown, as_text
from tests.support.attempts import made_up_attempts, made_up_samples, score_attempts

AWKWARD = r"a|b_c _d_ *e* `f` <b> &amp; [g](http://h.example) $1$ 5% #2 {i} ~j~ ^ \input"
LONG_NAMES = [f"openrouter:some-vendor/vision-model-{n}-2026-01-15-thinking" for n in range(8)]


def tables_for(*names):
    attempts = [
        made_up_attempts(
            name, [min(0.1 * (n + 2) ** (i % 9), 19_000) for i in range(299)] + ["refused"]
        )
        for n, name in enumerate(names)
    ]
    return score_attempts(
        pl.concat(attempts), made_up_samples(300), ScoreOptions(by="country")
    ).tables()


@pytest.fixture(scope="module")
def long_tables():
    cited = made_up_attempts("m", [1, 900] * 30, cues=[["sky"], ["roads"], []] * 20)
    cues = Cues(tuple(summarise_cues(cited, made_up_samples(60), ScoreOptions())))
    return [*tables_for(*LONG_NAMES), cue_table(cues)]


@pytest.mark.parametrize("width", [70, 80, 100, 200])
def test_long_names_fit_the_terminal_and_lose_nothing(long_tables, width):
    for table in long_tables:
        text = as_text(table, width)
        assert max(map(len, text.splitlines())) <= width, text
        for row in table.lines:
            assert row.label in text
            assert all(cell.text in text and cell.interval in text for cell in row.cells)


def test_a_row_has_its_name_and_figures_on_one_line_where_they_fit(geotell, imported, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    run = imported("id,lat,lon", "0,48,2.35", "1,48.2,2.35", "2,,", model="baseline:constant")
    row = next(line for line in geotell("score", run).out.splitlines() if "baseline" in line)
    assert row.split() == [
        *("baseline:constant", "3", "3321", "4963", "5.6", "5.6", "2"),
        *("33.3", "66.7", "66.7", "66.7", "66.7"),
    ]


def test_a_rounded_interval_holds_its_rounded_figure():
    assert PERCENT(Interval(0.0054, 0.00509, 0.00572)) == Cell("0.5", "0.5–0.6")
    assert PERCENT(Interval(0.49, 0.434, 0.546)) == Cell("49.0", "43–55")


def test_markdown_renders_a_name_as_it_is():
    results = tables_for(AWKWARD)[0]
    html = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(as_markdown(results))
    cells = re.findall(r"<td[^>]*>(.*?)</td>", html)
    assert cells[:2] == [escape(AWKWARD), "300"]
    assert len(cells) == len(results.shown) + 1
    assert "% within 25 km" in html


def test_latex_escapes_a_name():
    latex = as_latex(tables_for(AWKWARD)[0])
    rows = latex.partition("\\midrule")[2].partition("\\bottomrule")[0].splitlines()
    name = "".join(re.split(r"(?<!\\)&", row)[0] for row in rows)
    assert "textbackslash{}input" in name
    assert r"\input" not in name
    assert not re.search(r"(?<!\\)[_%$#~^|<>]", name.replace(r"$\$$", ""))


def test_latex_holds_only_letters_that_it_can_set():
    assert "Łód" in (latex := as_latex(tables_for("Łódź Hà Nội 通")[0]))
    assert "Hà Noi U+901A" in " ".join(re.sub(r"&.*", "", latex).split())


def test_the_best_of_the_rows_that_tried_every_sample_is_bold():
    attempts = [made_up_attempts(*each) for each in (("a", [9, 9]), ("b", [3, 3]), ("few", [0]))]
    (table,) = score_attempts(pl.concat(attempts), made_up_samples(2)).tables(
        ["results"], ["km", "25"]
    )
    assert re.findall(r"textbf\{(.*?)\}", as_latex(table)) == ["3.0"]
    assert re.findall(r"\*\*(.*?)\*\*", as_markdown(table)) == ["3.0"]


@pytest.mark.slow
def test_latex_is_cut_into_labelled_floats_whose_rows_have_their_columns(geotell, varied_run):
    latex = geotell("score", varied_run, "--latex", "--table", "all", "--by", "country").out
    tables = re.findall(r"tabular\}\{@\{\}(\w+)@(.*?)\\end\{tabular", latex, re.DOTALL)
    labels = re.findall(r"\\label\{(.*?)\}", latex)
    assert {"tab:results", "tab:cues", "tab:by-country-3"} < set(labels)
    assert len(tables) == len(set(labels))
    for layout, body in tables:
        assert len(body.splitlines()) < 60
        for row in body.partition(r"\toprule")[2].splitlines():
            if re.search(r"\\\\(\[.*\])?$", row):
                spans = sum(int(n) - 1 for n in re.findall(r"multicolumn\{(\d+)", row))
                assert len(re.split(r"(?<!\\)&", row)) + spans == len(layout), row


def test_only_the_main_tables_are_printed_unless_others_are_asked_for(geotell, varied_run):
    usual = geotell("score", varied_run).out
    assert "Which leads are real" in usual and "Outcomes" not in usual
    assert re.search("More with .*outcomes.*cues", usual)
    cues = json.loads(geotell("score", varied_run, "--table", "cues", "--json").out)["cues"]
    assert next(row["n"] for row in cues if (row["setup"], row["cue"]) == ("keen", "sky")) == 14
    assert "nothing to put" in geotell("score", varied_run, "--table", "repeats").err


def test_two_formats_at_once_are_refused(geotell, varied_run):
    assert geotell("score", varied_run, "--json", "--latex").status == 2


def field_names(value):
    if isinstance(value, list):
        return set().union(*map(field_names, value))
    if not isinstance(value, dict):
        return set()
    inner = (item for name, item in value.items() if name != "served_models")
    return {name for name in value if not name.isdigit()}.union(*map(field_names, inner))


def test_the_manual_names_every_json_field(geotell, varied_run):
    scores = json.loads(geotell("score", varied_run, "--json", "--by", "country").out)
    manual = (Path(__file__).parents[2] / "docs" / "report.md").read_text(encoding="utf-8")
    named = set(re.findall(r"\w+", " ".join(re.findall(r"(?<!`)`([^`\n]+)`", manual))))
    assert field_names(scores) - named == set()


@pytest.mark.slow
def test_score_loads_no_heavy_library(varied_run):
    command = [sys.executable, "-X", "importtime", "-m", "geotell", "score", varied_run]
    trace = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = {line.rpartition("|")[2].strip().partition(".")[0] for line in trace.splitlines()}
    assert "polars" in loaded
    assert not loaded & {"scipy", "vl_convert", "jinja2", "PIL", "torch", "pydantic_ai"}


def test_only_a_masked_cue_is_shown_as_a_cause():
    names = ("m", "m +cue:landmark", "m +random:cue:landmark", "m +noise")
    attempts = pl.concat(made_up_attempts(name, [1, 2, 3]) for name in names)
    table = masked_cues(score_attempts(attempts, made_up_samples(3)))
    assert [row.label for row in table.lines] == ["m +cue:landmark"]


@pytest.mark.slow
@pytest.mark.parametrize("options", [[], ["--markdown"], ["--latex"]])
def test_tables_print_to_a_windows_pipe(imported, options):
    imported("id,lat,lon", "0,48,2.35", "1,10,10", model="通义")
    command = [sys.executable, "-m", "geotell", "score", imported("id,km", "0,900"), *options]
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    printed = subprocess.run(command, capture_output=True, check=True, env=environment).stdout
    assert set(re.findall(rb"(?:\\u|u\+)([0-9a-f]{4})", printed.lower())) == {b"901a", b"4e49"}
