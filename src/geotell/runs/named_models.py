"""A model as a run uses it: opened, named, and given a pace."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from geotell.models.local.pretrained import weights_fingerprint
from geotell.models.locator import LocalLocator, Locator, ModelChoice
from geotell.models.rate_limiter import Pace
from geotell.models.registry import Model, open_locator
from geotell.support.progress import Progress


@dataclass(frozen=True, eq=False)
class NamedModel:
    name: str
    """What the table calls it."""
    model: str
    locator: Locator
    pace: Pace

    @property
    def is_local(self) -> bool:
        return isinstance(self.locator, LocalLocator)

    @property
    def repo(self) -> str | None:
        """The hub name or folder of its weights, if geotell loads them."""
        return getattr(self.locator, "repo", None)

    @cached_property
    def weights(self) -> str | None:
        """The fingerprint of its weights when the run started."""
        return self.fingerprint()

    def fingerprint(self) -> str | None:
        return weights_fingerprint(self.repo) if self.repo else None

    def calls_tools(self) -> bool:
        return not self.is_local or bool(getattr(self.locator, "takes_tools", False))

    def check(self) -> None:
        """Raises `InputError` if a key or an address is missing."""
        if not isinstance(self.locator, LocalLocator):
            self.locator.check()


def open_named(
    model: Model, pace: Pace, base_url: str | None, catalogue: Path | None, progress: Progress
) -> NamedModel:
    """A model's own pace and address come before those that are given for all."""
    choice = ModelChoice(model) if isinstance(model, str) else model
    if isinstance(choice, ModelChoice):
        choice = replace(choice, base_url=choice.base_url or base_url)
        pace = Pace(choice.concurrency or pace.concurrency, choice.rpm or pace.rpm, pace.retries)
    locator = open_locator(choice, catalogue=catalogue, progress=progress)
    if isinstance(choice, ModelChoice) and choice.label:
        return NamedModel(choice.label, choice.name, locator, pace)
    return NamedModel(locator.profile.name, locator.profile.name, locator, pace)
