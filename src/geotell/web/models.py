"""The models that the page may ask."""

import threading
from collections.abc import Sequence

from geotell.audit.guesses import open_viewer
from geotell.models.locator import Locator
from geotell.models.registry import Model
from geotell.support.errors import InputError, require_extra
from geotell.support.progress import Progress, silent

LOCAL = "local"


class Models:
    """`local` where it is installed, and those that the user named when starting the page."""

    def __init__(self, named: Sequence[Model]) -> None:
        self.turn = threading.Lock()
        """One job uses the models at a time."""
        self.local_missing: str | None = None
        self._progress: Progress = silent
        try:
            require_extra("local", "The local model", "torch", "transformers")
            named = [LOCAL, *named]
        except InputError as error:
            self.local_missing = str(error)
        opened = [open_viewer(model, self._report) for model in named]
        self.offered = {locator.profile.name: locator for locator in opened}

    def use(self, name: str, progress: Progress, agreed_to: str | None = None) -> Locator:
        """For the job whose turn it is. `agreed_to` is the host that the user said yes to."""
        if name not in self.offered:
            missing = self.local_missing if name == LOCAL else None
            raise InputError(missing or f"To use {name}, start the page with: geotell ui -m {name}")
        locator = self.offered[name]
        if locator.profile.destination not in (None, agreed_to):
            raise InputError(
                f"Nothing was sent to {locator.profile.destination}: you have not agreed."
            )
        self._progress = progress
        return locator

    def _report(self, task: str, done: int, total: int | None, note: str = "") -> None:
        self._progress(task, done, total, note)
