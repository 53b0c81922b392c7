"""The services that geotell can reach, as data, and the options that their models take."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from enum import StrEnum
from typing import Annotated, Any, Literal

from pydantic import Field, JsonValue, TypeAdapter

from geotell.media.picture import ImageLimits
from geotell.messages import MOST_TOKENS
from geotell.support.checking import checked, input_errors
from geotell.support.errors import InputError

Effort = Literal["minimal", "low", "medium", "high", "xhigh", "max"]

LEAST_CLAUDE_BUDGET = 1024
# Set through extra_body, these would defeat the cost ceiling or change the model unseen.
_RESERVED_FIELDS = frozenset(
    {"max_completion_tokens", "max_output_tokens", "max_tokens", "model", "n", "stream"}
)
_COMMON_OPTIONS = frozenset({"max_tokens", "temperature", "top_p", "thinking", "timeout"})
_CHAT_OPTIONS = frozenset({"detail", "extra_body", "seed", "stream"})


class Wire(StrEnum):
    """A format of requests and replies."""

    RESPONSES = "responses"
    CHAT = "chat"
    OPENROUTER = "openrouter"
    ANTHROPIC = "anthropic"
    GEMINI = "gemini"
    CONVERSE = "converse"


@dataclass
class Provider:
    """A service. Unless its variables are given, they are NAME_BASE_URL and NAME_API_KEY."""

    name: str
    wire: Wire
    base_url: str | None
    base_url_variable: str = ""
    key_variables: tuple[str, ...] = ()
    """The first that is set holds the key."""
    needs_key: bool = True
    sdk_credential_variables: tuple[str, ...] = ()
    """With one of these set and no key, the vendor's SDK signs the requests."""
    limits: ImageLimits = field(default_factory=ImageLimits)
    """Bytes are counted before base64, which adds a third."""
    max_request_mb: int | None = None
    """The most that a whole request may weigh, with its pictures in base64."""
    listed_as: str | None = None
    """Its id in genai-prices, if that lists it."""
    max_tokens: int = 16_000
    options: frozenset[str] = _CHAT_OPTIONS
    """Those that it takes besides the common ones."""
    box_format: str | None = None
    has_batch: bool = False
    reads_max_completion_tokens: bool = True
    thinking_switch: Callable[[bool], dict[str, Any]] = lambda on: {}
    """The request fields that turn thinking on and off, where they are the service's own."""
    retryable_codes: frozenset[str] = frozenset()
    """Error codes that are final elsewhere and worth a retry here."""

    def __post_init__(self) -> None:
        prefix = self.name.upper().replace("-", "_")
        self.base_url_variable = self.base_url_variable or f"{prefix}_BASE_URL"
        self.key_variables = self.key_variables or (f"{prefix}_API_KEY",)


PROVIDERS = {
    provider.name: provider
    for provider in (
        Provider(
            "openai",
            Wire.RESPONSES,
            "https://api.openai.com/v1",
            limits=ImageLimits(max_bytes=15_000_000),
            max_request_mb=50,
            listed_as="openai",
            options=frozenset({"detail", "extra_body", "reasoning_summary"}),
            has_batch=True,
        ),
        Provider(
            "anthropic",
            Wire.ANTHROPIC,
            "https://api.anthropic.com",
            limits=ImageLimits(max_side=2576, max_bytes=3_750_000, max_pictures=100),
            max_request_mb=32,
            listed_as="anthropic",
            options=frozenset({"extra_body", "reasoning_summary", "thinking_budget"}),
            has_batch=True,
        ),
        Provider(
            "google",
            Wire.GEMINI,
            "https://generativelanguage.googleapis.com",
            "GOOGLE_GEMINI_BASE_URL",
            ("GOOGLE_API_KEY", "GEMINI_API_KEY"),
            limits=ImageLimits(max_bytes=14_000_000),
            max_request_mb=100,
            listed_as="google",
            options=frozenset({"reasoning_summary", "seed", "thinking_budget"}),
            box_format="yxyx_1000",
            has_batch=True,
        ),
        Provider(
            "bedrock",
            Wire.CONVERSE,
            "https://bedrock-runtime.{region}.amazonaws.com",
            "AWS_ENDPOINT_URL_BEDROCK_RUNTIME",
            ("AWS_BEARER_TOKEN_BEDROCK",),
            sdk_credential_variables=(
                "AWS_ACCESS_KEY_ID",
                "AWS_PROFILE",
                "AWS_WEB_IDENTITY_TOKEN_FILE",
                "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
                "AWS_CONTAINER_CREDENTIALS_FULL_URI",
            ),
            limits=ImageLimits(max_side=8000, max_bytes=3_750_000, max_pictures=20),
            max_request_mb=25,
            listed_as="aws",
            max_tokens=4096,
            options=frozenset({"extra_body", "region"}),
        ),
        Provider(
            "dashscope",
            Wire.CHAT,
            "https://dashscope-intl.aliyuncs.com/compatible-mode/v1",
            limits=ImageLimits(max_bytes=5_000_000),
            max_tokens=8192,
            options=_CHAT_OPTIONS | {"thinking_budget"},
            thinking_switch=lambda on: {"enable_thinking": on},
            retryable_codes=frozenset({"insufficient_quota"}),
        ),
        Provider(
            "ark",
            Wire.CHAT,
            "https://ark.cn-beijing.volces.com/api/v3",
            limits=ImageLimits(max_bytes=7_500_000),
            thinking_switch=lambda on: {"thinking": {"type": "enabled" if on else "disabled"}},
        ),
        Provider(
            "openrouter",
            Wire.OPENROUTER,
            "https://openrouter.ai/api/v1",
            limits=ImageLimits(max_side=8000, max_bytes=3_750_000),
            listed_as="openrouter",
            options=_CHAT_OPTIONS | {"thinking_budget"},
        ),
        Provider(
            "ollama",
            Wire.CHAT,
            "http://localhost:11434/v1",
            needs_key=False,
            max_tokens=4096,
            reads_max_completion_tokens=False,
            thinking_switch=lambda on: {"reasoning_effort": "medium" if on else "none"},
        ),
        Provider(
            "openai-compatible",
            Wire.CHAT,
            None,
            needs_key=False,
            max_tokens=4096,
            reads_max_completion_tokens=False,
            thinking_switch=lambda on: {"chat_template_kwargs": {"enable_thinking": on}},
        ),
    )
}

