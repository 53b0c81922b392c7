"""Runs a model batch by batch, in this process or in each worker of a Ray cluster."""

import asyncio
import logging
import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from geotell.messages import Reply
from geotell.models.local.pretrained import OutOfMemory
from geotell.models.locator import Fault, LocalLocator
from geotell.runs.executors.session import CHANGED, AttemptInput, Conversation, Session
from geotell.runs.experiment import PendingAttempt, record_weights
from geotell.runs.store.records import Attempt
from geotell.support.errors import GeotellError, PhotoError
from geotell.support.workers import spread

Inputs = Mapping[int, AttemptInput]
Results = dict[int, Attempt]

_BATCHES_AHEAD = 2

_log = logging.getLogger(__name__)


@dataclass
class _Answerer:
    """A model that answers numbered inputs, so that a worker is told no sample's id.

    geotell's own models have `prepare`, which decodes a batch while another is in the model.
    """

    locator: LocalLocator
    size: int

    def __call__(self, inputs: Inputs) -> Results:
        return self.prepare(inputs)()

    def prepare(self, inputs: Inputs) -> Callable[[], Results]:
        """Read a batch's pictures, and return the call that runs the model on them."""
        prepare = getattr(self.locator, "prepare", None)
        threads = (os.cpu_count() or 1) if prepare else 1
        opened = sorted(spread(_open, inputs.items(), threads=threads))
        failed = {n: Attempt(error=str(e)) for n, e in opened if isinstance(e, PhotoError)}
        talks = {n: talk for n, talk in opened if isinstance(talk, Conversation)}
        ask = None
        with suppress(Fault, PhotoError):  # `_finish` meets it again, and finds the photo.
            ask = prepare([talk.question for talk in talks.values()]) if prepare and talks else None
        return lambda: failed | self._finish(talks, ask)

    def _finish(
        self, talks: Mapping[int, Conversation], ask: Callable[[], list[Reply]] | None = None
    ) -> Results:
        if not talks:
            return {}
        if len(talks) <= self.size:
            ask = ask or partial(self.locator.ask_many, [talk.question for talk in talks.values()])
            started = time.monotonic()
            try:
                replies = ask()
            except (Fault, PhotoError) as error:
                if len(talks) == 1:
                    return {number: talk.result(error) for number, talk in talks.items()}
                if isinstance(error, OutOfMemory):
                    self.size = (len(talks) + 1) // 2
                    _log.info("The memory ran out, so batches now hold %d.", self.size)
            else:
                return self._add_replies(talks, replies, (time.monotonic() - started) / len(talks))
        # Halving also keeps one bad photo from failing those that shared its batch.
        items, half = list(talks.items()), len(talks) // 2
        return self._finish(dict(items[:half])) | self._finish(dict(items[half:]))

    def _add_replies(
        self, talks: Mapping[int, Conversation], replies: Sequence[Reply], seconds: float
    ) -> Results:
        results, going_on = {}, {}
        for (number, talk), reply in zip(talks.items(), replies, strict=True):
            try:
                if talk.add_reply(reply, seconds):
                    talk.run_tools()
                    going_on[number] = talk
                else:
                    results[number] = talk.result()
            except Fault as fault:
                results[number] = talk.result(fault)
        return results | self._finish(going_on)


def _open(item: tuple[int, AttemptInput]) -> tuple[int, Conversation | PhotoError]:
    number, start = item
    try:
        return number, start()
    except PhotoError as error:
        return number, error


async def ask_local(
    session: Session, name: str, locator: LocalLocator, attempts: Sequence[PendingAttempt]
) -> None:
    plan, loop = session.experiment.plan, asyncio.get_running_loop()
    # A user's own model may take seconds a photo, so each of its replies is stored at once.
    usual = getattr(locator, "batch_size", lambda: 1 if locator.profile.reads_prompt else 8)
    answerer = _Answerer(locator, plan.batch_size or await asyncio.to_thread(usual))

    async def inputs_from(start: int) -> Inputs:
        batch = attempts[start : start + answerer.size]
        return dict(enumerate(map(session.input_for, batch), start))

    def all_inputs(start: int = 0) -> Iterator[Inputs]:
        # Made as they are needed, since they may hold pictures, and on the thread that has the run.
        while inputs := asyncio.run_coroutine_threadsafe(inputs_from(start), loop).result():
            start += len(inputs)
            yield inputs

    if plan.ray is not None and locator.profile.sees_picture:
        batches = spread(answerer, all_inputs(), ray_address=plan.ray, wants_gpu=True)
    else:
        ahead = _BATCHES_AHEAD if hasattr(locator, "prepare") else 1
        batches = (answer() for answer in spread(answerer.prepare, all_inputs(), threads=ahead))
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
        for number, result in results.items():
            if session.has_changed(attempts[number], result.shown):
                results[number] = Attempt(error=CHANGED)
        session.store([(attempts[number].key, result) for number, result in results.items()])
        done += len(results)
