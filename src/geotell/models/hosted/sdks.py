"""For each wire format: pydantic-ai's model, and how a model's options are spelt for it.

The SDKs' own retries are turned off. Each takes about a second to import, so only the one that is
needed is imported.
"""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import httpx2
from pydantic_ai.messages import ModelResponse, ThinkingPart
from pydantic_ai.models import Model

from geotell.models.hosted.providers import LEAST_CLAUDE_BUDGET, ModelOptions, Wire, largest_budget
from geotell.models.hosted.target import Target
from geotell.models.hosted.transport import CONNECT_SECONDS, HttpClient
from geotell.support.workers import interruptibly

Settings = dict[str, Any]
Traits = Mapping[str, Any]
"""What pydantic-ai knows of a model: its profile."""

_BUDGETS = {"minimal": 1024, "low": 2048, "medium": 10_000, "high": 16_384}
_HIGHEST_BUDGET = 24_576
_OPENAI_WITHOUT_THINKING = re.compile(r"(ft:)?(chat)?gpt-[34]|.*-chat")
# The transport joins the events, so the SDK is not told that the reply is a stream.
_STREAMING = {"stream": True, "stream_options": {"include_usage": True}}
_MOST_BEDROCK_REQUESTS = 512
# Where Ark and LiteLLM put the thinking that they want back in the next round of a tool loop.
_SEALED = ("encrypted_content", "thinking_blocks")
_PLAIN_HEADERS = frozenset(
    {"accept", "accept-encoding", "connection", "content-length", "content-type", "host"}
)


def open_model(target: Target, http: HttpClient) -> Model:
    build, _ = _WIRES[target.provider.wire]
    return build(target, http)


def model_settings(target: Target, options: ModelOptions, traits: Traits) -> Any:
    """Return pydantic-ai's `ModelSettings`."""
    if options.thinking is False:
        options = replace(options, thinking_budget=None)
    _, spell = _WIRES[target.provider.wire]
    settings: Settings = {
        "max_tokens": options.max_tokens,
        "temperature": options.temperature,
        "top_p": options.top_p,
        "seed": options.seed,
        **spell(target, options, traits),
    }
    if options.stream:
        settings["extra_body"] = _STREAMING | settings["extra_body"]
    return {name: value for name, value in settings.items() if value is not None and value != {}}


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
    if traits.get("supports_thinking") or target.is_nova_2 or _thinks_unlisted(target, traits):
        return None
    return "is not known to think, so the option 'thinking' may change nothing"


def _thinks_unlisted(target: Target, traits: Traits) -> bool:
    """Tell whether this is an OpenAI model that is too new for pydantic-ai to know it thinks."""
    is_known = traits.get("supports_thinking") or _OPENAI_WITHOUT_THINKING.match(target.model_id)
    return target.provider.wire is Wire.RESPONSES and not is_known


def _budget(options: ModelOptions, least: int = 1) -> int:
    """Turn an effort into tokens, leaving some of the cap for the answer."""
    usual = _BUDGETS.get(_effort(options) or "medium", _HIGHEST_BUDGET)
    return options.thinking_budget or max(min(usual, largest_budget(options.max_tokens)), least)


def _claude_budget(options: ModelOptions) -> Settings:
    return {"type": "enabled", "budget_tokens": _budget(options, LEAST_CLAUDE_BUDGET)}


def _effort(options: ModelOptions) -> str | None:
    return options.thinking if isinstance(options.thinking, str) else None


def _client_options(target: Target, http: HttpClient) -> dict[str, Any]:
    address = {"base_url": target.base_url, "api_key": target.key() or "none"}
    return address | {"http_client": http, "timeout": http.timeout, "max_retries": 0}


