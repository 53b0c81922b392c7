"""The options of a hosted model, under the same names for every provider."""

import os
import re
from collections.abc import Mapping
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue, field_validator

from geotell.models.hosted.providers import COMMON_OPTIONS, Provider, Wire
from geotell.support.checking import input_errors
from geotell.support.errors import InputError

Effort = Literal["minimal", "low", "medium", "high", "xhigh", "max"]

LEAST_CLAUDE_BUDGET = 1024
MOST_TOKENS = 10**9
"""Far past what any model reads or writes in one request."""
# Set through extra_body, these would defeat the cost ceiling or change the model unseen.
_RESERVED_FIELDS = frozenset(
    {"max_completion_tokens", "max_output_tokens", "max_tokens", "model", "n", "stream"}
)


class TomlTable(BaseModel):
    """A table that the user typed: a misspelt key is an error, never a silent default."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class ModelOptions(TomlTable):
    max_tokens: int = Field(gt=0, le=MOST_TOKENS)
    """The cap on output, thinking included. One is always sent, so that cost has a ceiling."""
    temperature: float | None = Field(default=None, ge=0)
    top_p: float | None = Field(default=None, gt=0, le=1)
    seed: int | None = None
    thinking: Effort | bool | None = None
    thinking_budget: int | None = Field(default=None, gt=0)
    reasoning_summary: bool = True
    detail: Literal["low", "high", "original", "auto"] | None = None
    extra_body: dict[str, JsonValue] = {}
    stream: bool = False
    timeout: float = Field(default=600, gt=0)
    region: str | None = Field(default=None, pattern=r"^[a-z0-9-]+$")

    @field_validator("extra_body")
    @classmethod
    def _leave_reserved_fields(cls, fields: dict[str, JsonValue]) -> dict[str, JsonValue]:
        if reserved := sorted(_RESERVED_FIELDS & fields.keys()):
            raise ValueError(f"geotell sets '{reserved[0]}' itself")
        return fields

    def identity(self) -> dict[str, Any]:
        """Those that can change an answer."""
        transport = {"stream", "timeout", "region"}
        return self.model_dump(mode="json", exclude_defaults=True, exclude=transport)


def merged(under: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    """Options laid over others. An inherited budget gives way to `thinking` or a lower cap."""
    inherited = dict(under)
    budget, cap = inherited.get("thinking_budget"), over.get("max_tokens")
    if "thinking" in over:
        inherited.pop("thinking_budget", None)
    elif isinstance(budget, int) and isinstance(cap, int) and budget >= cap:
        inherited["thinking_budget"] = largest_budget(cap)
    return inherited | dict(over)


def largest_budget(max_tokens: int) -> int:
    """A quarter of the cap is left for the answer."""
    return max_tokens * 3 // 4


def read_options(name: str, provider: Provider, chosen: Mapping[str, Any]) -> ModelOptions:
    given = {"max_tokens": provider.max_tokens, **chosen}
    known = COMMON_OPTIONS | provider.options
    if unknown := sorted(given.keys() - known):
        raise InputError(
            f"{name}: '{unknown[0]}' is not an option for {provider.name}, "
            f"which takes {', '.join(sorted(known))}."
        )
    with input_errors(f"{name}: options"):
        options = ModelOptions.model_validate(given)
    if (budget := options.thinking_budget) is not None:
        least = LEAST_CLAUDE_BUDGET if provider.wire is Wire.ANTHROPIC else 1
        if not least <= budget < options.max_tokens:
            raise InputError(
                f"{name}: thinking_budget ({budget}) must be at least {least} "
                f"and below max_tokens ({options.max_tokens})."
            )
    return options


def variable_name(text: str | None) -> str | None:
    """Raises `ValueError` for what may be a key, so that no later message quotes it."""
    name = (text or "").strip().removeprefix("$")
    if name and name not in os.environ and not re.fullmatch(r"[A-Z_][A-Z_0-9]*", name):
        raise ValueError("give the name of a variable, such as MY_API_KEY, and not the key itself")
    return name or None
