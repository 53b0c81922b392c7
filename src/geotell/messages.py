"""What a locator is asked, what it gives back, and the record of both."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Literal

from geotell.media.picture import Picture

MOST_TOKENS = 10**9
"""Far past what any model reads or writes in one request."""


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
class Text:
    text: str


@dataclass(frozen=True, slots=True)
class Reasoning:
    text: str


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
    ran: bool = True
    """False if the call was refused, and `text` tells the model why."""


Part = Text | Reasoning | Picture | ToolCall | ToolResult


@dataclass(frozen=True, slots=True)
class Message:
    role: Literal["system", "user", "assistant", "tool"]
    parts: tuple[Part, ...]
    native: object = None
    """The provider's own form of a reply, which it wants back in the next round of a tool loop."""

    @property
    def text(self) -> str:
        return "\n\n".join(part.text for part in self.parts if isinstance(part, Text | ToolResult))

    def pictures(self) -> Iterator[Picture]:
        for part in self.parts:
            if isinstance(part, Picture):
                yield part
            elif isinstance(part, ToolResult):
                yield from part.pictures


@dataclass(slots=True)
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
    body: bytes | None = field(default=None, repr=False, compare=False)
    """The HTTP response that it was read from, with any key taken out."""

    @property
    def message(self) -> Message:
        thought = [Reasoning(self.reasoning)] if self.reasoning else []
        said = [Text(self.text)] if self.text or not self.tool_calls else []
        return Message("assistant", (*thought, *said, *self.tool_calls), self.native)


@dataclass(frozen=True, slots=True)
class Turn:
    """One finished round of a tool loop."""

    reply: Reply
    results: tuple[ToolResult, ...]


@dataclass(frozen=True, slots=True)
class Question:
    """All that a locator is told. It has no room for a path or for the position."""

    prompt: Prompt
    about: Picture | Sequence[Picture] | None = None
    """One picture, or several of one place, such as a video's frames."""
    tools: tuple[ToolSpec, ...] = ()
    turns: tuple[Turn, ...] = ()
    seed: int = 0
    """For locators that draw at random. Never sent to a service."""
    examples: tuple[Message, ...] = ()
    """Questions about other places, each followed by its answer."""

    @property
    def pictures(self) -> tuple[Picture, ...]:
        """The pictures of the place that is asked about."""
        return (self.about,) if isinstance(self.about, Picture) else tuple(self.about or ())

    @property
    def picture(self) -> Picture | None:
        return next(iter(self.pictures), None)

    @property
    def all_pictures(self) -> list[Picture]:
        return [picture for message in self.messages for picture in message.pictures()]

    @property
    def messages(self) -> list[Message]:
        """The conversation so far, as a model that writes is given it."""
        messages = [Message("system", (Text(self.prompt.system),))] if self.prompt.system else []
        messages += [*self.examples, Message("user", (*self.pictures, Text(self.prompt.user)))]
        for turn in self.turns:
            messages += [turn.reply.message, Message("tool", turn.results)]
        return messages


@dataclass(frozen=True, slots=True)
class Transcript:
    """An attempt's messages, as a run keeps them."""

    messages: Sequence[Mapping[str, Any]]
    """JSON values, in which each picture is named by its SHA-256."""
    pictures: Mapping[str, Picture] = field(default_factory=dict)
    """The pictures that cannot be made again from the dataset, by their SHA-256."""


def transcript_of(messages: Iterable[Message]) -> Transcript:
    kept: dict[str, Picture] = {}

    def described(part: Part) -> dict[str, Any]:
        if isinstance(part, Text | Reasoning):
            return {"type": "text" if isinstance(part, Text) else "reasoning", "text": part.text}
        if isinstance(part, ToolCall):
            arguments = dict(part.arguments)
            return {"type": "tool_call", "id": part.id, "name": part.name, "arguments": arguments}
        if isinstance(part, Picture):
            digest = hashlib.sha256(part.data).hexdigest()
            if part.source is None:
                kept[digest] = part
            facts = ("media_type", "width", "height", "source")
            return {"type": "picture", "sha256": digest} | {f: getattr(part, f) for f in facts}
        return {
            "type": "tool_result",
            "id": part.call.id,
            "name": part.call.name,
            "text": part.text,
            "ran": part.ran,
            "credits": list(part.credits),
            "pictures": list(map(described, part.pictures)),
        }

    listed = [{"role": m.role, "parts": list(map(described, m.parts))} for m in messages]
    return Transcript(listed, kept)
