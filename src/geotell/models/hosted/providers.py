"""The services that geotell can reach, as data."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from enum import StrEnum

from geotell.media.picture import ImageLimits
from geotell.support.errors import InputError

BATCH_SHARE_OF_PRICE = 0.5


class Wire(StrEnum):
    """A format of requests and replies."""

    RESPONSES = "responses"
    CHAT = "chat"
    OPENROUTER = "openrouter"
    ANTHROPIC = "anthropic"
    GEMINI = "gemini"
    CONVERSE = "converse"


@dataclass(frozen=True)
class Provider:
    name: str
    wire: Wire
    base_url: str | None
    base_url_variable: str
    key_variables: tuple[str, ...]
    """The first that is set holds the key."""
    needs_key: bool = True
    sdk_credential_variables: tuple[str, ...] = ()
    """With one of these set and no key, the vendor's SDK signs the requests."""
    limits: ImageLimits = field(default_factory=ImageLimits)
    """Bytes are counted before base64, which adds a third."""
    max_tokens: int = 16_000
    options: frozenset[str] = frozenset()
    """Those that it takes besides `COMMON_OPTIONS`."""
    box_format: str | None = None
    has_batch: bool = False
    reads_max_completion_tokens: bool = True
    thinking_switch: Mapping[bool, Mapping[str, object]] = field(default_factory=dict)
    """The request fields that turn thinking on and off, where they are the service's own."""
    retryable_codes: frozenset[str] = frozenset()
    """Error codes that are final elsewhere and worth a retry here."""


COMMON_OPTIONS = frozenset({"max_tokens", "temperature", "top_p", "thinking", "timeout"})
_CHAT_OPTIONS = frozenset({"detail", "extra_body", "seed", "stream"})

PROVIDERS = {
    provider.name: provider
    for provider in (
        Provider(
            "openai",
            Wire.RESPONSES,
            "https://api.openai.com/v1",
            "OPENAI_BASE_URL",
            ("OPENAI_API_KEY",),
            limits=ImageLimits(max_bytes=15_000_000),
            options=frozenset({"detail", "extra_body", "reasoning_summary"}),
            has_batch=True,
        ),
        Provider(
            "anthropic",
            Wire.ANTHROPIC,
            "https://api.anthropic.com",
            "ANTHROPIC_BASE_URL",
            ("ANTHROPIC_API_KEY",),
            limits=ImageLimits(max_side=2576, max_bytes=3_750_000, max_pictures=100),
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
            max_tokens=4096,
            options=frozenset({"extra_body", "region"}),
        ),
        Provider(
            "dashscope",
            Wire.CHAT,
            "https://dashscope-intl.aliyuncs.com/compatible-mode/v1",
            "DASHSCOPE_BASE_URL",
            ("DASHSCOPE_API_KEY",),
            limits=ImageLimits(max_bytes=5_000_000),
            max_tokens=8192,
            options=_CHAT_OPTIONS | {"thinking_budget"},
            thinking_switch={True: {"enable_thinking": True}, False: {"enable_thinking": False}},
            retryable_codes=frozenset({"insufficient_quota"}),
        ),
        Provider(
            "ark",
            Wire.CHAT,
            "https://ark.cn-beijing.volces.com/api/v3",
            "ARK_BASE_URL",
            ("ARK_API_KEY",),
            limits=ImageLimits(max_bytes=7_500_000),
            options=_CHAT_OPTIONS,
            thinking_switch={
                True: {"thinking": {"type": "enabled"}},
                False: {"thinking": {"type": "disabled"}},
            },
        ),
        Provider(
            "openrouter",
            Wire.OPENROUTER,
            "https://openrouter.ai/api/v1",
            "OPENROUTER_BASE_URL",
            ("OPENROUTER_API_KEY",),
            limits=ImageLimits(max_side=8000, max_bytes=3_750_000),
            options=_CHAT_OPTIONS | {"thinking_budget"},
        ),
        Provider(
            "ollama",
            Wire.CHAT,
            "http://localhost:11434/v1",
            "OLLAMA_BASE_URL",
            ("OLLAMA_API_KEY",),
            needs_key=False,
            max_tokens=4096,
            options=_CHAT_OPTIONS,
            reads_max_completion_tokens=False,
            thinking_switch={
                True: {"reasoning_effort": "medium"},
                False: {"reasoning_effort": "none"},
            },
        ),
        Provider(
            "openai-compatible",
            Wire.CHAT,
            None,
            "OPENAI_COMPATIBLE_BASE_URL",
            ("OPENAI_COMPATIBLE_API_KEY",),
            needs_key=False,
            max_tokens=4096,
            options=_CHAT_OPTIONS,
            reads_max_completion_tokens=False,
            thinking_switch={
                True: {"chat_template_kwargs": {"enable_thinking": True}},
                False: {"chat_template_kwargs": {"enable_thinking": False}},
            },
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
    """The provider and the model id in `provider:id`."""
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
