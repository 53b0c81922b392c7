"""What a locator is asked, and what it gives back."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from geotell.media.picture import Picture


class Stop(StrEnum):
    """Why the service says that a reply ended."""

    COMPLETE = "complete"
    REFUSED = "refused"
    TRUNCATED = "truncated"


@dataclass(frozen=True, slots=True)
class Prompt:
    """The words that go with a picture."""

    name: str
    user: str
    system: str = ""


@dataclass(frozen=True, slots=True)
class ToolSpec:
    """A tool as it is offered to a model. `parameters` is a JSON Schema."""

    name: str
    description: str
    parameters: Mapping[str, Any]


@dataclass(frozen=True, slots=True)
class ToolCall:
    id: str
    name: str
    arguments: Mapping[str, Any]


@dataclass(frozen=True, slots=True)
class ToolResult:
    call: ToolCall
    text: str
    pictures: tuple[Picture, ...] = ()
    credits: tuple[str, ...] = ()
    """Whose pictures they are. This goes to the run, and never to the model."""


@dataclass(frozen=True, slots=True)
class Reply:
    """What a locator said. A count or cost of None is unknown, which is not 0."""

    text: str
    reasoning: str = ""
    stop: Stop = Stop.COMPLETE
    served_model: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    """Reasoning included."""
    cost: float | None = None
    """In US dollars."""
    tool_calls: tuple[ToolCall, ...] = ()
    native: object = None
    """The provider's own message, which it wants back in the next turn of a tool loop."""


@dataclass(frozen=True, slots=True)
class Turn:
    """One finished round of a tool loop."""

    reply: Reply
    results: tuple[ToolResult, ...]


@dataclass(frozen=True, slots=True)
class Question:
    """All that a locator is told. It has no room for a path or a position."""

    prompt: Prompt
    picture: Picture | None = None
    tools: tuple[ToolSpec, ...] = ()
    turns: tuple[Turn, ...] = ()
    seed: int = 0
    """For locators that draw at random. Never sent to a service."""
