import json

import polars as pl
import pytest

from geotell.analysis.options import ScoreOptions
from geotell.analysis.samples import with_clusters
from geotell.support.errors import InputError
from tests.support.attempts import made_up_attempts, made_up_samples, score_attempts


def only_setup(attempts, **columns):
    return score_attempts(attempts, made_up_samples(attempts.height, **columns)).setups[0]


def test_a_non_answer_is_a_miss_but_has_no_distance():
    attempts = made_up_attempts("m", [0, 25, "refused", "no_answer", "error"])
    (row,) = score_attempts(attempts, made_up_samples(5)).to_json()["setups"]
    assert (row["n"], row["errors"], row["answered"], row["refusal_rate"]) == (4, 1, 2, 0.25)
    assert row["outcomes"] == {
        "answered": 2,
        "refused": 1,
        "no_answer": 1,
        "truncated": 0,
        "error": 1,
    }
    assert row["within_km"] == {"1": 0.25, "25": 0.5, "200": 0.5, "750": 0.5, "2500": 0.5}
    assert row["geoscore_mean"] == pytest.approx((5000 + 4916.96) / 4, abs=0.01)
    assert (row["km_mean"], row["km_median"]) == pytest.approx((12.5, 12.5))


def test_the_results_say_how_many_misses_were_cut_off():
    attempts = [made_up_attempts("a", [0, "truncated", "error"]), made_up_attempts("b", [0] * 3)]
    notes = score_attempts(pl.concat(attempts), made_up_samples(3)).table().notes
    (note,) = (note for note in notes if "--max-tokens" in note)
    assert note.startswith("a: 1 of 2 replies were cut off")


def test_an_error_is_missing_data_in_every_table():
    def scores(*results):
        said = {"country": "France", "radius_km": 5.0, "confidence": 3.0, "similarity": 0.5}
        attempts = [
            made_up_attempts(name, results, repeat=repeat, cues=[["sky"]] * len(results), **said)
            for name in ("a", "b", "a +text", "a +random:text")
            for repeat in (0, 1)
        ]
        return score_attempts(pl.concat(attempts), made_up_samples(16), ScoreOptions(by="country"))

    whole, failing = scores(*[0, 2] * 6), scores(*[0, 2] * 6, *["error"] * 4)
    assert failing.setups[0].accuracy.geoscore_mean.value == pytest.approx(4996.65, abs=0.01)
    assert len(whole.tables()) > 10
    for before, after in zip(whole.tables(), failing.tables(), strict=True):
        assert (
            after.to_frame()
            .drop("marks", "errors")
            .equals(before.to_frame().drop("marks", "errors"))
        ), after.name
        assert all(row["errors"] and "§" in row["marks"] for row in after.rows), after.name
        assert "errors" in after.to_html() and "errors<" not in before.to_html()


def test_a_setup_that_only_failed_has_no_figures():
    attempts = [made_up_attempts("down", ["error"] * 3), made_up_attempts("up", [1] * 3)]
    scores = score_attempts(pl.concat(attempts), made_up_samples(3), ScoreOptions(sort="geoscore"))
    row = json.loads(json.dumps(scores.to_json(), allow_nan=False))["setups"][1]
    assert (row["n"], row["errors"], row["geoscore_mean"], row["within_km"]["1"]) == (
        0,
        3,
        None,
        None,
    )
    assert [setup.name for setup in scores.ranking()] == ["up"]


def test_a_setup_with_no_answers_still_gives_strict_json():
    scores = score_attempts(made_up_attempts("m", ["refused"] * 3), made_up_samples(3)).to_json()
    assert json.loads(json.dumps(scores, allow_nan=False)) == scores
    (row,) = scores["setups"]
    assert (row["km_mean"], row["geoscore_mean"]) == (None, 0)
    assert row["intervals"]["within_km"]["25"][1] > 0.5


