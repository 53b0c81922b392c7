"""Which models have a batch API. Asking needs no key and imports no SDK."""

from geotell.models.hosted.locator import HostedModel
from geotell.models.hosted.providers import PROVIDERS
from geotell.models.locator import Locator
from geotell.support.errors import InputError


def require_batch_api(locator: Locator) -> HostedModel:
    if not (isinstance(locator, HostedModel) and locator.target.provider.has_batch):
        able = ", ".join(name for name, provider in PROVIDERS.items() if provider.has_batch)
        raise InputError(
            f"{locator.profile.name} has no batch API; {able} do. Run it without --batch, "
            "in a command of its own with the same --out."
        )
    return locator
