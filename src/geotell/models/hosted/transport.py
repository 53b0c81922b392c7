"""The HTTP client under each SDK, which limits, records and normalises every response.

An SDK rejects a whole reply for one odd field of bookkeeping, such as a role or a token count.
So only the fields that geotell uses are passed on, each with the type that the SDK expects.
"""

import json
import re
from collections.abc import Callable, Mapping
from contextlib import aclosing, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import httpx2

from geotell.models.hosted.faults import Failure, count, dollars, failure_in
from geotell.models.hosted.providers import Wire
from geotell.models.hosted.target import Target
from geotell.models.locator import Fault, RetryableFault

CONNECT_SECONDS = 30
_LEAST_LIMIT = 4_000_000
# A stream wraps each token in an event of a few hundred bytes.
_BYTES_A_TOKEN = 1000
_EVENT = re.compile(r"^data:(.*)", re.MULTILINE)
_STREAMED_TEXTS = frozenset(
    {"arguments", "content", "data", "encrypted_content", "reasoning", "reasoning_content"}
    | {"refusal", "signature", "summary", "text", "thinking"}
)


@dataclass
class Exchange:
    """What has come back for one request."""

    target: Target
    received: bytearray = field(default_factory=bytearray)
    body: bytes | None = None
    """The body of an HTTP 200 as it arrived, with any key taken out."""
    verdict: Failure | Fault | None = None
    """What went wrong, where the SDK would not notice or would not say."""

    def add(self, chunk: bytes) -> None:
        self.received += chunk
        limit = _LEAST_LIMIT + _BYTES_A_TOKEN * self.target.most_output_tokens
        if len(self.received) > limit:
            self.received.clear()
            self.verdict = Fault(f"The reply is over {limit / 1e6:.0f} MB, so it was not read.")
            raise ConnectionAbortedError

    def for_sdk(self, status: int, headers: Mapping[str, str]) -> bytes:
        """Look at what has arrived, and return the body that the SDK should read."""
        if 300 <= status < 400:
            self.verdict = Failure(f"to {headers.get('location')}", status)
        if not 200 <= status < 300:
            return bytes(self.received)
        # A proxy that is set up wrongly may echo the key.
        as_sent = self.target.without_keys(self.received.decode(errors="surrogateescape"))
        self.body = as_sent.encode(errors="surrogateescape")
        content, is_cut = _parsed(self.received.decode("utf-8-sig", "replace"))
        if (clean := self._without_keys(content)) != content:
            # The key may have been escaped, or spread over the events of a stream.
            self.body = json.dumps(clean).encode()
        cut = RetryableFault("the stream was cut off") if is_cut else None
        self.verdict = self.verdict or cut or failure_in(clean, headers)
        return json.dumps(_tidied(clean, self.target.wire)).encode()

    def _without_keys(self, value: Any) -> Any:
        match value:
            case str():
                return self.target.without_keys(value)
            case dict():
                return dict(map(self._without_keys, map(list, value.items())))
            case list():
                return list(map(self._without_keys, value))
        return value


current_exchange: ContextVar[Exchange | None] = ContextVar("current_exchange", default=None)


class HttpClient(httpx2.AsyncClient):
    """Hands each response to the current exchange. Calls about batch jobs have none."""

    def __init__(self, timeout: float) -> None:
        super().__init__(
            timeout=httpx2.Timeout(timeout, connect=CONNECT_SECONDS),
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=None),
        )
        self.was_answered = False

    def check_open(self) -> None:
        if self.is_closed:
            raise ConnectionAbortedError

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        # A redirect would send the photo to a host that the user did not name.
        options |= {"stream": True, "follow_redirects": False}
        async with aclosing(await super().send(request, **options)) as response:
            self.was_answered = True
            status, headers = response.status_code, response.headers.copy()
            if exchange := current_exchange.get():
                try:
                    async for chunk in response.aiter_bytes():
                        exchange.add(chunk)
                finally:
                    content = exchange.for_sdk(status, headers)
                if response.is_success:
                    headers["content-type"] = "application/json"
            else:
                content = (await response.aread()).decode(errors="replace").encode()
        for name in ("content-encoding", "content-length", "transfer-encoding"):
            headers.pop(name, None)
        return httpx2.Response(status, headers=headers, content=content, request=request)

    def send_for_botocore(self, send: Callable[[Any], Any], request: Any) -> Any:
        """Hand botocore's response to the exchange too, streamed so that its size is limited."""
        from botocore.exceptions import ConnectionClosedError
        from urllib3.exceptions import HTTPError

        exchange = current_exchange.get()
        assert exchange, "Bedrock has no batch jobs"
        request.stream_output = True
        response = send(request)
        self.was_answered = response.raw.enforce_content_length = True
        try:
            for chunk in response.raw.stream():
                exchange.add(chunk)
        except (HTTPError, ConnectionAbortedError) as error:
            response.raw.close()
            raise ConnectionClosedError(endpoint_url=request.url) from error
        finally:
            response._content = exchange.for_sdk(response.status_code, response.headers)
        return response


