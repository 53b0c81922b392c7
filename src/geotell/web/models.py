"""The models that the page may ask."""

import asyncio
from collections.abc import Sequence
from threading import Semaphore

from geotell.audit.guesses import Guess, open_viewer, read_guess, where_question
from geotell.geo.point import Point
from geotell.media.prepare import prepare
from geotell.messages import Question, Reply
from geotell.models.channel import Channel
from geotell.models.locator import Fault, LocalLocator, Locator
from geotell.models.rate_limiter import ask_all
from geotell.models.registry import Model
from geotell.protect.models import DEFAULT_CHECKER, DEFAULT_GUIDE
from geotell.support.errors import InputError, require_extra
from geotell.support.progress import Progress, silent

LOCAL_MODELS = DEFAULT_GUIDE, DEFAULT_CHECKER

_SECONDS_BETWEEN_REPORTS = 0.05


class Models:
    """The local models where they are installed, and those that the user named at the start."""

    def __init__(self, named: Sequence[Model]) -> None:
        self.local_missing: str | None = None
        self._progress: Progress = silent
        try:
            require_extra("local", "The local model", "torch", "transformers")
            named = [*LOCAL_MODELS, *named]
        except InputError as error:
            self.local_missing = str(error)
        opened = [open_viewer(model, self._report) for model in named]
        self.offered = {locator.profile.name: locator for locator in opened}
        self.local_queue = Semaphore()
        self._hosted_queues = {
            locator.profile.name: Semaphore()
            for locator in opened
            if not isinstance(locator, LocalLocator)
        }

    def queue_for(self, name: str) -> Semaphore:
        """Local models share the processor. A hosted one that hangs holds up only itself."""
        return self._hosted_queues.get(name, self.local_queue)

    def use(self, name: str, progress: Progress, agreed_to: str | None = None) -> Locator:
        """For the job at the head of its queue. `agreed_to` is the host that the user accepted."""
        if name not in self.offered:
            missing = self.local_missing if name in LOCAL_MODELS else None
            raise InputError(missing or f"To use {name}, start the page with: geotell ui -m {name}")
        locator = self.offered[name]
        if locator.profile.destination not in (None, agreed_to):
            raise InputError(
                f"Nothing was sent to {locator.profile.destination}: you have not agreed."
            )
        if isinstance(locator, LocalLocator):
            self._progress = progress
        return locator

    def ask(
        self,
        name: str,
        photos: Sequence[bytes],
        truth: Point | None,
        progress: Progress,
        agreed_to: str | None = None,
    ) -> list[Guess]:
        locator = self.use(name, progress, agreed_to)
        questions = [where_question(prepare(data, locator.profile.limits)) for data in photos]
        progress(f"Showing {name} the original and the copy", 0, None)
        if isinstance(locator, LocalLocator):
            replies = ask_all(locator, questions)
        else:
            replies = asyncio.run(_ask_hosted(Channel(locator), questions, progress))
        return [read_guess(name, reply, truth) for reply in replies]

    def _report(self, task: str, done: int, total: int | None, note: str = "") -> None:
        self._progress(task, done, total, note)


async def _ask_hosted(
    channel: Channel, questions: Sequence[Question], progress: Progress
) -> list[Reply | Fault]:
    """Reports often, since it is a report that ends cancelled work, and with it the retries."""

    async def ask(question: Question) -> Reply | Fault:
        try:
            return (await channel.ask(question))[0]
        except Fault as fault:
            return fault

    waiting = f"Waiting for {channel.locator.profile.destination}"
    tasks = [asyncio.create_task(ask(question)) for question in questions]
    try:
        while (await asyncio.wait(tasks, timeout=_SECONDS_BETWEEN_REPORTS))[1]:
            progress(f"{waiting}; {channel.note}" if channel.note else waiting, 0, None)
        return [task.result() for task in tasks]
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
        await channel.close()
