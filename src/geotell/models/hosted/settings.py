"""Spells a model's options in the words of each wire format."""

from collections.abc import Callable
from typing import Any, cast

from pydantic_ai.settings import ModelSettings

from geotell.models.hosted.options import ModelOptions
from geotell.models.hosted.providers import Provider, Wire

Settings = dict[str, Any]


def model_settings(provider: Provider, options: ModelOptions) -> ModelSettings:
    settings: Settings = {
        "max_tokens": options.max_tokens,
        "temperature": options.temperature,
        "top_p": options.top_p,
        "seed": options.seed,
        **_SPELLINGS[provider.wire](provider, options),
    }
    return cast(ModelSettings, {k: v for k, v in settings.items() if v is not None and v != {}})


def _effort(options: ModelOptions) -> str | None:
    return options.thinking if isinstance(options.thinking, str) else None


def _responses(provider: Provider, options: ModelOptions) -> Settings:
    settings: Settings = {
        # Left alone, OpenAI keeps every photo for at least 30 days.
        "openai_store": False,
        "extra_body": options.extra_body,
    }
    if effort := _effort(options):
        # Said outright, these reach a model that is newer than pydantic-ai.
        summary = "auto" if options.reasoning_summary else None
        return settings | {"openai_reasoning_effort": effort, "openai_reasoning_summary": summary}
    return settings | {
        "thinking": options.thinking,
        "thinking_summary": options.reasoning_summary or None,
    }


def _chat(provider: Provider, options: ModelOptions) -> Settings:
    fields: Settings = {}
    if options.thinking is not None or options.thinking_budget:
        fields.update(provider.thinking_switch[options.thinking is not False])
    if effort := _effort(options):
        fields["reasoning_effort"] = effort
    if options.thinking_budget:
        fields["thinking_budget"] = options.thinking_budget
    return {"extra_body": fields | options.extra_body}


def _openrouter(provider: Provider, options: ModelOptions) -> Settings:
    # The service refuses an effort and a budget together.
    reasoning: Settings = {}
    if options.thinking_budget:
        reasoning = {"max_tokens": options.thinking_budget}
    elif effort := _effort(options):
        reasoning = {"effort": effort}
    elif options.thinking is not None:
        reasoning = {"enabled": options.thinking}
    return {"openrouter_reasoning": reasoning, "extra_body": options.extra_body}


def _anthropic(provider: Provider, options: ModelOptions) -> Settings:
    settings: Settings = {"extra_body": options.extra_body}
    if budget := options.thinking_budget:
        return settings | {"anthropic_thinking": {"type": "enabled", "budget_tokens": budget}}
    return settings | {"thinking": options.thinking, "thinking_summary": options.reasoning_summary}


def _gemini(provider: Provider, options: ModelOptions) -> Settings:
    if budget := options.thinking_budget:
        config = {"thinking_budget": budget, "include_thoughts": options.reasoning_summary}
        return {"google_thinking_config": config}
    return {"thinking": options.thinking, "thinking_summary": options.reasoning_summary}


def _converse(provider: Provider, options: ModelOptions) -> Settings:
    return {
        "thinking": options.thinking,
        "bedrock_additional_model_requests_fields": options.extra_body,
    }


_SPELLINGS: dict[Wire, Callable[[Provider, ModelOptions], Settings]] = {
    Wire.RESPONSES: _responses,
    Wire.CHAT: _chat,
    Wire.OPENROUTER: _openrouter,
    Wire.ANTHROPIC: _anthropic,
    Wire.GEMINI: _gemini,
    Wire.CONVERSE: _converse,
}
