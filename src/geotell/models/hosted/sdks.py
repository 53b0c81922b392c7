"""Opens pydantic-ai's model for each wire format, and spells a model's options for it.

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
Opened = tuple[Model, Settings]
Traits = Mapping[str, Any]
"""What pydantic-ai knows of a model: its profile."""

_SPELT_ALIKE = ("max_tokens", "temperature", "top_p", "seed", "extra_body")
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


def open_model(target: Target, options: ModelOptions, http: HttpClient) -> Opened:
    """Return the model and its `ModelSettings`."""
    if options.thinking is False:
        options = replace(options, thinking_budget=None)
    model, own = _WIRES[target.wire](target, options, http)
    settings = {name: getattr(options, name) for name in _SPELT_ALIKE} | own
    if options.stream:
        settings["extra_body"] = _STREAMING | settings["extra_body"]
    return model, {name: value for name, value in settings.items() if value not in (None, {})}


def thinking_mismatch(target: Target, traits: Traits) -> str | None:
    """Say how the model will differ from what the option `thinking` asks for."""
    thinking = target.options.thinking
    if target.nova_effort == "high":
        return "takes no max_tokens, temperature or top_p at this effort"
    if thinking is None or target.wire in (Wire.CHAT, Wire.OPENROUTER):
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
    return target.wire is Wire.RESPONSES and not is_known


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
    """Open OpenAI's SDK for another service, which must not get headers from OPENAI_ variables."""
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


def _responses(target: Target, options: ModelOptions, http: HttpClient) -> Opened:
    from openai import AsyncOpenAI
    from pydantic_ai.models.openai import OpenAIResponsesModel
    from pydantic_ai.profiles.openai import OpenAIModelProfile
    from pydantic_ai.providers.openai import OpenAIProvider

    provider = OpenAIProvider(openai_client=AsyncOpenAI(**_client_options(target, http)))
    profile = OpenAIModelProfile()
    if _thinks_unlisted(target, provider.model_profile(target.model_id) or {}):
        # With `store` off, only encrypted thinking lasts from one tool round to the next.
        profile["openai_supports_encrypted_reasoning_content"] = True
    model = OpenAIResponsesModel(target.model_id, provider=provider, profile=profile)
    effort, summary = _effort(options), options.reasoning_summary
    if _thinks_unlisted(target, model.profile) and isinstance(options.thinking, bool):
        effort = "medium" if options.thinking else "none"
    settings: Settings = {"thinking": options.thinking, "thinking_summary": summary or None}
    if effort:
        # Said outright, these reach a model that is newer than pydantic-ai.
        shown = "auto" if summary and effort != "none" else None
        settings = {"openai_reasoning_effort": effort, "openai_reasoning_summary": shown}
    # Left alone, OpenAI keeps every photo for at least 30 days.
    return model, settings | {"openai_store": False}


def _chat(target: Target, options: ModelOptions, http: HttpClient) -> Opened:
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
    is_on = bool(options.thinking or options.thinking_budget)
    fields = target.provider.thinking_switch(is_on) if is_on or options.thinking is False else {}
    if "thinking_budget" not in target.provider.options:
        fields |= {"reasoning_effort": effort} if (effort := _effort(options)) else {}
    elif is_on and "reasoning_effort" not in options.extra_body:
        # DashScope refuses an effort with a budget, and its own budgets can pass the cap.
        fields["thinking_budget"] = _budget(options)
    return ChatModel(target.model_id, provider=provider), {
        "extra_body": fields | options.extra_body,
        # Encrypted thinking is among the fields that pydantic-ai does not map.
        "openai_include_unmapped_response_data": True,
    }


