"""One attempt's messages, from its first question through any tool rounds to its transcript."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from geotell.media.picture import ImageLimits
from geotell.messages import Prompt, Question, Reply, Stop, Turn, transcript_of
from geotell.models.rate_limiter import sum_if_known
from geotell.runs.prompting import Example
from geotell.runs.sample_media import DefendedMedia
from geotell.runs.store.records import Attempt, LoggedCall
from geotell.runs.tools import MOST_ROUNDS, ImagerySource, Toolbox, specs_of

AttemptInput = Callable[[], "Conversation"]
"""The call that starts a conversation. It holds paths and no pixels, so Ray can pass it on."""


class Conversation:
    """An attempt under way. Making one reads the sample's files, and may raise `PhotoError`."""

    def __init__(
        self,
        prompt: Prompt,
        media: DefendedMedia | None,
        limits: ImageLimits,
        examples: Sequence[Example],
        tools: Sequence[str],
        imagery: ImagerySource | None,
        seed: int,
    ) -> None:
        pictures, sent = media.prepare(limits, len(examples)) if media else ([], None)
        limits = limits.among(len(pictures) + len(examples))
        shots = tuple(message for example in examples for message in example(limits))
        specs = specs_of(tools, len(pictures))
        self.question, self.sent = Question(prompt, tuple(pictures), specs, (), seed, shots), sent
        self._toolbox = media and Toolbox(tools, media, limits, imagery)
        self._last: Reply | None = None
        self._seconds: list[float] = []

    def hear(self, reply: Reply, seconds: float) -> bool:
        """Take the reply to `question`. Return whether `run_tools` and another one must follow."""
        calls = bool(reply.tool_calls and self.question.tools) and reply.stop is Stop.COMPLETE
        is_over = calls and len(self.question.turns) == MOST_ROUNDS
        self._last = replace(reply, stop=Stop.TRUNCATED) if is_over else reply
        self._seconds.append(seconds)
        return calls and not is_over

    def run_tools(self) -> None:
        """Add the last reply and its tools' results to `question`, or raise a `Fault`."""
        assert self._last and self._toolbox
        turn = Turn(self._last, self._toolbox.answer(self.question, self._last.tool_calls))
        self.question, self._last = replace(self.question, turns=(*self.question.turns, turn)), None

    def result(self, error: object = None) -> Attempt:
        turns, last = self.question.turns, [self._last] if self._last else []
        calls = [
            LoggedCall(r.call.name, r.call.arguments, r.text, len(r.pictures), r.credits, r.ran)
            for turn in turns
            for r in turn.results
        ]
        return Attempt(
            _as_one([*(turn.reply for turn in turns), *last]),
            None if error is None else str(error),
            sum(self._seconds) if self._seconds else None,
            self.sent,
            calls,
            transcript_of([*self.question.messages, *(reply.message for reply in last)]),
        )


def _as_one(replies: Sequence[Reply]) -> Reply | None:
    """Return the last reply, with the earlier ones' words in its reasoning and all their costs."""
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
