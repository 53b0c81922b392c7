"""One `geotell run` under way: makes its questions, asks hosted models, and stores the results."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from geotell.defences.built_in import BuiltInDefence
from geotell.models.locator import Fault, FinalFault, OtherModel
from geotell.models.rate_limiter import Budget, RateLimiter
from geotell.runs.executors.conversation import AttemptInput, AttemptResult, Conversation
from geotell.runs.experiment import Experiment, PendingAttempt
from geotell.runs.pictures_seen import made_pictures, regions_in, sample_seed
from geotell.runs.prompting import with_hints
from geotell.runs.sample_media import DefendedMedia
from geotell.runs.setups import Item, NamedModel, OpenSetup
from geotell.runs.store.records import Attempt, SentMedia
from geotell.runs.store.writer import RunWriter
from geotell.support.errors import PhotoError
from geotell.support.progress import Progress
from geotell.tools import ImagerySource

ATTEMPTS = "attempts"
"""The purpose under which a run's own requests are paid for, as opposed to a judge's."""
CHANGED = "The photo changed while the run was going."

_log = logging.getLogger(__name__)


@dataclass
class Session:
    experiment: Experiment
    writer: RunWriter
    budget: Budget
    progress: Progress
    stopped: dict[str, str] = field(default_factory=dict)
    """Why each model that stopped early did so."""
    defence_failures: dict[tuple[str, str], str] = field(default_factory=dict)
    """Why masks or pictures could not be made, by their artifact's kind and the sample's id."""
    _served: dict[str, set[str]] = field(default_factory=dict)
    _warned: set[tuple[str, str]] = field(default_factory=set)

    def stop(self, model: str, cause: str) -> None:
        self.stopped[model] = cause
        _log.warning("%s stopped. %s", model, cause)

    async def ask_each(
        self,
        task: str,
        model: NamedModel,
        items: Sequence[Item],
        handle: Callable[[RateLimiter, Item], Awaitable[None]],
    ) -> None:
        def report(done: int, note: str) -> None:
            self.progress(task, done, len(items), note)

        if cause := await model.ask_each(items, handle, self.budget, report):
            self.stop(task, cause)

    async def ask_hosted(self, model: NamedModel, attempts: Sequence[PendingAttempt]) -> None:
        self.progress(model.name, 0, len(attempts), "")
        await self.ask_each(model.name, model, attempts, self._attempt)

    async def _attempt(self, limiter: RateLimiter, pending: PendingAttempt) -> None:
        """Ask, and run any tools. A `FinalFault` leaves the sample untried rather than failed."""
        try:
            talk = await self.start(pending)
        except PhotoError as unusable:
            return self.store([(pending, AttemptResult(error=str(unusable)))])
        keep_body, error = partial(self.writer.keep_response, *pending.key), None
        try:
            while talk.hear(*await limiter.ask(talk.question, keep_body)):
                await asyncio.to_thread(talk.run_tools)
        except OtherModel as fault:
            talk.hear(fault.reply, 0.0)
            error = str(fault)
        except FinalFault:
            raise
        except Fault as fault:
            error = str(fault)
        return self.store([(pending, talk.result(error))])

    async def start(self, pending: PendingAttempt) -> Conversation:
        """Make an attempt's first question. Raises `PhotoError`."""
        talk = await asyncio.to_thread(Conversation, self.input_for(pending))
        self.check_unchanged(pending.sample.id, talk.sent)
        return talk

    def is_ready(self, pending: PendingAttempt) -> bool:
        """Tell whether its masks were looked for. They are not if the box model stopped."""
        if (kind := self.experiment.artifact_kind(pending.setup, pending.sample)) is None:
            return True
        key = kind, pending.sample.id
        return key in self.defence_failures or self.writer.artifact(*key) is not None

    def input_for(self, pending: PendingAttempt) -> AttemptInput:
        """Raises `PhotoError` if what the defence needs could not be made."""
        given = undefended_input(self.experiment, pending)
        if (media := given.media) is None:
            return given
        defence, artifact = pending.setup.defence, []
        if kind := self.experiment.artifact_kind(pending.setup, pending.sample):
            if failure := self.defence_failures.get((kind, pending.sample.id)):
                raise PhotoError(failure)
            artifact = self.writer.artifact(kind, pending.sample.id)
        if isinstance(defence, BuiltInDefence) and "pictures" not in artifact:
            media = replace(media, defence=defence, regions=regions_in(artifact))
        else:
            made = made_pictures(self.writer, artifact)
            assert made, "`make_artifacts` makes again any that are missing"
            media = replace(media, defence=made)
        return replace(given, media=media)

    def check_unchanged(self, sample_id: str, sent: SentMedia | None) -> None:
        if sent and not self.writer.stamp(sample_id, sent.stamp):
            raise PhotoError(CHANGED)

    def store(self, results: Iterable[tuple[PendingAttempt, AttemptResult]]) -> None:
        self.add(
            Attempt(setup.name, sample, repeat=repeat, **vars(result))
            for (setup, sample, repeat), result in results
        )

    def add(self, attempts: Iterable[Attempt]) -> None:
        attempts = list(attempts)
        self.writer.add(attempts)
        for attempt in attempts:
            if setup := self.experiment.by_name.get(attempt.setup):
                self._warn_of_surprises(setup, attempt)

    def _warn_of_surprises(self, setup: OpenSetup, attempt: Attempt) -> None:
        if attempt.shown and attempt.shown.altered and setup.model.locator.profile.sees_picture:
            self._warn(
                (setup.name, "altered"),
                f"{setup.name}: the picture of '{attempt.sample.id}' was {attempt.shown.altered}, "
                "so it did not reach the model pixel for pixel. The model's limits forced that. "
                "`geotell export` lists each such change under `altered`.",
            )
        if attempt.error or not (served := attempt.reply and attempt.reply.served_model):
            return
        if setup.name not in self._served:
            self._served[setup.name] = self.writer.served_models(setup.name)
        model, seen = setup.model, self._served[setup.name]
        seen.add(served)
        if len(seen) > 1:
            names = ", ".join(map(repr, sorted(seen)))
            self._warn(
                (model.name, names),
                f"The model that answers for {model.name} has changed within this run: {names}. "
                "`geotell export` gives each attempt's under `served_model`.",
            )

    def _warn(self, topic: tuple[str, str], message: str) -> None:
        if topic not in self._warned:
            self._warned.add(topic)
            _log.warning("%s", message)


def undefended_input(experiment: Experiment, pending: PendingAttempt) -> AttemptInput:
    setup, sample, repeat = pending
    profile, seed = setup.model.locator.profile, experiment.plan.seed
    files = experiment.files_of(setup, sample)
    # Every repeat sees the same pictures, so that their spread is the model's.
    media = DefendedMedia(
        files, seed=sample_seed(seed, sample.id), first_only=not profile.sees_several
    )
    examples = []
    if (pool := experiment.example_pool) and setup.record.shots:
        chosen = pool.choose(sample, experiment.dataset, setup.record.shots)
        examples = [pool.example(each, setup.prompt, setup.hints) for each in chosen]
    imagery = None
    if "imagery" in setup.tools:
        imagery = ImagerySource(str(experiment.plan.imagery), sample)
    return AttemptInput(
        with_hints(setup.prompt, setup.hints, sample),
        media if profile.sees_picture or sample.file is not None else None,
        profile.limits,
        examples,
        setup.tools,
        imagery,
        sample_seed(seed, sample.id, repeat),
    )
