"""`geotell run --batch` against each service's batch API."""

import json
import re
from collections import Counter
from dataclasses import replace

import pytest

from geotell.models.hosted.providers import PROVIDERS
from geotell.runs.executors import batch
from geotell.runs.store.reader import Run
from tests.support.hosted import KEY, MODELS, attempts_of, locating, start_geotell, write_dataset
from tests.support.model_batches import BatchServer
from tests.support.model_servers import Drop, Fail, Say

SIZE = 8
OPENAI, ANTHROPIC, GEMINI = BATCHED = MODELS[:3]
number_of, place = locating(SIZE)


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(batch, "FIRST_PAUSE_SECONDS", 0.001)
    with BatchServer(place, key=KEY) as running:
        yield running


@pytest.fixture
def command(server, tmp_path, monkeypatch):
    for provider in PROVIDERS.values():
        monkeypatch.setenv(provider.base_url_variable, server.base_url)
    manifest = write_dataset(tmp_path / "photos", SIZE)
    return ["run", manifest, "--out", tmp_path / "run", "--batch"]


def creates_job(request):
    return request.method == "POST" and re.search(r"batches|batchGenerate", request.path)


def spent(folder):
    with Run.open(folder) as run:
        return run.spent("attempts")


def assert_each_placed_once(server, folder, models=1):
    attempts = attempts_of(folder)
    assert len(attempts) == SIZE * models
    assert attempts["km"].max() < 0.001
    assert attempts["outcome"].unique().to_list() == ["answered"]
    assert Counter(map(number_of, server.asked)) == dict.fromkeys(range(SIZE), models)


@pytest.mark.parametrize("name", BATCHED)
def test_jobs_are_split_by_size_and_matched_by_id(
    name, server, command, geotell, tmp_path, monkeypatch
):
    monkeypatch.setattr(batch, "MOST_BYTES", 9000)
    assert geotell(*command, "-m", name).status == 0

    assert_each_placed_once(server, tmp_path / "run")
    assert 1 < len(server.jobs) < SIZE
    assert max(job.size for job in server.jobs) <= 9000 + len('{"requests":[]}')
    full_price = 0.0015 if name == GEMINI else 0.004
    assert attempts_of(tmp_path / "run")["cost"].to_list() == pytest.approx([full_price / 2] * SIZE)
    assert spent(tmp_path / "run") == pytest.approx(SIZE * full_price / 2)


@pytest.mark.parametrize("name", BATCHED)
def test_only_failed_and_missing_results_are_sent_again(name, server, command, geotell, tmp_path):
    odd = {0: Fail(500), 1: Drop(), 2: Say("", stop="refused"), 3: Say("", stop="truncated")}
    server.script = lambda request: odd.get(number_of(request)) or place(request)
    assert geotell(*command, "-m", name).status == 1
    outcomes = attempts_of(tmp_path / "run")["outcome"].to_list()
    assert outcomes == ["error", "error", "refused", "truncated"] + ["answered"] * 4

    server.script = place
    assert geotell(*command, "-m", name).status == 0
    assert sorted(map(number_of, server.jobs[1].requests.values())) == [0, 1]


@pytest.mark.parametrize("name", BATCHED)
def test_a_job_is_picked_up_after_a_stop(name, server, command, geotell, tmp_path):
    server.intercept = lambda request, handle: Fail(404) if request.method == "GET" else handle()
    stopped = geotell(*command, "-m", name)
    assert stopped.status == 1
    assert "does not know the batch job" in stopped.err
    estimate = json.loads(geotell(*command, "-m", name, "--dry-run", "--json").out)
    assert estimate["total"]["requests"] == 0

    server.intercept = lambda request, handle: handle()
    assert geotell(*command, "-m", name, "--limit", 2).status == 0
    assert_each_placed_once(server, tmp_path / "run")


@pytest.mark.parametrize("name", BATCHED)
@pytest.mark.parametrize("made", [True, False])
@pytest.mark.slow
def test_a_submission_whose_answer_is_lost(name, made, server, command, geotell, tmp_path):
    """Another run of the same size is on the account, and must not be taken for this one."""
    assert geotell(*command, "-m", name, "--out", tmp_path / "other").status == 0
    lost = []

    def lose_the_first(request, handle):
        if not creates_job(request) or lost:
            return handle()
        lost.append(made and handle())
        return Drop()

    server.intercept = lose_the_first
    assert geotell(*command, "-m", name).status == 0
    del server.jobs[0]
    assert_each_placed_once(server, tmp_path / "run")


