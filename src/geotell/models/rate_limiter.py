"""Paces, retries and pays for requests. It is the only retry layer: the SDKs' own are off."""

import asyncio
import logging
import random
import time
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import suppress
from itertools import count
from typing import Annotated, TypeVar

from pydantic import Field, PositiveFloat

from geotell.messages import Question, Reply
from geotell.models.locator import (
    Fault,
    FinalFault,
    HostedLocator,
    LocalLocator,
    Locator,
    RetryableFault,
)
from geotell.support.checking import checked
from geotell.support.errors import InputError
from geotell.support.workers import run_async, together

Amount = TypeVar("Amount", int, float)
Item = TypeVar("Item")

BATCH_SHARE_OF_PRICE = 0.5
FIRST_WAIT_SECONDS = 1.0
LONGEST_BACK_OFF_SECONDS = 60.0
LONGEST_OBEYED_WAIT_SECONDS = 900.0
# A service that fails this many photos in a row is down, or rejects something in every request.
MOST_EXHAUSTED_IN_A_ROW = 5
MOST_FAILED_IN_A_ROW = 20
# Any less, and one stray fault in a hundred would hold a run to about a dozen requests at a time.
_LEAST_WIDENING = 0.25

_log = logging.getLogger(__name__)


class Budget:
    """A cap on spending. Each request sets aside the most that it can cost until it is paid."""

    def __init__(
        self,
        cap: float | None = None,
        spent: float = 0.0,
        record: Callable[[str, float], None] = lambda model, cost: None,
    ) -> None:
        self.cap = cap
        self.spent = spent
        self.record = record
        self._set_aside: list[float] = []
        self._released = asyncio.Event()

    async def reserve(self, ceiling: float) -> None:
        """Wait until the requests in flight leave room for this one, or raise if none can."""
        while self.cap is not None and self.spent + sum(self._set_aside) + ceiling > self.cap:
            if self.spent + ceiling > self.cap:
                raise FinalFault(
                    f"Up to ${self.spent:.4f} is spent, and the next request could cost "
                    f"${ceiling:.4f} if its reply ran to max_tokens. That would pass the cap of "
                    f"${self.cap:g}. Raise --max-cost to go on."
                )
            await self._released.wait()
        self._set_aside.append(ceiling)

    def release(self, ceiling: float) -> None:
        self._set_aside.remove(ceiling)
        self._released.set()
        # An event that was waited for belongs to that loop, and a run may use several in turn.
        self._released = asyncio.Event()

    def pay(self, model: str, cost: float, advanced: float = 0.0) -> None:
        self.spent += cost
        if cost != advanced:
            self.record(model, cost - advanced)


def charge(answer: Reply | Fault, ceiling: float) -> float:
    """Return what to count as spent. A reply that reports no usage counts as its ceiling."""
    if answer.cost is None:
        return ceiling if isinstance(answer, Reply) else 0.0
    return answer.cost


def sum_if_known(amounts: Sequence[Amount | None]) -> Amount | None:
    known = [amount for amount in amounts if amount is not None]
    return sum(known) if len(known) == len(amounts) else None


def require_price(locator: Locator) -> None:
    """Refuse a model whose requests cannot be priced, since a cap would mean nothing."""
    profile = locator.profile
    if profile.destination is not None and profile.price is None:
        raise InputError(
            f"{profile.name} has no known price, so --max-cost cannot hold it to a cap. "
            "Give it a price in a catalogue file (--catalogue) or in the run file."
        )


@checked
class Pace:
    """The limits on requests to one model: at a time, a minute, and retries of each."""

    concurrency: Annotated[int, Field(ge=1, le=1000)] = 8
    rpm: PositiveFloat | None = None
    retries: Annotated[int, Field(ge=0, le=100)] = 6