def _openrouter(target: Target, options: ModelOptions, http: HttpClient) -> Opened:
    from pydantic_ai.models.openrouter import OpenRouterModel
    from pydantic_ai.providers.openrouter import OpenRouterProvider

    provider = OpenRouterProvider(openai_client=_borrowed_client(target, http))
    # The service refuses an effort and a budget together.
    reasoning: Settings = {}
    if options.thinking_budget:
        reasoning = {"max_tokens": options.thinking_budget}
    elif effort := _effort(options):
        reasoning = {"effort": effort}
    elif options.thinking is not None:
        reasoning = {"enabled": options.thinking}
    return OpenRouterModel(target.model_id, provider=provider), {"openrouter_reasoning": reasoning}


def _anthropic(target: Target, options: ModelOptions, http: HttpClient) -> Opened:
    from anthropic import AsyncAnthropic
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.providers.anthropic import AnthropicProvider

    client = AsyncAnthropic(**_client_options(target, http))
    model = AnthropicModel(target.model_id, provider=AnthropicProvider(anthropic_client=client))
    if options.thinking_budget:
        return model, {"anthropic_thinking": _claude_budget(options)}
    return model, {"thinking": options.thinking, "thinking_summary": options.reasoning_summary}


def _gemini(target: Target, options: ModelOptions, http: HttpClient) -> Opened:
    from google.genai.types import HttpRetryOptions
    from pydantic_ai.models.google import GoogleModel
    from pydantic_ai.providers.google import GoogleProvider

    provider = GoogleProvider(
        api_key=target.key(),
        base_url=target.base_url,
        http_client=http,
        retry_options=HttpRetryOptions(attempts=1),
    )
    model = GoogleModel(target.model_id, provider=provider)
    traits: Traits = model.profile
    takes_budget = traits.get("supports_thinking") and not traits["google_supports_thinking_level"]
    if options.thinking_budget or (takes_budget and _effort(options) in ("high", "xhigh", "max")):
        config = {"thinking_budget": _budget(options)}
        config["include_thoughts"] = options.reasoning_summary
        return model, {"google_thinking_config": config}
    return model, {"thinking": options.thinking, "thinking_summary": options.reasoning_summary}


def _bedrock_client(target: Target, http: HttpClient) -> Any:
    import anyio.to_thread
    import boto3
    from botocore import UNSIGNED
    from botocore.config import Config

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
    return client


def _converse(target: Target, options: ModelOptions, http: HttpClient) -> Opened:
    from pydantic_ai.models.bedrock import BedrockConverseModel
    from pydantic_ai.providers.bedrock import BedrockProvider

    class Nova2Model(BedrockConverseModel):
        def _map_thinking_part(
            self, part: ThinkingPart, message: Any, content: Any, carried_thinking: Any
        ) -> None:
            """Send thinking back as such: pydantic-ai puts Nova's unsigned kind in the answer."""
            content.append({"reasoningContent": {"reasoningText": {"text": part.content}}})

    provider = BedrockProvider(bedrock_client=_bedrock_client(target, http))
    kind = Nova2Model if target.is_nova_2 else BedrockConverseModel
    model = kind(target.model_id, provider=provider)
    traits: Traits = model.profile
    settings: Settings = {"thinking": options.thinking, "extra_body": None}
    fields: Settings = {}
    is_claude = traits.get("bedrock_thinking_variant") == "anthropic"
    if effort := target.nova_effort:
        fields["reasoningConfig"] = {"type": "enabled", "maxReasoningEffort": effort}
        if effort == "high":
            settings |= dict.fromkeys(("max_tokens", "temperature", "top_p"))
    elif options.thinking and is_claude and not traits.get("bedrock_supports_adaptive_thinking"):
        fields["thinking"] = _claude_budget(options)
    settings["bedrock_additional_model_requests_fields"] = fields | options.extra_body
    return model, settings


_WIRES = {
    Wire.RESPONSES: _responses,
    Wire.CHAT: _chat,
    Wire.OPENROUTER: _openrouter,
    Wire.ANTHROPIC: _anthropic,
    Wire.GEMINI: _gemini,
    Wire.CONVERSE: _converse,
}
