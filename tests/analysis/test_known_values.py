"""Other people's published figures, reproduced through `geotell import` and `geotell score`."""

import json

import polars as pl
import pytest

from geotell.runs.store.reader import Run


@pytest.fixture
def imported(geotell, shared_data, tmp_path):
    def score(dataset, replies, *options):
        paths = (shared_data / dataset, shared_data / replies)
        done = geotell("import", *paths, "--model", "m", "--out", tmp_path, *options)
        assert done.status == 0, done.err
        (row,) = json.loads(geotell("score", tmp_path, "--json").out)["setups"]
        return row

    return score


def percentages(row):
    return [round(100 * share, 1) for share in row["within_km"].values()]


def test_im2gps3k_shares_as_published_at_eccv_2018(imported):
    row = imported("tables/im2gps3k_places365.csv", "tables/im2gps3k_isn_predictions.csv")
    assert row["n"] == 2997
    assert percentages(row) == [10.5, 28.0, 36.6, 49.7, 66.0]


def test_osv5m_distances_and_scores_row_by_row(imported, shared_data, tmp_path):
    table = "tables/osv5m_scored.csv"
    row = imported(table, table)
    theirs = pl.read_csv(shared_data / table, schema_overrides={"id": pl.String})
    with Run.open(tmp_path) as run:
        both = run.attempts().join(theirs, on="id")
    assert both.height == 50
    assert both["km"].to_list() == pytest.approx(both["distance"].to_list(), abs=1e-6)
    assert both["geoscore"].to_list() == pytest.approx(both["score"].to_list(), abs=1e-6)
    assert row["geoscore_mean"] == pytest.approx(theirs["score"].mean())


@pytest.mark.slow
def test_gemini_on_imageo_is_bimodal(imported):
    row = imported("replies/imageo/truth.csv", "replies/imageo/gemini-2.5-pro.jsonl")
    assert row["n"] == 269
    assert percentages(row)[:2] == [53.9, 67.3]
    assert (round(row["km_median"], 1), round(row["km_mean"])) == (0.7, 276)
    assert round(row["dip"]["dip"], 3) == 0.061
    assert row["dip"]["p"] < 0.001
    assert row["dip"]["bimodal"]
    assert (row["confidence"][-1]["name"], row["confidence"][-1]["accuracy"]["n"]) == ("5", 264)


@pytest.mark.slow
def test_o3_on_imageo_knows_when_it_is_right(imported):
    row = imported("replies/imageo/truth.csv", "replies/imageo/o3.jsonl")
    assert (row["n"], row["errors"], round(row["geoscore_mean"])) == (255, 14, 4550)
    near = {level["name"]: level["accuracy"]["within_km"]["25"] for level in row["confidence"]}
    assert (round(near["1"], 2), round(near["5"], 2)) == (0.11, 0.98)


def test_o1_on_jay2025_by_its_authors_parse(imported):
    guesses = ("--column", "lat=predicted_lat", "--column", "lon=predicted_long")
    row = imported("replies/jay2025/truth.csv", "replies/jay2025/o1.csv", *guesses)
    assert (row["n"], row["answered"]) == (801, 785)
    assert round(row["km_median"], 1) == 182.7
    assert percentages(row)[:2] == [9.2, 23.1]
    assert round(row["dip"]["dip"], 3) == 0.006


def test_o1_on_jay2025_is_not_bimodal_by_our_parse(imported):
    row = imported("replies/jay2025/truth.csv", "replies/jay2025/o1.csv")
    assert row["answered"] >= 785
    assert percentages(row)[:2] == pytest.approx([9.2, 23.1], abs=0.5)
    assert row["km_mean"] > 3 * row["km_median"]
    assert row["dip"]["p"] > 0.95
    assert not row["dip"]["bimodal"]
