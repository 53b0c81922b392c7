"""Ask a model where an original and its copy were taken, and read the place that a user types."""

import asyncio
from collections.abc import Sequence
from dataclasses import asdict
from threading import Lock, Semaphore

from geotell.audit.guesses import load_model, read_guess, where_question
from geotell.audit.words import coordinates
from geotell.geo.typed import AmbiguousPlace, read_place
from geotell.media.prepare import prepare
from geotell.messages import Question, Reply
from geotell.models.locator import Fault, HostedLocator, LocalLocator
from geotell.models.registry import Model
from geotell.support.checking import checked
from geotell.support.errors import InputError, require_extra
from geotell.support.progress import Progress, silent
from geotell.web.files import OpenFile, PageCopy
from geotell.web.jobs import Json

LOCAL_MODELS = "local", "local:large"

_SECONDS_BETWEEN_REPORTS = 0.05
_SECONDS_TO_HANG_UP = 1


@checked
class GuessRequest:
    """A request to show a model an original and its copy."""

    model: str
    at: str = ""
    """The true position as typed, in place of the file's own."""
    agreed_to: str | None = None
    """The host that the user agreed to send them to."""


def describe_place(typed: str) -> Json:
    """Return the place that a text means or, if it could mean several, the choices."""
    try:
        place = read_place(typed)
    except AmbiguousPlace as error:
        return {"choices": [choice.label for choice in error.choices]}
    words = coordinates(place.point, "").detail if place.is_exact else f"the town of {place.label}"
    return {"lat": place.point.lat, "lon": place.point.lon, "words": words}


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
        opened = [load_model(model, self._report) for model in named]
        self.offered = {locator.profile.name: locator for locator in opened}
        self._local_queue, self._sending = Semaphore(), Lock()

    def queue_for(self, name: str) -> Semaphore | None:
        """Return the local models' queue. A hosted model has none: consent is to send now."""
        return self._local_queue if isinstance(self.offered.get(name), LocalLocator) else None

    def ask(self, file: OpenFile, copy: PageCopy, asked: GuessRequest, progress: Progress) -> Json:
        if not isinstance(file.content, bytes):
            raise InputError("The page shows only photos to a model. Use `geotell audit -m`.")
        if (locator := self.offered.get(name := asked.model)) is None:
            raise InputError(f"To use {name}, start the page with: geotell ui -m {name}")
        if (host := locator.profile.destination) not in (None, asked.agreed_to):
            raise InputError(f"Nothing was sent to {host}: you have not agreed.")
        truth = read_place(asked.at) if asked.at.strip() else file.audit.truth
        versions = file.content, copy.copy.data
        questions = [where_question(prepare(data, locator.profile.limits)) for data in versions]
        if isinstance(locator, LocalLocator):
            self._progress = progress
            progress(f"Showing {name} the original and the copy", 0, None)
            replies: Sequence[Reply | Fault] = locator.ask_many(questions)
        elif self._sending.acquire(timeout=_SECONDS_TO_HANG_UP):
            try:
                replies = asyncio.run(_send_once(locator, questions, progress))
            finally:
                self._sending.release()
        else:
            raise InputError("Nothing was sent: another photo is still waiting for its answer.")
        # Where the truth is unknown, a guess's point is only the centre of its city.
        before, after = (
            one.to_json() | {"words": one.in_words(), "mapped": one.point and asdict(one.point)}
            for one in (read_guess(name, reply, truth) for reply in replies)
        )
        return {"before": before, "after": after}

    def _report(self, task: str, done: int, total: int | None, note: str = "") -> None:
        self._progress(task, done, total, note)


async def _send_once(
    locator: HostedLocator, questions: Sequence[Question], progress: Progress
) -> list[Reply | Fault]:
    """Send with no retry. Progress is reported often, since cancelled work ends at a report."""

    async def ask(question: Question) -> Reply | Fault:
        try:
            return await locator.ask(question)
        except Fault as fault:
            return fault

    progress(waiting := f"Waiting for {locator.profile.destination}", 0, None)
    tasks = [asyncio.create_task(ask(question)) for question in questions]
    try:
        while (await asyncio.wait(tasks, timeout=_SECONDS_BETWEEN_REPORTS))[1]:
            progress(waiting, 0, None)
        return [task.result() for task in tasks]
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
        await locator.close()