@pytest.mark.slow
def test_a_kill_between_submitting_and_recording_pays_once(server, command, geotell, tmp_path):
    def kill_once_made(request, handle):
        response = handle()
        if creates_job(request):
            process.kill()
            process.wait()
        return response

    server.intercept = kill_once_made
    process = start_geotell(*command, "-m", OPENAI)
    process.communicate(timeout=120)
    assert len(server.jobs) == 1

    server.intercept = lambda request, handle: handle()
    assert geotell(*command, "-m", OPENAI).status == 0
    assert_each_placed_once(server, tmp_path / "run")


@pytest.mark.slow
def test_passing_faults_are_waited_out_and_bounded(server, command, geotell, tmp_path):
    calls = iter(range(1000))
    server.intercept = lambda request, handle: handle() if next(calls) % 5 > 1 else Fail(529)
    assert geotell(*command, "-m", ANTHROPIC).status == 0
    assert_each_placed_once(server, tmp_path / "run")

    server.requests.clear()
    server.intercept = lambda request, handle: Fail(429) if creates_job(request) else handle()
    stopped = geotell(*command, "-m", ANTHROPIC, "--retries", 2, "--out", tmp_path / "busy")
    assert stopped.status == 1
    assert len(list(filter(creates_job, server.requests))) == 3


def test_a_bad_key_stops_one_model_only(server, command, geotell, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "not-the-right-one")
    stopped = geotell(*command, "-m", OPENAI, "-m", ANTHROPIC)
    assert stopped.status == 1
    assert "OPENAI_API_KEY" in stopped.err
    assert_each_placed_once(server, tmp_path / "run")


def test_summaries_are_dropped_for_an_unverified_organisation(server, command, geotell):
    denial = Fail(400, "Verify first.", "unsupported_value", extra={"param": "reasoning.summary"})
    server.script = lambda request: denial if "summary" in request.body["reasoning"] else Say()
    assert geotell(*command, "-m", OPENAI).status == 0
    assert len(server.jobs) == 2


def test_the_cap_counts_jobs_that_are_still_running(server, command, geotell, tmp_path):
    """Every reply fills its token cap, at $0.081. The second command must count the first's job."""
    server.script = Say(output_tokens=16_000)
    models = ["-m", OPENAI, "-m", ANTHROPIC, "--max-cost", 0.5]
    server.intercept = lambda request, handle: Fail(401) if request.method == "GET" else handle()
    assert geotell(*command, *models).status == 1
    assert len(server.asked) == 5

    server.intercept = lambda request, handle: handle()
    stopped = geotell(*command, *models)
    assert stopped.status == 1
    assert "--max-cost" in stopped.err
    assert len(server.asked) == 6
    assert spent(tmp_path / "run") == pytest.approx(6 * 0.081)


def test_a_cap_below_the_ceilings_is_met_in_rounds(server, command, geotell, tmp_path):
    assert geotell(*command, "-m", OPENAI, "-m", ANTHROPIC, "--max-cost", 0.4).status == 0
    assert_each_placed_once(server, tmp_path / "run", models=2)
    assert max(len(job.requests) for job in server.jobs) == 4


def test_a_model_without_a_batch_api_is_refused(server, command, geotell):
    refused = geotell(*command, "-m", "ollama:m")
    assert refused.status == 2
    assert "no batch API" in refused.err
    assert not server.requests


@pytest.mark.parametrize("name", BATCHED)
@pytest.mark.slow
def test_a_lost_submission_is_waited_for_while_the_listing_lags(
    name, server, command, geotell, tmp_path
):
    listings = iter(range(100))

    def lagging(request, handle):
        response = handle()
        if creates_job(request):
            return Drop()
        is_listing = request.path.partition("?")[0].endswith("/batches")
        if is_listing and next(listings) < 4:
            return {"data": [], "operations": [], "has_more": False}
        return response

    server.intercept = lagging
    assert geotell(*command, "-m", name).status == 0
    assert_each_placed_once(server, tmp_path / "run")


def cutting_results(times, cut):
    """The first results files arrive short."""
    fetches = iter(range(100))

    def intercept(request, handle):
        response = handle()
        if re.search("output/content|/results|:download", request.path) and next(fetches) < times:
            return replace(response, body=cut(response.body))
        return response

    return intercept


