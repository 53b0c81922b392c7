import csv
import json
import sqlite3

import polars as pl
import pytest


@pytest.fixture
def bring(geotell, tmp_path, out):
    truth = tmp_path / "truth.csv"
    truth.write_text("id,lat,lon\n007,10,20\nb/c.jpg,30,40\n=1+1,-5,-6\n")

    def call(text, *more, name="replies.csv"):
        (tmp_path / name).write_text(text)
        return geotell("import", truth, tmp_path / name, "--model", "m", "--out", out, *more)

    return call


@pytest.mark.parametrize(
    ("study", "joined"), [("imageo", {269}), ("jay2025", {801, 1602}), ("priv-loc", {237})]
)
def test_real_replies_import_as_they_are(geotell, shared_data, out, study, joined):
    folder = shared_data / "replies" / study
    files = sorted(set(folder.iterdir()) - {folder / "truth.csv"})
    for file in files:
        finished = geotell("import", folder / "truth.csv", file, "--model", file.stem, "--out", out)
        assert finished.status == 0
    setups = json.loads(geotell("score", out, "--json").out)["setups"]
    assert len(setups) == len(files) and {setup["n"] for setup in setups} == joined


def test_ids_join_without_their_ending_and_strays_are_reported(bring, exported):
    finished = bring("file,lat,lon\n007.JPG,10,20\nb\\c,0,0\nz/c.jpg,1,1\n7,1,1\n")
    assert finished.status == 0
    assert "2 rows match no sample" in finished.err and "'z/c.jpg', '7'" in finished.err
    assert [(r["id"], r["outcome"], r["km"], r["geoscore"]) for r in exported()] == [
        ("007", "answered", 0, 5000),
        ("b/c.jpg", "no_answer", None, 0),
    ]


def test_a_position_beside_an_empty_reply_is_not_a_guess(bring, exported):
    bring('id,reply,lat,lon\n007,,10,20\nb/c.jpg,"Latitude: 1.5, Longitude: 2.5",30,40\n')
    assert [row["lat"] for row in exported()] == [None, 1.5]


def test_columns_can_be_named(bring, exported):
    text = "photo key,a,b\n007,11,21\n"
    assert bring(text).status == 2
    named = ["--column", "id=photo key", "--column", "lat=a", "--column", "lon=b"]
    assert bring(text, *named).status == 0
    assert exported()[0]["lon"] == 21


def test_importing_again_adds_rows_but_never_changes_them(bring, exported):
    bring("id,lat,lon\n007,1,2\n")
    assert bring("id,lat,lon\n007,1,2\nb/c.jpg,3,4\n").status == 0
    changed = bring("id,lat,lon\n=1+1,5,5\n007,9,9\n")
    assert changed.status == 2 and "row 3" in changed.err
    assert [row["lat"] for row in exported()] == [1, 3]


@pytest.mark.parametrize(
    ("text", "cause"),
    [("id,lat,lon\n007,1,2\n007,3,4\n", "row 2"), ("id,lat,lon\nq,1,2\n", "No id"), ("", "empty")],
)
def test_a_bad_file_makes_no_run(bring, out, text, cause):
    finished = bring(text)
    assert (finished.status, out.exists()) == (2, False) and cause in finished.err


@pytest.fixture
def replied(bring):
    rows = [
        {"id": "007", "reply": '=HYPERLINK("x") Red brick houses. {"lat": -1.5, "lon": 2}'},
        {"id": "=1+1", "reply": "I can't help with that."},
    ]
    assert bring("\n".join(map(json.dumps, rows)), name="replies.jsonl").status == 0


def test_csv_starts_no_formula_and_keeps_numbers(replied, geotell, out, tmp_path):
    geotell("export", out, "--out", tmp_path / "a.csv")
    with (tmp_path / "a.csv").open(newline="") as file:
        first, second = csv.DictReader(file)
    assert first["reply"].startswith("'=") and second["id"] == "'=1+1"
    assert (first["id"], first["lat"], second["outcome"]) == ("007", "-1.5", "refused")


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
