"""Each failure that the services document, and what is made of it."""

import time
from email.utils import formatdate

import pytest

from geotell.messages import Stop
from geotell.models.locator import Fault, FinalFault, RetryableFault
from tests.support.hosted import KEY, MODELS, QUESTION, ask_once, hosted
from tests.support.model_servers import PARIS, Drop, Fail, ModelServer, Raw, Say
from tests.support.model_wires import events

OPENAI, ANTHROPIC, GEMINI, BEDROCK, QVQ, ARK, OPENROUTER, OLLAMA, COMPATIBLE = MODELS
RETRY_INFO = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "36s"}
USAGE = {"prompt_tokens": 1000, "completion_tokens": 200, "total_tokens": 1200}


def quota(quota_id):
    kind = "type.googleapis.com/google.rpc.QuotaFailure"
    details = [{"@type": kind, "violations": [{"quotaId": quota_id}]}, RETRY_INFO]
    return Fail(429, "You exceeded your current quota.", extra={"details": details})


def stream(*chunks):
    begun = {"id": "1", "choices": [{"index": 0, "delta": {"content": "{"}}]}
    return Raw(events(begun, *chunks), headers={"content-type": "text/event-stream"})


def choice(**fields):
    message = {"role": "assistant", "content": PARIS}
    choices = [{"index": 0, "message": message, "finish_reason": "stop"} | fields]
    return Raw({"id": "1", "choices": choices, "usage": USAGE})


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.slow
def test_statuses_mean_the_same_everywhere_and_no_sdk_retries(name, server):
    kinds = {
        **dict.fromkeys([400, 413], Fault),
        **dict.fromkeys([401, 402, 403, 404], FinalFault),
        **dict.fromkeys([408, 424, 429, 500, 502, 503, 504, 529], RetryableFault),
    }
    locator = hosted(name, server)
    for status, kind in kinds.items():
        server.script = Fail(status, "Their own words.")
        fault = ask_once(locator)
        cost = locator.cost_ceiling(QUESTION) if status in (502, 504) else None
        assert (status, type(fault), fault.cost) == (status, kind, cost)
        assert "Their own words." in str(fault)
    assert server.count == len(kinds)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("action", [Drop(), Say(cut=True)])
@pytest.mark.slow
def test_a_lost_reply_passes_and_may_have_been_billed(name, action, server):
    server.script = action
    locator = hosted(name, server)
    fault = ask_once(locator)
    assert type(fault) is RetryableFault
    assert fault.cost == locator.cost_ceiling(QUESTION)
    assert server.count == 1


@pytest.mark.parametrize("name", [OPENAI, BEDROCK])
def test_a_time_out_passes(name, server):
    server.script = Say(delay=5)
    fault = ask_once(hosted(name, server, options={"timeout": 0.1}))
    assert type(fault) is RetryableFault
    assert fault.cost > 0


@pytest.mark.parametrize("name", MODELS)
def test_a_bad_key_is_final_and_never_quoted(name):
    with ModelServer(key="another") as server:
        fault = ask_once(locator := hosted(name, server))
    assert type(fault) is FinalFault
    assert locator.key_variable in str(fault)
    assert KEY not in str(fault)
    assert fault.__cause__ is fault.__context__ is None


def test_a_partly_starred_key_is_not_quoted_either(server):
    server.script = Fail(401, "Incorrect API key provided: dummy-ke******9a7c.")
    assert "9a7c" not in str(ask_once(hosted(OPENAI, server)))


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.slow
def test_a_page_that_is_no_reply_is_a_fault(name, server):
    for body in (b"<html>Sign in to the network</html>", [], {"unexpected": 1}):
        server.script = Raw(body)
        assert isinstance(ask_once(hosted(name, server)), Fault), body


@pytest.mark.parametrize("name", [OPENAI, GEMINI, BEDROCK, COMPATIBLE])
def test_an_address_where_nothing_listens_is_final(name):
    with ModelServer() as server:
        locator = hosted(name, server)
    fault = ask_once(locator)
    assert type(fault) is FinalFault
    assert server.url in str(fault)


@pytest.mark.parametrize(
    ("name", "action", "seconds"),
    [
        (OPENAI, Fail(429, code="rate_limit_exceeded", headers={"retry-after-ms": "1500"}), 1.5),
        (ANTHROPIC, Fail(429, headers={"retry-after": "7"}), 7),
        *((name, Fail(429, headers={"retry-after": "0.25"}), 0.25) for name in MODELS),
        (OPENROUTER, Fail(200, code=429, headers={"retry-after": "3"}), 3),
        (OPENROUTER, Fail(503, code=503, headers={"retry-after": "2"}), 2),
        (OLLAMA, Fail(429, headers={"retry-after": "Mon, 01 Jan 2001 00:00:00 GMT"}), 0),
        (OLLAMA, Fail(429, headers={"retry-after": "soon"}), None),
        (GEMINI, quota("GenerateRequestsPerMinutePerProjectPerModel"), 36),
        (GEMINI, Fail(429), None),
        (QVQ, Fail(429, code="insufficient_quota", type="insufficient_quota"), None),
        (QVQ, stream(), None),
        (BEDROCK, Fail(429, type="ModelNotReadyException"), None),
        (OPENROUTER, Fail(200, code=429), None),
        (OPENAI, Fail(400, headers={"x-should-retry": "true"}), None),
        (COMPATIBLE, Raw(b"<html>Bad gateway</html>", 502), None),
    ],
)
def test_faults_that_pass_say_how_long_to_wait(name, action, seconds, server):
    server.script = action
    fault = ask_once(hosted(name, server))
    assert type(fault) is RetryableFault
    assert fault.retry_after == seconds


