"""The options that choose a table's samples, rows and columns, and what a notebook gets."""

import json

import polars as pl
import pytest

from geotell.analysis.options import ScoreOptions
from geotell.analysis.samples import select_attempts
from geotell.support.errors import InputError
from tests.support.attempts import made_up_attempts, made_up_samples, score_attempts
from tests.support.stored_runs import store_varied_run


def scored(**options):
    attempts = [
        made_up_attempts("<b>silent", ["refused"] * 3),
        made_up_attempts("steady", [30, 30, 30], cost=0.5),
        made_up_attempts("Wild", [0.2, 0.4, 9000], cost=0.1),
        made_up_attempts("Wild +text", [0.2, 60, 9000], cost=0.2),
    ]
    return score_attempts(pl.concat(attempts), made_up_samples(3), ScoreOptions(**options))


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
        ScoreOptions(thresholds=given)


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
        ScoreOptions(sort="within_25_km", thresholds="5")


def test_a_notebook_shows_a_table_in_which_names_stay_text():
    html = scored()._repr_html_()
    assert html.count("<tr") == 6
    assert "&lt;b&gt;silent" in html
    assert "66.7<br><small>" in html


@pytest.mark.parametrize(("hard", "bold"), [(50, ["first"]), ("refused", [])])
def test_refusing_the_hard_photos_does_not_win_the_error_in_km(hard, bold):
    errors = {"first": [1, hard, hard], "second": [9, 900, 9000]}
    attempts = pl.concat(made_up_attempts(*pair) for pair in errors.items())
    table = score_attempts(attempts, made_up_samples(3), ScoreOptions()).table()
    lines = table.select(["km_mean", "km_median"]).lines
    assert [line.label for line in lines if any(cell.is_best for cell in line.cells)] == bold


def test_the_command_takes_all_three(geotell, tmp_path):
    run = store_varied_run(tmp_path)
    chosen = ("--setup", "keen +text", "--setup", "keen", "--sort", "geoscore")
    scores = json.loads(geotell("score", run, *chosen, "--thresholds", "5", "--json").out)
    assert [(s["name"], *s["within_km"]) for s in scores["setups"]] == [
        *(("keen", "5"), ("keen +text", "5"))
    ]
    refused = geotell("score", run, "--setup", "kean")
    assert (refused.status, "'keen +text'" in refused.err) == (2, True)


def test_any_table_is_a_frame_with_its_intervals():
    scores = scored()
    frame = scores.to_frame("changes")
    (change,) = (each for each in scores.comparisons if each.kind == "effect")
    assert frame.select("setup", "against", "geoscore_mean_low", "within_25_km_high").rows() == [
        ("Wild +text", "Wild", change.geoscore.low, change.within_km[25].high)
    ]
    assert scores.to_frame("repeats").is_empty()
    with pytest.raises(InputError, match=r"no table 'lead'.*leads"):
        scores.to_frame("lead")


def test_columns_are_chosen_as_people_type_them():
    results, leads = scored().tables(["results", "leads", "dip"], ["25 km", "GeoScore", "cost"])
    assert [column.name for column in results.shown] == ["within_25_km", "geoscore_mean", "cost"]
    assert [column.name for column in leads.shown] == ["within_25_km", "geoscore_mean"]
    with pytest.raises(InputError, match=r"no column '30'.*within_25_km"):
        scored().tables(["results"], ["30"])


SAMPLES = made_up_samples(
    4,
    true_country=["FR", "Trinidad and Tobago", "DE", "DE"],
    true_city=["Nîmes", "Arima", "Bonn", None],
    Height=["1,5", "12", "n/a", "3"],
    taken=["2019-12-31T10:00", "2020-01-01T08:00", None, "2021-05-01"],
)


@pytest.mark.parametrize(
    ("where", "kept"),
    [
        ("country=fr,Germany", [0, 2, 3]),
        ("Country == 'Trinidad and Tobago' AND height>2", [1]),
        ("country=Trinidad and Tobago and height>2", [1]),
        (["continent!=europe"], [1]),
        (["city=nimes", "lat<50"], [0]),
        ("height<=3", [0, 3]),
        ("height=12.0", [1]),
        ("taken<=2020-01-01", [0, 1]),
        ("city=", [3]),
    ],
)
def test_where_as_people_type_it(where, kept):
    attempts = select_attempts(made_up_attempts("m", range(4)), SAMPLES, ScoreOptions(where=where))
    assert attempts["km"].to_list() == kept


@pytest.mark.parametrize(
    ("where", "said"),
    [
        ("country=FR,Frnace", "No sample has the country 'Frnace'. There are: France"),
        ("hue=red", "no column 'hue'"),
        ("height>tall", "needs numbers"),
        ("height>99", "No sample that was tried"),
        ("country=FR or country=DE", "cannot read"),
        ("France", "cannot read"),
    ],
)
def test_a_condition_that_cannot_be_met_says_why(where, said):
    with pytest.raises(InputError, match=said):
        score_attempts(made_up_attempts("m", range(4)), SAMPLES, ScoreOptions(where=where))


def test_common_keeps_the_samples_for_which_every_setup_has_a_result():
    attempts = [made_up_attempts("a", ["error", "refused", 1]), made_up_attempts("b", [1] * 4)]
    scores = score_attempts(pl.concat(attempts), SAMPLES, ScoreOptions(common=True))
    assert scores.to_frame().select("n", "errors", "marks").rows() == [(2, 0, "")] * 2


def test_a_column_of_numbers_is_cut_into_ranges_with_refusal_rates():
    samples = made_up_samples(101, people=[f"{n * 100:,}" for n in range(100)] + ["NA"])
    attempts = made_up_attempts("m", ["refused"] * 10 + [1] * 91)
    frame = score_attempts(attempts, samples, ScoreOptions(by="people", bins=2)).to_frame(
        "by_people"
    )
    assert frame.select("group", "n", "refusal_rate").rows() == [
        *(("0 to 4900", 50, 0.2), ("5000 to 9900", 50, 0), ("(none)", 1, 0))
    ]
    assert frame["refusal_rate_low"][0] == pytest.approx(0.11, abs=0.01)
