"""What the options `thinking` and `thinking_budget` come to, where models differ."""

import re
from collections.abc import Mapping
from typing import Any

from geotell.models.hosted.options import LEAST_CLAUDE_BUDGET, ModelOptions, largest_budget
from geotell.models.hosted.providers import Provider, Wire

NOVA_UNCAPPED_TOKENS = 128_000

_BUDGETS = {"minimal": 1024, "low": 2048, "medium": 10_000, "high": 16_384}
_HIGHEST_BUDGET = 24_576
_NOVA_EFFORTS: dict[str | bool, str] = {
    **dict.fromkeys(("minimal", "low"), "low"),
    **dict.fromkeys((True, "medium"), "medium"),
    **dict.fromkeys(("high", "xhigh", "max"), "high"),
}
_OPENAI_WITHOUT_THINKING = re.compile(r"(ft:)?(chat)?gpt-[34]|.*-chat")


def budget(options: ModelOptions, least: int = 1) -> int:
    """For a service that counts thinking in tokens. Some of the cap is left for the answer."""
    effort = options.thinking if isinstance(options.thinking, str) else "medium"
    usual = min(_BUDGETS.get(effort, _HIGHEST_BUDGET), largest_budget(options.max_tokens))
    return options.thinking_budget or max(usual, least)


def claude_budget(options: ModelOptions) -> dict[str, Any]:
    return {"type": "enabled", "budget_tokens": budget(options, LEAST_CLAUDE_BUDGET)}


def nova_effort(provider: Provider, model_id: str, options: ModelOptions) -> str | None:
    """None unless this is Nova 2, with thinking on. At `high` it refuses a cap on its output."""
    is_nova_2 = provider.wire is Wire.CONVERSE and "amazon.nova-2" in model_id
    return _NOVA_EFFORTS.get(options.thinking or False) if is_nova_2 else None


def is_new_to_the_library(provider: Provider, model_id: str, profile: Mapping[str, Any]) -> bool:
    """pydantic-ai drops `thinking` for an OpenAI model that it does not know."""
    is_known = profile.get("supports_thinking") or _OPENAI_WITHOUT_THINKING.match(model_id)
    return provider.wire is Wire.RESPONSES and not is_known


def shortfall(
    provider: Provider, model_id: str, options: ModelOptions, profile: Mapping[str, Any]
) -> str | None:
    """How the model will differ from what `thinking` asks for. `profile` is pydantic-ai's."""
    if options.thinking is None or provider.wire in (Wire.CHAT, Wire.OPENROUTER):
        return None
    if effort := nova_effort(provider, model_id, options):
        is_uncapped = effort == "high"
        return "takes no max_tokens, temperature or top_p at this effort" if is_uncapped else None
    if options.thinking is False:
        has_only_levels = profile.get("google_supports_thinking_level") and not profile.get(
            "google_disables_thinking_with_zero_budget"
        )
        never_stops = profile.get("thinking_always_enabled") or has_only_levels
        return "cannot turn thinking off, so it will think a little" if never_stops else None
    if profile.get("supports_thinking") or is_new_to_the_library(provider, model_id, profile):
        return None
    return "is not known to think, so the option 'thinking' may change nothing"