class RateLimiter:
    """Paces, retries and pays for one model's requests, and stops when none can succeed."""

    def __init__(
        self,
        locator: Locator,
        pace: Pace | None = None,
        budget: Budget | None = None,
        report: Callable[[int, str], None] = lambda done, note: None,
    ) -> None:
        """Make a limiter. `report` is given the number of items handled, and a note on retries."""
        self.locator = locator
        self.stopped: str | None = None
        self._report = report
        self._pace = Pace(concurrency=1) if isinstance(locator, LocalLocator) else pace or Pace()
        self._budget = budget or Budget()
        self._width = float(self._pace.concurrency)
        self._narrowed_at = 0.0
        self._in_flight = 0
        self._abandoned = 0
        self._next_start = 0.0
        self._done = self._retries = 0
        self._last_fault = ""
        self._exhausted_in_a_row = 0
        self._failed_in_a_row = 0
        self._slot_freed = asyncio.Event()
        self._stopping = asyncio.Event()

    async def each(
        self, items: Iterable[Item], handle: Callable[["RateLimiter", Item], Awaitable[None]]
    ) -> str | None:
        """Handle the items several at a time, close the model, and return why it stopped early.

        When cancelled, it waits for the requests in flight, since they are paid for.
        """
        remaining = iter(items)

        async def work() -> None:
            with suppress(FinalFault):
                while not self.stopped and (item := next(remaining, None)) is not None:
                    await handle(self, item)
                    self._done += 1
                    self._show()

        workers = asyncio.gather(together(work() for _ in range(self._pace.concurrency)))
        try:
            await asyncio.shield(workers)
        except asyncio.CancelledError:
            await self._drain(workers)
            raise
        finally:
            if not isinstance(self.locator, LocalLocator):
                await self.locator.close()
        return self.stopped

    async def ask(
        self, question: Question, keep_body: Callable[[bytes], None] = lambda body: None
    ) -> tuple[Reply, float]:
        """Return the reply and the seconds that its request took, or raise a `Fault`.

        `keep_body` is given the body of each HTTP 200 response, whether or not it can be used.
        """
        if isinstance(self.locator, LocalLocator):
            started = time.monotonic()
            (reply,) = await asyncio.to_thread(self.locator.ask_many, [question])
            return reply, time.monotonic() - started
        retries = count()
        try:
            while True:
                answer, started = await self._send(self.locator, question)
                if answer.body:
                    keep_body(answer.body)
                if isinstance(answer, Reply):
                    break
                await self._recover(answer, started, next(retries))
        except Fault as fault:
            self._count_failure(fault)
            raise
        self._exhausted_in_a_row = self._failed_in_a_row = 0
        widening = max(1 / self._width, _LEAST_WIDENING)
        self._width = min(self._width + widening, self._pace.concurrency)
        return answer, time.monotonic() - started

    def _show(self) -> None:
        note = f"retries: {self._retries}, {int(self._width)} at a time ({self._last_fault[:60]})"
        self._report(self._done, "stopped" if self.stopped else note if self._retries else "")

    async def _drain(self, workers: Awaitable[object]) -> None:
        self._stop("Interrupted.")
        if self._in_flight:
            _log.warning(
                "%s: waiting for %d requests in flight. Interrupt again to leave them.",
                *(self.locator.profile.name, self._in_flight),
            )
        try:
            await workers
        finally:
            if self._abandoned:
                _log.warning(
                    "%s: left %d requests in flight. They may be billed, and count as spent at "
                    "their highest cost.",
                    *(self.locator.profile.name, self._abandoned),
                )

    async def _send(self, model: HostedLocator, question: Question) -> tuple[Reply | Fault, float]:
        """Send one request and pay for it. Return its answer, and the time when it left."""
        name, ceiling = model.profile.name, model.cost_ceiling(question) or 0.0
        advanced = 0.0 if self._budget.cap is None else ceiling
        await self._budget.reserve(advanced)
        try:
            await self._wait_for_turn()
            started = time.monotonic()
            try:
                # Recorded as paid before it leaves: a kill loses the reply, but not the bill.
                if advanced:
                    self._budget.record(name, advanced)
                answer = await _or_fault(model.ask(question))
            except asyncio.CancelledError:
                self._abandoned += 1
                self._budget.pay(name, ceiling, advanced)
                raise
            finally:
                self._in_flight -= 1
                self._slot_freed.set()
            self._budget.pay(name, charge(answer, ceiling), advanced)
        finally:
            self._budget.release(advanced)
        return answer, started

    async def _wait_for_turn(self) -> None:
        while not self.stopped:
            now = time.monotonic()
            if now < self._next_start:
                await self._sleep(self._next_start - now)
            elif self._in_flight >= int(self._width):
                self._slot_freed.clear()
                await self._slot_freed.wait()
            else:
                self._in_flight += 1
                if self._pace.rpm:
                    self._next_start = now + 60 / self._pace.rpm
                return
        raise FinalFault(self.stopped)

    async def _recover(self, fault: Fault, sent_at: float, retry: int) -> None:
        """Slow down and wait for another try, or raise the fault if it gets none."""
        if not isinstance(fault, RetryableFault):
            raise fault
        now = time.monotonic()
        if sent_at >= self._narrowed_at:
            self._width = max(1.0, self._width / 2)
            self._narrowed_at = now
        else:
            # Requests that fail together halve it once. The rest show what the service takes.
            self._width = max(1.0, min(self._width, self._in_flight))
        wait = fault.retry_after or 0.0
        if wait > LONGEST_OBEYED_WAIT_SECONDS:
            raise FinalFault(f"The service asks for a wait of {wait / 60:.0f} minutes: {fault}")
        self._next_start = max(self._next_start, now + wait)
        if retry == self._pace.retries:
            raise fault
        self._retries += 1
        self._last_fault = f"told to wait {wait:.3g} s; {fault}" if wait else str(fault)
        self._show()
        if fault.retry_after is None:
            back_off = min(FIRST_WAIT_SECONDS * 2**retry, LONGEST_BACK_OFF_SECONDS)
            await self._sleep(back_off * random.uniform(0.75, 1.25))

    def _count_failure(self, fault: Fault) -> None:
        self._failed_in_a_row += 1
        self._exhausted_in_a_row += isinstance(fault, RetryableFault)
        if isinstance(fault, FinalFault):
            self._stop(str(fault))
        elif (
            self._exhausted_in_a_row >= MOST_EXHAUSTED_IN_A_ROW
            or self._failed_in_a_row >= MOST_FAILED_IN_A_ROW
        ):
            self._stop(f"{self._failed_in_a_row} requests in a row failed. The last: {fault}")

    def _stop(self, cause: str) -> None:
        self.stopped = self.stopped or cause
        self._stopping.set()
        self._slot_freed.set()
        self._show()

    async def _sleep(self, seconds: float) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._stopping.wait(), seconds)


def ask_all(locator: Locator, questions: Sequence[Question]) -> list[Reply | Fault]:
    """Ask a few questions outside a run. The answers come back in the same order."""
    if isinstance(locator, LocalLocator):
        return list(locator.ask_many(questions))
    locator.check()
    limiter = RateLimiter(locator)

    async def ask_each() -> list[Reply | Fault]:
        try:
            answers = await asyncio.gather(*(_or_fault(limiter.ask(each)) for each in questions))
        finally:
            await locator.close()
        return [answer if isinstance(answer, Fault) else answer[0] for answer in answers]

    return run_async(ask_each())


async def _or_fault(request: Awaitable[Item]) -> Item | Fault:
    try:
        return await request
    except Fault as fault:
        return fault
