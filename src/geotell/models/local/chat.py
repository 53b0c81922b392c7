"""Puts messages into a local model's chat template, and reads what the model writes back."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from typing import Any

from geotell.media.picture import Picture
from geotell.messages import Message, Prompt, Question, Reply, ToolCall, ToolResult, ToolSpec
from geotell.replies.marks import is_mark

# The form that most templates ask for, read where transformers knows no other for the model.
_TAGGED_CALL = re.compile(r"<tool_call>(.*?)</tool_call>", re.DOTALL)
_PROBE = Question(
    Prompt("", "?"), tools=(ToolSpec("probe_tool", "?", {"type": "object", "properties": {}}),)
)


def template_takes_tools(processor: Any) -> bool:
    has_template = bool(getattr(processor, "chat_template", None))
    return has_template and _PROBE.tools[0].name in render(processor, _PROBE)[0]


def render(processor: Any, question: Question) -> tuple[str, list[Picture]]:
    """The model's prompt, and the pictures for its places in it."""
    messages = question.messages
    tools = [{"type": "function", "function": asdict(tool)} for tool in question.tools]
    text = processor.apply_chat_template(
        chat_of(messages), tools=tools or None, add_generation_prompt=True, tokenize=False
    )
    return text, [picture for message in messages for picture in message.pictures()]


def chat_of(messages: Iterable[Message]) -> list[dict[str, Any]]:
    """In the shape that chat templates take. A picture is only a place for one."""
    chat: list[dict[str, Any]] = []
    lead = ""
    for message in messages:
        if message.role == "system":
            # Many templates have no system role, so its words lead the user's first.
            lead = f"{message.text}\n\n"
        elif message.role == "user":
            chat.append(_from_user(message.pictures(), f"{lead}{message.text}".strip()))
            lead = ""
        else:
            chat += (
                _from_assistant(message) if message.role == "assistant" else _from_tools(message)
            )
    return chat


def _from_user(pictures: Iterable[Picture], words: str) -> dict[str, Any]:
    return {"role": "user", "content": [*({"type": "image"} for _ in pictures), *_text(words)]}


def _from_assistant(message: Message) -> list[dict[str, Any]]:
    calls = [
        {"id": c.id, "type": "function", "function": {"name": c.name, "arguments": {**c.arguments}}}
        for c in message.parts
        if isinstance(c, ToolCall)
    ]
    said = {"role": "assistant", "content": _text(message.text)}
    return [said | {"tool_calls": calls} if calls else said]


def _from_tools(message: Message) -> list[dict[str, Any]]:
    """Most templates drop a picture from a tool's result, so the user hands those over."""
    chat = [
        {"role": "tool", "tool_call_id": r.call.id, "name": r.call.name, "content": _text(r.text)}
        for r in message.parts
        if isinstance(r, ToolResult)
    ]
    pictures = list(message.pictures())
    return [*chat, _from_user(pictures, "The tools' pictures.")] if pictures else chat


def _text(words: str) -> list[dict[str, str]]:
    return [{"type": "text", "text": words}]


def text_of(processor: Any, asked: str, written: Sequence[int]) -> str:
    """Special tokens go, but for those that mark thinking or an answer."""
    added = processor.tokenizer.added_tokens_decoder
    kept = [
        n for n in written if not (n in added and added[n].special) or is_mark(added[n].content)
    ]
    text: str = processor.decode(kept, skip_special_tokens=False).strip()
    # A template may open the model's thinking for it.
    return f"<think>{text}" if asked.rstrip().endswith("<think>") else text


def with_tool_calls(
    reply: Reply, processor: Any, config: Any, question: Question, asked: str, written: list[int]
) -> Reply:
    """A call that cannot be read stays in the text, and ends the attempt."""
    from transformers.cli.serving.utils import get_response_template

    with suppress(ValueError, KeyError, TypeError, RecursionError):
        if template := get_response_template(processor, config):
            parsed = processor.tokenizer.parse_response(written, template, prefix=asked)
            found = [call["function"] for call in parsed.get("tool_calls") or ()]
            text, thought = parsed.get("content") or "", parsed.get("reasoning_content") or ""
        else:
            whole = processor.decode(written, skip_special_tokens=False)
            found = [json.loads(call) for call in _TAGGED_CALL.findall(whole)]
            text, thought = _TAGGED_CALL.sub("", reply.text), ""
        numbered = enumerate(found, 1)
        calls = tuple(_call(f"call{len(question.turns) + 1}x{n:03}", c) for n, c in numbered)
        if calls:
            return replace(reply, text=text.strip(), reasoning=thought.strip(), tool_calls=calls)
    return reply


def _call(call_id: str, written: Mapping[str, Any]) -> ToolCall:
    name, arguments = written["name"], written.get("arguments") or {}
    return ToolCall(
        call_id, str(name), dict(json.loads(arguments) if isinstance(arguments, str) else arguments)
    )
