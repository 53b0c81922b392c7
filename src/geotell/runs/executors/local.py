"""Runs a model in this process, or in each worker of a Ray cluster."""

import asyncio
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from geotell.messages import Prompt, Question, Reply
from geotell.models.faults import Fault
from geotell.models.locator import LocalLocator
from geotell.runs.executors.sample_photo import Exhibit
from geotell.runs.executors.session import Job, Session
from geotell.runs.plan import Lane
from geotell.runs.store.records import Attempt, Shown
from geotell.support.errors import GeotellError, PhotoError
from geotell.support.workers import spread

# A model that writes takes seconds a photo, and each of its replies should be stored at once.
_BATCH_FOR_WRITERS = 1
_BATCH_FOR_OTHERS = 8


@dataclass(frozen=True)
class _Task:
    """What a worker is told: no id and no position."""

    job: int
    prompt: Prompt
    exhibit: Exhibit
    has_photo: bool


@dataclass(frozen=True)
class _Result:
    job: int
    reply: Reply | GeotellError
    shown: Shown | None = None
    seconds: float | None = None


@dataclass(frozen=True)
class _Answerer:
    locator: LocalLocator

    def __call__(self, tasks: Sequence[_Task]) -> list[_Result]:
        results, waiting, questions = [], [], []
        for task in tasks:
            picture = shown = None
            try:
                if task.has_photo:
                    picture, shown = task.exhibit.show(self.locator.profile.limits)
            except PhotoError as error:
                results.append(_Result(task.job, error))
            else:
                waiting.append((task.job, shown))
                questions.append(Question(task.prompt, picture, seed=task.exhibit.seed))
        if questions:
            started = time.monotonic()
            replies = self._ask(questions)
            seconds = (time.monotonic() - started) / len(questions)
            for (job, shown), reply in zip(waiting, replies, strict=True):
                results.append(_Result(job, reply, shown, seconds))
        return results

    def _ask(self, questions: Sequence[Question]) -> Sequence[Reply | GeotellError]:
        try:
            return self.locator.ask_many(questions)
        except (Fault, PhotoError) as error:
            if len(questions) == 1:
                return [error]
            # One bad photo must not fail those that shared its batch.
            return [reply for question in questions for reply in self._ask([question])]


async def run_local_lane(
    session: Session, lane: Lane, locator: LocalLocator, jobs: Sequence[Job]
) -> None:
    name, profile = lane.entrant.name, locator.profile
    size = _BATCH_FOR_WRITERS if profile.reads_prompt else _BATCH_FOR_OTHERS
    tasks = []
    for index, (trial, sample) in enumerate(jobs):
        try:
            has_photo = profile.sees_picture or sample.file is not None
            tasks.append(_Task(index, trial.prompt, session.exhibit(trial, sample), has_photo))
        except PhotoError as error:
            session.fail(trial, sample, error)

    done = len(jobs) - len(tasks)
    session.progress(name, done, len(jobs))
    results: Iterator[list[_Result]] = spread(
        _Answerer(locator),
        (tasks[start : start + size] for start in range(0, len(tasks), size)),
        ray_address=session.plan.ray if profile.sees_picture else None,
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
        session.writer.add([_attempt(session, jobs[result.job], result) for result in batch])
        done += len(batch)
        session.progress(name, done, len(jobs))


def _attempt(session: Session, job: Job, result: _Result) -> Attempt:
    trial, sample = job
    attempt = Attempt(trial.setup.name, sample, seconds=result.seconds, shown=result.shown)
    try:
        if isinstance(result.reply, GeotellError):
            raise result.reply
        if result.shown:
            session.vouch_for(sample, result.shown)
    except GeotellError as error:
        return replace(attempt, error=str(error))
    return replace(attempt, reply=result.reply)
