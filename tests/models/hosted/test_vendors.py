"""Where one vendor or model differs from the rest: pictures, thinking, prices and odd replies."""

import io
import math
from dataclasses import replace
from datetime import date

import pytest
from PIL import Image

from geotell.media.picture import Picture
from geotell.media.prepare import prepare
from geotell.models.hosted import catalogue
from geotell.models.locator import Fault, FinalFault, Price, RetryableFault
from tests.support.hosted import KEY, MODELS, QUESTION, ask_once, hosted
from tests.support.model_servers import PARIS, Fail, Raw, Say
from tests.support.model_wires import events

NOVA_2 = "bedrock:us.amazon.nova-2-lite-v1:0"
BEDROCK_CLAUDE = "bedrock:us.anthropic.claude-sonnet-4-20250514-v1:0"


@pytest.fixture(scope="module")
def twelve_megapixels():
    encoded = io.BytesIO()
    Image.new("RGB", (4032, 3024)).save(encoded, "JPEG")
    return encoded.getvalue()


def patches(picture, side):
    return math.ceil(picture.width / side) * math.ceil(picture.height / side)


def sent_body(name, server, **options):
    ask_once(hosted(name, server, options=options))
    return server.requests[-1].body


def test_claude_is_sent_a_picture_that_it_will_not_shrink(server, twelve_megapixels):
    limits = hosted("anthropic:claude-sonnet-5-5", server).profile.limits
    assert 4600 < patches(prepare(twelve_megapixels, limits), 28) <= 4784
    assert prepare(twelve_megapixels, limits.among(20)).width > 2000
    assert prepare(twelve_megapixels, limits.among(21)).width <= 2000


def test_openai_is_sent_no_more_than_the_ceiling_counts(server, twelve_megapixels):
    limits = hosted("openai:gpt-6.2-sol", server).profile.limits
    assert 2400 < patches(prepare(twelve_megapixels, limits), 32) <= 2500


def test_a_price_changes_on_its_day(server, monkeypatch):
    for day, price in [
        (date(2026, 12, 31), Price(0.75, 3.75)),
        (date(2027, 1, 1), Price(1.5, 7.5)),
    ]:
        monkeypatch.setattr(catalogue, "today", lambda day=day: day)
        assert hosted("google:gemini-3.8-flash", server, price=None).profile.price == price


@pytest.mark.parametrize(
    ("region", "price"),
    [
        ("us-east-1", Price(0.8, 3.2)),
        ("eu-west-3", Price(1.18, 4.72)),
        ("xx-new-1", Price(1.28, 5.21)),
    ],
)
def test_nova_is_priced_by_region_and_an_unlisted_one_at_the_highest(server, region, price):
    nova = hosted("bedrock:amazon.nova-pro-v1:0", server, price=None, options={"region": region})
    assert nova.profile.price == price


def test_a_listed_price_knows_long_prompts_and_the_cache(server):
    prices = hosted("anthropic:claude-haiku-5-5", server, price=None).prices
    assert prices.cost(1000, 1000) == pytest.approx(0.0006)
    assert prices.cost(1000, 1000, cached=(0, 1000)) == pytest.approx(0.00051)
    assert prices.cost(200_000, 0) == pytest.approx(0.1)


@pytest.mark.parametrize(
    ("name", "megabytes"), [(MODELS[1], 32), (NOVA_2, 25), (BEDROCK_CLAUDE, 20)]
)
def test_many_pictures_fit_one_request_or_it_is_not_sent(name, megabytes, server):
    locator = hosted(name, server)
    limits = locator.profile.limits
    assert megabytes - 2 < 20 * limits.among(20).max_bytes * 4 / 3e6 < megabytes
    largest = Picture(bytes(limits.max_bytes), "image/jpeg", 2000, 2000)
    fault = ask_once(locator, replace(QUESTION, about=[largest] * 7))
    assert type(fault) is Fault and f"takes {megabytes}" in str(fault)
    assert (server.count, fault.cost) == (0, None)