def _parsed(text: str) -> tuple[Any, bool]:
    """Read JSON, or join chat events into one completion. The flag marks a stream cut short."""
    with suppress(ValueError):
        return json.loads(text, strict=False), False
    events, completion = _EVENT.findall(text), dict[str, Any]()
    for event in events:
        with suppress(ValueError):
            _add_chunk(completion, json.loads(event, strict=False))
    for choice in _objects(completion.get("choices")):
        choice["message"] = choice.pop("delta", None)
    is_over = any(choice.get("finish_reason") for choice in _objects(completion.get("choices")))
    is_cut = bool(events) and not (is_over or "error" in completion or "[DONE]" in events[-1])
    return completion, is_cut


def _tidied(body: Any, wire: Wire) -> Any:
    """Return the body with nothing in it that the wire format's SDK would reject."""
    if wire in (Wire.CHAT, Wire.OPENROUTER) and isinstance(body, dict):
        for choice in _objects(body.get("choices")):
            _lift_thinking(choice.get("message"))
            _pair_thinking_tags(choice)
    return _shaped(body, _SHAPES[wire])


def _add_chunk(whole: dict[str, Any], chunk: Any) -> None:
    for key, new in chunk.items() if isinstance(chunk, dict) else ():
        if key == "delta":
            _lift_thinking(new)
        old = whole.get(key)
        if isinstance(new, dict) and isinstance(old, dict | None):
            _add_chunk(whole.setdefault(key, {}), new)
        elif isinstance(new, list) and isinstance(old, list | None):
            for item in _objects(new):
                _add_chunk(_continued(whole.setdefault(key, []), item), item)
        elif key in _STREAMED_TEXTS and isinstance(new, str) and isinstance(old, str):
            whole[key] += new
        elif new or new == 0:
            whole[key] = new


def _continued(items: list[dict[str, Any]], new: dict[str, Any]) -> dict[str, Any]:
    """Find the choice, tool call or thought that a chunk continues, or begin one."""
    for old in items[::-1]:
        is_alike = all(not new.get(key) or new[key] == old.get(key) for key in ("id", "type"))
        if is_alike and count(new.get("index")) == count(old.get("index")):
            return old
    items.append({})
    return items[-1]


def _lift_thinking(message: Any) -> None:
    """Take the thinking out of Mistral's list of `content`, where pydantic-ai would drop it."""
    if isinstance(message, dict) and isinstance(parts := message.get("content"), list):
        if thought := "".join(_text_of(part, "thinking") for part in parts):
            message["reasoning"] = thought
        message["content"] = "".join(_text_of(part, "text") for part in parts)


def _text_of(part: object, kind: str) -> str:
    match part.get(kind) if isinstance(part, dict) else part if kind == "text" else None:
        case str(text):
            return text
        case list(inner):
            return "".join(_text_of(piece, "text") for piece in inner)
    return ""


def _pair_thinking_tags(choice: dict[str, Any]) -> None:
    """Add a missing <think> tag, or pydantic-ai would pass a draft off as the answer."""
    match choice.get("message"):
        case {"content": str(text)} if text.rfind("<think>") > text.rfind("</think>"):
            choice["message"]["content"] = f"{text}</think>"
            if choice.get("finish_reason") in (None, "stop"):
                choice["finish_reason"] = "length"
        case {"content": str(text)} if "</think>" in text and "<think>" not in text:
            # The model's template put the opening tag in the prompt.
            choice["message"]["content"] = f"<think>{text}"


def _shaped(value: Any, shape: Any) -> Any:
    """Fit a value to a shape: an object of shapes, a list of one, a converter or a constant."""
    match shape:
        case dict():
            given = value if isinstance(value, dict) else {}
            fields = ((key, _shaped(given.get(key), inner)) for key, inner in shape.items())
            return {key: field for key, field in fields if field is not None}
        case [inner]:
            items = (_shaped(item, inner) for item in _objects(value))
            # An item of a type that is not listed has lost its type, and is left out.
            return [item for item in items if "type" in item or "type" not in inner]
    return shape(value) if callable(shape) else shape


