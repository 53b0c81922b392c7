"""Transcripts, examples, hints, several pictures and repeats."""

import gc
import hashlib
import json

import httpx2
import pytest

import geotell as api
from geotell.media.picture import Picture
from geotell.runs.sample_media import make_again, pictures_seen
from tests.support.hosted import jpeg, scan, write_dataset
from tests.support.model_servers import PARIS, Fail, ModelServer, Say

PLACES = {"lisbon": (38.72, -9.14), "oslo": (59.91, 10.75), "lima": (-12.05, -77.04)}


@pytest.fixture
def towns(write):
    rows = ["id,file,lat,lon,city,country,season"]
    for number, (name, (lat, lon)) in enumerate(PLACES.items()):
        write(f"towns/{number}.jpg", jpeg(100 + number))
        rows.append(f"{name},{number}.jpg,{lat},{lon},{name.title()},Land {number},month {number}")
    return write("towns/manifest.csv", "\n".join(rows))


def transcripts(out):
    with api.Run.open(out) as run:
        return list(run.transcripts(run.attempts()["attempt"]).values())


def kept_pictures(out):
    with api.Run.open(out) as run:
        return run.db.execute("SELECT count(*) FROM pictures").fetchone()[0]


def test_a_finished_attempt_lets_go_of_its_pictures_without_the_garbage_collector(ask):
    def holding_pictures():
        return sum(type(each) in (Picture, httpx2.Request) for each in gc.get_objects())

    gc.disable()
    try:
        before = holding_pictures()
        with ModelServer(Say()) as server:
            assert ask(server).status == 0
        assert holding_pictures() <= before
    finally:
        gc.enable()


def test_a_transcript_holds_what_was_sent_and_no_picture_that_can_be_made_again(ask, out):
    zoom = ("zoom", {"left": 0, "top": 0, "right": 500, "bottom": 500})
    script = [Say("Closer.", tool_calls=[zoom, ("ocr", {})]), Say(reasoning="A red bus.")]
    with ModelServer(script) as server:
        assert ask(server, "--tools", "zoom", "--defence", "noise", "--limit", 1).status == 0
    (messages,) = transcripts(out)
    assert [(m["role"], [part["type"] for part in m["parts"]]) for m in messages] == [
        ("system", ["text"]),
        ("user", ["picture", "text"]),
        ("assistant", ["text", "tool_call", "tool_call"]),
        ("tool", ["tool_result", "tool_result"]),
        ("assistant", ["reasoning", "text"]),
    ]
    assert messages[-1]["parts"][1]["text"] == PARIS
    parts, sent = (
        [messages[1]["parts"][0], *messages[3]["parts"][0]["pictures"]],
        server.requests[1],
    )
    assert [p["sha256"] for p in parts] == [hashlib.sha256(i).hexdigest() for i in sent.images]
    assert kept_pictures(out) == 0
    with api.Run.open(out) as run:
        (attempt,) = run.attempts().to_dicts()
        again = make_again(run, run.setups()[0], attempt["id"], parts)
    assert [picture.data for picture in again] == sent.images
    assert attempt["tool_calls"] == 1


def test_a_changed_photo_is_not_passed_off_as_the_one_that_was_seen(ask, manifest, out):
    with ModelServer() as server:
        ask(server, "--defence", "crop")
    (manifest.parent / "1.jpg").write_bytes(jpeg(99))
    with api.Run.open(out) as run:
        assert [image.size for image in pictures_seen(run, run.setups()[0], "0")] == [(16, 12)]
        with pytest.raises(api.PhotoError, match="changed"):
            pictures_seen(run, run.setups()[0], "1")


def test_examples_come_first_and_never_from_near_the_sample(ask, towns, out, exported):
    flags = ["--shots", 0, "--shots", 2, "--shots-from", towns, "--concurrency", 1]
    with ModelServer() as server:
        assert ask(server, *flags, dataset=towns).status == 0
    with_shots = [request for request in server.requests if len(request.images) > 1]
    for number, (request, (lat, _)) in enumerate(zip(with_shots, PLACES.values(), strict=True)):
        roles = [message["role"] for message in request.body["messages"]]
        assert roles == ["system", "user", "assistant", "user", "assistant", "user"]
        assert scan(request.images[2]) == scan(jpeg(100 + number))
        assert [lat for lat, _ in PLACES.values() if str(lat) not in request.text] == [lat]
    assert {row["setup"] for row in exported()} == {
        "openai-compatible:m",
        "openai-compatible:m (2 shots)",
    }
    assert kept_pictures(out) == 3


def test_too_few_distant_examples_stop_the_run_before_it_starts(ask, manifest, out):
    with ModelServer() as server:
        finished = ask(server, "--shots", 1, "--shots-from", manifest)
    assert (finished.status, server.count, out.exists()) == (2, 0, False)
    assert "more than 25 km" in finished.err


def test_other_examples_are_not_mixed_in(ask, towns):
    with ModelServer() as server:
        ask(server, "--shots", 1, "--shots-from", towns, "--limit", 1)
        towns.write_text(towns.read_text().rpartition("\n")[0])
        assert "changed: examples" in ask(server, "--shots", 1, "--shots-from", towns).err


