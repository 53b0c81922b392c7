"""Ctrl-C and SIGTERM, sent to a run in a process of its own while requests are in flight."""

import signal
import threading

import pytest

from geotell import Run
from tests.support.hosted import start_geotell
from tests.support.model_servers import ModelServer, Say

pytestmark = pytest.mark.slow

IN_FLIGHT = 4
# A job that a shell put in the background inherits an ignored SIGINT.
HEEDING = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"


@pytest.mark.parametrize(
    ("first", "second"),
    [(signal.SIGINT, None), (signal.SIGTERM, None), (signal.SIGTERM, signal.SIGINT)],
)
def test_the_first_waits_and_the_second_leaves(manifest, out, write, first, second):
    arrived, released = threading.Semaphore(0), threading.Event()

    def hang(request):
        arrived.release()
        released.wait(120)
        return Say()

    model = 'name = "openai-compatible:m"\nprice = {input = 1, output = 1}'
    plan = write("run.toml", f"[[models]]\n{model}\nconcurrency = {IN_FLIGHT}")
    with ModelServer(hang) as server:
        options = ("--config", plan, "--base-url", server.base_url, "--out", out)
        process = start_geotell("run", manifest, *options, prelude=HEEDING)
        try:
            assert all(arrived.acquire(timeout=120) for _ in range(IN_FLIGHT))
            process.send_signal(first)
            assert any("in flight" in line for line in process.stderr)
            process.send_signal(second) if second else released.set()
            said = process.stderr.read()
            process.communicate(timeout=60)
        finally:
            process.kill()
            released.set()
    assert (process.returncode, server.count) == (1, IN_FLIGHT) and "Traceback" not in said
    with Run.open(out) as run:
        attempts, spent = run.attempts(), run.spent("attempts")
    if second:
        assert attempts.is_empty() and "may be billed" in said and spent > IN_FLIGHT * 4096 / 1e6
    else:
        assert attempts["outcome"].to_list() == ["answered"] * IN_FLIGHT
        assert spent == pytest.approx(attempts["cost"].sum())