def test_nova_2_is_told_to_think(server):
    fields = sent_body(NOVA_2, server, thinking="low")["additionalModelRequestFields"]
    assert fields == {"reasoningConfig": {"type": "enabled", "maxReasoningEffort": "low"}}
    assert "reasoningConfig" not in str(sent_body(NOVA_2, server, thinking=False))


def test_the_budget_of_claude_on_bedrock_leaves_room_for_the_answer(server):
    body = sent_body(BEDROCK_CLAUDE, server, thinking="high")
    budget = body["additionalModelRequestFields"]["thinking"]["budget_tokens"]
    assert 1024 <= budget < body["inferenceConfig"]["maxTokens"]


def test_dashscope_gets_a_budget_under_the_cap_and_no_effort(server):
    body = sent_body("dashscope:qwen3-vl-plus", server, thinking="high", max_tokens=2000)
    assert 0 < body["thinking_budget"] < 2000 and "reasoning_effort" not in body


def test_thinking_is_turned_off_or_a_warning_says_that_it_cannot_be(server, caplog):
    assert sent_body("openai:gpt-99-unlisted", server, thinking=False)["reasoning"] == {
        "effort": "none"
    }
    assert not caplog.text
    sent_body("google:gemini-2.5-pro", server, thinking=False)
    assert "cannot turn thinking off" in caplog.text


@pytest.mark.parametrize("streamed", [False, True])
def test_thinking_in_a_content_list_is_kept_apart(server, streamed):
    content = [
        {"type": "thinking", "thinking": [{"type": "text", "text": "Perhaps 1.25, 2.25."}]},
        {"type": "text", "text": PARIS},
    ]
    message = {"delta" if streamed else "message": {"role": "assistant", "content": content}}
    body = {"id": "1", "model": "m", "choices": [{"index": 0, "finish_reason": "stop"} | message]}
    as_events = Raw(events(body), headers={"content-type": "text/event-stream"})
    server.script = as_events if streamed else Raw(body)
    reply = ask_once(hosted("openai-compatible:m", server, options={"stream": streamed}))
    assert (reply.text, reply.reasoning) == (PARIS, "Perhaps 1.25, 2.25.")


@pytest.mark.parametrize("name", MODELS)
def test_a_key_that_is_echoed_in_a_reply_is_left_out(name, server):
    server.script = Say(f"Bearer {KEY}. {PARIS}", f"I was sent {KEY}.")
    reply = ask_once(hosted(name, server))
    assert KEY not in repr(reply) and PARIS in reply.text
    assert b"[key]" in reply.body and KEY.encode() not in reply.body


@pytest.mark.parametrize("name", ["openai-compatible:m", NOVA_2])
def test_a_reply_far_longer_than_a_model_can_write_is_not_read(name, server):
    server.script = Say("x" * 5_000_000)
    locator = hosted(name, server, options={"max_tokens": 100})
    fault = ask_once(locator)
    assert type(fault) is Fault and "over 4 MB" in str(fault)
    assert fault.cost == locator.cost_ceiling(QUESTION)


@pytest.mark.parametrize(
    ("failure", "kind"),
    [
        (Fail(500, "The server fell over."), RetryableFault),
        (Fail(500, "image: unknown format"), Fault),
        (Fail(500, "The input exceeds the context length."), Fault),
        (Fail(500, "No.", code=401), FinalFault),
        (Fail(500, "model requires more system memory"), FinalFault),
    ],
)
def test_a_500_is_retried_only_if_it_may_pass(server, failure, kind):
    server.script = failure
    assert type(ask_once(hosted("ollama:qwen3-vl:8b", server))) is kind


def test_an_absurd_token_count_loses_no_reply(server):
    server.script = Say(input_tokens=2**64)
    reply = ask_once(hosted("openai-compatible:m", server))
    assert (reply.text, reply.input_tokens, reply.cost) == (PARIS, None, None)
