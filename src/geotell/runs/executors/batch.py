"""Asks a hosted model through its batch API: submit, record, poll and collect."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from dataclasses import replace
from functools import partial
from math import inf
from typing import Any, TypeVar

from pydantic_ai.models.batch import EncodedBatchRequest

from geotell.datasets.sample import Sample
from geotell.messages import Reply, Transcript
from geotell.models.hosted.batch_client import (
    BatchClient,
    Ended,
    QueueFull,
    SubmissionLost,
    UnknownJob,
)
from geotell.models.hosted.faults import SummaryDenied
from geotell.models.hosted.locator import require_batch_api
from geotell.models.hosted.providers import BATCH_SHARE_OF_PRICE
from geotell.models.locator import Fault, FinalFault, OtherModel, RetryableFault
from geotell.models.rate_limiter import charge
from geotell.runs.executors.conversation import AttemptResult, transcript_of
from geotell.runs.executors.session import Session
from geotell.runs.experiment import PendingAttempt
from geotell.runs.setups import NamedModel
from geotell.runs.store.batch_orders import Order, OrderLine, open_orders
from geotell.runs.store.records import Attempt
from geotell.support.errors import PhotoError

Result = TypeVar("Result")

_log = logging.getLogger(__name__)

FIRST_PAUSE_SECONDS = 1.0
LONGEST_PAUSE_SECONDS = 60.0
_CLOCK_ERROR_SECONDS = 900
_RESULTS_KEPT_SECONDS = 29 * 86_400
_ROUNDING_DOLLARS = 1e-9
# A new job can take a while to be listed. With the pauses between them, these span three minutes.
_LOOKS_FOR_A_LOST_JOB = 8
_FETCHES_OF_SHORT_RESULTS = 4


async def ask_in_batches(
    session: Session, model: NamedModel, attempts: Sequence[PendingAttempt]
) -> None:
    try:
        await _BatchExecutor(session, model, attempts).run()
    except FinalFault as fault:
        session.stop(model.name, str(fault))
    finally:
        await require_batch_api(model.locator).close()


class _BatchExecutor:
    def __init__(
        self, session: Session, model: NamedModel, attempts: Sequence[PendingAttempt]
    ) -> None:
        self._session = session
        self._writer = session.writer
        self._budget = session.budget
        self._model = model
        self._locator = require_batch_api(model.locator)
        self._client = BatchClient(self._locator.connection())
        self._samples = {sample.id: sample for sample in session.experiment.dataset.samples}
        self._total = len(attempts)
        self._wanted = {attempt.key: attempt for attempt in attempts}
        self._unsent: deque[PendingAttempt] = deque()
        self._following: set[asyncio.Task[None]] = set()
        self._running: dict[str, int] = {}
        """The size of each order that is being followed, by its token."""
        self._most_running = inf
        self._is_proven = not self._locator.target.entry.is_retired
        """Another model may answer for a retired one, so a job of one request goes first."""
        self._lost_submissions = 0
        self._retries = 0
        self._stopped: str | None = None

    async def run(self) -> None:
        """Jobs that are already submitted are seen to their end, even after a stop."""
        orders = [order for order in open_orders(self._writer) if order.model == self._model.name]
        ordered = {line.key for order in orders for _, line in order.unanswered(self._writer)}
        self._unsent.extend(one for key, one in self._wanted.items() if key not in ordered)
        for order in orders:
            self._start(order, self._resume(order))
        try:
            while self._following or (self._unsent and not self._stopped):
                self._report()
                if self._unsent and not self._stopped and self._queue_room() > 0:
                    await self._place_order()
                else:
                    await asyncio.wait(self._following, return_when=asyncio.FIRST_COMPLETED)
                for task in [task for task in self._following if task.done()]:
                    self._following.remove(task)
                    task.result()
        finally:
            for task in self._following:
                task.cancel()
        self._report()
        if self._stopped:
            raise FinalFault(self._stopped)

    def _start(self, order: Order, following: Coroutine[Any, Any, None]) -> None:
        self._running[order.token] = len(order.lines)
        self._following.add(asyncio.create_task(following))

    async def _place_order(self) -> None:
        order = Order(self._model.name)
        try:
            order, requests = await self._fill(order)
            if not requests:
                return
            await self._budget.reserve(order.ceiling)
        except Fault as fault:
            # Money was spent while a larger order waited for room: a smaller one may still fit.
            if len(order.lines) <= 1:
                self._stop(str(fault))
            self._send_again(order.lines)
            return

        async def submit() -> tuple[str, str | None]:
            nonlocal order
            order = replace(order, placed=time.time())
            # Recorded first, so that after a kill the job is looked for and not submitted again.
            order.keep(self._writer)
            return await self._client.submit(requests)

        try:
            job_id, input_file = await self._retried(submit)
        except SubmissionLost as fault:
            _log.warning(
                "%s: looking for a batch job that may have been made. (%s)", order.model, fault
            )
            self._lost_submissions += 1
            if self._lost_submissions > self._model.pace.retries:
                self._stop(f"The batch job cannot be submitted. ({fault})")
        except Fault as fault:
            order.drop(self._writer)
            self._budget.release(order.ceiling)
            self._was_not_run(order, fault)
            return
        else:
            order = replace(order, job_id=job_id, input_file=input_file)
            order.keep(self._writer)
            self._lost_submissions = 0
            _log.info(
                "%s: batch job %s has %d requests, and may take a day. "
                "You can stop now: the same command collects it.",
                *(order.model, order.job_id, len(requests)),
            )
        self._start(order, self._follow(order, order.ceiling))

    def _was_not_run(self, order: Order, fault: Fault) -> None:
        if not isinstance(fault, QueueFull):
            is_final = isinstance(fault, FinalFault)
            self._stop(str(fault) if is_final else f"The batch job cannot be submitted. ({fault})")
            return
        others = sum(size for token, size in self._running.items() if token != order.token)
        self._most_running = min(self._most_running, max(others, len(order.lines) // 2))
        self._send_again(order.lines)
        if self._most_running:
            _log.warning(
                "%s: the account's batch queue is full. Going on with %d requests at a time.",
                *(order.model, self._most_running),
            )
        else:
            self._stop(f"The account's batch queue has no room. Let its other jobs end. ({fault})")

    async def _fill(self, order: Order) -> tuple[Order, list[EncodedBatchRequest]]:
        """Take unsent requests until the service's limits or the cap would be passed."""
        lines: list[OrderLine] = []
        requests: list[EncodedBatchRequest] = []
        bytes_left, dollars_left = self._client.most_bytes, self._room()
        while self._unsent and len(lines) < min(self._client.most_requests, self._queue_room()):
            setup, sample, repeat = pending = self._unsent.popleft()
            try:
                talk = await self._session.start(pending)
                self._locator.check_size(talk.question)
            except (PhotoError, Fault) as error:
                self._session.store([(pending, AttemptResult(error=str(error)))])
                del self._wanted[pending.key]
                continue
            request, size = await self._client.encode(order.request_id(len(lines)), talk.question)
            ceiling = (self._locator.cost_ceiling(talk.question) or 0.0) * BATCH_SHARE_OF_PRICE
            bytes_left -= size
            dollars_left -= ceiling
            if lines and (bytes_left < 0 or dollars_left < 0):
                self._unsent.appendleft(pending)
                break
            asked = transcript_of(talk.question.messages)
            self._writer.keep_pictures(asked.pictures)
            assert talk.sent, "a hosted model is always shown a picture"
            lines.append(
                OrderLine(setup.name, sample.id, talk.sent, ceiling, repeat, asked.messages)
            )
            requests.append(request)
        return replace(order, lines=lines), requests

    async def _resume(self, order: Order) -> None:
        """An earlier command's job counts against the cap, as far as a lowered cap has room."""
        held = 0.0 if order.paid else min(order.ceiling, max(self._room(), 0.0))
        try:
            await self._budget.reserve(held)
        except FinalFault:
            await self._follow(order, None)
        else:
            await self._follow(order, held)

    async def _follow(self, order: Order, held: float | None) -> None:
        try:
            ended = await self._outcome(order)
            if ended is None:
                self._send_again([line for _, line in order.unanswered(self._writer)])
            elif isinstance(ended.otherwise, QueueFull):
                self._was_not_run(order, ended.otherwise)
            elif self._store(order, ended).missing:
                return
            order.drop(self._writer)
        except Fault as fault:
            # The job may still be running, so its money is not free for other models.
            self._budget.spent += held or 0.0
            self._stop(str(fault))
            return
        finally:
            del self._running[order.token]
            if held is not None:
                self._budget.release(held)
        if input_file := order.input_file or (ended and ended.input_file):
            await self._client.delete(input_file)

    async def _outcome(self, order: Order) -> Ended | None:
        """Wait for the order's job to end. None if it turns out never to have been made.

        No service shows whose a job is until it has ended, so each likely one is followed.
        """
        is_recent = time.time() - order.placed < _CLOCK_ERROR_SECONDS
        looks_left = 0 if order.job_id else _LOOKS_FOR_A_LOST_JOB if is_recent else 1
        candidates, seen = [order.job_id] if order.job_id else [], set[str]()
        polls = 0
        while candidates or looks_left:
            await asyncio.sleep(_pause(polls))
            polls += 1
            if looks_left:
                looks_left -= 1
                candidates += [job_id for job_id in await self._listed(order) if job_id not in seen]
                seen.update(candidates)
            for job_id in list(candidates):
                if (ended := await self._fetch(order, job_id)) is None:
                    continue
                if order.job_id or any(id_.startswith(order.token) for id_ in ended.answers):
                    return ended
                if ended.is_short and not ended.answers:
                    raise Fault(f"The results of the batch job {job_id} arrive empty. Try later.")
                candidates.remove(job_id)
        return None

    async def _listed(self, order: Order) -> list[str]:
        since = order.placed - _CLOCK_ERROR_SECONDS
        found = await self._retried(partial(self._client.jobs_since, since, len(order.lines)))
        known = {other.job_id for other in open_orders(self._writer)}
        return [job_id for job_id in found if job_id not in known]

    async def _fetch(self, order: Order, job_id: str) -> Ended | None:
        """Return None while the job runs. Results that arrive short are fetched again."""
        collect = partial(self._retried, partial(self._client.collect, job_id, len(order.lines)))
        try:
            ended = await collect()
            for tries in range(_FETCHES_OF_SHORT_RESULTS - 1):
                if ended and ended.is_short:
                    await asyncio.sleep(_pause(tries))
                    ended = await collect()
        except UnknownJob:
            if order.job_id and time.time() - order.placed < _RESULTS_KEPT_SECONDS:
                raise
            return Ended({}, Fault("The service no longer has this batch job's results."))
        return ended

    def _store(self, order: Order, ended: Ended) -> Order:
        """The order stays open if its results came short, for the next command to fetch again."""
        answers = [ended.answers.get(order.request_id(n)) for n in range(len(order.lines))]
        lacking = [n for n, answer in enumerate(answers) if answer is None and ended.is_short]
        costs = [
            charge(got or ended.otherwise, line.ceiling)
            for line, got in zip(order.lines, answers, strict=True)
        ]
        if order.paid:
            late = set(order.missing) - set(lacking)
            owed = sum(costs[n] - order.lines[n].ceiling for n in late)
        else:
            owed = sum(costs) + sum(order.lines[n].ceiling for n in lacking)
        # Once a second command finds no more of them, they are taken not to exist.
        gives_up = list(order.missing) == lacking
        stored = replace(order, paid=True, missing=[] if gives_up else lacking)
        self._budget.pay(self._model.name, owed)
        stored.keep(self._writer)

        attempts, again = [], []
        for number, line in order.unanswered(self._writer):
            answer = answers[number] or ended.otherwise
            if answer.body and (not order.paid or number in order.missing):
                self._writer.keep_response(*line.key, answer.body)
            is_old_error = order.paid and isinstance(answer, Fault) and number not in stored.missing
            if isinstance(answer, SummaryDenied) or is_old_error:
                again.append(line)
                continue
            if isinstance(answer, FinalFault):
                self._stop(str(answer))
            self._is_proven |= isinstance(answer, Reply)
            is_untried = isinstance(answer, FinalFault) and not isinstance(answer, OtherModel)
            if not is_untried and (sample := self._samples.get(line.sample_id)):
                attempts.append(_attempt(line, sample, answer))
                self._wanted.pop(line.key, None)
        self._session.add(attempts)
        self._send_again(again)
        if stored.missing:
            _log.warning(
                "%s: a batch job's results lack %d of its requests. The same command fetches them "
                "again, and then pays to ask anew for any that are still missing.",
                *(order.model, len(lacking)),
            )
        return stored

    async def _retried(self, call: Callable[[], Awaitable[Result]]) -> Result:
        for tries in range(self._model.pace.retries):
            try:
                return await call()
            except RetryableFault as fault:
                self._retries += 1
                self._report()
                await asyncio.sleep(max(fault.retry_after or 0.0, _pause(tries)))
        return await call()

    def _send_again(self, lines: Sequence[OrderLine]) -> None:
        again = [self._wanted[line.key] for line in lines if line.key in self._wanted]
        self._unsent.extendleft(reversed(again))

    def _queue_room(self) -> float:
        return (self._most_running if self._is_proven else 1) - sum(self._running.values())

    def _room(self) -> float:
        cap = self._budget.cap
        return inf if cap is None else cap - self._budget.spent - _ROUNDING_DOLLARS

    def _stop(self, cause: str) -> None:
        self._stopped = self._stopped or cause

    def _report(self) -> None:
        note = f"batch jobs running: {len(self._following)}" if self._following else ""
        note += f", retries: {self._retries}" if note and self._retries else ""
        self._session.progress(self._model.name, self._total - len(self._wanted), self._total, note)


def _attempt(line: OrderLine, sample: Sample, answer: Reply | Fault) -> Attempt:
    reply, error = (answer, None) if isinstance(answer, Reply) else (None, str(answer))
    reply = answer.reply if isinstance(answer, OtherModel) else reply
    said = transcript_of([reply.message] if reply else []).messages
    transcript = Transcript([*line.messages, *said]) if line.messages else None
    return Attempt(
        line.setup,
        sample,
        reply,
        error,
        shown=line.shown,
        repeat=line.repeat,
        transcript=transcript,
    )


def _pause(earlier_tries: int) -> float:
    return min(FIRST_PAUSE_SECONDS * 2.0 ** min(earlier_tries, 16), LONGEST_PAUSE_SECONDS)