_OTHER_NAMES = {
    "alibaba": "dashscope",
    "aws": "bedrock",
    "claude": "anthropic",
    "doubao": "ark",
    "gemini": "google",
    "llama.cpp": "openai-compatible",
    "qwen": "dashscope",
    "vllm": "openai-compatible",
    "volcengine": "ark",
}


def split_name(name: str) -> tuple[Provider, str]:
    """Split `provider:id`, or raise an `InputError` that says how to write it."""
    prefix, colon, model_id = (part.strip() for part in name.partition(":"))
    prefix = prefix.lower()
    if prefix in PROVIDERS and model_id:
        return PROVIDERS[prefix], model_id
    if prefix in PROVIDERS or not colon:
        raise InputError(
            f"'{name}' is not a model. Write provider:id, as in openai:gpt-6-luna; "
            "`geotell models` lists the models and groups."
        )
    close = get_close_matches(prefix, [*PROVIDERS, *_OTHER_NAMES], n=1)
    advice = (
        f"Did you mean {_OTHER_NAMES.get(close[0], close[0])}:{model_id}?"
        if close
        else f"The providers are {', '.join(PROVIDERS)}."
    )
    raise InputError(f"'{prefix}' in '{name}' is not a provider. {advice}")


@checked
class ModelOptions:
    """The options of a hosted model, under the same names for every provider."""

    max_tokens: Annotated[int, Field(gt=0, le=MOST_TOKENS)]
    """The cap on output, thinking included. One is always sent, so that cost has a ceiling."""
    temperature: Annotated[float, Field(ge=0)] | None = None
    top_p: Annotated[float, Field(gt=0, le=1)] | None = None
    seed: int | None = None
    thinking: Effort | bool | None = None
    thinking_budget: Annotated[int, Field(gt=0)] | None = None
    reasoning_summary: bool = True
    detail: Literal["low", "high", "original", "auto"] | None = None
    extra_body: dict[str, JsonValue] = field(default_factory=dict)
    stream: bool = False
    timeout: Annotated[float, Field(gt=0)] = 600
    region: Annotated[str, Field(pattern=r"^[a-z0-9-]+$")] | None = None

    def identity(self) -> dict[str, Any]:
        """Return the options that can change an answer."""
        transport = {"stream", "timeout", "region"}
        return dict(_OPTIONS.dump_python(self, exclude_defaults=True, exclude=transport))


_OPTIONS = TypeAdapter(ModelOptions)


def largest_budget(max_tokens: int) -> int:
    """Leave a quarter of the cap for the answer."""
    return max_tokens * 3 // 4


def read_options(name: str, provider: Provider, chosen: Mapping[str, Any]) -> ModelOptions:
    given = {"max_tokens": provider.max_tokens, **chosen}
    known = _COMMON_OPTIONS | provider.options
    if unknown := sorted(given.keys() - known):
        raise InputError(
            f"{name}: '{unknown[0]}' is not an option for {provider.name}, "
            f"which takes {', '.join(sorted(known))}."
        )
    with input_errors(f"{name}: options"):
        options = _OPTIONS.validate_python(given)
    if reserved := sorted(_RESERVED_FIELDS & options.extra_body.keys()):
        raise InputError(f"{name}: options: extra_body: geotell sets '{reserved[0]}' itself")
    least = LEAST_CLAUDE_BUDGET if provider.wire is Wire.ANTHROPIC else 1
    if (budget := options.thinking_budget) and not least <= budget < options.max_tokens:
        raise InputError(
            f"{name}: thinking_budget ({budget}) must be at least {least} "
            f"and below max_tokens ({options.max_tokens})."
        )
    return options


def setting(variable: str) -> str:
    """Read an environment variable. One that is not set is empty."""
    return os.environ.get(variable, "").strip()
