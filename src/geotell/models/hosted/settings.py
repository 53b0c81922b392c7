"""Spells a model's options in the words of each wire format."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from geotell.models.hosted.providers import LEAST_CLAUDE_BUDGET, ModelOptions, Wire, largest_budget
from geotell.models.hosted.target import Target

Settings = dict[str, Any]
Traits = Mapping[str, Any]
"""What pydantic-ai knows of a model: its profile."""

_BUDGETS = {"minimal": 1024, "low": 2048, "medium": 10_000, "high": 16_384}
_HIGHEST_BUDGET = 24_576
_OPENAI_WITHOUT_THINKING = re.compile(r"(ft:)?(chat)?gpt-[34]|.*-chat")
# The transport joins the events, so the SDK is not told that the reply is a stream.
_STREAMING = {"stream": True, "stream_options": {"include_usage": True}}


def model_settings(target: Target, options: ModelOptions, traits: Traits) -> Any:
    """Return pydantic-ai's `ModelSettings`."""
    if options.thinking is False:
        options = replace(options, thinking_budget=None)
    settings: Settings = {
        "max_tokens": options.max_tokens,
        "temperature": options.temperature,
        "top_p": options.top_p,
        "seed": options.seed,
        **_SPELLINGS[target.provider.wire](target, options, traits),
    }
    if options.stream:
        settings["extra_body"] = _STREAMING | settings["extra_body"]
    return {name: value for name, value in settings.items() if value is not None and value != {}}


def thinks_unlisted(target: Target, traits: Traits) -> bool:
    """Tell whether this is an OpenAI model that is too new for pydantic-ai to know it thinks."""
    is_known = traits.get("supports_thinking") or _OPENAI_WITHOUT_THINKING.match(target.model_id)
    return target.provider.wire is Wire.RESPONSES and not is_known


def shortfall(target: Target, traits: Traits) -> str | None:
    """Say how the model will differ from what the option `thinking` asks for."""
    thinking = target.options.thinking
    if target.nova_effort == "high":
        return "takes no max_tokens, temperature or top_p at this effort"
    if thinking is None or target.provider.wire in (Wire.CHAT, Wire.OPENROUTER):
        return None
    if thinking is False:
        has_only_levels = traits.get("google_supports_thinking_level") and not traits.get(
            "google_disables_thinking_with_zero_budget"
        )
        never_stops = traits.get("thinking_always_enabled") or has_only_levels
        return "cannot turn thinking off, so it will think a little" if never_stops else None
    if traits.get("supports_thinking") or target.is_nova_2 or thinks_unlisted(target, traits):
        return None
    return "is not known to think, so the option 'thinking' may change nothing"


def _budget(options: ModelOptions, least: int = 1) -> int:
    """Turn an effort into tokens, leaving some of the cap for the answer."""
    usual = _BUDGETS.get(_effort(options) or "medium", _HIGHEST_BUDGET)
    return options.thinking_budget or max(min(usual, largest_budget(options.max_tokens)), least)


def _claude_budget(options: ModelOptions) -> Settings:
    return {"type": "enabled", "budget_tokens": _budget(options, LEAST_CLAUDE_BUDGET)}


def _effort(options: ModelOptions) -> str | None:
    return options.thinking if isinstance(options.thinking, str) else None


def _responses(target: Target, options: ModelOptions, traits: Traits) -> Settings:
    settings: Settings = {
        # Left alone, OpenAI keeps every photo for at least 30 days.
        "openai_store": False,
        "extra_body": options.extra_body,
    }
    effort = _effort(options)
    if thinks_unlisted(target, traits) and isinstance(options.thinking, bool):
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
        fields["thinking_budget"] = _budget(options)
    return {
        "extra_body": fields | options.extra_body,
        # Encrypted thinking is among the fields that pydantic-ai does not map.
        "openai_include_unmapped_response_data": True,
    }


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
        return settings | {"anthropic_thinking": _claude_budget(options)}
    return settings | {"thinking": options.thinking, "thinking_summary": options.reasoning_summary}


def _gemini(target: Target, options: ModelOptions, traits: Traits) -> Settings:
    takes_budget = traits.get("supports_thinking") and not traits["google_supports_thinking_level"]
    is_high = _effort(options) in ("high", "xhigh", "max")
    if options.thinking_budget or (takes_budget and is_high):
        budget = _budget(options)
        config = {"thinking_budget": budget, "include_thoughts": options.reasoning_summary}
        return {"google_thinking_config": config}
    return {"thinking": options.thinking, "thinking_summary": options.reasoning_summary}


def _converse(target: Target, options: ModelOptions, traits: Traits) -> Settings:
    settings: Settings = {"thinking": options.thinking}
    fields: Settings = {}
    is_claude = traits.get("bedrock_thinking_variant") == "anthropic"
    if effort := target.nova_effort:
        fields["reasoningConfig"] = {"type": "enabled", "maxReasoningEffort": effort}
        if effort == "high":
            settings |= dict.fromkeys(("max_tokens", "temperature", "top_p"))
    elif options.thinking and is_claude and not traits.get("bedrock_supports_adaptive_thinking"):
        fields["thinking"] = _claude_budget(options)
    return settings | {"bedrock_additional_model_requests_fields": fields | options.extra_body}


_SPELLINGS = {
    Wire.RESPONSES: _responses,
    Wire.CHAT: _chat,
    Wire.OPENROUTER: _openrouter,
    Wire.ANTHROPIC: _anthropic,
    Wire.GEMINI: _gemini,
    Wire.CONVERSE: _converse,
}