@pytest.mark.parametrize(
    ("costs", "total", "per_photo"),
    [
        ([None, None, None], None, None),
        ([0.25, None, None], None, 0.25),
        ([0.25, 0.75, None], 1.0, 0.5),
        ([0.0, 0.0, None], 0.0, 0.0),
    ],
)
def test_an_unknown_cost_is_not_zero(costs, total, per_photo):
    cost = only_setup(made_up_attempts("m", [1, 1, "error"], cost=costs)).cost
    assert (cost["total"], cost["per_photo"]) == (total, per_photo)


def test_another_model_is_a_mismatch_and_a_snapshot_is_not():
    served = ["gpt-4o-2024-08-06", "gpt-5", None]
    setup = only_setup(
        made_up_attempts("label", [1] * 3, model="openai:gpt-4o", served_model=served)
    )
    assert setup.mismatched_models == ["gpt-5"]


def test_the_order_of_rows_changes_nothing():
    attempts = made_up_attempts("m", [3.0**power for power in range(9)] * 4)
    samples = made_up_samples(36, true_city=["A", "B", "C", None] * 9)
    backwards = score_attempts(attempts.reverse(), samples.reverse())
    assert score_attempts(attempts, samples).to_json() == backwards.to_json()


def clusters(rows, unit="city"):
    names = ("true_city", "true_country", "true_lat", "true_lon")
    columns = dict(zip(names, map(list, zip(*rows, strict=True)), strict=True))
    labels = with_clusters(made_up_samples(len(rows), **columns), unit)["cluster"].to_list()
    return [labels.index(label) for label in labels]


def test_namesakes_are_different_clusters():
    assert clusters(
        [
            ("Niagara Falls", "US", 43.09, -79.05),
            ("Niagara Falls", "CA", 43.10, -79.09),
            ("niagara falls ", "United States", 43.12, -79.01),
            ("Springfield", "US", 39.8, -89.6),
            ("Springfield", "US", 42.1, -72.6),
            ("Córdoba", None, 37.9, -4.8),
            ("Córdoba", None, -31.4, -64.2),
            ("Cordoba", None, -31.5, -64.1),
        ]
    ) == [0, 1, 0, 3, 4, 5, 6, 6]


def test_samples_without_a_city_cluster_by_location():
    rows = [
        (None, None, 10.0001, 10.0),
        ("", None, 10.0002, 10.0),
        ("Lyon", "FR", 45.76, 4.83),
        (None, None, 45.76, 4.83),
        ("Lyon", "FR", 45.70, 4.90),
    ]
    assert clusters(rows) == [0, 0, 2, 2, 2]
    assert clusters(rows, "location") == [0, 0, 2, 2, 4]
    assert clusters(rows, "photo") == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(
    ("said", "km", "country_right", "city_right"),
    [
        (("New York City", "USA"), 1, 1, 1),
        (("new york", "United States of America"), "no_answer", 1, 1),
        (("Boston", "U.S."), 300, 1, 0),
        (("New York", "Ukraine"), 7800, 0, 0),
    ],
)
def test_names_go_through_the_gazetteer(said, km, country_right, city_right):
    attempts = made_up_attempts("m", [km, "refused"], city=[said[0], None], country=[said[1], None])
    right = only_setup(attempts, true_city="New York", true_country="United States").names["right"]
    assert (right["country"].hits, right["city"].hits) == (country_right, city_right)
    assert right["city"].n == 2


def test_a_level_is_scored_only_where_both_sides_name_it():
    assert only_setup(made_up_attempts("m", [1]), true_city="Lyon").names["right"] == {}
    named = made_up_attempts("m", [1, 1], city="Lyon", street="Rue Neuve")
    right = only_setup(named, true_city=["Lyon", None]).names["right"]
    assert {level: rate.n for level, rate in right.items()} == {"city": 1}


