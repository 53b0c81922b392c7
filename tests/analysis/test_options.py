"""`--thresholds`, `--sort` and `--setup`, and the table that a notebook shows."""

import json

import polars as pl
import pytest

from geotell.analysis.options import ScoreOptions
from geotell.analysis.scores import score_attempts
from geotell.support.errors import InputError
from tests.support.attempts import made_up_attempts, made_up_samples
from tests.support.stored_runs import store_varied_run


def scored(**options):
    attempts = [
        made_up_attempts("<b>silent", ["refused"] * 3),
        made_up_attempts("steady", [30, 30, 30], cost=0.5),
        made_up_attempts("Wild", [0.2, 0.4, 9000], cost=0.1),
        made_up_attempts("Wild +text", [0.2, 60, 9000], cost=0.2),
    ]
    return score_attempts(pl.concat(attempts), made_up_samples(3), ScoreOptions.checked(**options))


@pytest.mark.parametrize(
    "given", ["0.5,50", "50, 0.5", "500 m; 50 KM", "500m 50km", ".5,50.0,50,", [50, 0.5]]
)
def test_thresholds_as_people_type_them(given):
    scores = scored(thresholds=given).to_json()
    assert scores["setups"][2]["within_km"] == {"0.5": 2 / 3, "50": 2 / 3}
    assert scores["comparisons"][-1]["protection_km"]["50"]["rate"]["hits"] == 1


@pytest.mark.parametrize("given", ["", "0", "-5", "nan", "5 miles", "99999", "0,5"])
def test_thresholds_that_are_no_distances_are_refused(given):
    with pytest.raises(InputError, match="distance"):
        ScoreOptions.checked(thresholds=given)


@pytest.mark.parametrize(
    ("column", "first", "last"),
    [
        ("GeoScore", "steady", "<b>silent"),
        ("median km", "Wild", "<b>silent"),
        ("within_1_km", "Wild", "steady"),
        ("1", "Wild", "steady"),
        ("cost", "Wild", "<b>silent"),
        ("name", "<b>silent", "Wild +text"),
    ],
)
def test_the_best_row_comes_first(column, first, last):
    names = scored(sort=column).to_frame()["name"]
    assert (names[0], names[-1]) == (first, last)


def test_an_unknown_column_is_refused_with_the_known_ones():
    with pytest.raises(InputError, match=r"within_25_km.*Choose.*within_5_km"):
        ScoreOptions.checked(sort="within_25_km", thresholds="5")


def test_a_notebook_shows_a_table_in_which_names_stay_text():
    html = scored()._repr_html_()
    assert html.count("<tr>") == 5
    assert "&lt;b&gt;silent" in html
    assert "66.7%" in html


def test_the_command_takes_all_three(geotell, tmp_path):
    run = store_varied_run(tmp_path)
    chosen = ("--setup", "keen +text", "--setup", "keen", "--sort", "geoscore")
    scores = json.loads(geotell("score", run, *chosen, "--thresholds", "5", "--json").out)
    assert [(s["name"], *s["within_km"]) for s in scores["setups"]] == [
        *(("keen", "5"), ("keen +text", "5"))
    ]
    refused = geotell("score", run, "--setup", "kean")
    assert (refused.status, "'keen +text'" in refused.err) == (2, True)
