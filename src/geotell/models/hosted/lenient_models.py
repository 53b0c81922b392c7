"""pydantic-ai's models for OpenAI's formats, made to keep a reply that strays from the schema."""

from collections.abc import AsyncIterator
from typing import Any

from openai.types.chat import ChatCompletion, ChatCompletionChunk
from openai.types.chat.chat_completion import Choice
from openai.types.responses import ResponseOutputMessage
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel, OpenAIStreamedResponse
from pydantic_ai.models.openrouter import OpenRouterModel

_ROUTER_ENDINGS = ("stop", "length", "tool_calls", "content_filter", "error")
_ROUTER_REASONING = ("reasoning.text", "reasoning.summary", "reasoning.encrypted")


class ResponsesModel(OpenAIResponsesModel):
    def _map_output_message(self, item: ResponseOutputMessage, model_settings: Any) -> Any:
        for content in item.content:
            _fill(content, {"annotations": []})
        return super()._map_output_message(item, model_settings)


class _ChatStream(OpenAIStreamedResponse):
    async def validate_chunks(self) -> AsyncIterator[ChatCompletionChunk]:
        async for chunk in super().validate_chunks():
            for choice in chunk.choices or ():
                _lift_thinking_chunks(choice.delta)
            yield chunk


class ChatModel(OpenAIChatModel):
    @property
    def streamed_response_cls(self) -> type[OpenAIStreamedResponse]:
        return _ChatStream

    def validate_completion(self, response: ChatCompletion) -> Any:
        return super().validate_completion(_completed(response))


class RouterModel(OpenRouterModel):
    def validate_completion(self, response: ChatCompletion) -> Any:
        for choice in response.choices or ():
            if choice.finish_reason not in _ROUTER_ENDINGS:
                choice.finish_reason = "stop"
            if details := getattr(choice.message, "reasoning_details", None):
                details[:] = [item for item in details if item.get("type") in _ROUTER_REASONING]
        return super().validate_completion(_completed(response))


def _completed(response: ChatCompletion) -> ChatCompletion:
    """Some servers leave out or misspell bookkeeping that the schema requires."""
    _fill(response, {"model": "", "provider": ""})
    response.id, response.created, response.object = str(response.id or ""), 0, "chat.completion"
    for choice in response.choices or ():
        _fill(choice, {"index": 0})
        _fill(choice.message, {"role": "assistant"})
        _lift_thinking_chunks(choice.message)
        _pair_thinking_tags(choice)
    _fill(response.usage, {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0})
    return response


def _lift_thinking_chunks(message: Any) -> None:
    """Mistral's `content` is a list, with its thinking in chunks that pydantic-ai drops."""
    if isinstance(chunks := getattr(message, "content", None), list):
        if thought := "".join(_text_of(chunk, "thinking") for chunk in chunks):
            message.reasoning = thought
        message.content = "".join(_text_of(chunk, "text") for chunk in chunks)


def _text_of(chunk: object, kind: str) -> str:
    match chunk.get(kind) if isinstance(chunk, dict) else chunk if kind == "text" else None:
        case str(text):
            return text
        case list(inner):
            return "".join(_text_of(part, "text") for part in inner)
    return ""


def _pair_thinking_tags(choice: Choice) -> None:
    """pydantic-ai takes thinking with one tag for the answer, and a draft would be scored."""
    text = getattr(choice.message, "content", None)
    if not isinstance(text, str):
        return
    if text.rfind("<think>") > text.rfind("</think>"):
        choice.message.content = f"{text}</think>"
        if choice.finish_reason in (None, "stop"):
            choice.finish_reason = "length"
    elif "</think>" in text and "<think>" not in text:
        # The model's template put the opening tag in the prompt.
        choice.message.content = f"<think>{text}"


def _fill(holder: object, defaults: dict[str, Any]) -> None:
    for name, default in defaults.items():
        if holder is not None and getattr(holder, name, None) is None:
            setattr(holder, name, default)
