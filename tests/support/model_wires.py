"""How each service spells a request, a reply and an error."""

import base64
import json
import re
from dataclasses import dataclass, field
from functools import cached_property
from urllib.parse import unquote

PARIS = '{"latitude": 48.8566, "longitude": 2.3522, "city": "Paris", "country": "France"}'


@dataclass(frozen=True)
class Say:
    """A reply. `stop` is complete, truncated or refused; a tool call is (name, arguments)."""

    text: str = PARIS
    reasoning: str = ""
    stop: str = "complete"
    served_model: str | None = None
    input_tokens: int = 1000
    output_tokens: int = 200
    tool_calls: tuple = ()
    delay: float = 0
    cut: bool = False
    """Close the connection half-way through the body."""


@dataclass(frozen=True)
class Fail:
    """An error in the format of whichever service was asked. Status 200 hides it in a success."""

    status: int
    message: str = "It went wrong."
    code: str | int | None = None
    type: str | None = None
    headers: dict = field(default_factory=dict)
    extra: dict = field(default_factory=dict)
    """More fields of the error object."""


@dataclass(frozen=True)
class Raw:
    """Exactly this body: JSON unless it is bytes."""

    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)


@dataclass(frozen=True)
class Drop:
    """Close the connection without a word."""


@dataclass
class Request:
    method: str
    path: str
    headers: dict
    raw: bytes

    @cached_property
    def wire(self):
        for mark, wire in [
            ("/chat/completions", "chat"),
            ("/responses", "responses"),
            ("/v1/messages", "anthropic"),
            ("/v1beta/", "gemini"),
            ("/converse", "converse"),
        ]:
            if mark in self.path:
                return wire
        return None

    @cached_property
    def body(self):
        return json.loads(self.raw)

    @property
    def model(self):
        in_path = re.search(r"/models/([^:]+):|/model/([^/]+)/converse", self.path)
        return unquote(in_path[1] or in_path[2]) if in_path else self.body["model"]

    @property
    def key(self):
        bearer = self.headers.get("authorization", "").removeprefix("Bearer ")
        return self.headers.get("x-api-key") or self.headers.get("x-goog-api-key") or bearer or None

    @cached_property
    def images(self):
        """The bytes of each picture, in order."""
        found = []
        for key, value in _leaves(self.body):
            if key in ("url", "image_url"):
                found.append(base64.b64decode(value.partition(";base64,")[2], validate=True))
            elif key in ("data", "bytes"):
                found.append(base64.b64decode(value, altchars=b"-_"))
        return found

    @cached_property
    def text(self):
        """Every prompt, earlier reply and tool result."""
        wanted = ("text", "content", "system", "instructions", "output", "return_value")
        return "\n".join(value for key, value in _leaves(self.body) if key in wanted)


def _leaves(value, key=None):
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _leaves(inner, name)
    elif isinstance(value, list):
        for inner in value:
            yield from _leaves(inner, key)
    elif isinstance(value, str):
        yield key, value


def objection(request):
    """The error that the real service gives for this request, if any."""
    check = {"anthropic": _anthropic_objection, "chat": _chat_objection}.get(request.wire)
    if request.wire == "converse" and request.model.startswith("amazon."):
        return Fail(400, "Invocation of this model with on-demand throughput isn’t supported.")
    if request.wire == "converse" and ("format", "jpg") in _leaves(request.body):
        return Fail(400, "format must be png, jpeg, gif or webp")
    return check and check(request, request.body, request.model)


def _anthropic_objection(request, body, model):
    thinking = body.get("thinking", {})
    budget = thinking.get("budget_tokens")
    if "anthropic-version" not in request.headers or "max_tokens" not in body:
        return Fail(400, "anthropic-version and max_tokens are required")
    if budget and not 1024 <= budget < body["max_tokens"]:
        return Fail(400, "thinking.budget_tokens must be from 1024 to max_tokens")
    if re.search(r"-(sonnet|haiku)-5", model) and (budget or "temperature" in body):
        return Fail(400, "budget_tokens and temperature are not supported by this model")
    if "claude-3" in model and thinking.get("type") == "adaptive":
        return Fail(400, "thinking.type: adaptive is not supported by this model")
    return None


def _chat_objection(request, body, model):
    if model.startswith("qvq") and not body.get("stream"):
        return Fail(400, "This model only support stream mode.", "invalid_parameter_error")
    if {"effort", "max_tokens"} <= body.get("reasoning", {}).keys():
        return Fail(400, "Give reasoning an effort or max_tokens, not both.", 400)
    if any(m["role"] == "tool" and not isinstance(m["content"], str) for m in body["messages"]):
        return Fail(400, "A tool message takes only text.")
    return None


