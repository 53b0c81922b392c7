"""What each service is sent, and what is made of its replies."""

import json
from dataclasses import replace

import pytest

from geotell.messages import Prompt, Question, Stop, ToolResult, ToolSpec, Turn
from geotell.models.hosted.catalogue import load_catalogue
from geotell.models.locator import FinalFault, HostedLocator
from geotell.support.errors import InputError
from tests.support.hosted import KEY, MODELS, PRICE, QUESTION, ask_once, hosted, jpeg, picture
from tests.support.model_servers import PARIS, Fail, ModelServer, Raw, Say

NOVA_2 = "bedrock:us.amazon.nova-2-lite-v1:0"
ZOOM = ToolSpec("zoom", "Look closer.", {"type": "object", "properties": {"x": {"type": "number"}}})


def at(body, path):
    for key in path.split("."):
        body = body.get(key, {})
    return None if body == {} else body


@pytest.mark.parametrize("name", MODELS)
def test_a_photo_goes_out_and_the_whole_reply_comes_back(name, server):
    snapshot = f"{name.partition(':')[2].removesuffix('-260915')}-260915"
    server.script = Say(reasoning="The signs are in French.", served_model=snapshot)
    locator = hosted(name, server)
    reply = ask_once(locator)

    assert isinstance(locator, HostedLocator)
    (request,) = server.requests
    assert request.model == name.partition(":")[2]
    assert request.images == [jpeg(0)]
    assert "Where is this?" in request.text
    assert "You place photos." in request.text
    assert (reply.text, reply.reasoning) == (PARIS, "The signs are in French.")
    assert reply.stop is Stop.COMPLETE
    assert reply.served_model == (None if name.startswith("bedrock") else snapshot)
    assert (reply.input_tokens, reply.output_tokens) == (1000, 200)
    assert reply.cost == pytest.approx(0.004)
    assert reply.cost < locator.cost_estimate(QUESTION) < locator.cost_ceiling(QUESTION)


@pytest.mark.parametrize("group", ["paper", "current"])
def test_every_model_of_a_group_is_accepted_and_shows_its_thinking(group, server):
    server.script = Say(reasoning="Cobbles.")
    for name in load_catalogue().group(group):
        reply = ask_once(hosted(name, server))
        assert (name, reply.text, reply.reasoning) == (name, PARIS, "Cobbles.")


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        (
            "openai:o1",
            {},
            {"store": False, "reasoning.summary": "auto", "max_output_tokens": 16000},
        ),
        ("openai:gpt-4o", {"temperature": 0}, {"temperature": 0, "reasoning": None}),
        (
            "openai:gpt-9",
            {"thinking": "high"},
            {"reasoning": {"effort": "high", "summary": "auto"}},
        ),
        (
            "anthropic:claude-3-7-sonnet-20250219",
            {},
            {"thinking": {"type": "enabled", "budget_tokens": 8000}, "max_tokens": 16000},
        ),
        (
            "anthropic:claude-3-7-sonnet-20250219",
            {"thinking": False},
            {"thinking.budget_tokens": None},
        ),
        (
            "anthropic:claude-sonnet-5",
            {"thinking": "high", "max_tokens": 32000},
            {
                "thinking.type": "adaptive",
                "thinking.display": "summarized",
                "output_config.effort": "high",
                "max_tokens": 32000,
            },
        ),
        (
            "google:gemini-2.5-pro",
            {"thinking_budget": 2000, "seed": 3},
            {"generationConfig.maxOutputTokens": 16000, "generationConfig.seed": 3, "tools": None},
        ),
        ("bedrock:us.amazon.nova-pro-v1:0", {}, {"inferenceConfig.maxTokens": 4096}),
        (
            "dashscope:qwen3-vl-plus",
            {"thinking_budget": 500, "extra_body": {"vl_high_resolution_images": True}},
            {
                "enable_thinking": True,
                "thinking_budget": 500,
                "vl_high_resolution_images": True,
                "max_completion_tokens": 8192,
            },
        ),
        ("ark:ep-1", {"thinking": False}, {"thinking.type": "disabled"}),
        ("openrouter:a/b", {"thinking": "low", "thinking_budget": 9}, {"reasoning.max_tokens": 9}),
        ("openrouter:a/b", {"thinking": "low"}, {"reasoning.effort": "low"}),
        ("ollama:m", {"thinking": False}, {"reasoning_effort": "none", "max_tokens": 4096}),
        (
            "openai-compatible:m",
            {"thinking": True, "max_tokens": 50},
            {"chat_template_kwargs.enable_thinking": True, "max_tokens": 50},
        ),
    ],
)
def test_options_are_spelt_as_each_service_wants(name, options, expected, server):
    assert ask_once(hosted(name, server, options=options)).text == PARIS
    (request,) = server.requests
    assert {path: at(request.body, path) for path in expected} == expected


