"""Spells a model's options in the words of each wire format."""

from collections.abc import Callable, Mapping
from typing import Any, cast

from pydantic_ai.settings import ModelSettings

from geotell.models.hosted import thinking
from geotell.models.hosted.options import ModelOptions
from geotell.models.hosted.providers import Wire
from geotell.models.hosted.target import Target

Settings = dict[str, Any]
Traits = Mapping[str, Any]
"""What pydantic-ai knows of a model: its profile."""


def model_settings(target: Target, options: ModelOptions, traits: Traits) -> ModelSettings:
    if options.thinking is False:
        options = options.model_copy(update={"thinking_budget": None})
    settings: Settings = {
        "max_tokens": options.max_tokens,
        "temperature": options.temperature,
        "top_p": options.top_p,
        "seed": options.seed,
        **_SPELLINGS[target.provider.wire](target, options, traits),
    }
    return cast(ModelSettings, {k: v for k, v in settings.items() if v is not None and v != {}})


def _effort(options: ModelOptions) -> str | None:
    return options.thinking if isinstance(options.thinking, str) else None


def _responses(target: Target, options: ModelOptions, traits: Traits) -> Settings:
    settings: Settings = {
        # Left alone, OpenAI keeps every photo for at least 30 days.
        "openai_store": False,
        "extra_body": options.extra_body,
    }
    effort = _effort(options)
    is_new = thinking.is_new_to_the_library(target.provider, target.model_id, traits)
    if is_new and isinstance(options.thinking, bool):
        effort = "medium" if options.thinking else "none"
    if effort:
        # Said outright, these reach a model that is newer than pydantic-ai.
        summary = "auto" if options.reasoning_summary and effort != "none" else None
        return settings | {"openai_reasoning_effort": effort, "openai_reasoning_summary": summary}
    return settings | {
        "thinking": options.thinking,
        "thinking_summary": options.reasoning_summary or None,
    }


def _chat(target: Target, options: ModelOptions, traits: Traits) -> Settings:
    fields: Settings = {}
    is_on = bool(options.thinking or options.thinking_budget)
    if is_on or options.thinking is False:
        fields.update(target.provider.thinking_switch[is_on])
    if "thinking_budget" not in target.provider.options:
        fields |= {"reasoning_effort": effort} if (effort := _effort(options)) else {}
    elif is_on and "reasoning_effort" not in options.extra_body:
        # DashScope refuses an effort with a budget, and its own budgets can pass the cap.
        fields["thinking_budget"] = thinking.budget(options)
    return {"extra_body": fields | options.extra_body}


def _openrouter(target: Target, options: ModelOptions, traits: Traits) -> Settings:
    # The service refuses an effort and a budget together.
    reasoning: Settings = {}
    if options.thinking_budget:
        reasoning = {"max_tokens": options.thinking_budget}
    elif effort := _effort(options):
        reasoning = {"effort": effort}
    elif options.thinking is not None:
        reasoning = {"enabled": options.thinking}
    return {"openrouter_reasoning": reasoning, "extra_body": options.extra_body}


def _anthropic(target: Target, options: ModelOptions, traits: Traits) -> Settings:
    settings: Settings = {"extra_body": options.extra_body}
    if options.thinking_budget:
        return settings | {"anthropic_thinking": thinking.claude_budget(options)}
    return settings | {"thinking": options.thinking, "thinking_summary": options.reasoning_summary}


def _gemini(target: Target, options: ModelOptions, traits: Traits) -> Settings:
    takes_budget = traits.get("supports_thinking") and not traits["google_supports_thinking_level"]
    is_high = _effort(options) in ("high", "xhigh", "max")
    if options.thinking_budget or (takes_budget and is_high):
        budget = thinking.budget(options)
        config = {"thinking_budget": budget, "include_thoughts": options.reasoning_summary}
        return {"google_thinking_config": config}
    return {"thinking": options.thinking, "thinking_summary": options.reasoning_summary}


def _converse(target: Target, options: ModelOptions, traits: Traits) -> Settings:
    settings: Settings = {"thinking": options.thinking}
    fields: Settings = {}
    is_claude = traits.get("bedrock_thinking_variant") == "anthropic"
    if effort := thinking.nova_effort(target.provider, target.model_id, options):
        fields["reasoningConfig"] = {"type": "enabled", "maxReasoningEffort": effort}
        if effort == "high":
            settings |= dict.fromkeys(("max_tokens", "temperature", "top_p"))
    elif options.thinking and is_claude and not traits.get("bedrock_supports_adaptive_thinking"):
        fields["thinking"] = thinking.claude_budget(options)
    return settings | {"bedrock_additional_model_requests_fields": fields | options.extra_body}


_SPELLINGS: dict[Wire, Callable[[Target, ModelOptions, Traits], Settings]] = {
    Wire.RESPONSES: _responses,
    Wire.CHAT: _chat,
    Wire.OPENROUTER: _openrouter,
    Wire.ANTHROPIC: _anthropic,
    Wire.GEMINI: _gemini,
    Wire.CONVERSE: _converse,
}
