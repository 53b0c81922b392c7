"""Asks a hosted model about each sample, running the tools that it calls."""

import asyncio
from collections.abc import Sequence
from functools import partial

from geotell.models.locator import Fault, FinalFault, OtherModel
from geotell.models.rate_limiter import RateLimiter
from geotell.runs.executors.conversation import AttemptResult, Conversation
from geotell.runs.executors.session import Session
from geotell.runs.experiment import PendingAttempt
from geotell.runs.named_models import NamedModel
from geotell.support.errors import PhotoError


async def ask_hosted(
    session: Session, model: NamedModel, attempts: Sequence[PendingAttempt]
) -> None:
    limiter = RateLimiter(model.locator, model.pace, session.budget)
    done = 0

    async def handle(pending: PendingAttempt) -> None:
        nonlocal done
        session.store([(pending, await _attempt(session, limiter, pending))])
        done += 1
        limiter.on_change()

    limiter.on_change = lambda: session.progress(model.name, done, len(attempts), limiter.note)
    limiter.on_change()
    try:
        await limiter.each(attempts, handle)
    finally:
        await limiter.close()
    if limiter.stopped:
        session.stop(model.name, limiter.stopped)


async def _attempt(
    session: Session, limiter: RateLimiter, pending: PendingAttempt
) -> AttemptResult:
    """Raises `FinalFault`, which leaves the sample untried rather than failed."""
    try:
        talk = await asyncio.to_thread(Conversation, session.input_for(pending))
        session.check_unchanged(pending.sample.id, talk.sent)
    except PhotoError as error:
        return AttemptResult(error=str(error))
    keep_body = partial(session.writer.keep_response, *pending.key)
    try:
        while talk.hear(*await limiter.ask(talk.question, keep_body)):
            await asyncio.to_thread(talk.run_tools)
    except OtherModel as fault:
        talk.hear(fault.reply, 0.0)
        return talk.result(fault)
    except FinalFault:
        raise
    except Fault as fault:
        return talk.result(fault)
    return talk.result()
