"""Asks a hosted model about each sample, running the tools that it calls."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from geotell.messages import Question, Reply, Stop, Turn
from geotell.models.budget import sum_if_known
from geotell.models.channel import Channel
from geotell.models.faults import Fault, FinalFault
from geotell.runs.executors.session import Session
from geotell.runs.experiment import PendingAttempt
from geotell.runs.named_models import NamedModel
from geotell.runs.store.records import Attempt, LoggedCall
from geotell.support.errors import PhotoError
from geotell.tools.toolbox import MOST_ROUNDS, Toolbox, specs_of


async def ask_hosted(
    session: Session, model: NamedModel, attempts: Sequence[PendingAttempt]
) -> None:
    channel = Channel(model.locator, model.pace, session.budget)
    done = 0

    async def handle(pending: PendingAttempt) -> None:
        nonlocal done
        session.writer.add([await _attempt(session, channel, pending)])
        done += 1
        channel.on_change()

    channel.on_change = lambda: session.progress(model.name, done, len(attempts), channel.note)
    channel.on_change()
    try:
        await channel.each(attempts, handle)
    finally:
        await channel.close()
    if channel.stopped:
        session.stop(model.name, channel.stopped)


async def _attempt(session: Session, channel: Channel, pending: PendingAttempt) -> Attempt:
    """Raises `FinalFault`, which leaves the sample untried rather than failed."""
    setup, sample = pending
    limits = channel.locator.profile.limits
    talk = _Conversation()
    shown = error = None
    try:
        photo = session.photo(pending)
        picture, shown = await asyncio.to_thread(photo.prepare, limits)
        session.check_unchanged(sample.id, shown.stamp)
        toolbox = Toolbox(
            setup.tools,
            photo.full_size,
            photo.path,
            sample,
            limits,
            str(session.experiment.plan.imagery),
        )
        await talk.hold(channel, Question(setup.prompt, picture, specs_of(setup.tools)), toolbox)
    except FinalFault:
        raise
    except (Fault, PhotoError) as fault:
        error = str(fault)
    return Attempt(
        setup.name,
        sample,
        reply=talk.as_one_reply(),
        error=error,
        seconds=talk.seconds if talk.replies else None,
        shown=shown,
        tool_log=talk.log,
    )


@dataclass
class _Conversation:
    replies: list[Reply] = field(default_factory=list)
    log: list[LoggedCall] = field(default_factory=list)
    seconds: float = 0.0

    async def hold(self, channel: Channel, question: Question, toolbox: Toolbox) -> None:
        for rounds_left in range(MOST_ROUNDS, -1, -1):
            reply, seconds = await channel.ask(question)
            self.seconds += seconds
            calling = bool(reply.tool_calls and question.tools) and reply.stop is Stop.COMPLETE
            if calling and not rounds_left:
                reply = replace(reply, stop=Stop.TRUNCATED)
            self.replies.append(reply)
            if not (calling and rounds_left):
                return
            results = await asyncio.to_thread(toolbox.answer, reply.tool_calls, rounds_left == 1)
            self.log += [
                LoggedCall(r.call.name, r.call.arguments, r.text, len(r.pictures), r.credits)
                for r in results
            ]
            question = replace(question, turns=(*question.turns, Turn(reply, results)))

    def as_one_reply(self) -> Reply | None:
        """The last reply. What was said on the way joins its reasoning, and the costs add up."""
        if not self.replies:
            return None
        *earlier, last = self.replies
        thoughts = [part for reply in earlier for part in (reply.reasoning, reply.text)]
        return replace(
            last,
            reasoning="\n\n".join(filter(None, [*thoughts, last.reasoning])),
            input_tokens=sum_if_known([reply.input_tokens for reply in self.replies]),
            output_tokens=sum_if_known([reply.output_tokens for reply in self.replies]),
            cost=sum_if_known([reply.cost for reply in self.replies]),
        )