@pytest.mark.parametrize("name", ["openai:gpt-4o", "ark:m"])
def test_image_detail_is_sent(name, server):
    ask_once(hosted(name, server, options={"detail": "low"}))
    assert '"detail": "low"' in json.dumps(server.requests[0].body)


@pytest.mark.parametrize("name", [*MODELS, "openai:gpt-99-unlisted", NOVA_2])
def test_a_tool_loop_carries_calls_thinking_and_pictures(name, server):
    server.script = [Say("", "Too small to read.", tool_calls=(("zoom", {"x": 0.5}),)), Say()]
    locator = hosted(name, server)
    question = replace(QUESTION, tools=(ZOOM,))
    first = ask_once(locator, question)
    (call,) = first.tool_calls
    turn = Turn(first, (ToolResult(call, "Here is the crop.", (picture(1),)),))
    later = replace(question, turns=(turn,))

    assert (call.name, call.arguments) == ("zoom", {"x": 0.5})
    assert ask_once(locator, later).text == PARIS
    offer, follow_up = server.requests
    assert b"Look closer." in offer.raw
    assert follow_up.images == [jpeg(0), jpeg(1)]
    assert b"Here is the crop." in follow_up.raw
    if follow_up.wire in ("responses", "anthropic", "gemini") or name.startswith("ark"):
        assert b"sealed" in follow_up.raw or b"c2Vh" in follow_up.raw
    if name == NOVA_2:
        thought = {"reasoningContent": {"reasoningText": {"text": "Too small to read."}}}
        assert follow_up.body["messages"][1]["content"][0] == thought
    assert locator.cost_ceiling(later) > locator.cost_ceiling(question)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("stop", [Stop.REFUSED, Stop.TRUNCATED])
@pytest.mark.parametrize("text", ["", "I cannot"])
def test_a_blocked_or_exhausted_reply_is_billed_and_no_fault(name, stop, text, server):
    server.script = Say(text, "Hmm.", stop=stop.value)
    reply = ask_once(hosted(name, server))
    assert reply.stop is stop
    assert text in reply.text
    assert reply.cost == pytest.approx(0.004)


def test_a_question_may_have_no_picture(server):
    ask_once(hosted("openai-compatible:m", server), Question(Prompt("judge", "Label this.")))
    assert server.requests[0].body["messages"] == [{"role": "user", "content": "Label this."}]


def test_a_bare_reply_is_read_and_what_it_leaves_out_is_unknown(server):
    server.script = Raw({"choices": [{"message": {"content": f"<think>Zinc.</think>{PARIS}"}}]})
    reply = ask_once(hosted("openai-compatible:m", server))
    assert (reply.text, reply.reasoning) == (PARIS, "Zinc.")
    assert reply.input_tokens is reply.cost is reply.served_model is None


@pytest.mark.parametrize("name", ["openrouter:a/b", "openai-compatible:m"])
@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ({"content": f"Zinc.</think>{PARIS}"}, (PARIS, "Zinc.", Stop.COMPLETE)),
        ({"content": f"<think>Perhaps {PARIS}"}, ("", f"Perhaps {PARIS}", Stop.TRUNCATED)),
        ({"reasoning": f"Zinc.\n```json\n{PARIS}\n```"}, (PARIS, "Zinc.", Stop.COMPLETE)),
        ({"reasoning": f"{PARIS}, or else"}, ("", f"{PARIS}, or else", Stop.COMPLETE)),
    ],
)
def test_thinking_and_the_answer_are_told_apart(name, message, expected, server):
    server.script = Raw({"choices": [{"message": message, "finish_reason": "stop"}]})
    reply = ask_once(hosted(name, server))
    assert (reply.text, reply.reasoning, reply.stop) == expected


