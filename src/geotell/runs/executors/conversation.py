"""One attempt's messages, from its first question through any tool rounds to its transcript."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from PIL import Image

from geotell.media.picture import ImageLimits, Picture
from geotell.messages import (
    Message,
    Part,
    Prompt,
    Question,
    Reasoning,
    Reply,
    Stop,
    Text,
    ToolCall,
    Transcript,
    Turn,
)
from geotell.models.rate_limiter import sum_if_known
from geotell.runs.prompting import Example
from geotell.runs.sample_media import DefendedMedia
from geotell.runs.store.records import LoggedCall, SentMedia
from geotell.tools import MOST_ROUNDS, ImagerySource, Toolbox, ToolPicture, specs_of


@dataclass(frozen=True)
class AttemptInput:
    """What a question is made from. It holds paths and no pixels, so a Ray worker can take it."""

    prompt: Prompt
    media: DefendedMedia | None
    limits: ImageLimits
    examples: Sequence[Example] = ()
    tools: Sequence[str] = ()
    imagery: ImagerySource | None = None
    seed: int = 0


@dataclass(frozen=True)
class AttemptResult:
    """The fields of an `Attempt` that a worker can know, which is told no sample."""

    reply: Reply | None = None
    error: str | None = None
    seconds: float | None = None
    shown: SentMedia | None = None
    tool_log: Sequence[LoggedCall] = ()
    transcript: Transcript | None = None


class Conversation:
    """Making one reads the sample's files, and raises `PhotoError`."""

    def __init__(self, given: AttemptInput) -> None:
        self.sent: SentMedia | None
        pictures, self.sent = (
            given.media.prepare(given.limits, len(given.examples)) if given.media else ([], None)
        )
        limits = given.limits.among(len(pictures) + len(given.examples))
        examples = tuple(message for one in given.examples for message in one.messages(limits))
        tools = specs_of(given.tools, len(pictures))
        self.question = Question(given.prompt, tuple(pictures), tools, (), given.seed, examples)
        # Methods would make a reference cycle, which keeps the pictures alive.
        full_size, originals = partial(_full_size, given.media), partial(_originals, given.media)
        self._toolbox = Toolbox(given.tools, full_size, originals, limits, given.imagery)
        self._last: Reply | None = None
        self._seconds: list[float] = []

    def hear(self, reply: Reply, seconds: float) -> bool:
        """Take the reply to `question`. True if `run_tools` and another question must follow."""
        calls = bool(reply.tool_calls and self.question.tools) and reply.stop is Stop.COMPLETE
        is_over = calls and len(self.question.turns) == MOST_ROUNDS
        self._last = replace(reply, stop=Stop.TRUNCATED) if is_over else reply
        self._seconds.append(seconds)
        return calls and not is_over

    def run_tools(self) -> None:
        """Raises a `Fault`."""
        assert self._last
        turn = Turn(self._last, self._toolbox.answer(self.question, self._last.tool_calls))
        self.question, self._last = replace(self.question, turns=(*self.question.turns, turn)), None

    def result(self, error: object = None) -> AttemptResult:
        turns, last = self.question.turns, [self._last] if self._last else []
        return AttemptResult(
            _as_one([*(turn.reply for turn in turns), *last]),
            None if error is None else str(error),
            sum(self._seconds) if self._seconds else None,
            self.sent,
            [
                LoggedCall(r.call.name, r.call.arguments, r.text, len(r.pictures), r.credits, r.ran)
                for turn in turns
                for r in turn.results
            ],
            transcript_of([*self.question.messages, *(reply.message for reply in last)]),
        )


def _full_size(media: DefendedMedia | None) -> list[ToolPicture]:
    defended = media.defended()[0] if media else []
    return [ToolPicture(*picture.decoded(), picture.source) for picture in defended]


def _originals(media: DefendedMedia | None) -> list[Image.Image]:
    originals = media.files.read()[0] if media else []
    return [picture.decoded()[0] for picture in originals]


def _as_one(replies: Sequence[Reply]) -> Reply | None:
    """The last reply. What was said on the way joins its reasoning, and the costs add up."""
    if not replies:
        return None
    *earlier, last = replies
    thoughts = [part for reply in earlier for part in (reply.reasoning, reply.text)]
    return replace(
        last,
        reasoning="\n\n".join(filter(None, [*thoughts, last.reasoning])),
        input_tokens=sum_if_known([reply.input_tokens for reply in replies]),
        output_tokens=sum_if_known([reply.output_tokens for reply in replies]),
        cost=sum_if_known([reply.cost for reply in replies]),
    )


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
