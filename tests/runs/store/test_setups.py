import io
import json
from dataclasses import asdict

import pytest

from geotell.messages import Reply
from geotell.runs.store.records import Order, OrderLine, PhotoStamp, SentMedia, Setup
from geotell.runs.store.writer import writing
from tests.support.model_servers import ModelServer

MASKED = Setup("m +text", "m", defence="text")


@pytest.fixture
def listed(geotell, out):
    return lambda: json.loads(geotell("setups", "list", out, "--json").out)["setups"]


def test_setups_are_listed_with_what_they_hold(geotell, store, out, listed):
    store(samples=[0, 1])
    store(samples=[0], repeat=1, reply=None, error="Overloaded.")
    (row,) = listed()
    assert [row[name] for name in ("name", "attempts", "errors", "repeats")] == ["m", 3, 1, 2]
    assert "$0.50" in geotell("setups", "list", out).out.split()


def test_a_renamed_setup_is_still_compared_with_its_plain_one(geotell, store, out, listed):
    store()
    store(setup=MASKED)
    assert geotell("setups", "rename", out, "m +text", "Masked").status == 0
    assert [(row["name"], row["locator"]) for row in listed()] == [("m", "m"), ("Masked", "m")]
    (comparison,) = json.loads(geotell("score", out, "--json").out)["comparisons"]
    assert {"Masked", "m"} <= {value for value in comparison.values() if isinstance(value, str)}


@pytest.mark.slow
def test_a_renamed_setup_resumes_and_makes_way_for_a_changed_one(ask, geotell, out, write, listed):
    prompt = write("mine.txt", "Where is this?")
    with ModelServer() as server:
        ask(server, "--prompt", prompt, "--limit", 2)
        first = listed()[0]["name"]
        geotell("setups", "rename", out, first, "Draft")
        assert ask(server, "--prompt", prompt).status == 0 and server.count == 6
        write("mine.txt", "Where was this taken?")
        assert ask(server, "--prompt", prompt, "--limit", 1).status == 0
    assert [(row["name"], row["attempts"]) for row in listed()] == [("Draft", 6), (first, 1)]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [("x", "y", "It has: 'm', 'm +text'"), ("m", "m +text", "already"), ("m", "a\x1b", "control")],
)
def test_a_bad_rename_is_refused(geotell, store, out, old, new, cause):
    store(samples=[0])
    store(samples=[0], setup=MASKED)
    finished = geotell("setups", "rename", out, old, new)
    assert finished.status == 2 and cause in finished.err


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(
    ("stdin", "flags", "left"),
    [
        (io.StringIO("y\n"), [], 2),
        (Terminal("\n"), [], 2),
        (Terminal("y\n"), [], 1),
        (None, ["-y"], 1),
    ],
)
def test_paid_replies_go_only_by_consent(
    geotell, store, out, listed, monkeypatch, stdin, flags, left
):
    store(samples=[0])
    store(samples=[0], setup=MASKED, reply=Reply("A reply whose price is unknown."))
    monkeypatch.setattr("sys.stdin", stdin)
    finished = geotell("setups", "remove", out, "m +text", *flags)
    assert (len(listed()), finished.status) == (left, 0 if left == 1 else 2)
    with writing(out) as writer:
        assert writer.spent("attempts") == 0.5


def test_free_replies_go_without_a_question(geotell, store, out, listed):
    store(reply=Reply("1.5, 20", cost=0.0))
    assert geotell("setups", "remove", out, "m").status == 0 and listed() == []


def test_a_setup_with_an_open_batch_job_is_left_alone(geotell, store, out, tmp_path):
    with writing(store(samples=[0])) as writer:
        order = Order("m", [OrderLine("m", "0", SentMedia(PhotoStamp("", 0, 0), 1, 1), 0.1)])
        writer.set_artifact("batch", order.token, asdict(order))
    for command in (
        ("setups", "remove", out, "m", "-y"),
        ("setups", "rename", out, "m", "n"),
        ("merge", out, "--out", tmp_path / "all"),
    ):
        finished = geotell(*command)
        assert finished.status == 2 and "not collected" in finished.err
