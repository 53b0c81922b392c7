"""A model behind an HTTP API. Opening one needs no key and imports no SDK."""

import asyncio
import logging
from typing import TYPE_CHECKING

from geotell.messages import Question, Reply
from geotell.models.hosted import costs
from geotell.models.hosted.catalogue import Catalogue, today
from geotell.models.hosted.providers import PROVIDERS
from geotell.models.hosted.target import Target, resolve
from geotell.models.locator import Locator, ModelChoice, Profile
from geotell.support.errors import InputError

if TYPE_CHECKING:
    from geotell.models.hosted.connection import Connection

logger = logging.getLogger(__name__)

_LOWEST_LIKELY_PRICE = 0.001


class HostedModel:
    def __init__(self, target: Target, profile: Profile) -> None:
        self.target = target
        self.profile = profile
        # A connection belongs to the event loop that opened it.
        self._connections: dict[asyncio.AbstractEventLoop, Connection] = {}
        self._overrun = 0.0

    def check(self) -> None:
        """Raise an `InputError` if no request could be sent, as when the key is missing."""
        self.target.key()

    async def ask(self, question: Question) -> Reply:
        reply = await self.connection().ask(question)
        # A service may count a picture more dearly than any that we know, or ignore the cap.
        ceiling = costs.ceiling(self.target, question)
        if ceiling is not None and reply.cost is not None:
            self._overrun = max(self._overrun, reply.cost - ceiling)
        return reply

    def cost_ceiling(self, question: Question) -> float | None:
        ceiling = costs.ceiling(self.target, question)
        return None if ceiling is None else ceiling + self._overrun

    def cost_estimate(self, question: Question) -> float | None:
        return costs.estimate(self.target, question)

    def connection(self) -> "Connection":
        loop = asyncio.get_running_loop()
        if loop not in self._connections:
            from geotell.models.hosted.connection import Connection

            self._connections[loop] = Connection(self.target)
        return self._connections[loop]

    async def close(self) -> None:
        if connection := self._connections.pop(asyncio.get_running_loop(), None):
            await connection.close()


def open_hosted(choice: ModelChoice, catalogue: Catalogue) -> HostedModel:
    entry = catalogue.entry(choice.name)
    target = resolve(choice, entry)
    if retirement := entry.retirement(today()):
        advice = f" Its successor is {entry.successor}." if entry.successor else ""
        logger.warning("%s: %s.%s", target.name, retirement, advice)
    if target.price and 0 < target.price.output < _LOWEST_LIKELY_PRICE:
        logger.warning("%s: its price looks like one token's. Give it for a million.", target.name)
    profile = Profile(
        name=choice.label or target.name,
        identity={
            "model": target.name,
            "options": target.options.identity(),
            "max_side": target.limits.max_side,
            "max_bytes": target.limits.max_bytes,
        },
        limits=target.limits,
        destination=target.host,
        price=target.price,
        box_format=entry.box_format or target.provider.box_format,
    )
    return HostedModel(target, profile)


def require_batch_api(locator: Locator) -> HostedModel:
    if not (isinstance(locator, HostedModel) and locator.target.provider.has_batch):
        able = ", ".join(name for name, provider in PROVIDERS.items() if provider.has_batch)
        raise InputError(
            f"{locator.profile.name} has no batch API; {able} do. Run it without --batch, "
            "in a command of its own with the same --out."
        )
    return locator
