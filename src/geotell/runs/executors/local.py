"""Runs a model in this process, or in each worker of a Ray cluster."""

import asyncio
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from geotell.messages import Prompt, Question, Reply
from geotell.models.faults import Fault
from geotell.models.locator import LocalLocator
from geotell.runs.executors.sample_photo import DefendedPhoto
from geotell.runs.executors.session import Session
from geotell.runs.experiment import PendingAttempt
from geotell.runs.store.records import Attempt, SentMedia
from geotell.support.errors import GeotellError, PhotoError
from geotell.support.workers import spread

# A model that writes takes seconds a photo, and each of its replies should be stored at once.
_BATCH_FOR_WRITERS = 1
_BATCH_FOR_OTHERS = 8


@dataclass(frozen=True)
class _WorkerTask:
    """What a worker is told: no id and no position."""

    index: int
    prompt: Prompt
    photo: DefendedPhoto
    has_photo: bool


@dataclass(frozen=True)
class _WorkerResult:
    index: int
    reply: Reply | GeotellError
    shown: SentMedia | None = None
    seconds: float | None = None


@dataclass(frozen=True)
class _Answerer:
    locator: LocalLocator

    def __call__(self, tasks: Sequence[_WorkerTask]) -> list[_WorkerResult]:
        results, waiting, questions = [], [], []
        for task in tasks:
            picture = shown = None
            try:
                if task.has_photo:
                    picture, shown = task.photo.prepare(self.locator.profile.limits)
            except PhotoError as error:
                results.append(_WorkerResult(task.index, error))
            else:
                waiting.append((task.index, shown))
                questions.append(Question(task.prompt, picture, seed=task.photo.seed))
        if questions:
            started = time.monotonic()
            replies = self._ask(questions)
            seconds = (time.monotonic() - started) / len(questions)
            for (index, shown), reply in zip(waiting, replies, strict=True):
                results.append(_WorkerResult(index, reply, shown, seconds))
        return results

    def _ask(self, questions: Sequence[Question]) -> Sequence[Reply | GeotellError]:
        try:
            return self.locator.ask_many(questions)
        except (Fault, PhotoError) as error:
            if len(questions) == 1:
                return [error]
            # One bad photo must not fail those that shared its batch.
            return [reply for question in questions for reply in self._ask([question])]


async def ask_local(
    session: Session, name: str, locator: LocalLocator, attempts: Sequence[PendingAttempt]
) -> None:
    profile = locator.profile
    size = _BATCH_FOR_WRITERS if profile.reads_prompt else _BATCH_FOR_OTHERS
    tasks = []
    for index, pending in enumerate(attempts):
        try:
            has_photo = profile.sees_picture or pending.sample.file is not None
            tasks.append(
                _WorkerTask(index, pending.setup.prompt, session.photo(pending), has_photo)
            )
        except PhotoError as error:
            session.fail(pending, error)

    done = len(attempts) - len(tasks)
    session.progress(name, done, len(attempts))
    results: Iterator[list[_WorkerResult]] = spread(
        _Answerer(locator),
        (tasks[start : start + size] for start in range(0, len(tasks), size)),
        ray_address=session.experiment.plan.ray if profile.sees_picture else None,
        wants_gpu=True,
    )
    while True:
        try:
            # On another thread, so that hosted models go on meanwhile.
            batch = await asyncio.to_thread(next, results, None)
        except GeotellError as error:
            session.stop(name, str(error))
            return
        if batch is None:
            return
        session.writer.add([_attempt(session, attempts[result.index], result) for result in batch])
        done += len(batch)
        session.progress(name, done, len(attempts))


def _attempt(session: Session, pending: PendingAttempt, result: _WorkerResult) -> Attempt:
    setup, sample = pending
    attempt = Attempt(setup.name, sample, seconds=result.seconds, shown=result.shown)
    try:
        if isinstance(result.reply, GeotellError):
            raise result.reply
        if result.shown:
            session.check_unchanged(sample.id, result.shown.stamp)
    except GeotellError as error:
        return replace(attempt, error=str(error))
    return replace(attempt, reply=result.reply)
