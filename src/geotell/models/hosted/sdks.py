"""Builds pydantic-ai's model for each wire format, with the SDK's own retries turned off.

Each SDK takes about a second to import, so only the one that is needed is imported.
"""

from collections.abc import Callable
from concurrent.futures import Future, wait
from contextvars import copy_context
from functools import partial
from threading import Thread
from typing import Any

import httpx2
from pydantic_ai.messages import ModelResponse, ThinkingPart
from pydantic_ai.models import Model

from geotell.models.hosted.providers import Wire
from geotell.models.hosted.settings import thinks_unlisted
from geotell.models.hosted.target import Target
from geotell.models.hosted.transport import CONNECT_SECONDS, HttpClient

_MOST_BEDROCK_REQUESTS = 512
# Where Ark and LiteLLM put the thinking that they want back in the next round of a tool loop.
_SEALED = ("encrypted_content", "thinking_blocks")
_PLAIN_HEADERS = frozenset(
    {"accept", "accept-encoding", "connection", "content-length", "content-type", "host"}
)


def open_model(target: Target, http: HttpClient) -> Model:
    return _BUILDERS[target.provider.wire](target, http)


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


def _responses(target: Target, http: HttpClient) -> Model:
    from openai import AsyncOpenAI
    from pydantic_ai.models.openai import OpenAIResponsesModel
    from pydantic_ai.profiles.openai import OpenAIModelProfile
    from pydantic_ai.providers.openai import OpenAIProvider

    provider = OpenAIProvider(openai_client=AsyncOpenAI(**_client_options(target, http)))
    profile = OpenAIModelProfile()
    if thinks_unlisted(target, provider.model_profile(target.model_id) or {}):
        # With `store` off, only encrypted thinking lasts from one tool round to the next.
        profile["openai_supports_encrypted_reasoning_content"] = True
    return OpenAIResponsesModel(target.model_id, provider=provider, profile=profile)


def _chat(target: Target, http: HttpClient) -> Model:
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


def _openrouter(target: Target, http: HttpClient) -> Model:
    from pydantic_ai.models.openrouter import OpenRouterModel
    from pydantic_ai.providers.openrouter import OpenRouterProvider

    provider = OpenRouterProvider(openai_client=_borrowed_client(target, http))
    return OpenRouterModel(target.model_id, provider=provider)


def _anthropic(target: Target, http: HttpClient) -> Model:
    from anthropic import AsyncAnthropic
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.providers.anthropic import AnthropicProvider

    client = AsyncAnthropic(**_client_options(target, http))
    return AnthropicModel(target.model_id, provider=AnthropicProvider(anthropic_client=client))


def _gemini(target: Target, http: HttpClient) -> Model:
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


def _converse(target: Target, http: HttpClient) -> Model:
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
    client.converse = partial(_until_closed, http, client.converse)
    # boto3 blocks, so each request holds a thread, and AnyIO allows 40 unless told. The
    # limiter belongs to the running loop, which `run_async` made for this run alone.
    anyio.to_thread.current_default_thread_limiter().total_tokens = _MOST_BEDROCK_REQUESTS
    model = Nova2Model if target.is_nova_2 else BedrockConverseModel
    return model(target.model_id, provider=BedrockProvider(bedrock_client=client))


def _until_closed(http: HttpClient, call: Callable[..., Any], **request: Any) -> Any:
    """boto3 cannot be interrupted, and after Ctrl-C Python would wait for its threads to end."""
    outcome: Future[Any] = Future()

    def work() -> None:
        try:
            outcome.set_result(call(**request))
        except Exception as error:
            outcome.set_exception(error)

    Thread(target=copy_context().run, args=(work,), daemon=True).start()
    while not wait([outcome], timeout=0.2).done:
        if http.is_closed:
            raise ConnectionAbortedError
    return outcome.result()


_BUILDERS = {
    Wire.RESPONSES: _responses,
    Wire.CHAT: _chat,
    Wire.OPENROUTER: _openrouter,
    Wire.ANTHROPIC: _anthropic,
    Wire.GEMINI: _gemini,
    Wire.CONVERSE: _converse,
}
