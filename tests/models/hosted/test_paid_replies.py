"""A reply that was paid for is read if it is whole, kept in any case, and never misnamed."""

import asyncio
import copy
import json

import pytest

from geotell.models.locator import Fault
from geotell.runs.store.reader import Run
from tests.support.hosted import KEY, MODELS, QUESTION, ask_once, attempts_of, hosted, write_dataset
from tests.support.model_servers import PARIS, Raw, Say
from tests.support.model_wires import events, reply_body

ONE_OF_EACH_WIRE = [*MODELS[:4], "openrouter:vendor/model", "openai-compatible:m"]
ODD_VALUES = [None, "odd", 1.5, -1, [7], {"odd": 7}]
STREAM = {"content-type": "text/event-stream"}


def bookkeeping(value, path=()):
    """The path of each field that holds no part of the answer."""
    fields = enumerate(value) if isinstance(value, list) else value.items()
    for key, inner in fields:
        if "latitude" not in str(inner) and key != "error" and (key != "type" or not path):
            yield (*path, key)
        if isinstance(inner, dict | list):
            yield from bookkeeping(inner, (*path, key))


def changed(body, path, value):
    holder = body = copy.deepcopy(body)
    for key in path[:-1]:
        holder = holder[key]
    holder[path[-1]] = value
    return body


@pytest.mark.parametrize("name", ONE_OF_EACH_WIRE)
@pytest.mark.filterwarnings("ignore:odd is not a valid")
@pytest.mark.slow
def test_no_odd_field_of_bookkeeping_loses_a_reply(name, server):
    locator = hosted(name, server)

    async def ask_each():
        await locator.ask(QUESTION)
        body = reply_body(server.requests[0], Say())
        paths = [*bookkeeping(body), ("service_tier",), ("system_fingerprint",)]
        for path in paths:
            for value in ODD_VALUES:
                if value == "odd" and path[0].startswith("model"):
                    continue
                server.script = Raw(changed(body, path, value))
                try:
                    text = (await locator.ask(QUESTION)).text
                except Fault as fault:
                    text = fault
                assert text == PARIS, (path, value)
        await locator.close()
        return len(paths)

    assert asyncio.run(ask_each()) >= 10


@pytest.mark.parametrize("name", ONE_OF_EACH_WIRE)
def test_odd_bytes_lose_no_reply_and_are_kept(name, server):
    sent = []

    def script(request):
        body = json.dumps(reply_body(request, Say(f"S@o Paulo^{PARIS}", input_tokens=999.6)))
        sent.append(b"\xef\xbb\xbf" + body.encode().replace(b"@", b"\xe3").replace(b"^", b"\n"))
        return Raw(sent[0], headers={"content-type": "text/plain"})

    server.script = script
    reply = ask_once(hosted(name, server))
    assert (reply.text, reply.input_tokens) == (f"S\ufffdo Paulo\n{PARIS}", 1000)
    assert reply.body == sent[0]


def test_a_stream_is_joined_even_if_none_was_asked_for(server):
    deltas = [
        {"role": "model", "content": "Zinc.</th"},
        {"content": "ink>Look", "tool_calls": [{"index": 0, "id": "a", "function": {"name": "z"}}]},
        {"tool_calls": [{"index": 0, "function": {"arguments": '{"x"'}}]},
        {"tool_calls": [{"index": 1, "id": "b", "function": {"name": "y", "arguments": "{}"}}]},
        {"tool_calls": [{"index": 0, "function": {"arguments": ": 1}"}}]},
    ]
    body = events(*({"choices": [{"delta": delta}]} for delta in deltas)) + b"data: [DONE]\n\n"
    server.script = Raw(body, headers=STREAM)
    reply = ask_once(hosted("openai-compatible:m", server))
    assert (reply.reasoning, reply.text, reply.body) == ("Zinc.", "Look", body)
    assert [(c.name, c.arguments) for c in reply.tool_calls] == [("z", {"x": 1}), ("y", {})]


def test_every_body_is_kept_with_no_key(server, geotell, tmp_path):
    page = f"<html>Bearer {KEY}</html>".encode()
    escaped = json.dumps({"choices": [{"message": {"content": KEY}}]}).replace("-", "\\u002d")
    server.script = [Say(cut=True), Raw(page), Raw(escaped.encode())]
    manifest, out = write_dataset(tmp_path / "photos", 1), tmp_path / "run"
    command = ("run", manifest, "-m", "openai-compatible:m", "--base-url", server.base_url)
    assert geotell(*command, "--out", out, "--retries", 0).status == 1
    assert geotell(*command, "--out", out).status == 1
    assert geotell(*command, "--out", out).status == 0
    with Run.open(out) as run:
        cut, unreadable, whole = run.responses("openai-compatible:m", "0")
    assert cut.startswith(b'{"id": "chat-1"') and unreadable == b"<html>Bearer [key]</html>"
    assert json.loads(whole) == {"choices": [{"message": {"content": "[key]"}}]}


def test_another_models_reply_is_kept_unscored_and_stops_the_model(server, geotell, tmp_path):
    server.script = Say(served_model="gemini-3.1-pro-preview")
    manifest, out = write_dataset(tmp_path / "photos", 5), tmp_path / "run"
    model = ("-m", "google:gemini-2.5-flash", "--base-url", server.base_url)
    finished = geotell("run", manifest, *model, "--concurrency", 1, "--out", out)

    assert (finished.status, server.count) == (1, 1)
    assert "ask for google:gemini-3.1-pro-preview" in " ".join(finished.err.split())
    (attempt,) = attempts_of(out).to_dicts()
    assert (attempt["outcome"], attempt["served_model"]) == ("error", "gemini-3.1-pro-preview")
    assert attempt["cost"] == pytest.approx((1000 * 2 + 200 * 12) / 1e6)
    with Run.open(out) as run:
        assert b"48.8566" in run.responses("google:gemini-2.5-flash", "0")[0]