def test_a_column_is_a_hint(ask, towns, write):
    prompt = write("hinted.txt", 'Taken in {{ Season }}. Reply as {"latitude": 1} or {city}.')
    with ModelServer() as server:
        assert ask(server, "--prompt", prompt, dataset=towns).status == 0
        towns.write_text(towns.read_text().replace("month 1", "winter"))
        assert "the 'season' of 'oslo' is" in ask(server, "--prompt", prompt, dataset=towns).err
    assert sorted(
        request.body["messages"][0]["content"][1]["text"] for request in server.requests
    ) == [
        f'Taken in month {number}. Reply as {{"latitude": 1}} or {{city}}.' for number in range(3)
    ]


@pytest.mark.parametrize(
    ("field", "cell", "cause"),
    [
        *((name, "-", "truth") for name in ("lat", "Longitude", "city", "country", "file", "id")),
        ("note", "seen at {lat:.1f} / {lon:.1f}", "truth"),
        ("note", "{lon:.3f}", "truth"),
        ("note", "A street in {name}", "truth"),
        ("notes", "-", "Its others are: note"),
    ],
)
def test_a_hint_that_holds_the_truth_is_refused(ask, write, field, cell, cause):
    rows = [
        f"{name}.jpg,{lat},{lon},{cell.format(name=name, lat=lat, lon=lon)}"
        for name, (lat, lon) in PLACES.items()
    ]
    dataset = write("some.csv", "\n".join(["file,lat,lon,note", *rows]))
    with ModelServer() as server:
        finished = ask(
            server, "--prompt", write("p.txt", f"Hint: {{{{{field}}}}}"), dataset=dataset
        )
    assert (finished.status, server.count) == (2, 0) and cause in finished.err


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("views.csv", "id,file,lat,lon\na,0.jpg | 1.jpg|2.jpg,1,2"),
        ("views.csv", 'id,file,lat,lon\na,"0.jpg, 1.jpg; 2.jpg",1,2'),
        ("views.jsonl", '{"id": "a", "file": ["0.jpg", "1.jpg", "2.jpg"], "lat": 1, "lon": 2}'),
    ],
)
def test_several_pictures_go_in_one_request(ask, manifest, exported, name, text):
    (dataset := manifest.with_name(name)).write_text(text)
    second = ("zoom", {"left": 0, "top": 0, "right": 1000, "bottom": 500, "picture": 2})
    with ModelServer([Say("", tool_calls=[second]), Say()]) as server:
        assert ask(server, "--tools", "zoom", dataset=dataset).status == 0
        (manifest.parent / "2.jpg").write_bytes(jpeg(99))
        assert "photos changed" in ask(server, "--tools", "zoom", dataset=dataset).err
    assert list(map(scan, server.requests[0].images)) == [scan(jpeg(n)) for n in range(3)]
    (row,) = exported()
    assert (row["frames"], row["transcript"][3]["parts"][0]["pictures"][0]["source"]["file"]) == (
        3,
        1,
    )


def test_an_object_is_given_one_picture_or_the_messages(manifest, towns, out):
    class Looks:
        def locate(self, image, prompt):
            return image.width, 1

    class Reads:
        def respond(self, messages):
            return sum(len(list(message.pictures())) for message in messages), 1

    manifest.write_text("id,file,lat,lon\na,0.jpg|1.jpg,1,2")
    api.run(api.Plan(manifest, [Looks(), Reads()], out, shots=1, shots_from=towns))
    with api.Run.open(out) as run:
        assert run.attempts().select("setup", "lat").rows() == [
            ("Looks", 32),
            ("Reads (1 shot)", 3),
        ]


def test_more_repeats_ask_only_for_what_is_missing(ask, exported):
    with ModelServer([Say(), Fail(400), Say()]) as server:
        assert (ask(server, "--repeats", 2).status, server.count) == (1, 12)
        left = json.loads(ask(server, "--repeats", 3, "--dry-run", "--json").out)["total"]
        assert left["requests"] == 7
        assert (ask(server, "--repeats", 3).status, server.count) == (0, 19)
        assert (ask(server).status, server.count) == (0, 19)
    assert sorted(row["repeat"] for row in exported()) == [0] * 6 + [1] * 6 + [2] * 6


def test_repeats_see_one_picture_and_draw_anew(ask, exported):
    flags = ["-m", "baseline:random-city", "--defence", "noise", "--repeats", 2, "--limit", 1]
    with ModelServer() as server:
        ask(server, *flags)
    assert server.requests[0].images == server.requests[1].images
    assert len({row["lat"] for row in exported() if row["model"].startswith("baseline")}) == 2


def test_sampling_options_reach_the_models_that_write(ask):
    flags = ["-m", "baseline:constant", "--max-tokens", 77, "--limit", 1]
    with ModelServer() as server:
        assert ask(server, *flags, "--temperature", 0.7).status == 0
        assert "temperature" in ask(server, *flags, "--temperature", 0).err
    assert [(r.body["temperature"], r.body["max_tokens"]) for r in server.requests] == [(0.7, 77)]


def test_a_new_snapshot_is_warned_of_once(ask, tmp_path):
    dataset = write_dataset(tmp_path / "few", 3)
    with ModelServer(Say(served_model="m-2026-01-01")) as server:
        assert "warning" not in ask(server, "--limit", 1, dataset=dataset).err
        server.script = Say(served_model="m-2026-06-01")
        warnings = ask(server, dataset=dataset).err
    assert warnings.count("has changed") == 1
