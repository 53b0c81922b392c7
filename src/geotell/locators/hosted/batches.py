"""Which models have a batch API. Opening one needs no key and imports no SDK."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from geotell.errors import InputError
from geotell.locators.base import Locator, Question
from geotell.locators.hosted.locator import HostedModel
from geotell.locators.hosted.providers import PROVIDERS

if TYPE_CHECKING:
    from geotell.locators.hosted.batch_client import BatchClient

SHARE_OF_PRICE = 0.5


@dataclass(frozen=True)
class BatchService:
    locator: HostedModel

    def cost_ceiling(self, question: Question) -> float:
        return (self.locator.cost_ceiling(question) or 0.0) * SHARE_OF_PRICE

    def connect(self) -> "BatchClient":
        from geotell.locators.hosted.batch_client import BatchClient

        return BatchClient(self.locator.connection())


def open_batch(locator: Locator) -> BatchService:
    if not (isinstance(locator, HostedModel) and locator.target.provider.has_batch):
        able = ", ".join(name for name, provider in PROVIDERS.items() if provider.has_batch)
        raise InputError(
            f"{locator.profile.name} has no batch API; {able} do. Run it without --batch, "
            "in a command of its own with the same --out."
        )
    return BatchService(locator)
