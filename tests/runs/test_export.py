import csv
import json
import resource
import sqlite3

import polars as pl
import pytest

from tests.released.scenario import unpack


@pytest.fixture
def replied(geotell, write, out):
    truth = write("truth.csv", "id,lat,lon,pitch\n007,10,20,-2.5\nb/c.jpg,30,40\n=1+1,-5,-6\n")
    rows = [
        {"id": "007", "reply": '=HYPERLINK("x") Red brick houses. {"lat": -1.5, "lon": 2}'},
        {"id": "=1+1", "reply": "I can't help with that."},
    ]
    replies = write("replies.jsonl", "\n".join(map(json.dumps, rows)))
    assert geotell("import", truth, replies, "-m", "m", "--out", out).status == 0


def test_csv_starts_no_formula_and_keeps_numbers(replied, geotell, out, tmp_path):
    geotell("export", out, "--out", tmp_path / "a.csv")
    with (tmp_path / "a.csv").open(newline="") as file:
        first, second = csv.DictReader(file)
    assert first["reply"].startswith("'=") and second["id"] == "'=1+1"
    assert (first["id"], first["lat"], second["outcome"]) == ("007", "-1.5", "refused")
    assert first["pitch"] == "-2.5"


def test_parquet_and_geojson_hold_the_same_attempts(replied, geotell, out, tmp_path):
    geotell("cues", out)
    for ending in ("parquet", "geojson"):
        assert geotell("export", out, "--out", tmp_path / f"a.{ending}").status == 0
    table = pl.read_parquet(tmp_path / "a.parquet")
    assert table["id"].to_list() == ["007", "=1+1"] and "building_style" in table["cues"][0]
    features = json.loads((tmp_path / "a.geojson").read_text())["features"]
    assert [f["geometry"]["coordinates"] for f in features] == [[[20, 10], [2, -1.5]], [-6, -5]]


def test_an_export_imports_again(replied, geotell, exported, tmp_path):
    before, again = exported(), tmp_path / "again"
    geotell("import", tmp_path / "truth.csv", tmp_path / "rows.jsonl", "-m", "m", "--out", again)
    assert exported(again) == before


def test_export_refuses_an_unknown_ending_and_the_dataset(replied, geotell, out, tmp_path):
    assert geotell("export", out, "--out", tmp_path / "a.doc").status == 2
    assert geotell("export", out, "--out", tmp_path / "truth.csv").status == 2


def test_what_is_not_a_run_is_named_so(geotell, out):
    assert "not a run" in geotell("score", out).err
    out.mkdir()
    (out / "run.sqlite").write_text("not a database, though long enough to be taken for one" * 9)
    finished = geotell("score", out)
    assert finished.status == 2 and "damaged" in finished.err


def test_a_run_from_a_newer_release_is_refused(replied, geotell, out):
    sqlite3.connect(out / "run.sqlite").execute("PRAGMA user_version = 999").connection.close()
    assert "newer geotell" in geotell("score", out).err


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["jsonl", "csv"])
def test_the_round_trip_keeps_every_setup_and_its_scores(geotell, exported, out, tmp_path, ending):
    root, file = unpack(tmp_path / "then"), tmp_path / f"a.{ending}"
    geotell("export", root / "mixed", "--out", file)
    assert geotell("import", root / "photos", file, "--out", out).status == 0
    then, now = (json.loads(geotell("score", run, "--json").out) for run in (root / "mixed", out))
    assert now == then and now["comparisons"]

    def rows(run):
        cueless = ({k: v for k, v in row.items() if "cue" not in k} for row in exported(run))
        return sorted(cueless, key=lambda row: (row["setup"], row["id"]))

    assert rows(out) == rows(root / "mixed")


def test_setups_can_be_picked_on_the_way_out_and_in(geotell, exported, out, tmp_path):
    root, file = unpack(tmp_path / "then"), tmp_path / "a.parquet"
    masked = "baseline:random-city +text"
    picked = ("--setup", masked, "--setup", "a person")
    assert "7 attempts" in geotell("export", root / "mixed", "--out", file, *picked).out
    assert "1 more" in geotell("import", root / "photos", file, "-m", masked, "--out", out).err
    assert {(row["setup"], row["defence"]) for row in exported()} == {(masked, "text")}


@pytest.mark.parametrize("ending", ["parquet", "csv", "jsonl", "geojson"])
def test_a_full_disk_leaves_the_earlier_file(replied, geotell, out, write, ending):
    earlier = write(f"exports/a.{ending}", "earlier")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        finished = geotell("export", out, "--out", earlier)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert finished.status == 1 and f"too large: '{earlier}'" in finished.err
    assert [path.read_text() for path in earlier.parent.iterdir()] == ["earlier"]


def test_an_export_carries_the_truth_and_the_datasets_columns(geotell, write, out, exported):
    truth = write("t.csv", "id,lat,lon,light,cost,Response,^.*$,=x\na,-12.05,-77.04,day,3,no,r,1\n")
    reply = '{"lat": 40, "lon": -3, "continent": "Europe", "confidence": "4/5"}'
    replies = write("r.jsonl", json.dumps({"id": "a", "reply": reply}))
    geotell("import", truth, replies, "-m", "m", "--out", out)
    (row,) = exported()
    expected = {"true_country": "Peru", "true_continent": "South America", "light": "day"}
    expected |= {"guessed_continent": "Europe", "confidence": 4, "cost": None, "dataset_cost": "3"}
    assert expected.items() <= row.items() and "continent" not in row
    table, again = truth.with_name("a.csv"), truth.with_name("again")
    geotell("export", out, "--out", table)
    assert table.read_text().splitlines()[0].endswith(",'=x")
    assert geotell("import", truth, table, "--out", again).status == 0
    assert exported(again) == [row]
