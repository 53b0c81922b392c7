"""A run in a process of its own is killed, interrupted or left without disk, and then resumed."""

import json
import random
import signal
import threading
from collections import Counter
from dataclasses import replace

import pytest

from geotell.models import rate_limiter
from geotell.models.hosted.providers import PROVIDERS
from geotell.runs.store.reader import Run
from tests.support.hosted import attempts_of, locating, start_geotell, write_dataset
from tests.support.model_servers import Drop, Fail, Say

pytestmark = pytest.mark.slow

AT_A_TIME = 8
PATIENCE = 120
SHORT_WAITS = "from geotell.models import rate_limiter; rate_limiter.FIRST_WAIT_SECONDS = 0.001"
ROUTED, STREAMED, BEDROCK = "openrouter:a/b", "dashscope:qvq-max", "bedrock:us.amazon.nova-pro-v1:0"

# Each with the outcome that settles the sample, or None if it must be asked again.
MISHAPS = [
    (Fail(429, headers={"retry-after": "0.002"}), None),
    (Fail(500), None),
    (Fail(529), None),
    (Fail(408), None),
    (Drop(), None),
    (Say(cut=True), None),
    (Fail(200, code=502), None),
    (Fail(400, code="data_inspection_failed"), "refused"),
    (Say("", stop="refused"), "refused"),
    (Say("", "Still thinking", stop="truncated"), "truncated"),
    (Say("A street."), "no_answer"),
]


@pytest.fixture
def command(server, tmp_path, monkeypatch):
    for provider in PROVIDERS.values():
        monkeypatch.setenv(provider.base_url_variable, server.base_url)

    def arguments(size, *models):
        manifest = write_dataset(tmp_path / "photos", size)
        named = [word for model in models for word in ("-m", model)]
        pace = ["--concurrency", AT_A_TIME, "--retries", 20]
        return ["run", manifest, *named, *pace, "--out", tmp_path / "run"]

    return arguments


def settled(folder):
    """The outcome of each model id and sample number that is not to be asked again."""
    rows = attempts_of(folder).select("model", "id", "outcome").rows()
    return {(m.partition(":")[2], int(id_)): end for m, id_, end in rows if end != "error"}


class Service:
    """Fails a fifth of the requests. The seed is the model, the photo and the try."""

    def __init__(self, size):
        self._number_of, self._place = locating(size)
        self.tries = Counter()
        self.outcomes = {}
        self.mishaps = 0
        self.before_reply = lambda model: None
        self._lock = threading.Lock()

    def __call__(self, request):
        key = request.model, self._number_of(request)
        with self._lock:
            self.tries[key] += 1
            if instead := self.before_reply(request.model):
                return instead
            dice = random.Random(f"{key} {self.tries[key]}")
            action, outcome = self._place(request), "answered"
            if dice.random() < 0.2:
                action, outcome = dice.choice(MISHAPS)
                self.mishaps += 1
            if outcome:
                self.outcomes[key] = outcome
            return action


def test_soak(server, command, geotell, tmp_path, monkeypatch):
    size, folder = 1000, tmp_path / "run"
    arguments = command(size, ROUTED, STREAMED)
    server.script = service = Service(size)
    stored, tries_when_stored = {}, {}

    def check_the_run():
        now = settled(folder)
        assert stored.items() <= now.items() <= service.outcomes.items()
        assert {key: service.tries[key] for key in stored} == tries_when_stored
        stored.update(now)
        tries_when_stored.update({key: service.tries[key] for key in now})

    def run_until_killed(last_request):
        process = start_geotell(*arguments, prelude=SHORT_WAITS)
        service.before_reply = lambda _: process.kill() if server.count >= last_request else None
        process.communicate(timeout=PATIENCE)
        assert process.returncode == -signal.SIGKILL

    for last_request in (300, 900, 1500):
        run_until_killed(last_request)
        check_the_run()
        lost = service.outcomes.keys() - stored.keys()
        assert len(lost) <= 2 * AT_A_TIME
        service.outcomes = dict(stored)

    monkeypatch.setattr(rate_limiter, "FIRST_WAIT_SECONDS", 0.001)
    service.before_reply = lambda model: Fail(402) if model in ROUTED else None
    assert "out of credit" in geotell(*arguments).err
    service.before_reply = lambda model: None
    # An error inside a 200 is asked again only by the next command.
    for _ in range(5):
        check_the_run()
        status = geotell(*arguments).status
    check_the_run()

    attempts = attempts_of(folder)
    assert (status, len(attempts), len(stored)) == (0, 2 * size, 2 * size)
    assert stored == service.outcomes
    assert attempts["km"].max() < 0.001
    assert 0.17 < service.mishaps / server.count < 0.23


def test_a_second_ctrl_c_leaves_at_once_and_keeps_what_came(server, command, geotell, tmp_path):
    """Each model answers 12 photos and then hangs. Bedrock's requests hang on threads."""
    size, answered, folder = 30, 12, tmp_path / "run"
    arguments = command(size, "openai:gpt-6.2-sol", BEDROCK)
    number_of, place = locating(size)
    hanging, released = threading.Semaphore(0), threading.Event()

    def hang(request):
        if number_of(request) >= answered:
            hanging.release()
            released.wait(PATIENCE)
        return place(request)

    server.script = hang
    # A job that a shell put in the background inherits an ignored SIGINT.
    heeding = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    process = start_geotell(*arguments, "--max-cost", 10, prelude=heeding)
    try:
        for _ in range(2 * AT_A_TIME):
            assert hanging.acquire(timeout=PATIENCE)
        second, scores = geotell(*arguments), geotell("score", folder, "--json")
        process.send_signal(signal.SIGINT)
        assert any("Interrupt again" in line for line in process.stderr)
        process.send_signal(signal.SIGINT)
        _, said = process.communicate(timeout=60)
    finally:
        process.kill()
        released.set()

    assert second.status == 2 and "Another geotell process" in second.err
    assert [setup["n"] for setup in json.loads(scores.out)["setups"]] == [answered, answered]
    assert process.returncode == 1
    assert "same command" in said and "Traceback" not in said
    with Run.open(folder) as run:
        # The abandoned requests may be billed in full, so a later cap has to count them.
        assert run.spent("attempts") > AT_A_TIME * 0.16

    assert geotell(*arguments).status == 0
    assert len(settled(folder)) == 2 * size
    assert server.count == 2 * (size + AT_A_TIME)


def test_a_full_disk_stops_the_spending(server, command, geotell, tmp_path):
    """A limit on the size of files stands in for the disk."""
    size, folder = 60, tmp_path / "run"
    arguments = command(size, ROUTED)
    _, place = locating(size)
    server.script = lambda request: replace(place(request), reasoning="Cobbles. " * 3000)
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (900_000, 900_000))"
    assert geotell(*arguments, "--limit", 1).status == 0
    process = start_geotell(*arguments, prelude=limit)
    _, said = process.communicate(timeout=PATIENCE)

    kept, asked = len(settled(folder)), server.count
    assert process.returncode == 1
    assert "full disk" in said and "Traceback" not in said
    assert 1 < kept < asked <= kept + AT_A_TIME < size

    assert geotell(*arguments).status == 0
    assert len(settled(folder)) == size
    assert server.count <= size + AT_A_TIME
