"""pydantic-ai's Chat Completions models, made to accept a reply that lacks only bookkeeping."""

from typing import Any

from openai.types.chat import ChatCompletion
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.models.openrouter import OpenRouterModel

_BOOKKEEPING = {"id": "", "model": "", "provider": ""}


class ChatModel(OpenAIChatModel):
    def validate_completion(self, response: ChatCompletion) -> Any:
        return super().validate_completion(_completed(response))


class RouterModel(OpenRouterModel):
    def validate_completion(self, response: ChatCompletion) -> Any:
        return super().validate_completion(_completed(response))


def _completed(response: ChatCompletion) -> ChatCompletion:
    """Some servers leave out fields that the schema requires, and the reply is paid for."""
    _fill(response, _BOOKKEEPING)
    response.object = "chat.completion"
    for choice in response.choices or ():
        _fill(choice, {"index": 0})
        _fill(choice.message, {"role": "assistant"})
    _fill(response.usage, {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0})
    return response


def _fill(holder: object, defaults: dict[str, Any]) -> None:
    for name, default in defaults.items():
        if holder is not None and getattr(holder, name, None) is None:
            setattr(holder, name, default)
