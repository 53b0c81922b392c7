import json

import pytest


@pytest.fixture
def bring(geotell, tmp_path, out):
    truth = tmp_path / "truth.csv"
    truth.write_text("id,lat,lon\n007,10,20\nb/c.jpg,30,40\n=1+1,-5,-6\n")

    def call(text, *more, name="replies.csv"):
        (tmp_path / name).write_text(text)
        return geotell("import", truth, tmp_path / name, "--model", "m", "--out", out, *more)

    return call


@pytest.mark.slow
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
    [
        ("id,lat,lon\n007,1,2\n007,3,4\n", "row 2"),
        ("id,lat,lon\nq,1,2\n", "No id"),
        ("", "empty"),
        ("id,reply\n", "no rows"),
        ("id,km\n007,1234500\n", "metres"),
        ('id,km\n007,"1,234"\n', "thousands or decimals"),
    ],
)
def test_a_bad_file_makes_no_run(bring, out, text, cause):
    finished = bring(text)
    assert (finished.status, out.exists()) == (2, False) and cause in finished.err


def test_a_guess_that_goes_unused_is_counted_but_the_truth_is_not(bring):
    finished = bring("id,reply,lat,lon\n007,Somewhere warm.,11,21\nb/c.jpg,No idea.,30,40\n")
    assert (
        "In 1 of the rows" in finished.err and "--column lat=lat --column lon=lon" in finished.err
    )


def test_an_error_in_place_of_a_reply_is_an_error_until_it_is_made_good(bring, exported):
    text = (
        "id,reply,error\n007,Error: 429 Too Many Requests,\nb/c.jpg,,timed out\n=1+1,No idea.,0\n"
    )
    for _ in range(2):
        assert "error in place of a reply: 2" in bring(text).err
    assert [(row["outcome"], row["error"]) for row in exported()] == [
        ("error", "Error: 429 Too Many Requests"),
        ("error", "timed out"),
        ("no_answer", None),
    ]
    assert bring(text + '007,"Error: about 5 km. Latitude: 10, Longitude: 20",\n').status == 0
    assert bring(text).status == 0 and exported()[0]["km"] == 0


@pytest.mark.parametrize(
    "text",
    [
        "id,km\n007,1234.5\nb/c.jpg,\n",
        "ID;Distance (km)\n007;1.234,5\nb/c.jpg;n/a\n",
        'id,distance\n007,"1,234.5 km"\nb/c.jpg,-\n',
        "id\tdistance_m\n007\t1 234 500\nb/c.jpg\t\n",
        "id,lat,lon,km\n007,,,1234.5\nb/c.jpg,0,0,3\n",
    ],
)
def test_a_distance_alone_is_an_answer(bring, exported, text):
    assert [bring(text).status for _ in range(2)] == [0, 0]
    first, second = exported()
    assert (first["outcome"], first["lat"], second["outcome"]) == ("answered", None, "no_answer")
    assert (first["km"], round(first["geoscore"])) == (pytest.approx(1234.5), 2187)


@pytest.mark.slow
def test_a_run_of_distances_has_a_report_and_every_export(bring, geotell, out, tmp_path):
    bring("id,km\n007,0\nb/c.jpg,300\n=1+1,9000\n")
    assert geotell("report", out, "--out", tmp_path / "a.html").status == 0
    assert geotell("export", out, "--out", tmp_path / "a.geojson").status == 0
    assert geotell("reparse", out).err.startswith("0 attempts changed")


def test_tokens_costs_and_repeats_are_kept(bring, exported):
    rows = [
        {"id": "007", "lat": 1, "lon": 2, "usage": {"prompt_tokens": 900}, "cost": "$0.02"},
        {"id": "007", "lat": 3, "lon": 4, "usage": {"completion_tokens": "1,200"}, "repeat": 1},
        {"id": "007", "lat": 5, "lon": 6, "usage": {"prompt_tokens": 2**64}, "repeat": 2},
        {"id": "007", "lat": 7, "lon": 8, "cost": "1e999", "repeat": 3},
    ]
    finished = bring("\n".join(map(json.dumps, rows)), name="replies.jsonl")
    assert finished.status == 0 and "Such cells (2) are left unknown" in finished.err
    assert [
        (r["repeat"], r["input_tokens"], r["output_tokens"], r["cost"]) for r in exported()
    ] == [
        (0, 900, None, 0.02),
        (1, None, 1200, None),
        (2, None, None, None),
        (3, None, None, None),
    ]


@pytest.mark.parametrize("flags", [(), ("--dataset-column", "lat=Z"), ("--dataset-column", "lat")])
def test_advice_about_the_dataset_names_its_own_flag(geotell, write, out, flags):
    files = write("t.csv", "id,north,east\na,1,2\n"), write("r.csv", "id,lat,lon\na,1,2\n")
    finished = geotell("import", *files, "-m", "m", "--out", out, *flags)
    assert finished.status == 2 and " --column" not in finished.err
    assert "--dataset-column" in finished.err or "no column 'Z'" in finished.err


@pytest.mark.parametrize(
    "name", [[], ["-m", " "], ["-m", "a\x07"], ["-m", "\udcff"], ["-m", "x" * 999]]
)
def test_a_model_needs_a_name_that_can_be_shown(geotell, write, out, name):
    table = write("t.csv", "id,lat,lon\na,1,2\n")
    finished = geotell("import", table, table, *name, "--out", out)
    assert (finished.status, out.exists()) == (2, False) and "--model" in finished.err