@pytest.mark.parametrize("name", ["openrouter:a/b", "openai-compatible:m"])
def test_unknown_values_and_odd_bookkeeping_do_not_lose_a_reply(name, server):
    message = {"content": PARIS, "reasoning_details": [{"type": "reasoning.new"}]}
    choices = [{"message": message, "finish_reason": "eos"}]
    usage = {"prompt_tokens": 5}
    server.script = Raw({"id": 7, "created": 1.5, "choices": choices, "usage": usage})
    reply = ask_once(hosted(name, server))
    assert (reply.text, reply.cost) == (PARIS, None)


def test_a_gateway_may_leave_out_annotations(server):
    content = [{"type": "output_text", "text": PARIS}]
    server.script = Raw({"output": [{"type": "message", "content": content}]})
    assert ask_once(hosted("openai:gpt-6.2-sol", server)).text == PARIS


@pytest.mark.parametrize("name", ["openai:o1", "anthropic:claude-3-7-sonnet-20250219"])
def test_a_retired_model_is_announced_once_with_its_successor(name, server, caplog, recwarn):
    ask_once(hosted(name, server))
    (notice,) = caplog.messages
    assert "retired on" in notice and load_catalogue().entry(name).successor in notice
    assert not [warning for warning in recwarn if "deprecated" in str(warning.message)]


def test_no_price_is_no_cost(server):
    locator = hosted("openai-compatible:m", server, price=None)
    assert ask_once(locator).cost is None
    assert locator.cost_ceiling(QUESTION) is locator.cost_estimate(QUESTION) is None


def test_the_cost_that_openrouter_reports_wins(server):
    choice = {"index": 0, "message": {"role": "assistant", "content": "x"}, "finish_reason": "stop"}
    usage = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2, "cost": 0.25}
    server.script = Raw({"id": "1", "model": "a/b", "choices": [choice], "usage": usage})
    assert ask_once(hosted("openrouter:a/b", server)).cost == 0.25


def test_the_ceiling_covers_a_reply_that_fills_the_cap_and_learns_from_a_dearer_one(server):
    locator = hosted("openai-compatible:m", server)
    server.script = Say(input_tokens=3000, output_tokens=4096)
    ceiling = locator.cost_ceiling(QUESTION)
    assert ask_once(locator).cost <= ceiling == locator.cost_ceiling(QUESTION)

    server.script = Say(input_tokens=90_000)
    assert ask_once(locator).cost > ceiling
    assert locator.cost_ceiling(QUESTION) == pytest.approx(PRICE.of(90_000, 200))


def test_summaries_are_dropped_for_an_unverified_organisation(server, caplog):
    denial = Fail(400, "Verify first.", "unsupported_value", extra={"param": "reasoning.summary"})
    server.script = lambda request: denial if at(request.body, "reasoning.summary") else Say()
    assert ask_once(hosted("openai:o1", server), QUESTION, QUESTION).text == PARIS
    assert len(server.requests) == 3
    assert caplog.text.count("verified organisations") == 1


def test_nothing_of_an_openai_account_reaches_another_server(monkeypatch):
    monkeypatch.delenv("OPENAI_COMPATIBLE_API_KEY")
    for variable in ("OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "OPENAI_ADMIN_KEY"):
        monkeypatch.setenv(variable, KEY)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"X-Secret: {KEY}")
    with ModelServer() as server:
        ask_once(hosted("openai-compatible:m", server))
        ask_once(hosted("openai-compatible:m", server, api_key_env="OPENAI_API_KEY"))
    unasked, asked = server.requests
    assert KEY not in str(unasked.headers)
    assert (unasked.key, asked.key) == (None, KEY)


def test_a_redirect_is_not_followed(server):
    with ModelServer() as elsewhere:
        for name in MODELS:
            server.script = Raw({}, 307, {"location": f"{elsewhere.base_url}/chat/completions"})
            assert isinstance(ask_once(hosted(name, server)), FinalFault), name
    assert elsewhere.count == 0


def test_bedrock_signs_with_aws_credentials(monkeypatch):
    monkeypatch.delenv("AWS_BEARER_TOKEN_BEDROCK")
    with ModelServer() as server:
        locator = hosted("bedrock:eu.amazon.nova-pro-v1:0", server, options={"region": "eu-west-1"})
        with pytest.raises(InputError, match="AWS_BEARER_TOKEN_BEDROCK or AWS_ACCESS_KEY_ID"):
            locator.check()
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", "dummy")
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", KEY)
        assert ask_once(locator).text == PARIS
    assert "/eu-west-1/bedrock/aws4_request" in server.requests[0].headers["authorization"]
