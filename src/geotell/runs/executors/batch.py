"""Asks a hosted model through its batch API: submit, record, poll and collect."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from dataclasses import asdict
from functools import partial
from math import inf
from typing import Any

from pydantic_ai.models.batch import EncodedBatchRequest

from geotell.messages import Reply, Transcript, transcript_of
from geotell.models.hosted import batch_client as jobs
from geotell.models.hosted.faults import SummaryDenied
from geotell.models.hosted.locator import require_batch_api
from geotell.models.locator import Fault, FinalFault, OtherModel, RetryableFault
from geotell.models.rate_limiter import BATCH_SHARE_OF_PRICE, Item, charge
from geotell.models.registry import NamedModel
from geotell.runs.executors.session import Session
from geotell.runs.experiment import PendingAttempt
from geotell.runs.store.reader import BATCH
from geotell.runs.store.records import Attempt, Order, OrderLine
from geotell.support.errors import PhotoError

_log = logging.getLogger(__name__)

# Under every service's limit. A job is held in memory several times over while it is sent.
MOST_BYTES = 100_000_000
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


class _BatchExecutor:
    def __init__(
        self, session: Session, model: NamedModel, attempts: Sequence[PendingAttempt]
    ) -> None:
        self._session, self._writer, self._budget = session, session.writer, session.budget
        self._model, self._locator = model, require_batch_api(model.locator)
        self._client = jobs.BatchClient(self._locator)
        self._total = len(attempts)
        self._wanted = {attempt.key: attempt for attempt in attempts}
        self._unsent: deque[PendingAttempt] = deque()
        self._following: set[asyncio.Task[None]] = set()
        self._running: dict[str, int] = {}
        """The size of each order that is being followed, by its token."""
        self._most_running = inf
        self._is_proven = not self._locator.entry.is_retired
        """Another model may answer for a retired one, so a job of one request goes first."""
        self._lost_submissions = self._retries = 0

    async def run(self) -> None:
        """Submit jobs until the model is stopped, and follow each submitted one to its end."""
        orders = [order for order in self._writer.orders() if order.model == self._model.name]
        ordered = {line.key for each in orders for line in self._writer.unanswered(each).values()}
        self._unsent.extend(one for key, one in self._wanted.items() if key not in ordered)
        for order in orders:
            self._start(order, self._resume(order))
        try:
            while self._following or self._has_more_to_send():
                self._report()
                if self._has_more_to_send() and self._queue_room() > 0:
                    await self._place_order()
                else:
                    await asyncio.wait(self._following, return_when=asyncio.FIRST_COMPLETED)
                for task in [task for task in self._following if task.done()]:
                    self._following.remove(task)
                    task.result()
        finally:
            for task in self._following:
                task.cancel()
            await self._client.close()
        self._report()

    def _start(self, order: Order, following: Coroutine[Any, Any, None]) -> None:
        self._running[order.token] = len(order.lines)
        self._following.add(asyncio.create_task(following))

    def _keep(self, order: Order) -> None:
        self._writer.set_artifact(BATCH, order.token, asdict(order))

    async def _place_order(self) -> None:
        order = Order(self._model.name)
        try:
            if not (requests := await self._fill(order)):
                return
            await self._budget.reserve(order.ceiling)
        except Fault as fault:
            # Money was spent while a larger order waited for room: a smaller one may still fit.
            if len(order.lines) <= 1:
                self._stop(fault)
            self._send_again(order.lines)
            return

        async def submit() -> tuple[str, str | None]:
            # Recorded first, so that after a kill the job is looked for and not submitted again.
            order.placed = time.time()
            self._keep(order)
            return await self._client.submit(requests)

        try:
            order.job_id, order.input_file = await self._retried(submit)
        except jobs.SubmissionLost as fault:
            _log.warning(
                "%s: looking for a batch job that may have been made. (%s)", order.model, fault
            )
            self._lost_submissions += 1
            if self._lost_submissions > self._model.pace.retries:
                self._stop(f"The batch job cannot be submitted. ({fault})")
        except Fault as fault:
            self._writer.drop_artifact(BATCH, order.token)
            self._budget.release(order.ceiling)
            self._was_not_run(order, fault)
            return
        else:
            self._keep(order)
            self._lost_submissions = 0
            _log.info(
                "%s: batch job %s has %d requests, and may take a day. "
                "You can stop now: the same command collects it.",
                *(order.model, order.job_id, len(requests)),
            )
        self._start(order, self._follow(order, order.ceiling))

    def _was_not_run(self, order: Order, fault: Fault) -> None:
        if not isinstance(fault, jobs.QueueFull):
            is_final = isinstance(fault, FinalFault)
            self._stop(fault if is_final else f"The batch job cannot be submitted. ({fault})")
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

    async def _fill(self, order: Order) -> list[EncodedBatchRequest]:
        """Give the order unsent requests, until the service's limits or the cap would be passed."""
        lines: list[OrderLine] = []
        requests, service = [], self._client.model
        bytes_left, dollars_left = min(service.batch_max_bytes or inf, MOST_BYTES), self._room()
        most = service.batch_max_requests or 1
        while self._unsent and len(lines) < min(most, self._queue_room()):
            setup, sample, repeat = pending = self._unsent.popleft()
            try:
                talk = await self._session.start(pending)
                self._locator.check_size(talk.question)
            except (PhotoError, Fault) as error:
                self._session.store([(pending.key, Attempt(error=str(error)))])
                del self._wanted[pending.key]
                continue
            request = await self._client.encode(f"{order.token}-{len(lines)}", talk.question)
            ceiling = (self._locator.cost_ceiling(talk.question) or 0.0) * BATCH_SHARE_OF_PRICE
            bytes_left -= service.batch_request_size(request)
            dollars_left -= ceiling
            if lines and (bytes_left < 0 or dollars_left < 0):
                self._unsent.appendleft(pending)
                break
            asked = transcript_of(talk.question.messages)
            self._writer.keep_pictures(asked.pictures)
            assert talk.sent, "a hosted model is always shown a picture"
            lines += [OrderLine(setup.name, sample.id, talk.sent, ceiling, repeat, asked.messages)]
            requests.append(request)
        order.lines = lines
        return requests

    async def _resume(self, order: Order) -> None:
        """Follow an earlier command's job, reserving as much of its ceiling as the cap allows."""
        held = 0.0 if order.paid else min(order.ceiling, max(self._room(), 0.0))
        try:
            await self._budget.reserve(held)
        except FinalFault:
            await self._follow(order, None)
        else:
            await self._follow(order, held)

    async def _follow(self, order: Order, held: float | None) -> None:
        """See an order to its end, and then release the money that is `held` for it."""
        try:
            if (ended := await self._outcome(order)) is None:
                self._send_again([*self._writer.unanswered(order).values()])
            elif isinstance(ended.otherwise, jobs.QueueFull):
                self._was_not_run(order, ended.otherwise)
            else:
                self._store(order, ended)
                if order.missing:
                    return
            self._writer.drop_artifact(BATCH, order.token)
        except Fault as fault:
            # The job may still be running, so its money is not free for other models.
            self._budget.spent += held or 0.0
            self._stop(fault)
            return
        finally:
            del self._running[order.token]
            if held is not None:
                self._budget.release(held)
        if input_file := order.input_file or (ended and ended.input_file):
            await self._client.delete(input_file)

    async def _outcome(self, order: Order) -> jobs.Ended | None:
        """Wait for the order's job to end. None if it turns out never to have been made.

        No service shows whose a job is until it has ended, so each likely one is followed.
        """
        is_recent = time.time() - order.placed < _CLOCK_ERROR_SECONDS
        looks_left = 0 if order.job_id else _LOOKS_FOR_A_LOST_JOB if is_recent else 1
        candidates, seen = [order.job_id] if order.job_id else [], set[str | None]()
        since, size, polls = order.placed - _CLOCK_ERROR_SECONDS, len(order.lines), 0
        while candidates or looks_left:
            await asyncio.sleep(_pause(polls))
            polls += 1
            if looks_left:
                looks_left -= 1
                listed = await self._retried(partial(self._client.jobs_since, since, size))
                seen.update(other.job_id for other in self._writer.orders())
                candidates += [job_id for job_id in listed if job_id not in seen]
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

    async def _fetch(self, order: Order, job_id: str) -> jobs.Ended | None:
        """Return a job's results, fetched again if they arrive short, or None while it runs."""
        collect = partial(self._retried, partial(self._client.collect, job_id, len(order.lines)))
        try:
            ended = await collect()
            for tries in range(_FETCHES_OF_SHORT_RESULTS - 1):
                if ended and ended.is_short:
                    await asyncio.sleep(_pause(tries))
                    ended = await collect()
        except jobs.UnknownJob:
            if order.job_id and time.time() - order.placed < _RESULTS_KEPT_SECONDS:
                raise
            return jobs.Ended({}, Fault("The service no longer has this batch job's results."))
        return ended

    def _store(self, order: Order, ended: jobs.Ended) -> None:
        """Pay for a job and store its results. Any that are `missing` are left for a next try."""
        found = [ended.answers.get(f"{order.token}-{n}") for n in range(len(order.lines))]
        lacking = {n for n, answer in enumerate(found) if answer is None and ended.is_short}
        answers = [answer or ended.otherwise for answer in found]
        was_paid, was_missing = order.paid, set(order.missing)
        ceilings = [line.ceiling for line in order.lines]
        costs = list(map(charge, answers, ceilings))
        if was_paid:
            owed = sum(costs[n] - ceilings[n] for n in was_missing - lacking)
        else:
            owed = sum(costs) + sum(ceilings[n] for n in lacking)
        self._budget.pay(order.model, owed)
        # Results that a second command cannot fetch either are given up.
        order.paid, order.missing = True, [] if was_missing == lacking else sorted(lacking)
        self._keep(order)

        attempts, again = [], []
        for n, line in self._writer.unanswered(order).items():
            if (answer := answers[n]).body and (not was_paid or n in was_missing):
                self._writer.keep_response(*line.key, answer.body)
            is_old_error = was_paid and isinstance(answer, Fault) and n not in order.missing
            if isinstance(answer, SummaryDenied) or is_old_error:
                again.append(line)
                continue
            self._is_proven |= isinstance(answer, Reply)
            if isinstance(answer, FinalFault):
                self._stop(answer)
            # Any other final fault leaves the sample untried.
            if isinstance(answer, OtherModel) or not isinstance(answer, FinalFault):
                attempts.append((line.key, _attempt(line, answer)))
                self._wanted.pop(line.key, None)
        self._session.store(attempts)
        self._send_again(again)
        if order.missing:
            _log.warning(
                "%s: a batch job's results lack %d of its requests. The same command fetches them "
                "again, and then pays to ask anew for any that are still missing.",
                *(order.model, len(lacking)),
            )

    async def _retried(self, call: Callable[[], Awaitable[Item]]) -> Item:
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

    def _stop(self, cause: object) -> None:
        self._session.stop(self._model.name, str(cause))

    def _has_more_to_send(self) -> bool:
        return bool(self._unsent) and self._model.name not in self._session.stopped

    def _report(self) -> None:
        note = f"batch jobs running: {len(self._following)}" if self._following else ""
        note += f", retries: {self._retries}" if note and self._retries else ""
        self._session.progress(self._model.name, self._total - len(self._wanted), self._total, note)


def _attempt(line: OrderLine, answer: Reply | Fault) -> Attempt:
    reply, error = (answer, None) if isinstance(answer, Reply) else (None, str(answer))
    reply = answer.reply if isinstance(answer, OtherModel) else reply
    said = transcript_of([reply.message] if reply else []).messages
    transcript = Transcript([*line.messages, *said]) if line.messages else None
    return Attempt(reply, error, shown=line.shown, transcript=transcript)


def _pause(earlier_tries: int) -> float:
    return min(FIRST_PAUSE_SECONDS * 2.0 ** min(earlier_tries, 16), LONGEST_PAUSE_SECONDS)