def at_a_line(body):
    return b"".join(body.splitlines(keepends=True)[:3])


@pytest.mark.parametrize("name", BATCHED)
@pytest.mark.parametrize("cut", [at_a_line, lambda body: body[:-50], lambda body: b""])
@pytest.mark.slow
def test_results_that_arrive_short_are_fetched_again(name, cut, server, command, geotell, tmp_path):
    server.intercept = cutting_results(2, cut)
    assert geotell(*command, "-m", name).status == 0
    assert_each_placed_once(server, tmp_path / "run")


def test_results_that_stay_short_are_left_for_the_next_command(server, command, geotell, tmp_path):
    server.intercept = cutting_results(99, at_a_line)
    short = geotell(*command, "-m", OPENAI)
    assert short.status == 1 and "lack 5 of its requests" in short.err
    assert spent(tmp_path / "run") > SIZE * 0.002

    server.intercept = lambda request, handle: handle()
    assert geotell(*command, "-m", OPENAI).status == 0
    assert_each_placed_once(server, tmp_path / "run")
    assert spent(tmp_path / "run") == pytest.approx(SIZE * 0.002)


@pytest.mark.parametrize(("room", "status"), [(3, 0), (0, 1)])
def test_a_full_queue_calls_for_smaller_jobs(room, status, server, command, geotell, tmp_path):
    server.most_enqueued = room
    finished = geotell(*command, "-m", OPENAI)
    assert finished.status == status and "batch queue" in finished.err
    assert len(attempts_of(tmp_path / "run")) == len(server.asked) == (SIZE if room else 0)
    assert spent(tmp_path / "run") == pytest.approx(len(server.asked) * 0.002)
    assert server.uploads_kept == []


@pytest.mark.parametrize("name", [OPENAI, GEMINI])
@pytest.mark.slow
def test_the_upload_is_deleted_once_a_later_command_has_the_results(name, server, command, geotell):
    server.intercept = lambda request, handle: Fail(401) if request.method == "GET" else handle()
    assert geotell(*command, "-m", name).status == 1
    assert len(server.uploads_kept) == 1

    server.intercept = lambda request, handle: handle()
    assert geotell(*command, "-m", name).status == 0
    assert server.uploads_kept == []


def test_a_job_holds_repeats_and_keeps_their_transcripts(server, command, geotell, tmp_path):
    assert geotell(*command, "-m", ANTHROPIC, "--repeats", 2).status == 0
    assert_each_placed_once(server, tmp_path / "run", models=2)
    with Run.open(tmp_path / "run") as run:
        kept = run.transcripts(run.attempts()["attempt"]).values()
    roles = [[message["role"] for message in messages] for messages in kept]
    assert roles == [["system", "user", "assistant"]] * 2 * SIZE


@pytest.mark.parametrize("name", BATCHED)
def test_odd_results_are_read_and_kept(name, server, command, geotell, tmp_path):
    def latin_1(request, handle):
        response = handle()
        if isinstance(getattr(response, "body", None), bytes):
            return replace(response, body=response.body.replace(b"S@o", b"S\xe3o"))
        return response

    server.intercept = latin_1
    server.script = lambda request: Say(f"S@o {place(request).text}", input_tokens=999.6)
    assert geotell(*command, "-m", name).status == 0
    assert_each_placed_once(server, tmp_path / "run")
    with Run.open(tmp_path / "run") as run:
        (body,) = run.responses(name, "0")
    assert b"999.6" in body


@pytest.mark.parametrize(("name", "asked"), [(OPENAI, SIZE), ("google:gemini-2.5-pro", 1)])
def test_another_models_results_are_errors(name, asked, server, command, geotell, tmp_path):
    server.script = Say(served_model="another")
    finished = geotell(*command, "-m", name)
    assert finished.status == 1 and "answered with another" in " ".join(finished.err.split())
    assert attempts_of(tmp_path / "run")["outcome"].to_list() == ["error"] * asked
    assert len(server.asked) == asked


def test_a_retired_model_that_still_answers_gets_the_rest(server, command, geotell, tmp_path):
    assert geotell(*command, "-m", "google:gemini-2.5-pro").status == 0
    assert [len(job.requests) for job in server.jobs] == [1, SIZE - 1]