def _borrowed_client(target: Target, http: HttpClient) -> Any:
    """OpenAI's SDK for another service, which must not get the headers of the OPENAI_ variables."""
    from openai import AsyncOpenAI

    key = target.key()

    async def own_headers_only(request: httpx2.Request) -> None:
        for name in set(request.headers) - _PLAIN_HEADERS:
            del request.headers[name]
        request.headers["user-agent"] = "geotell"
        if key:
            request.headers["authorization"] = f"Bearer {key}"

    http.event_hooks["request"].append(own_headers_only)
    return AsyncOpenAI(**_client_options(target, http))


def _responses_model(target: Target, http: HttpClient) -> Model:
    from openai import AsyncOpenAI
    from pydantic_ai.models.openai import OpenAIResponsesModel
    from pydantic_ai.profiles.openai import OpenAIModelProfile
    from pydantic_ai.providers.openai import OpenAIProvider

    provider = OpenAIProvider(openai_client=AsyncOpenAI(**_client_options(target, http)))
    profile = OpenAIModelProfile()
    if _thinks_unlisted(target, provider.model_profile(target.model_id) or {}):
        # With `store` off, only encrypted thinking lasts from one tool round to the next.
        profile["openai_supports_encrypted_reasoning_content"] = True
    return OpenAIResponsesModel(target.model_id, provider=provider, profile=profile)


def _responses_settings(target: Target, options: ModelOptions, traits: Traits) -> Settings:
    settings: Settings = {
        # Left alone, OpenAI keeps every photo for at least 30 days.
        "openai_store": False,
        "extra_body": options.extra_body,
    }
    effort = _effort(options)
    if _thinks_unlisted(target, traits) and isinstance(options.thinking, bool):
        effort = "medium" if options.thinking else "none"
    if effort:
        # Said outright, these reach a model that is newer than pydantic-ai.
        summary = "auto" if options.reasoning_summary and effort != "none" else None
        return settings | {"openai_reasoning_effort": effort, "openai_reasoning_summary": summary}
    return settings | {
        "thinking": options.thinking,
        "thinking_summary": options.reasoning_summary or None,
    }


def _chat_model(target: Target, http: HttpClient) -> Model:
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.profiles.openai import OpenAIModelProfile
    from pydantic_ai.providers.openai_compatible import OpenAICompatibleProvider

    class ChatModel(OpenAIChatModel):
        def _map_model_response(self, message: ModelResponse) -> Any:
            mapped: Any = super()._map_model_response(message)
            extras = (message.provider_details or {}).get("unmapped", {}).get("message", {})
            return mapped and mapped | {key: extras[key] for key in _SEALED if extras.get(key)}

    profile = OpenAIModelProfile(
        openai_chat_supports_max_completion_tokens=target.provider.reads_max_completion_tokens,
        openai_supports_strict_tool_definition=False,
    )
    provider = OpenAICompatibleProvider(
        target.provider.name, openai_client=_borrowed_client(target, http), profile=profile
    )
    return ChatModel(target.model_id, provider=provider)


def _chat_settings(target: Target, options: ModelOptions, traits: Traits) -> Settings:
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


def _openrouter_model(target: Target, http: HttpClient) -> Model:
    from pydantic_ai.models.openrouter import OpenRouterModel
    from pydantic_ai.providers.openrouter import OpenRouterProvider

    provider = OpenRouterProvider(openai_client=_borrowed_client(target, http))
    return OpenRouterModel(target.model_id, provider=provider)


def _openrouter_settings(target: Target, options: ModelOptions, traits: Traits) -> Settings:
    # The service refuses an effort and a budget together.
    reasoning: Settings = {}
    if options.thinking_budget:
        reasoning = {"max_tokens": options.thinking_budget}
    elif effort := _effort(options):
        reasoning = {"effort": effort}
    elif options.thinking is not None:
        reasoning = {"enabled": options.thinking}
    return {"openrouter_reasoning": reasoning, "extra_body": options.extra_body}


def _anthropic_model(target: Target, http: HttpClient) -> Model:
    from anthropic import AsyncAnthropic
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.providers.anthropic import AnthropicProvider

    client = AsyncAnthropic(**_client_options(target, http))
    return AnthropicModel(target.model_id, provider=AnthropicProvider(anthropic_client=client))


