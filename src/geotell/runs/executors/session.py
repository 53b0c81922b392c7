"""One `geotell run` under way: holds each attempt's conversation, and stores its result."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from geotell.messages import Question, Reply, Stop, Turn, transcript_of
from geotell.models.locator import Fault, FinalFault, OtherModel
from geotell.models.rate_limiter import Budget, Item, RateLimiter, sum_if_known
from geotell.models.registry import NamedModel
from geotell.runs.experiment import Experiment, PendingAttempt
from geotell.runs.prompting import Example, with_hints
from geotell.runs.sample_media import DefendedMedia, made_pictures, regions_in, sample_seed
from geotell.runs.store.records import Attempt, AttemptKey, LoggedCall, SentMedia
from geotell.runs.store.writer import RunWriter
from geotell.runs.tools import MOST_ROUNDS, Toolbox, specs_of
from geotell.support.errors import PhotoError
from geotell.support.progress import Progress

ATTEMPTS = "attempts"
"""The purpose under which a run's own requests are paid for, as opposed to a judge's."""
CHANGED = "The photo changed while the run was going."

AttemptInput = Callable[[], "Conversation"]
"""The call that starts a conversation. It holds paths and no pixels, so Ray can pass it on."""

_log = logging.getLogger(__name__)


class Conversation:
    """One attempt's messages. Making one reads the sample's files, and may raise `PhotoError`."""

    def __init__(self, question: Question, examples: Sequence[Example], tools: Toolbox) -> None:
        """Add the sample's pictures, the examples and the tools to a question that has none."""
        media, limits = tools.media, tools.limits
        self.sent: SentMedia | None
        pictures, self.sent = media.prepare(limits, len(examples)) if media else ([], None)
        limits = limits.among(len(pictures) + len(examples))
        shots = tuple(message for example in examples for message in example(limits))
        specs = specs_of(tools.names, len(pictures))
        self.question = replace(question, about=tuple(pictures), tools=specs, examples=shots)
        self._toolbox = replace(tools, limits=limits)
        self._last: Reply | None = None
        self._seconds: list[float] = []

    def add_reply(self, reply: Reply, seconds: float) -> bool:
        """Take the reply to `question`. Return whether it calls tools that may still run."""
        calls = bool(reply.tool_calls and self.question.tools) and reply.stop is Stop.COMPLETE
        is_over = calls and len(self.question.turns) == MOST_ROUNDS
        self._last = replace(reply, stop=Stop.TRUNCATED) if is_over else reply
        self._seconds.append(seconds)
        return calls and not is_over

    def run_tools(self) -> None:
        """Add the last reply and its tools' results to `question`, or raise a `Fault`."""
        assert self._last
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