def _objects(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _optional(value: Any) -> str | None:
    return value if isinstance(value, str) and value else None


def _text(value: Any) -> str:
    return _optional(value) or ""


def _object(value: Any) -> dict[str, Any] | None:
    return value if isinstance(value, dict) else None


def _arguments(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value or {})


def _one_of(*names: str, otherwise: str | None = None) -> Callable[[Any], str | None]:
    return lambda value: value if value in names else otherwise


def _chat_shape(finish_reason: Callable[[Any], str | None]) -> dict[str, Any]:
    call = {"id": _text, "type": "function", "extra_content": _object}
    thought = dict.fromkeys(("id", "format", "signature"), _optional) | {
        "type": _one_of("reasoning.text", "reasoning.summary", "reasoning.encrypted"),
        **dict.fromkeys(("text", "summary", "data"), _text),
        "index": count,
    }
    texts = ("content", "refusal", "reasoning", "reasoning_content", "encrypted_content")
    message = dict.fromkeys(texts, _optional) | {
        "role": "assistant",
        "reasoning_details": [thought],
        "thinking_blocks": _objects,
        "tool_calls": [call | {"function": {"name": _text, "arguments": _arguments}}],
    }
    return {
        **{"id": "", "object": "chat.completion", "created": 0, "provider": "", "model": _text},
        "choices": [{"index": 0, "finish_reason": finish_reason, "message": message}],
        "usage": dict.fromkeys(("prompt_tokens", "completion_tokens", "total_tokens"), count)
        | {"prompt_tokens_details": _CACHED, "cost": dollars},
    }


_CACHED = {"cached_tokens": count, "cache_write_tokens": count}
_TOKENS = {"input_tokens": count, "output_tokens": count}
_RESPONSES_PART = {"text": _text, "refusal": _optional, "annotations": ()}
_RESPONSES_ITEM = {
    "type": _one_of("message", "reasoning", "function_call"),
    **dict.fromkeys(("id", "call_id", "name", "encrypted_content"), _optional),
    "phase": _one_of("commentary", "final_answer"),
    "arguments": _arguments,
    "summary": [{"type": "summary_text", "text": _text}],
    "content": [
        _RESPONSES_PART | {"type": _one_of("refusal", "reasoning_text", otherwise="output_text")}
    ],
}
_ANTHROPIC_BLOCK = {
    "type": _one_of("text", "thinking", "redacted_thinking", "tool_use"),
    **dict.fromkeys(("text", "thinking", "signature", "data", "id", "name"), _text),
    "input": _object,
}
_GEMINI_PART = {"text": _optional, "thought": bool, "thoughtSignature": _optional}
_GEMINI_COUNTS = ("prompt", "candidates", "thoughts", "cachedContent")
_CONVERSE_COUNTS = ("input", "output", "total", "cacheReadInput", "cacheWriteInput")

_SHAPES = {
    Wire.CHAT: _chat_shape(_optional),
    Wire.OPENROUTER: _chat_shape(
        _one_of("length", "tool_calls", "content_filter", otherwise="stop")
    ),
    Wire.RESPONSES: {
        **{"id": _text, "model": _text, "status": _one_of("completed", "incomplete", "failed")},
        "incomplete_details": {"reason": _optional},
        "output": [_RESPONSES_ITEM],
        "usage": _TOKENS | {"input_tokens_details": _CACHED},
    },
    Wire.ANTHROPIC: {
        **{"id": _text, "type": "message", "role": "assistant", "model": _text},
        "content": [_ANTHROPIC_BLOCK],
        "stop_reason": _optional,
        "stop_details": {"type": "refusal", "category": _optional, "explanation": _optional},
        "usage": _TOKENS | {"cache_read_input_tokens": count, "cache_creation_input_tokens": count},
    },
    Wire.GEMINI: {
        "modelVersion": _optional,
        "promptFeedback": {"blockReason": _optional, "blockReasonMessage": _optional},
        "candidates": [
            {
                "finishReason": _optional,
                "content": {"role": "model", "parts": [_GEMINI_PART | {"functionCall": _object}]},
            }
        ],
        "usageMetadata": {f"{kind}TokenCount": count for kind in _GEMINI_COUNTS},
    },
    Wire.CONVERSE: {
        "output": {"message": {"role": "assistant", "content": _objects}},
        "stopReason": _text,
        "usage": {f"{kind}Tokens": count for kind in _CONVERSE_COUNTS},
    },
}
