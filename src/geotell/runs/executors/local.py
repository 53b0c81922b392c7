"""Runs a model in this process, or in each worker of a Ray cluster."""

import asyncio
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from geotell.models.locator import Fault, LocalLocator
from geotell.runs.executors.conversation import AttemptInput, AttemptResult, Conversation
from geotell.runs.executors.session import Session
from geotell.runs.experiment import PendingAttempt
from geotell.runs.resuming import record_weights
from geotell.support.errors import GeotellError, PhotoError
from geotell.support.workers import spread

# A model that writes takes seconds a photo, and each of its replies should be stored at once.
_BATCH_FOR_WRITERS = 1
_BATCH_FOR_OTHERS = 8


@dataclass(frozen=True)
class _Answerer:
    """Takes and gives numbers, so that a worker is told no sample's id."""

    locator: LocalLocator

    def __call__(self, inputs: Mapping[int, AttemptInput | PhotoError]) -> dict[int, AttemptResult]:
        results, talks = {}, {}
        for number, given in inputs.items():
            try:
                if isinstance(given, PhotoError):
                    raise given
                talks[number] = Conversation(given)
            except PhotoError as error:
                results[number] = AttemptResult(error=str(error))
        return results | self._finish(talks)

    def _finish(self, talks: Mapping[int, Conversation]) -> dict[int, AttemptResult]:
        started = time.monotonic()
        try:
            replies = self.locator.ask_many([t.question for t in talks.values()]) if talks else []
        except (Fault, PhotoError) as error:
            if len(talks) == 1:
                return {number: talk.result(error) for number, talk in talks.items()}
            # One bad photo must not fail those that shared its batch.
            return {n: self._finish({n: talk})[n] for n, talk in talks.items()}
        seconds = (time.monotonic() - started) / max(1, len(talks))
        results: dict[int, AttemptResult] = {}
        for (number, talk), reply in zip(talks.items(), replies, strict=True):
            try:
                if talk.hear(reply, seconds):
                    talk.run_tools()
                    results |= self._finish({number: talk})
                else:
                    results[number] = talk.result()
            except Fault as fault:
                results[number] = talk.result(fault)
        return results


async def ask_local(
    session: Session, name: str, locator: LocalLocator, attempts: Sequence[PendingAttempt]
) -> None:
    size = _BATCH_FOR_WRITERS if locator.profile.reads_prompt else _BATCH_FOR_OTHERS
    loop = asyncio.get_running_loop()

    async def inputs_from(start: int) -> dict[int, AttemptInput | PhotoError]:
        inputs: dict[int, AttemptInput | PhotoError] = {}
        for number, pending in enumerate(attempts[start : start + size], start):
            try:
                inputs[number] = session.input_for(pending)
            except PhotoError as error:
                inputs[number] = error
        return inputs

    batches = spread(
        _Answerer(locator),
        # Made as they are needed, since they may hold pictures, and on the thread that has the run.
        (
            asyncio.run_coroutine_threadsafe(inputs_from(start), loop).result()
            for start in range(0, len(attempts), size)
        ),
        ray_address=session.experiment.plan.ray if locator.profile.sees_picture else None,
        wants_gpu=True,
    )
    done = 0
    while True:
        session.progress(name, done, len(attempts))
        try:
            # On another thread, so that hosted models go on meanwhile.
            if (results := await asyncio.to_thread(next, batches, None)) is None:
                return
            if not done:
                record_weights(session.writer, session.experiment.setups, attempts[0].setup.model)
        except GeotellError as error:
            session.stop(name, str(error))
            return
        session.store([_checked(session, attempts[n], result) for n, result in results.items()])
        done += len(results)


def _checked(
    session: Session, pending: PendingAttempt, result: AttemptResult
) -> tuple[PendingAttempt, AttemptResult]:
    try:
        session.check_unchanged(pending.sample.id, result.sent)
    except PhotoError as error:
        return pending, AttemptResult(error=str(error))
    return pending, result