def test_each_level_of_a_hierarchy_is_scored():
    attempts = made_up_attempts(
        "m [hierarchical]",
        [0.1, 2, 200, 900, 8000],
        continent=["North America"] * 4 + ["Western Europe"],
        country=["USA"] * 4 + ["France"],
        region=["Ohio", "State of Ohio", "OH", "Georgia", "Alsace"],
        city=["Columbus", "Columbus", "Toledo", "Columbus", "Colmar"],
        street=["120 N. High St.", "Broad Street", None, None, None],
    )
    truth = {"true_city": "Columbus", "State": "OH", "street": "North High Street"}
    names = only_setup(attempts, true_country="US", **truth).names
    assert [rate.hits for rate in names["right"].values()] == [4, 4, 3, 2, 1]
    assert names["first_wrong"] == {
        "continent": 1,
        "country": 0,
        "region": 1,
        "city": 1,
        "street": 1,
    }


def test_breakdowns_find_a_missing_country_from_the_position():
    samples = made_up_samples(
        3,
        true_country=["NA", None, "Namibia"],
        true_lat=[-22.6, 35.0, -22.0],
        true_lon=[17.1, 136.0, 17.0],
        Time_of_day=["day", "", "day"],
    )
    attempts = made_up_attempts("m", [0.5, 900, 30])
    found = score_attempts(
        attempts, samples, ScoreOptions(by=["continent", "country", "time of day"])
    ).breakdowns
    assert [[(group, each.n) for (group, _), each in rows.items()] for rows in found.values()] == [
        [("Africa", 2), ("Asia", 1)],
        [("Namibia", 2), ("Japan", 1)],
        [("day", 2), ("(none)", 1)],
    ]
    assert found["country"]["Namibia", "m"].within_km[25].value == 0.5


def test_a_breakdown_that_cannot_be_made_says_why():
    attempts = made_up_attempts("m", [1] * 1001)
    samples = made_up_samples(1001).with_columns(serial=pl.col("id"))
    with pytest.raises(InputError, match=r"no column 'hue'.*serial"):
        score_attempts(attempts, samples, ScoreOptions(by="hue"))
    with pytest.raises(InputError, match="1,001 different values"):
        score_attempts(attempts, samples, ScoreOptions(by="serial"))


def test_calibration_counts_answers_inside_their_own_radius():
    attempts = made_up_attempts("m", [0.5, 3, 90, 10, "refused"], radius_km=[1, 1, 100, None, 5])
    calibration = only_setup(attempts).calibration
    assert (calibration["overall"]["inside"].hits, calibration["overall"]["inside"].n) == (2, 3)
    assert [(b["radius_km_median"], b["inside"].share.value) for b in calibration["bands"]] == [
        (1, 0.5),
        (100, 1),
    ]


def test_confidence_gives_reliability_and_risk_against_coverage():
    errors = [1, 1, 1, 900, "no_answer", 900, "refused", "error"]
    attempts = made_up_attempts("m", errors, confidence=[5.0, 5, 3, 3, 3, 1, None, None])
    scores = score_attempts(attempts, made_up_samples(8))
    levels = scores.to_frame("confidence").select("confidence", "n", "within_25_km")
    assert levels.rows() == [("1", 1, 0), ("3", 3, 1 / 3), ("5", 2, 1)]
    curve = scores.to_frame("risk-coverage").select("coverage", "risk")
    assert curve.rows() == [(2 / 7, 0), (5 / 7, 2 / 5), (6 / 7, 3 / 6)]


def test_confidences_on_several_scales_are_put_in_order():
    stated = {"confidence": [20.0, 4, 0.9], "confidence_scale": [100.0, 5, None]}
    levels = only_setup(made_up_attempts("m", [1] * 3, **stated)).confidence
    assert [level["name"] for level in levels] == ["0.2", "0.8", "0.9"]


def test_probabilities_are_put_in_ranges():
    attempts = made_up_attempts("m", [1] * 60, confidence=[n / 100 for n in range(60)])
    assert [(level["name"], level["accuracy"].n) for level in only_setup(attempts).confidence] == [
        *(("0 to 0.19", 20), ("0.2 to 0.39", 20), ("0.4 to 0.59", 20))
    ]
