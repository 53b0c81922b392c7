import csv
import io
import json
import re
import shutil

import pytest
from PIL import Image

from geotell.runs.store.writer import writing
from tests.support.hosted import jpeg, write_dataset
from tests.support.model_servers import Fail, ModelServer, Say


def test_a_run_prints_its_table_and_a_second_asks_nothing(ask, geotell, out):
    with ModelServer() as server:
        first, second = ask(server), ask(server)
    assert (first.status, second.status, server.count) == (0, 0, 6)
    assert first.out == second.out == geotell("score", out).out
    (setup,) = json.loads(geotell("score", out, "--json").out)["setups"]
    assert (setup["name"], setup["n"], setup["outcomes"]["answered"]) == (
        "openai-compatible:m",
        6,
        6,
    )


def test_nothing_sent_holds_the_position_or_the_name(ask, shared_data):
    folder = shared_data / "photos" / "im2gps"
    with ModelServer() as server:
        assert ask(server, dataset=folder / "manifest.csv").status == 0
    rows = list(csv.DictReader((folder / "manifest.csv").read_text().splitlines()))
    assert all(b"latitude" in (folder / row["file"]).read_bytes() for row in rows)
    for request in server.requests:
        (image,) = request.images
        assert b"latitude" not in image
        assert not Image.open(io.BytesIO(image)).info.get("comment")
        assert not any(row["file"].encode() in request.raw + image for row in rows)

    def pixels(source):
        return hash(Image.open(source).tobytes())

    sent = {pixels(io.BytesIO(request.images[0])) for request in server.requests}
    assert sent == {pixels(folder / row["file"]) for row in rows}


def test_a_bad_photo_is_an_error_until_it_is_mended(ask, manifest, exported):
    (manifest.parent / "1.jpg").unlink()
    (manifest.parent / "2.jpg").write_bytes(jpeg(2)[:700])
    with ModelServer() as server:
        first = ask(server)
        assert (first.status, server.count) == (1, 4)
        assert re.search(r"^  1: .*1\.jpg", first.err, re.MULTILINE)
        assert [row["id"] for row in exported() if row["outcome"] == "error"] == ["1", "2"]
        write_dataset(manifest.parent, 6)
        assert (ask(server).status, server.count) == (0, 6)
    assert [row["outcome"] for row in exported()] == ["answered"] * 6


def test_only_errors_are_tried_again(ask, exported):
    script = [Say("I can't help with that."), Say("Lovely."), Say("{", stop="truncated"), Fail(400)]
    with ModelServer([*script, Say()]) as server:
        assert ask(server, "--concurrency", 1).status == 1
        assert (ask(server).status, server.count) == (0, 7)
    outcomes = [row["outcome"] for row in exported()]
    assert outcomes == ["refused", "no_answer", "truncated", *["answered"] * 3]


def test_a_larger_limit_keeps_the_pilot(ask, exported):
    with ModelServer() as server:
        ask(server, "--limit", 2, "--seed", 3)
        pilot = {row["id"] for row in exported()}
        ask(server, "--limit", 4, "--seed", 3)
    assert (len(pilot), server.count, len(exported())) == (2, 4, 4)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("file,lat,lon\n0.jpg,1,2\n1.jpg,north,2\n", "row 3"),
        ("id,file,lat,lon\na,0.jpg,1,2\na,1.jpg,1,2\n", "row 3"),
        ("file,lat\n0.jpg,1\n", "lon"),
    ],
)
def test_a_bad_manifest_stops_before_any_request(ask, manifest, out, rows, cause):
    manifest.write_text(rows)
    with ModelServer() as server:
        finished = ask(server)
    assert (finished.status, server.count, out.exists()) == (2, 0, False)
    assert "manifest.csv" in finished.err and cause in finished.err


@pytest.mark.parametrize("rows", ["x,0.jpg,1,20", "0,0.jpg,50,20", "0,0.jpg,1,20"])
def test_another_dataset_is_refused(ask, manifest, rows):
    other = manifest.with_name("other.csv")
    other.write_text(f"id,file,lat,lon\n{rows}\n")
    with ModelServer() as server:
        ask(server)
        finished = ask(server, dataset=other)
    assert (finished.status, server.count) == (2, 6)
    assert "another dataset" in finished.err


def test_a_dataset_may_move_and_grow(ask, manifest, tmp_path):
    with ModelServer() as server:
        ask(server)
        moved = shutil.move(manifest.parent, tmp_path / "moved")
        assert ask(server, dataset=write_dataset(moved, 7)).status == 0
    assert server.count == 7