def reply_body(request, say):
    spell = {
        "chat": _chat,
        "responses": _responses,
        "anthropic": _anthropic,
        "gemini": _gemini,
        "converse": _converse,
    }[request.wire]
    calls = [(f"call_{len(request.raw)}_{n}", *call) for n, call in enumerate(say.tool_calls)]
    return spell(request, say, calls)


def _stop_word(say, complete, truncated, refused, tool_use):
    done = tool_use if say.tool_calls else complete
    return {"complete": done, "truncated": truncated, "refused": refused}[say.stop]


def _chat(request, say, calls):
    message = {"role": "assistant", "content": say.text or None}
    if say.reasoning:
        # OpenRouter and Ollama use the short name; DashScope, Ark and llama.cpp the long one.
        short = re.search("[/:]", request.model)
        message["reasoning" if short else "reasoning_content"] = say.reasoning
        if request.model.startswith("doubao"):
            message["encrypted_content"] = "sealed"
    if calls:
        message["tool_calls"] = [
            {"id": id_, "type": "function", "function": {"name": name, "arguments": json.dumps(a)}}
            for id_, name, a in calls
        ]
    finish = _stop_word(say, "stop", "length", "content_filter", "tool_calls")
    return {
        "id": "chat-1",
        "object": "chat.completion",
        "created": 1_790_000_000,
        "model": say.served_model or request.model,
        "choices": [{"index": 0, "message": message, "finish_reason": finish}],
        "usage": {
            "prompt_tokens": say.input_tokens,
            "completion_tokens": say.output_tokens,
            "total_tokens": say.input_tokens + say.output_tokens,
        },
    }


