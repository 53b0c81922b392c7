"""One stored attempt as the conversation that a model is to learn from.

It is built from what the model was sent and what it said. The truth is in neither.
"""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from geotell.cues.checks import claims_map_check
from geotell.cues.text import reasoning_text
from geotell.geo.point import Point
from geotell.media.picture import ImageLimits, Picture
from geotell.messages import Message, Part, Prompt, Text, ToolCall, ToolResult, ToolSpec
from geotell.models.local.chat import chat_of
from geotell.models.prompts import DEFAULT_PROMPT, PROMPTS
from geotell.runs.pictures_seen import make_again, pictures_sent
from geotell.runs.store.reader import Run
from geotell.runs.store.records import Details, Setup
from geotell.support.errors import PhotoError
from geotell.tools.toolbox import specs_of
from geotell.training.answer_form import strict_answer, write_answer
from geotell.training.example_files import Row

_UNRECORDED_LIMITS = ImageLimits(max_side=2048)


class LeftOut(Exception):
    """Its text is the reason, which is the same for all attempts of a kind."""


@dataclass(frozen=True)
class Demonstration:
    prompt_name: str
    messages: Sequence[Message]
    tools: Sequence[ToolSpec]

    def rows(self) -> Iterator[tuple[Row, list[Picture]]]:
        """One for each of the model's turns, so that no loss falls on what a tool said."""
        tools = [{"type": "function", "function": asdict(tool)} for tool in self.tools]
        for index, message in enumerate(self.messages):
            if message.role == "assistant":
                before = self.messages[:index]
                row = {"prompt": chat_of(before), "completion": chat_of([message]), "tools": tools}
                yield row, [picture for earlier in before for picture in earlier.pictures()]

    def digest(self) -> str:
        digest = hashlib.sha256(repr(chat_of(self.messages)).encode())
        for message in self.messages:
            for picture in message.pictures():
                digest.update(picture.data)
        return digest.hexdigest()


class Demonstrator:
    """`prompt` takes the place of the one that each attempt was given."""

    def __init__(self, run: Run, prompt: Prompt | None, answers_only: bool, decimals: int) -> None:
        self._run = run
        self._setups = {setup.name: setup for setup in run.setups()}
        self._prompt = prompt or (PROMPTS["direct"] if answers_only else None)
        self._answers_only = answers_only
        self._decimals = decimals

    def of(self, attempt: Row) -> Demonstration:
        """Raises `LeftOut`."""
        key, setup = attempt["attempt"], self._setups[attempt["setup"]]
        details = self._run.details([key])[key]
        stored = self._run.transcripts([key]).get(key, [])
        # Worked examples from other places came before the last question, and are dropped.
        asked = max((n for n, m in enumerate(stored) if m["role"] == "user"), default=0)
        own = stored[asked : asked + 1] if self._answers_only else stored[asked:]
        said = self._final_words(attempt, details, own)
        try:
            messages = self._messages(setup, attempt["id"], own[:-1] or own)
        except PhotoError:
            raise LeftOut("its pictures are missing or changed (see --dataset)") from None
        prompt = self._prompt or _prompt_of(setup, stored, asked)
        pictures = tuple(messages[0].pictures())
        offered = setup.tools.split(",") if setup.tools and not self._answers_only else []
        return Demonstration(
            prompt.name,
            [
                *([Message("system", (Text(prompt.system),))] if prompt.system else []),
                Message("user", (*pictures, Text(prompt.user))),
                *messages[1:],
                Message("assistant", (Text(said),)),
            ],
            specs_of(offered, len(pictures)),
        )

    def _final_words(self, attempt: Row, details: Details, own: Sequence[Row]) -> str:
        point = Point(attempt["lat"], attempt["lon"])
        said = write_answer(point, attempt["city"], attempt["country"], self._decimals)
        if not self._answers_only:
            _check_reasoning(details, has_transcript=bool(own))
            # `details.reasoning` also holds what was said in earlier rounds.
            thought = _words(own[-1], "reasoning") if own else details.reasoning
            said = f"{reasoning_text(details.reply, thought)}\n\n{said}".strip()
        if strict_answer(said) is None:
            raise LeftOut("its answer cannot be put in the strict form")
        return said

    def _messages(self, setup: Setup, sample_id: str, stored: Sequence[Row]) -> list[Message]:
        parts = [
            picture
            for message in stored
            for part in message["parts"]
            for picture in ([part] if part["type"] == "picture" else part.get("pictures", ()))
        ]
        if not parts:
            sent = pictures_sent(self._run, setup, sample_id, _UNRECORDED_LIMITS)
            return [Message("user", tuple(sent))]
        made = make_again(self._run, setup, sample_id, parts)
        pictures = dict(zip((part["sha256"] for part in parts), made, strict=True))
        return [
            Message(message["role"], tuple(_part(part, pictures) for part in message["parts"]))
            for message in stored
        ]


def _check_reasoning(details: Details, *, has_transcript: bool) -> None:
    prose = reasoning_text(details.reply, details.reasoning)
    if details.tool_log and not has_transcript:
        raise LeftOut("it used tools, and the run did not keep their pictures")
    if not (prose or details.tool_log):
        raise LeftOut("no reasoning (see --answers-only)")
    looked = any(call.ran and call.name == "imagery" for call in details.tool_log)
    if not looked and claims_map_check(prose):
        raise LeftOut("it claims a map check or search that never ran")


def _prompt_of(setup: Setup, stored: Sequence[Row], asked: int) -> Prompt:
    """An imported reply's prompt is unknown, so it gets the usual one."""
    if not (words := setup.settings.get("prompt")):
        return PROMPTS[DEFAULT_PROMPT]
    if not stored:
        return Prompt(setup.prompt, words["user"], words["system"])
    system = _words(stored[0], "text") if stored[0]["role"] == "system" else ""
    return Prompt(setup.prompt, _words(stored[asked], "text"), system)


def _words(message: Row, kind: str) -> str:
    return "\n\n".join(part["text"] for part in message["parts"] if part["type"] == kind)


def _part(stored: Mapping[str, Any], pictures: Mapping[str, Picture]) -> Part:
    if stored["type"] == "picture":
        return pictures[stored["sha256"]]
    if stored["type"] in ("text", "reasoning"):
        return Text(stored["text"])
    call = ToolCall(stored["id"], stored["name"], stored.get("arguments", {}))
    if stored["type"] == "tool_call":
        return call
    shown = tuple(pictures[picture["sha256"]] for picture in stored["pictures"])
    return ToolResult(call, stored["text"], shown)
