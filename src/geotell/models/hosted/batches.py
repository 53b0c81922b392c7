"""Which models have a batch API. Opening one needs no key and imports no SDK."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from geotell.messages import Question
from geotell.models.hosted.costs import BATCH_SHARE_OF_PRICE
from geotell.models.hosted.locator import HostedModel
from geotell.models.hosted.providers import PROVIDERS
from geotell.models.locator import Locator
from geotell.support.errors import InputError

if TYPE_CHECKING:
    from geotell.models.hosted.batch_client import BatchClient


@dataclass(frozen=True)
class BatchService:
    locator: HostedModel

    def cost_ceiling(self, question: Question) -> float:
        return (self.locator.cost_ceiling(question) or 0.0) * BATCH_SHARE_OF_PRICE

    def connect(self) -> "BatchClient":
        from geotell.models.hosted.batch_client import BatchClient

        return BatchClient(self.locator.connection())


def open_batch(locator: Locator) -> BatchService:
    if not (isinstance(locator, HostedModel) and locator.target.provider.has_batch):
        able = ", ".join(name for name, provider in PROVIDERS.items() if provider.has_batch)
        raise InputError(
            f"{locator.profile.name} has no batch API; {able} do. Run it without --batch, "
            "in a command of its own with the same --out."
        )
    return BatchService(locator)