def chat_stream(request, say):
    """Server-sent events: reasoning, then the answer, then usage if it was asked for."""
    whole = reply_body(request, say)
    (choice,) = whole.pop("choices")
    usage = whole.pop("usage")
    whole["object"] = "chat.completion.chunk"
    deltas = [{"role": "assistant"}]
    for name in ("reasoning", "reasoning_content", "encrypted_content", "content"):
        text = choice["message"].get(name) or ""
        deltas += [{name: text[start : start + 16]} for start in range(0, len(text), 16)]
    for index, call in enumerate(choice["message"].get("tool_calls", [])):
        deltas.append({"tool_calls": [{"index": index, **call}]})
    choices = [{"index": 0, "delta": delta, "finish_reason": None} for delta in deltas]
    choices.append({"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]})
    chunks = [whole | {"choices": [choice]} for choice in choices]
    if request.body.get("stream_options", {}).get("include_usage"):
        chunks.append(whole | {"choices": [], "usage": usage})
    return events(*chunks) + b"data: [DONE]\n\n"


def events(*chunks):
    return (": waiting\n\n" + "".join(f"data: {json.dumps(c)}\n\n" for c in chunks)).encode()


def _responses(request, say, calls):
    output = []
    if say.reasoning:
        shown = request.body.get("reasoning", {}).get("summary")
        summary = [{"type": "summary_text", "text": say.reasoning}] if shown else []
        output.append({"id": "rs_1", "type": "reasoning", "summary": summary})
        if "reasoning.encrypted_content" in request.body.get("include", ()):
            output[0]["encrypted_content"] = "sealed"
    part = {"type": "output_text", "text": say.text, "annotations": []}
    if say.stop == "refused":
        part = {"type": "refusal", "refusal": say.text}
    if say.text:
        message = {"id": "msg_1", "type": "message", "role": "assistant", "status": "completed"}
        output.append(message | {"content": [part]})
    for id_, name, arguments in calls:
        call = {"type": "function_call", "id": f"fc_{id_}", "call_id": id_, "name": name}
        output.append(call | {"arguments": json.dumps(arguments)})
    reason = _stop_word(
        say, None, "max_output_tokens", None if say.text else "content_filter", None
    )
    return {
        "id": "resp_1",
        "object": "response",
        "created_at": 1_790_000_000,
        "model": say.served_model or request.model,
        "status": "incomplete" if reason else "completed",
        "incomplete_details": reason and {"reason": reason},
        "error": None,
        "output": output,
        "usage": {
            "input_tokens": say.input_tokens,
            "input_tokens_details": {"cached_tokens": 0},
            "output_tokens": say.output_tokens,
            "output_tokens_details": {"reasoning_tokens": say.output_tokens // 2},
            "total_tokens": say.input_tokens + say.output_tokens,
        },
    }


def _anthropic(request, say, calls):
    content = []
    thinking = request.body.get("thinking", {})
    if say.reasoning and thinking:
        shown = thinking["type"] == "enabled" or thinking.get("display") == "summarized"
        text = say.reasoning if shown else ""
        content.append({"type": "thinking", "thinking": text, "signature": "sealed"})
    if say.text:
        content.append({"type": "text", "text": say.text})
    content += [{"type": "tool_use", "id": i, "name": name, "input": a} for i, name, a in calls]
    return {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": say.served_model or request.model,
        "content": content,
        "stop_reason": _stop_word(say, "end_turn", "max_tokens", "refusal", "tool_use"),
        "usage": {"input_tokens": say.input_tokens, "output_tokens": say.output_tokens},
    }


def _gemini(request, say, calls):
    parts = []
    thinking = request.body.get("generationConfig", {}).get("thinkingConfig", {})
    if say.reasoning and (thinking.get("includeThoughts") or thinking.get("include_thoughts")):
        parts.append({"text": say.reasoning, "thought": True})
    if say.text:
        parts.append({"text": say.text})
    for _, name, arguments in calls:
        parts.append(
            {"functionCall": {"name": name, "args": arguments}, "thoughtSignature": "c2Vh"}
        )
    candidate = {"finishReason": _stop_word(say, "STOP", "MAX_TOKENS", "SAFETY", "STOP")}
    if parts:
        candidate["content"] = {"role": "model", "parts": parts}
    thoughts = say.output_tokens // 2
    return {
        "candidates": [candidate],
        "modelVersion": say.served_model or request.model,
        "responseId": "r1",
        "usageMetadata": {
            "promptTokenCount": say.input_tokens,
            "candidatesTokenCount": say.output_tokens - thoughts,
            "thoughtsTokenCount": thoughts,
            "totalTokenCount": say.input_tokens + say.output_tokens,
        },
    }


def _converse(request, say, calls):
    content = []
    if say.reasoning:
        content.append({"reasoningContent": {"reasoningText": {"text": say.reasoning}}})
    if say.text:
        content.append({"text": say.text})
    content += [{"toolUse": {"toolUseId": i, "name": name, "input": a}} for i, name, a in calls]
    return {
        "output": {"message": {"role": "assistant", "content": content}},
        "stopReason": _stop_word(say, "end_turn", "max_tokens", "content_filtered", "tool_use"),
        "usage": {
            "inputTokens": say.input_tokens,
            "outputTokens": say.output_tokens,
            "totalTokens": say.input_tokens + say.output_tokens,
        },
        "metrics": {"latencyMs": 5},
    }


# What Anthropic, Gemini and Bedrock call each status.
_ERROR_NAMES = {
    400: ("invalid_request_error", "INVALID_ARGUMENT", "ValidationException"),
    401: ("authentication_error", "UNAUTHENTICATED", "UnrecognizedClientException"),
    402: ("billing_error", "FAILED_PRECONDITION", "AccessDeniedException"),
    403: ("permission_error", "PERMISSION_DENIED", "AccessDeniedException"),
    404: ("not_found_error", "NOT_FOUND", "ResourceNotFoundException"),
    408: ("timeout_error", "DEADLINE_EXCEEDED", "ModelTimeoutException"),
    413: ("request_too_large", "INVALID_ARGUMENT", "ValidationException"),
    424: ("api_error", "INTERNAL", "ModelErrorException"),
    429: ("rate_limit_error", "RESOURCE_EXHAUSTED", "ThrottlingException"),
    500: ("api_error", "INTERNAL", "InternalServerException"),
    503: ("api_error", "UNAVAILABLE", "ServiceUnavailableException"),
    529: ("overloaded_error", "UNAVAILABLE", "ServiceUnavailableException"),
}


def error_response(wire, fail):
    anthropic, gemini, bedrock = _ERROR_NAMES.get(fail.status, _ERROR_NAMES[500])
    error = {"message": fail.message, **fail.extra}
    headers = fail.headers
    if wire == "anthropic":
        body = {"type": "error", "error": error | {"type": fail.type or anthropic}}
    elif wire == "gemini":
        body = {"error": error | {"code": fail.code or fail.status, "status": fail.type or gemini}}
    elif wire == "converse":
        body, headers = error, headers | {"x-amzn-ErrorType": fail.type or bedrock}
    else:
        body = {"error": {"param": None, "type": fail.type, "code": fail.code} | error}
    return Raw(body, fail.status, headers)