def _anthropic_settings(target: Target, options: ModelOptions, traits: Traits) -> Settings:
    settings: Settings = {"extra_body": options.extra_body}
    if options.thinking_budget:
        return settings | {"anthropic_thinking": _claude_budget(options)}
    return settings | {"thinking": options.thinking, "thinking_summary": options.reasoning_summary}


def _gemini_model(target: Target, http: HttpClient) -> Model:
    from google.genai.types import HttpRetryOptions
    from pydantic_ai.models.google import GoogleModel
    from pydantic_ai.providers.google import GoogleProvider

    provider = GoogleProvider(
        api_key=target.key(),
        base_url=target.base_url,
        http_client=http,
        retry_options=HttpRetryOptions(attempts=1),
    )
    return GoogleModel(target.model_id, provider=provider)


def _gemini_settings(target: Target, options: ModelOptions, traits: Traits) -> Settings:
    takes_budget = traits.get("supports_thinking") and not traits["google_supports_thinking_level"]
    is_high = _effort(options) in ("high", "xhigh", "max")
    if options.thinking_budget or (takes_budget and is_high):
        budget = _budget(options)
        config = {"thinking_budget": budget, "include_thoughts": options.reasoning_summary}
        return {"google_thinking_config": config}
    return {"thinking": options.thinking, "thinking_summary": options.reasoning_summary}


def _converse_model(target: Target, http: HttpClient) -> Model:
    import anyio.to_thread
    import boto3
    from botocore import UNSIGNED
    from botocore.config import Config
    from pydantic_ai.models.bedrock import BedrockConverseModel
    from pydantic_ai.providers.bedrock import BedrockProvider

    class Nova2Model(BedrockConverseModel):
        def _map_thinking_part(
            self, part: ThinkingPart, message: Any, content: Any, carried_thinking: Any
        ) -> None:
            """Nova signs no thinking, so pydantic-ai would send it back as part of the answer."""
            content.append({"reasoningContent": {"reasoningText": {"text": part.content}}})

    key = target.key()
    config = Config(
        connect_timeout=CONNECT_SECONDS,
        read_timeout=target.options.timeout,
        retries={"total_max_attempts": 1},
        max_pool_connections=_MOST_BEDROCK_REQUESTS,
        # An unsigned client does not go looking for AWS credentials.
        signature_version=UNSIGNED if key else None,
    )
    client = boto3.Session().client(
        "bedrock-runtime", target.region, endpoint_url=target.base_url, config=config
    )
    if key:
        client.meta.events.register(
            "before-send",
            lambda request, **_: request.headers.update(Authorization=f"Bearer {key}"),
        )
    session = client._endpoint.http_session
    session.send = partial(http.send_for_botocore, session.send)
    # boto3 cannot be interrupted, and after Ctrl-C Python would wait for its threads to end.
    converse = client.converse
    client.converse = lambda **request: interruptibly(partial(converse, **request), http.check_open)
    # boto3 blocks, so each request holds a thread, and AnyIO allows 40 unless told. The
    # limiter belongs to the running loop, which `run_async` made for this run alone.
    anyio.to_thread.current_default_thread_limiter().total_tokens = _MOST_BEDROCK_REQUESTS
    model = Nova2Model if target.is_nova_2 else BedrockConverseModel
    return model(target.model_id, provider=BedrockProvider(bedrock_client=client))


def _converse_settings(target: Target, options: ModelOptions, traits: Traits) -> Settings:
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


_WIRES = {
    Wire.RESPONSES: (_responses_model, _responses_settings),
    Wire.CHAT: (_chat_model, _chat_settings),
    Wire.OPENROUTER: (_openrouter_model, _openrouter_settings),
    Wire.ANTHROPIC: (_anthropic_model, _anthropic_settings),
    Wire.GEMINI: (_gemini_model, _gemini_settings),
    Wire.CONVERSE: (_converse_model, _converse_settings),
}