@pytest.mark.parametrize("name", [OPENAI, ANTHROPIC, GEMINI, BEDROCK, COMPATIBLE])
def test_a_date_to_retry_after_becomes_a_wait(name, server):
    server.script = Fail(503, headers={"retry-after": formatdate(time.time() + 600, usegmt=True)})
    assert 300 < ask_once(hosted(name, server)).retry_after <= 600


@pytest.mark.parametrize(
    ("name", "action", "advice"),
    [
        (OPENAI, Fail(429, code="something_new", type="insufficient_quota"), "credit"),
        (OPENAI, Fail(429, code="api_key_spend_limit_exceeded"), "credit"),
        (OPENAI, Fail(429, code="billing_not_active"), "credit"),
        (OPENAI, Fail(400, "Not with this model.", "unsupported_parameter"), "options"),
        (ANTHROPIC, Fail(400, "Your credit balance is too low."), "credit"),
        (GEMINI, quota("GenerateRequestsPerDayPerProjectPerModel-FreeTier"), "daily"),
        (QVQ, Fail(400, code="Arrearage"), "credit"),
        (QVQ, Fail(403, code="AllocationQuota.FreeTierOnly"), "credit"),
        (ARK, Fail(404, code="InvalidEndpointOrModel.NotFound"), "does not know"),
        (ARK, Fail(404, code="ModelNotOpen"), "access"),
        (ARK, Fail(403, code="AccountOverdueError"), "credit"),
        (ARK, Fail(429, code="SetLimitExceeded"), "credit"),
        (BEDROCK, Fail(400, "The provided model identifier is invalid."), "does not know"),
        ("bedrock:amazon.nova-pro-v1:0", Say(), "put us., eu. or apac."),
        ("dashscope:qvq-plus", Say(), "stream = true"),
        (OPENROUTER, Fail(200, code=402), "credit"),
        (COMPATIBLE, Fail(400, "Invalid model name passed in model=x."), "does not know"),
        (OLLAMA, Raw({"error": "model 'x' not found"}, 404), "'x' not found"),
        (COMPATIBLE, Raw({"detail": "Server is pinned to 'a'."}, 400), "does not know"),
        (COMPATIBLE, Raw({"detail": "Unexpected fields in the request: {'x'}"}, 422), "options"),
        (COMPATIBLE, Fail(500, "image input is not supported - hint", 500), "--mmproj"),
    ],
)
def test_final_faults_say_what_to_do(name, action, advice, server):
    server.script = action
    fault = ask_once(hosted(name, server))
    assert type(fault) is FinalFault
    assert advice in str(fault)


@pytest.mark.parametrize(
    ("name", "action"),
    [
        (QVQ, Fail(400, code="data_inspection_failed")),
        (QVQ, stream({"error": {"code": "data_inspection_failed", "message": "No."}})),
        (ARK, Fail(400, code="InputImageSensitiveContentDetected.PrivacyInformation")),
        (OPENROUTER, Fail(403, code=403, extra={"metadata": {"reasons": ["violence"]}})),
        (OPENROUTER, Fail(403, "Your input was flagged.", 403)),
        (BEDROCK, Fail(400, "This request has been blocked by our content filters.")),
        (OPENAI, Fail(400, code="content_policy_violation")),
        (GEMINI, Raw({"promptFeedback": {"blockReason": "IMAGE_SAFETY"}})),
        (GEMINI, Raw({"promptFeedback": {"blockReason": "OTHER"}})),
        (GEMINI, Raw({"candidates": [{"finishReason": "SPII"}]})),
        (COMPATIBLE, choice(message={"role": "assistant", "content": None, "refusal": "No."})),
    ],
)
def test_moderation_is_a_refusal(name, action, server):
    server.script = action
    reply = ask_once(hosted(name, server))
    assert reply.stop is Stop.REFUSED
    assert reply.text


@pytest.mark.parametrize("name", [OPENROUTER, COMPATIBLE])
@pytest.mark.parametrize(
    "action",
    [
        Raw({"error": {"code": 502, "message": "Upstream fell over."}, "usage": USAGE}),
        choice(finish_reason="error"),
        choice(error={"code": 500, "message": "Upstream fell over."}),
    ],
)
def test_an_error_inside_a_success_is_a_fault_that_keeps_its_cost(name, action, server):
    server.script = action
    fault = ask_once(hosted(name, server))
    assert type(fault) is Fault
    assert fault.cost == pytest.approx(0.004)


@pytest.mark.parametrize(
    ("name", "action"),
    [
        (OPENAI, Fail(200, code="server_error")),
        (ANTHROPIC, Fail(200)),
        (GEMINI, Fail(200, code=500)),
        (OLLAMA, Raw({"error": "out of memory"})),
        (COMPATIBLE, choice(finish_reason="abort")),
        (QVQ, stream({"error": {"code": "internal_error", "message": "Fell over."}})),
        (QVQ, stream({"choices": [{"index": 0, "delta": {}, "finish_reason": "error"}]})),
        (OPENAI, Fail(500, headers={"x-should-retry": "false"})),
    ],
)
def test_other_errors_fail_the_photo_only(name, action, server):
    server.script = action
    assert type(ask_once(hosted(name, server))) is Fault
