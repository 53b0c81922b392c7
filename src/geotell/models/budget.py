"""Keeps the spending of several models under one cap, counting what is in flight."""

import asyncio
from collections.abc import Callable, Sequence
from typing import TypeVar

from geotell.models.faults import FinalFault
from geotell.models.locator import Locator
from geotell.support.errors import InputError

Amount = TypeVar("Amount", int, float)


class Budget:
    """Each request sets aside the most that it can cost, and gives back what it did not use."""

    def __init__(
        self,
        cap: float | None = None,
        spent: float = 0.0,
        on_payment: Callable[[str, float], None] = lambda model, cost: None,
    ) -> None:
        self.cap = cap
        self.spent = spent
        self._on_payment = on_payment
        self._set_aside: list[float] = []
        self._released = asyncio.Event()

    async def reserve(self, ceiling: float) -> None:
        """Wait for room, which requests in flight may yet leave. Raises if there can be none."""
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

    def advance(self, model: str, ceiling: float) -> None:
        """Record a request as paid before it leaves: a kill loses the reply, but not the bill."""
        if ceiling:
            self._on_payment(model, ceiling)

    def pay(self, model: str, cost: float, advanced: float = 0.0) -> None:
        self.spent += cost
        if cost != advanced:
            self._on_payment(model, cost - advanced)


def sum_if_known(amounts: Sequence[Amount | None]) -> Amount | None:
    known = [amount for amount in amounts if amount is not None]
    return sum(known) if len(known) == len(amounts) else None


def require_price(locator: Locator) -> None:
    """A cap means nothing for a model whose requests cannot be priced."""
    profile = locator.profile
    if profile.destination is not None and profile.price is None:
        raise InputError(
            f"{profile.name} has no known price, so --max-cost cannot hold it to a cap. "
            "Give it a price in a catalogue file (--catalogue) or in the run file."
        )
