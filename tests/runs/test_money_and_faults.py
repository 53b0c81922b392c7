import asyncio
import json
import time

import pytest

from geotell.messages import Reply
from geotell.models.locator import Profile, RetryableFault
from geotell.models.rate_limiter import Pace, RateLimiter
from tests.support.hosted import QUESTION, write_dataset
from tests.support.model_servers import Drop, Fail, ModelServer, Say


@pytest.fixture
def run_file(tmp_path):
    """Models at $10 a million tokens, so that a usual reply costs $0.012."""

    def write(size, **servers):
        write_dataset(tmp_path / "photos", size)
        lines = ['dataset = "photos/manifest.csv"', 'out = "run"']
        for name, server in servers.items():
            lines += [
                "[[models]]",
                f'name = "openai-compatible:{name}"',
                f'base-url = "{server.base_url}"',
                "price = { input = 10, output = 10 }",
                "options = { max_tokens = 1000 }",
            ]
        (tmp_path / "run.toml").write_text("\n".join(lines))
        return tmp_path / "run.toml"

    return write


def test_the_cap_holds_across_models_and_resumes(geotell, run_file, exported):
    with ModelServer(Say(delay=0.01)) as server:
        plan = run_file(20, a=server, b=server)
        first = geotell("run", plan, "--max-cost", 0.2, "--concurrency", 20)
        asked = server.count
        assert first.status == 1 and "--max-cost" in first.err
        assert 0.1 < asked * 0.012 <= 0.2
        assert sum(row["cost"] for row in exported()) == pytest.approx(asked * 0.012)
        assert (geotell("run", plan, "--max-cost", 0.2).status, server.count) == (1, asked)
        assert (geotell("run", plan, "--max-cost", 1).status, server.count) == (0, 40)


def test_a_dry_run_counts_only_what_is_missing(geotell, run_file, out):
    with ModelServer() as server:
        plan = run_file(5, a=server)
        before = json.loads(geotell("run", plan, "--dry-run", "--json").out)["total"]
        assert (before["requests"], server.count, out.exists()) == (5, 0, False)
        geotell("run", plan, "--limit", 2)
        after = json.loads(geotell("run", plan, "--dry-run", "--json").out)["total"]
    assert after["requests"] == 3
    assert 0 < after["cost"] == pytest.approx(before["cost"] * 3 / 5)


def test_a_dry_run_learns_from_a_pilot(geotell, run_file):
    with ModelServer() as server:
        plan = run_file(15, a=server)
        geotell("run", plan, "--limit", 5)
    rest = json.loads(geotell("run", plan, "--dry-run", "--json").out)["total"]
    assert (rest["requests"], rest["cost"]) == (10, pytest.approx(10 * 0.012))


def test_an_unknown_price_is_not_zero(ask):
    with ModelServer() as server:
        printed = ask(server, "--dry-run").out
    assert "unknown" in printed and "$0" not in printed


def test_a_bad_key_stops_one_model_and_the_other_goes_on(geotell, run_file, exported):
    with ModelServer(Fail(401)) as bad, ModelServer() as good:
        plan = run_file(30, a=bad, b=good)
        finished = geotell("run", plan, "--concurrency", 2)
        assert (finished.status, good.count) == (1, 30) and bad.count <= 2
        assert "openai-compatible:a stopped" in finished.err and "same command" in finished.err
        bad.script = Say()
        assert (geotell("run", plan).status, good.count) == (0, 30)
    assert len(exported()) == 60


def test_a_slow_model_does_not_hold_up_another(geotell, run_file):
    def after_the_other(request):
        deadline = time.monotonic() + 30
        while fast.count < 10 and time.monotonic() < deadline:
            time.sleep(0.01)
        return Say() if fast.count == 10 else Fail(401)

    with ModelServer(after_the_other) as slow, ModelServer() as fast:
        assert geotell("run", run_file(10, a=slow, b=fast), "--concurrency", 1).status == 0


def test_passing_faults_are_retried_and_shown(ask, exported):
    with ModelServer([Fail(429), Fail(503), Drop(), Say(cut=True), Say()]) as server:
        finished = ask(server)
    assert (finished.status, server.count, len(exported())) == (0, 10, 6)
    assert "retries: 4" in finished.err


def test_retries_are_bounded_and_a_dead_service_is_left(ask, tmp_path):
    many = write_dataset(tmp_path / "many", 50)
    with ModelServer(Fail(500)) as server:
        finished = ask(server, "--retries", 2, "--concurrency", 1, dataset=many)
    assert (finished.status, server.count) == (1, 15)
    assert "in a row failed" in finished.err


def arrivals(script):
    times = []

    def respond(request):
        times.append(time.monotonic())
        return script.pop(0) if script else Say()

    return respond, times


def test_retry_after_is_obeyed(ask):
    respond, times = arrivals([Fail(429, headers={"retry-after": "1"})])
    with ModelServer(respond) as server:
        ask(server, "--concurrency", 1)
    assert times[1] - times[0] >= 1


def test_a_wait_of_hours_stops_the_model(ask):
    with ModelServer(Fail(429, headers={"retry-after": "7200"})) as server:
        finished = ask(server, "--concurrency", 1)
    assert (finished.status, server.count) == (1, 1)
    assert "120 minutes" in finished.err


def test_rpm_spaces_the_requests(ask):
    respond, times = arrivals([])
    with ModelServer(respond) as server:
        started = time.monotonic()
        ask(server, "--rpm", 600)
    assert times[-1] - started >= 0.5


def test_a_rate_limit_lowers_the_concurrency(ask):
    with ModelServer([Fail(429), Say()]) as server:
        finished = ask(server, "--limit", 1, "--concurrency", 16)
    assert "8 at a time" in finished.err


class Narrow:
    """Turns away all but `room` requests at a time. It counts turns of the loop, not seconds."""

    profile = Profile("narrow")

    def __init__(self, room):
        self.room, self.busy, self.most, self.refused = room, 0, 0, 0

    def cost_ceiling(self, question):
        return None

    async def close(self):
        pass

    async def ask(self, question):
        await asyncio.sleep(0)
        if self.busy >= self.room:
            self.refused += 1
            raise RetryableFault("HTTP 429", retry_after=0)
        self.busy += 1
        self.most = max(self.most, self.busy)
        for _ in range(20):
            await asyncio.sleep(0)
        self.busy -= 1
        return Reply("Here.")


def test_the_concurrency_finds_what_a_service_takes_and_recovers():
    service = Narrow(room=2)

    async def ask():
        limiter = RateLimiter(service, Pace(concurrency=64))
        await limiter.each(range(64), lambda *_: limiter.ask(QUESTION))
        assert service.refused < 2 * 64
        service.room = 64
        await limiter.each(range(400), lambda *_: limiter.ask(QUESTION))

    asyncio.run(ask())
    assert service.most == 64


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("dataset = ", "line 1"),
        ('dataset = "x"\nlimt = 3', "limt"),
        pytest.param("limit = " + "9" * 5000, "not valid TOML", id="huge number"),
        ('dataset = "x"\n[[models]]\nname = "local"\napi_key = "secret-value"', "#1 api_key"),
        ("limit = 3", "no dataset"),
    ],
)
def test_a_bad_run_file_names_the_cause(geotell, tmp_path, text, cause):
    (tmp_path / "run.toml").write_text(text + "\n")
    finished = geotell("run", tmp_path / "run.toml", "--dry-run")
    assert finished.status == 2
    assert cause in finished.err and "secret-value" not in finished.err
