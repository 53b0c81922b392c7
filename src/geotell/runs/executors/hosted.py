"""Asks a hosted model about each sample, running the tools that it calls."""

import asyncio
from collections.abc import Sequence

from geotell.models.channel import Channel
from geotell.models.locator import Fault, FinalFault
from geotell.runs.executors.conversation import AttemptResult, Conversation
from geotell.runs.executors.session import Session
from geotell.runs.experiment import PendingAttempt
from geotell.runs.named_models import NamedModel
from geotell.support.errors import PhotoError


async def ask_hosted(
    session: Session, model: NamedModel, attempts: Sequence[PendingAttempt]
) -> None:
    channel = Channel(model.locator, model.pace, session.budget)
    done = 0

    async def handle(pending: PendingAttempt) -> None:
        nonlocal done
        session.store([(pending, await _attempt(session, channel, pending))])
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


async def _attempt(session: Session, channel: Channel, pending: PendingAttempt) -> AttemptResult:
    """Raises `FinalFault`, which leaves the sample untried rather than failed."""
    try:
        talk = await asyncio.to_thread(Conversation, session.input_for(pending))
        session.check_unchanged(pending.sample.id, talk.sent)
    except PhotoError as error:
        return AttemptResult(error=str(error))
    try:
        while talk.hear(*await channel.ask(talk.question)):
            await asyncio.to_thread(talk.run_tools)
    except FinalFault:
        raise
    except Fault as fault:
        return talk.result(fault)
    return talk.result()