class Session:
    """What the executors share: the experiment, its run and its budget."""

    def __init__(self, experiment: Experiment, writer: RunWriter, progress: Progress) -> None:
        self.experiment, self.writer, self.progress = experiment, writer, progress
        cap = experiment.plan.max_cost
        self.budget = Budget(cap, writer.spent(ATTEMPTS), partial(writer.pay, ATTEMPTS))
        self.stopped: dict[str, str] = {}
        """Why each model that stopped early did so."""
        self.defence_failures: dict[tuple[str, str], str] = {}
        """Why masks or pictures could not be made, by their artifact's kind and the sample's id."""
        self._models = {setup.name: setup.model for setup in experiment.setups}
        self._served = {name: writer.served_models(name) for name in self._models}
        self._warned = set[tuple[str, str]]()

    def stop(self, model: str, cause: str) -> None:
        if model not in self.stopped:
            self.stopped[model] = cause
            _log.warning("%s stopped. %s", model, cause)

    async def ask_each(
        self,
        task: str,
        model: NamedModel,
        items: Sequence[Item],
        handle: Callable[[RateLimiter, Item], Awaitable[None]],
    ) -> None:
        def report(done: int, note: str) -> None:
            self.progress(task, done, len(items), note)

        limiter = RateLimiter(model.locator, model.pace, self.budget, report)
        if cause := await limiter.each(items, handle):
            self.stop(task, cause)

    async def ask_hosted(self, model: NamedModel, attempts: Sequence[PendingAttempt]) -> None:
        self.progress(model.name, 0, len(attempts), "")
        await self.ask_each(model.name, model, attempts, self._attempt)

    async def _attempt(self, limiter: RateLimiter, pending: PendingAttempt) -> None:
        """Ask, and run any tools. A `FinalFault` leaves the sample untried rather than failed."""
        try:
            talk = await self.start(pending)
        except PhotoError as unusable:
            self.store([(pending.key, Attempt(error=str(unusable)))])
            return
        keep_body, error = partial(self.writer.keep_response, *pending.key), None
        try:
            while talk.add_reply(*await limiter.ask(talk.question, keep_body)):
                await asyncio.to_thread(talk.run_tools)
        except Fault as fault:
            if isinstance(fault, OtherModel):
                talk.add_reply(fault.reply, 0.0)
            elif isinstance(fault, FinalFault):
                raise
            error = str(fault)
        self.store([(pending.key, talk.result(error))])

    async def start(self, pending: PendingAttempt) -> Conversation:
        """Make an attempt's first question, or raise `PhotoError`."""
        talk = await asyncio.to_thread(self.input_for(pending))
        if self.has_changed(pending, talk.sent):
            raise PhotoError(CHANGED)
        return talk

    def ready(self, attempts: Iterable[PendingAttempt]) -> Iterator[PendingAttempt]:
        """Yield the attempts whose defence is made, and store an error where it failed.

        The rest stay untried: the box model stopped before it reached them.
        """
        for pending in attempts:
            key = self._artifact_key(pending)
            if key and (failure := self.defence_failures.get(key)):
                self.store([(pending.key, Attempt(error=failure))])
            elif not key or self.writer.artifact(*key) is not None:
                yield pending

    def _artifact_key(self, pending: PendingAttempt) -> tuple[str, str] | None:
        kind = self.experiment.artifact_kind(pending.setup, pending.sample)
        return (kind, pending.sample.id) if kind and _has_media(pending) else None

    def input_for(self, pending: PendingAttempt) -> AttemptInput:
        """Gather a ready attempt's input, with what the run keeps of its defence."""
        artifact = self.writer.artifact(*key) if (key := self._artifact_key(pending)) else []
        if "pictures" not in artifact:
            defence, regions = pending.setup.defence, regions_in(artifact)
            return attempt_input(self.experiment, pending, defence=defence, regions=regions)
        made = made_pictures(self.writer, artifact)
        assert made, "`make_artifacts` makes again any that are missing"
        return attempt_input(self.experiment, pending, defence=made)

    def has_changed(self, pending: PendingAttempt, sent: SentMedia | None) -> bool:
        """Record the photo that was read, and tell whether the run has used another for its id."""
        return sent is not None and not self.writer.stamp(pending.sample.id, sent.stamp)

    def store(self, attempts: Sequence[tuple[AttemptKey, Attempt]]) -> None:
        """Store attempts, and warn once of each kind of surprise in them."""
        self.writer.add(attempts)
        for (setup, sample_id, _), attempt in attempts:
            if not (model := self._models.get(setup)):
                continue
            if attempt.shown and attempt.shown.altered and model.locator.profile.sees_picture:
                self._warn(
                    (setup, "altered"),
                    f"{setup}: the picture of '{sample_id}' was {attempt.shown.altered}, "
                    "so it did not reach the model pixel for pixel. The model's limits forced "
                    "that. `geotell export` lists each such change under `altered`.",
                )
            if attempt.reply and attempt.reply.served_model and not attempt.error:
                (served := self._served[setup]).add(attempt.reply.served_model)
                if len(served) > 1:
                    self._warn(
                        (model.name, names := ", ".join(map(repr, sorted(served)))),
                        f"The model that answers for {model.name} has changed within this run: "
                        f"{names}. `geotell export` gives each attempt's under `served_model`.",
                    )

    def _warn(self, topic: tuple[str, str], message: str) -> None:
        if topic not in self._warned:
            self._warned.add(topic)
            _log.warning("%s", message)


def _has_media(pending: PendingAttempt) -> bool:
    """Tell whether there are pictures to read. A baseline needs none, but records any there are."""
    return pending.setup.model.locator.profile.sees_picture or pending.sample.file is not None


def attempt_input(experiment: Experiment, pending: PendingAttempt, **defence: Any) -> AttemptInput:
    """Gather an attempt's input. `defence` holds fields of `DefendedMedia`."""
    setup, sample, repeat = pending
    profile, plan, pool = setup.model.locator.profile, experiment.plan, experiment.examples
    # Every repeat sees the same pictures, so that their spread is the model's.
    media = DefendedMedia(
        experiment.files_of(setup, sample),
        seed=sample_seed(plan.seed, sample.id),
        first_only=not profile.sees_several,
        **defence,
    )
    examples = []
    if pool and setup.record.shots:
        chosen = pool.choose(sample, experiment.dataset, setup.record.shots)
        examples = [pool.example(each, setup.prompt, setup.hints) for each in chosen]
    prompt = with_hints(setup.prompt, setup.hints, sample)
    question = Question(prompt, seed=sample_seed(plan.seed, sample.id, repeat))
    imagery = (str(plan.imagery), sample) if "imagery" in setup.tools else None
    tools = Toolbox(setup.tools, media if _has_media(pending) else None, profile.limits, imagery)
    return partial(Conversation, question, examples, tools)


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