def test_removing_the_row_of_a_lost_photo_finishes_the_run(ask, manifest, exported):
    (manifest.parent / "5.jpg").unlink()
    with ModelServer() as server:
        assert ask(server).status == 1
        assert ask(server, dataset=write_dataset(manifest.parent, 5)).status == 0
    assert len(exported()) == 5


def test_a_changed_prompt_is_not_mixed_in(ask, tmp_path):
    prompt = tmp_path / "mine.txt"
    with ModelServer() as server:
        prompt.write_text("Where is this? Give latitude and longitude.")
        ask(server, "--prompt", prompt, "--limit", 2)
        prompt.write_text("Guess the latitude and longitude.")
        finished = ask(server, "--prompt", prompt)
    assert (finished.status, server.count) == (2, 2)
    assert "changed: prompt" in finished.err


def test_a_changed_photo_is_not_mixed_in(ask, manifest, exported):
    with ModelServer() as server:
        ask(server)
        (manifest.parent / "3.jpg").write_bytes(jpeg(99))
        refused = ask(server)
        assert (refused.status, server.count) == (2, 6)
        assert "'3'" in refused.err
        assert (ask(server, "--redo-changed").status, server.count) == (0, 7)
    assert len(exported()) == 6


def test_a_second_writer_is_refused_while_score_reads(ask, geotell, out):
    with ModelServer() as server:
        ask(server, "--limit", 2)
        with writing(out):
            second = ask(server)
            assert json.loads(geotell("score", out, "--json").out)["setups"][0]["n"] == 2
    assert (second.status, server.count) == (2, 2)
    assert "Another geotell process" in second.err


def test_half_a_surrogate_pair_in_a_reply_is_stored(ask, exported):
    with ModelServer(Say('\ud83d {"lat": 1, "lon": 2, "city": "\\ud83d"}')) as server:
        assert ask(server).status == 0
    assert {row["lat"] for row in exported()} == {1}


def test_flags_multiply_into_setups(ask, exported):
    flags = ["--prompt", "stepwise", "--prompt", "direct", "--defence", "none", "--defence", "crop"]
    with ModelServer() as server:
        assert ask(server, "-m", "baseline:constant", *flags, "--limit", 1).status == 0
    assert {row["setup"]: row["sent_width"] for row in exported()} == {
        "openai-compatible:m": 32,
        "openai-compatible:m +crop": 16,
        "openai-compatible:m [direct]": 32,
        "openai-compatible:m +crop [direct]": 16,
        "baseline:constant": 32,
        "baseline:constant +crop": 16,
    }


def test_names_are_placed_on_request_without_asking_again(ask, geotell, out, exported):
    with ModelServer(Say('{"city": "Lisbon", "country": "Portugal"}')) as server:
        ask(server, "--limit", 1)
        assert exported()[0]["outcome"] == "no_answer"
        ask(server, "--limit", 2, "--place-names")
    assert server.count == 2
    assert [(round(r["lat"]), r["placed_by_name"]) for r in exported()] == [(39, True)] * 2
    assert geotell("reparse", out, "--no-place-names").status == 0
    assert {row["outcome"] for row in exported()} == {"no_answer"}


@pytest.mark.parametrize(
    "flags",
    [
        ("--limit", 0),
        ("--concurrency", 0),
        ("--rpm", 0),
        ("--max-cost", "nan"),
        ("--max-cost", 1),
        ("--defence", "cue:landmark"),
        ("--defence", "fog"),
        ("--tools", "imagery"),
        ("--tools", "maps"),
        ("--prompt", "no-such-prompt"),
        ("-m", "baseline:"),
        ("-m", "nonsense"),
    ],
)
def test_a_bad_option_stops_before_any_request(ask, out, flags):
    with ModelServer() as server:
        finished = ask(server, *flags)
    assert (finished.status, server.count, out.exists()) == (2, 0, False)
    assert finished.err.startswith("error: ")


def test_the_summary_gives_each_cause_of_error_once(geotell, write, out):
    dataset = write("gone.csv", "id,file,lat,lon\na,gone.jpg,1,2\nb,gone.jpg,3,4\nc,lost.jpg,5,6")
    summary = geotell("run", dataset, "-m", "baseline:constant", "--out", out).err
    assert "Attempts that ended in an error: 3\n  a, b: " in summary and "\n  c: " in summary
    assert summary.count("gone.jpg is missing") == 1
