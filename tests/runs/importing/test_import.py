import json
import zipfile

import pandas as pd
import polars as pl
import pytest

from geotell import import_replies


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
    assert len(setups) == len(files)
    assert {sum(setup["outcomes"].values()) for setup in setups} == joined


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


@pytest.mark.parametrize("null", [None, "", " ", "null", "NaN"])
def test_a_null_reply_is_an_error_that_a_later_reply_makes_good(bring, exported, null):
    def jsonl(reply):
        rows = [{"id": "007", "reply": reply}, {"id": "=1+1", "reply": "No idea."}]
        return bring("\n".join(map(json.dumps, rows)), name="r.jsonl")

    for _ in range(2):
        assert jsonl(null).status == 0
        assert [row["outcome"] for row in exported()] == ["error", "no_answer"]
    assert jsonl("Latitude: 10, Longitude: 20").status == jsonl(null).status == 0
    assert exported()[0]["km"] == 0


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("id,lat,lon,Country,City,radius_km,confidence\n007,1,2,Peru,Lima,50,85%", True),
        (
            "id,true_lat,true_lon,lat,lon,country,city,radius,confidence\n"
            "007,9,9,1,2,Peru,Lima,50,85",
            True,
        ),
        (
            "id;pred_lat;pred_lon;pred_country;pred_city;country;Radius (m);probability\n"
            "007;1;2;Peru;Lima;Chad;50000;85",
            True,
        ),
        ("id,lat,lon,pred_lat,pred_lon,country,city\n007,10,20,1,2,Chad,Sarh", False),
    ],
)
def test_a_guess_keeps_what_stands_beside_it_but_not_the_truth(bring, exported, text, kept):
    assert bring(text).status == 0
    (row,) = exported()
    stated = [row[name] for name in ("guessed_country", "guessed_city", "radius_km", "confidence")]
    assert row["lat"] == 1 and stated == (["Peru", "Lima", 50, 85] if kept else [None] * 4)


@pytest.mark.parametrize("kind", [pl.DataFrame, pd.DataFrame])
def test_a_data_frame_is_imported(write, out, exported, kind):
    truth = write("t.csv", "id,lat,lon\n1,10,20\n2,30,40\n")
    frame = kind({"id": [1, 2], "lat": [10.0, float("nan")], "lon": [20.0, float("nan")]})
    assert import_replies(truth, frame, model="m", out=out).added == 2
    assert [(row["outcome"], row["km"]) for row in exported()] == [
        ("answered", 0),
        ("no_answer", None),
    ]


_ANSWER = '{"latitude": 10, "longitude": 20}'
_SEEN = ("setup", "outcome", "km", "input_tokens", "output_tokens", "reasoning", "error")


def seen(rows):
    return [tuple(row[name] for name in _SEEN) for row in rows]


def test_batch_output_is_read_as_it_is(geotell, shared_data, out, exported):
    files = shared_data / "cases/truth.csv", shared_data / "cases/batch-output.jsonl"
    assert [geotell("import", *files, "--out", out).status for _ in range(2)] == [0, 0]
    answered = ("m", "answered", 0, 10, 5, "", None)
    assert seen(exported()) == [
        answered,
        answered,
        ("m", "error", *[None] * 3, "", "HTTP 429: Slow down."),
    ]


def test_batch_output_of_the_responses_api_and_its_error_file(bring, exported):
    def line(id_, *output, **body):
        body |= {"output": output, "usage": {"input_tokens": 9, "output_tokens": 4}}
        return {"custom_id": id_, "response": {"status_code": 200, "body": body}, "error": None}

    thought = {"type": "reasoning", "summary": [{"text": "Not 1.5000, 2.5000."}]}
    failed = {"custom_id": "=1+1", "response": None, "error": {"code": "x", "message": "Expired."}}
    lines = [
        line("007", thought, {"type": "message", "content": [{"text": _ANSWER}]}),
        line("b/c.jpg", incomplete_details={"reason": "max_output_tokens"}),
    ]
    for part in (lines, [failed]):
        assert bring("\n".join(map(json.dumps, part)), name="r.jsonl").status == 0
    assert seen(exported()) == [
        ("m", "answered", 0, 9, 4, "Not 1.5000, 2.5000.", None),
        ("m", "truncated", None, 9, 4, "", None),
        ("m", "error", None, None, None, "", "Expired."),
    ]
    finished = bring(json.dumps(line("007", {"type": "message"})), name="r.jsonl")
    assert finished.status == 2 and "record 1" in finished.err


@pytest.mark.parametrize("ending", ["eval", "json"])
def test_an_inspect_log_is_read_as_it_is(geotell, write, out, exported, tmp_path, ending):
    def sample(id_, epoch, content=None, stop="stop", **more):
        choices = (
            [] if content is None else [{"message": {"content": content}, "stop_reason": stop}]
        )
        usage = {"input_tokens": 7, "input_tokens_cache_read": 3, "output_tokens": 5}
        used = {"openai/m": usage, "a/grader": usage} if choices else {}
        output = {"model": "m", "choices": choices}
        return {"id": id_, "epoch": epoch, "output": output, "model_usage": used, **more}

    samples = [
        sample(1, 1, error={"message": "RateLimitError()"}),
        sample(
            1, 2, [{"reasoning": "Sand."}, {"text": "attachment://k"}], attachments={"k": _ANSWER}
        ),
        sample(2, 1, "", "content_filter"),
        sample(2, 2, "The soil is", "max_tokens"),
    ]
    log = write(f"log.{ending}", json.dumps({"eval": {}, "samples": samples}))
    truth = write("t.csv", "id,lat,lon\n1,10,20\n2,30,40\n")
    if ending == "eval":
        assert "not a whole Inspect log" in geotell("import", truth, log, "--out", out).err
        with zipfile.ZipFile(log, "w") as archive:
            for each in samples:
                archive.writestr("samples/{id}_epoch_{epoch}.json".format(**each), json.dumps(each))
    assert geotell("import", truth, log, "--out", out).status == 0
    assert seen(exported()) == [
        ("openai/m", "error", None, None, None, "", "RateLimitError()"),
        ("openai/m", "answered", 0, 10, 5, "Sand.", None),
        ("openai/m", "refused", None, 10, 5, "", None),
        ("openai/m", "truncated", None, 10, 5, "", None),
    ]


def test_a_bad_cell_is_counted_once(bring):
    said = bring("id,lat,lon,cost,repeat\n007,1,2,free,first\n").err
    assert "Such cells (1) are left unknown" in said and "Such cells (1) count as repeat 0" in said
