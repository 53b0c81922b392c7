"""Rewrites the body of an HTTP 200 response into the plainest form that its SDK accepts.

An SDK rejects a whole reply for one odd field of bookkeeping, such as a role or a token count.
So only the fields that geotell uses are kept, each with the type that the SDK expects.
"""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from geotell.messages import MOST_TOKENS
from geotell.models.hosted.providers import Wire

_MOST_DOLLARS = 10_000
_EVENT = re.compile(r"^data:(.*)", re.MULTILINE)
_STREAMED_TEXTS = frozenset(
    {"arguments", "content", "data", "encrypted_content", "reasoning", "reasoning_content"}
    | {"refusal", "signature", "summary", "text", "thinking"}
)


def parsed(text: str) -> tuple[Any, bool]:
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


def tidied(body: Any, wire: Wire) -> Any:
    """Return the body with nothing in it that the wire format's SDK would reject."""
    if wire in (Wire.CHAT, Wire.OPENROUTER) and isinstance(body, dict):
        for choice in _objects(body.get("choices")):
            _lift_thinking(choice.get("message"))
            _pair_thinking_tags(choice)
    return _shaped(body, _SHAPES[wire])


def count(value: Any) -> int:
    """Read a count of tokens. One that is absent or absurd is 0, which stands for unknown."""
    return round(_amount(value, MOST_TOKENS) or 0)


def dollars(value: Any) -> float | None:
    return _amount(value, _MOST_DOLLARS)


def _amount(value: Any, most: int) -> float | None:
    with suppress(TypeError, ValueError, OverflowError):
        return float(value) if 0 <= float(value) <= most else None
    return None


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
