"""What a locator is asked, what it gives back, and how it fails."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Protocol, runtime_checkable

from geotell.errors import GeotellError
from geotell.photos.picture import ImageLimits, Picture


class Outcome(StrEnum):
    """How an attempt ended. Only `error` is tried again on resume."""

    ANSWERED = "answered"
    REFUSED = "refused"
    NO_ANSWER = "no_answer"
    TRUNCATED = "truncated"
    ERROR = "error"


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


@dataclass(frozen=True, slots=True)
class Price:
    """US dollars for a million tokens."""

    input: float
    output: float

    def of(self, input_tokens: int, output_tokens: int) -> float:
        return (input_tokens * self.input + output_tokens * self.output) / 1e6


@dataclass(frozen=True)
class ModelChoice:
    """A model as the user named it, with whatever they set for it."""

    name: str
    label: str | None = None
    """The name in the table, for one model that is run in two ways."""
    base_url: str | None = None
    api_key_env: str | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    price: Price | None = None
    max_side: int | None = None
    max_bytes: int | None = None
    concurrency: int | None = None
    rpm: float | None = None


@dataclass(frozen=True)
class Profile:
    """What the rest of geotell needs to know about a locator. Making one loads no model."""

    name: str
    identity: Mapping[str, Any] = field(default_factory=dict)
    """Every setting that can change an answer, as JSON values. Stored in runs, so no keys."""
    limits: ImageLimits = field(default_factory=ImageLimits)
    destination: str | None = None
    """The host that pictures are sent to, or None if they stay in this process."""
    price: Price | None = None
    reads_prompt: bool = True
    sees_picture: bool = True
    box_format: str | None = None


@runtime_checkable
class LocalLocator(Protocol):
    """Answers in this process. It can be pickled, and loads its weights on first use."""

    @property
    def profile(self) -> Profile: ...

    def ask_many(self, questions: Sequence[Question]) -> list[Reply]: ...


@runtime_checkable
class HostedLocator(Protocol):
    """Answers over HTTP, with one request a call. `locators.channel` does the retrying."""

    @property
    def profile(self) -> Profile: ...

    def check(self) -> None:
        """Raises `InputError` if a key or an address is missing. Sends nothing."""
        ...

    async def ask(self, question: Question) -> Reply:
        """Raises a `Fault`. A moderation error is no fault: it is a reply that was refused."""
        ...

    def cost_ceiling(self, question: Question) -> float | None:
        """The most that the question can cost, or None without a price."""
        ...

    def cost_estimate(self, question: Question) -> float | None:
        """What the question is likely to cost, or None without a price."""
        ...

    async def close(self) -> None: ...


Locator = LocalLocator | HostedLocator


class Fault(GeotellError):
    """One request failed, and sending it again now would not help."""

    cost: float | None = None
    """What the service charged for the failure, if it said."""


class PassingFault(Fault):
    """A rate limit, overload, time-out or cut stream: worth another try after a wait."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class FinalFault(Fault):
    """No request to this model can succeed until the user acts, as the message tells them."""
