"""Asks a hosted model through its batch API: submit, record, poll and collect."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import partial
from math import inf
from typing import TypeVar

from pydantic_ai.models.batch import EncodedBatchRequest
from tenacity import AsyncRetrying, retry_if_exception_type, stop_after_attempt

from geotell.messages import Question, Reply
from geotell.models.faults import Fault, FinalFault, RetryableFault
from geotell.models.hosted.batch_client import BatchClient, Ended, UnknownJob
from geotell.models.hosted.batches import require_batch_api
from geotell.models.hosted.costs import BATCH_SHARE_OF_PRICE
from geotell.models.hosted.faults import SummaryDenied
from geotell.models.hosted.locator import HostedModel
from geotell.runs.executors.session import Session
from geotell.runs.experiment import PendingAttempt
from geotell.runs.named_models import NamedModel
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


async def ask_in_batches(
    session: Session, model: NamedModel, attempts: Sequence[PendingAttempt]
) -> None:
    locator = require_batch_api(model.locator)
    try:
        await _BatchExecutor(session, model, locator, attempts).run()
    except FinalFault as fault:
        session.stop(model.name, str(fault))
    finally:
        await locator.close()


class _BatchExecutor:
    def __init__(
        self,
        session: Session,
        model: NamedModel,
        locator: HostedModel,
        attempts: Sequence[PendingAttempt],
    ) -> None:
        self._session = session
        self._writer = session.writer
        self._budget = session.budget
        self._model = model
        self._locator = locator
        self._client = BatchClient(locator.connection())
        self._samples = {sample.id: sample for sample in session.experiment.dataset.samples}
        self._total = len(attempts)
        self._wanted = {(one.setup.name, one.sample.id): one for one in attempts}
        self._unsent: deque[PendingAttempt] = deque()
        self._following: set[asyncio.Task[None]] = set()
        self._failed_submissions = 0
        self._retries = 0
        self._stopped: str | None = None

    async def run(self) -> None:
        """Jobs that are already submitted are seen to their end, even after a stop."""
        orders = [order for order in open_orders(self._writer) if order.model == self._model.name]
        ordered = {line.key for order in orders for _, line in order.unanswered(self._writer)}
        self._unsent.extend(one for key, one in self._wanted.items() if key not in ordered)
        self._following = {asyncio.create_task(self._resume(order)) for order in orders}
        try:
            while self._following or (self._unsent and not self._stopped):
                self._report()
                if self._unsent and not self._stopped:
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
        order = replace(order, placed=time.time())
        # Recorded first, so that after a kill the job is looked for and not submitted again.
        order.keep(self._writer)
        try:
            order = replace(order, job_id=await self._client.submit(requests))
            order.keep(self._writer)
            self._failed_submissions = 0
            _log.info(
                "%s: batch job %s has %d requests, and may take a day. "
                "You can stop now: the same command collects it.",
                *(order.model, order.job_id, len(requests)),
            )
        except FinalFault as fault:
            order.drop(self._writer)
            self._budget.release(order.ceiling)
            self._stop(str(fault))
            return
        except Fault as fault:
            # Not sent again from here, since the job may exist all the same.
            if (
                isinstance(fault, RetryableFault)
                and self._failed_submissions < self._model.pace.retries
            ):
                self._count_retry()
                await asyncio.sleep(_wait_after(fault, self._failed_submissions))
            else:
                self._stop(f"The batch job cannot be submitted. ({fault})")
            self._failed_submissions += 1
        self._following.add(asyncio.create_task(self._follow(order, order.ceiling)))

    async def _fill(self, order: Order) -> tuple[Order, list[EncodedBatchRequest]]:
        """Take unsent requests until the service's limits or the cap would be passed."""
        lines: list[OrderLine] = []
        requests: list[EncodedBatchRequest] = []
        bytes_left, dollars_left = self._client.most_bytes, self._room()
        while self._unsent and len(lines) < self._client.most_requests:
            setup, sample = pending = self._unsent.popleft()
            try:
                photo = self._session.photo(pending)
                picture, shown = await asyncio.to_thread(
                    photo.prepare, self._locator.profile.limits
                )
                self._session.check_unchanged(sample.id, shown.stamp)
            except PhotoError as error:
                self._session.fail(pending, error)
                del self._wanted[setup.name, sample.id]
                continue
            question = Question(setup.prompt, picture)
            request = await self._client.encode(order.request_id(len(lines)), question)
            ceiling = (self._locator.cost_ceiling(question) or 0.0) * BATCH_SHARE_OF_PRICE
            line = OrderLine(setup.name, sample.id, shown, ceiling)
            bytes_left -= self._client.size(request)
            dollars_left -= line.ceiling
            if lines and (bytes_left < 0 or dollars_left < 0):
                self._unsent.appendleft(pending)
                break
            lines.append(line)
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
            else:
                self._store(order, ended)
            order.drop(self._writer)
        except Fault as fault:
            # The job may still be running, so its money is not free for other models.
            self._budget.spent += held or 0.0
            self._stop(str(fault))
        finally:
            if held is not None:
                self._budget.release(held)

    async def _outcome(self, order: Order) -> Ended | None:
        """Wait for the order's job to end. None if it turns out never to have been made."""
        candidates = [order.job_id] if order.job_id else await self._look_for(order)
        polls = 0
        while candidates:
            await asyncio.sleep(_pause(polls))
            polls += 1
            for job_id in list(candidates):
                try:
                    ended = await self._retried(partial(self._client.collect, job_id))
                except UnknownJob:
                    if order.job_id and time.time() - order.placed < _RESULTS_KEPT_SECONDS:
                        raise
                    ended = Ended({}, Fault("The service no longer has this batch job's results."))
                if ended is None:
                    continue
                if order.job_id or any(id_.startswith(order.token) for id_ in ended.answers):
                    return ended
                candidates.remove(job_id)
        return None

    async def _look_for(self, order: Order) -> list[str]:
        """No service shows whose a job is until it has ended, so each likely one is followed."""
        since = order.placed - _CLOCK_ERROR_SECONDS
        found = await self._retried(partial(self._client.jobs_since, since, len(order.lines)))
        known = {other.job_id for other in open_orders(self._writer)}
        return [job_id for job_id in found if job_id not in known]

    def _store(self, order: Order, ended: Ended) -> None:
        ids = map(order.request_id, range(len(order.lines)))
        answers = [ended.answers.get(request_id, ended.otherwise) for request_id in ids]
        if not order.paid:
            self._budget.pay(self._model.name, sum(map(_cost, order.lines, answers)))
            replace(order, paid=True).keep(self._writer)
        attempts = []
        for index, line in order.unanswered(self._writer):
            answer = answers[index]
            if isinstance(answer, SummaryDenied):
                self._send_again([line])
            elif isinstance(answer, FinalFault):
                self._stop(str(answer))
            elif sample := self._samples.get(line.sample_id):
                reply, error = (answer, None) if isinstance(answer, Reply) else (None, str(answer))
                attempts.append(Attempt(line.setup, sample, reply, error, shown=line.shown))
                self._wanted.pop(line.key, None)
        self._writer.add(attempts)

    async def _retried(self, call: Callable[[], Awaitable[Result]]) -> Result:
        return await AsyncRetrying(
            retry=retry_if_exception_type(RetryableFault),
            stop=stop_after_attempt(self._model.pace.retries + 1),
            wait=lambda state: _wait_after(
                state.outcome and state.outcome.exception(), state.attempt_number - 1
            ),
            before_sleep=lambda _: self._count_retry(),
            reraise=True,
        )(call)

    def _count_retry(self) -> None:
        self._retries += 1
        self._report()

    def _send_again(self, lines: Sequence[OrderLine]) -> None:
        again = [self._wanted[line.key] for line in lines if line.key in self._wanted]
        self._unsent.extendleft(reversed(again))

    def _room(self) -> float:
        cap = self._budget.cap
        return inf if cap is None else cap - self._budget.spent - _ROUNDING_DOLLARS

    def _stop(self, cause: str) -> None:
        self._stopped = self._stopped or cause

    def _report(self) -> None:
        note = f"batch jobs running: {len(self._following)}" if self._following else ""
        note += f", retries: {self._retries}" if note and self._retries else ""
        self._session.progress(self._model.name, self._total - len(self._wanted), self._total, note)


def _cost(line: OrderLine, answer: Reply | Fault) -> float:
    """A reply that reports no usage is taken to have cost the most that it could."""
    if answer.cost is None:
        return line.ceiling if isinstance(answer, Reply) else 0.0
    return answer.cost


def _wait_after(fault: object, earlier_failures: int) -> float:
    return max(getattr(fault, "retry_after", None) or 0.0, _pause(earlier_failures))


def _pause(earlier_tries: int) -> float:
    return min(FIRST_PAUSE_SECONDS * 2.0 ** min(earlier_tries, 16), LONGEST_PAUSE_SECONDS)
