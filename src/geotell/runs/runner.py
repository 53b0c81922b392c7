"""Asks each model about each photo, doing only what the run still lacks."""

import asyncio
import logging
import threading
from collections.abc import Awaitable, Callable, Coroutine, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from geotell.datasets.neighbours import USUAL_APART_KM, Neighbours, positions_of
from geotell.datasets.sample import Sample
from geotell.defences.built_in import NO_SUBJECT
from geotell.models.local.pretrained import unload
from geotell.models.local.trained import ROUNDING_KM, Position, TrainingRecord
from geotell.models.locator import LocalLocator
from geotell.models.rate_limiter import Budget
from geotell.runs.executors.local import ask_local
from geotell.runs.executors.masking import (
    MissingArtifacts,
    ask_for_boxes,
    make_artifacts,
    missing_artifacts,
    warn_about_masks,
)
from geotell.runs.executors.session import ATTEMPTS, Session
from geotell.runs.experiment import PendingAttempt, open_experiment
from geotell.runs.plan import Plan
from geotell.runs.setups import NamedModel, OpenSetup, needs_boxes
from geotell.runs.store.writer import writing
from geotell.support.errors import InputError, require_extra
from geotell.support.event_loops import run_async, together
from geotell.support.progress import Progress, silent
from geotell.tools import check_imagery

_log = logging.getLogger(__name__)


def _warn_about_training(setups: Sequence[OpenSetup], samples: Sequence[Sample]) -> None:
    for model in dict.fromkeys(setup.model for setup in setups):
        record: TrainingRecord | None = getattr(model.locator, "training", None)
        if record is None:
            continue
        if near := count_near(record.positions, samples):
            _log.warning(
                "%s was trained within %g km of %d of these %d samples, so its score will flatter "
                "it. Divide the photos with `geotell dataset split`, and train on one part.",
                *(model.name, USUAL_APART_KM, near, len(samples)),
            )
        asked = {setup.prompt.name for setup in setups if setup.model is model}
        if record.prompts and asked.isdisjoint(record.prompts):
            _log.warning(
                "%s was trained with the prompt %s, and may do worse with another. See --prompt.",
                *(model.name, " and ".join(record.prompts)),
            )


def count_near(positions: Sequence[Position], samples: Sequence[Sample]) -> int:
    trained = Neighbours(np.array(positions).reshape(-1, 2))
    asked = positions_of(sample.position for sample in samples)
    # Rounding must not make a sound split look unsound.
    found, _ = trained.nearest(asked, USUAL_APART_KM - ROUNDING_KM)
    return int((found >= 0).sum())


@dataclass(frozen=True)
class RunResult:
    """How a run ended. `geotell.score` gives its table."""

    folder: Path
    stopped: Mapping[str, str]
    """Why each model that stopped early did so."""
    errors: Sequence[tuple[str, str, str]]
    """The setup, sample id and cause of each attempt that failed."""
    untried: int
    spent: float
    """US dollars, over the whole life of the run."""

    @property
    def complete(self) -> bool:
        return not (self.errors or self.untried)


def run(plan: Plan, progress: Progress = silent) -> RunResult:
    """Carry out a plan, storing each attempt as it arrives."""
    if plan.out is None:
        raise InputError("Say which folder the run goes in, with --out.")
    ended = threading.Event()
    experiment = open_experiment(plan, _until(ended, progress))
    _check_keys(experiment.all_models)
    _warn_about_training(experiment.setups, experiment.samples)
    if plan.ray is not None:
        require_extra("ray", "--ray", "ray")
    if plan.imagery is not None:
        check_imagery(str(plan.imagery))

    for model in experiment.all_models:
        # It may have been trained again since this process loaded it.
        if model.repo and Path(model.repo).expanduser().is_dir():
            unload(model.repo)

    with writing(plan.out, create=True) as writer:
        experiment = experiment.with_photos_for(writer)
        writer.forget(experiment.check_resumes(writer))
        dataset, samples = experiment.dataset, experiment.samples
        seed = plan.seed if len(samples) < len(dataset.samples) else None
        writer.register(dataset, samples, [setup.record for setup in experiment.setups], seed)
        if plan.place_names and not writer.meta("place_names"):
            writer.reparse(place_names=True)
        if all(setup.defence != "none" for setup in writer.setups()):
            _log.warning("Add --defence none to have something to measure the defences against.")

        for model in experiment.all_models:
            if price := model.locator.profile.price:
                names = [setup.name for setup in experiment.setups if setup.model is model]
                writer.price_earlier(ATTEMPTS, model.name, names, price)
        budget = Budget(plan.max_cost, writer.spent(ATTEMPTS), partial(writer.pay, ATTEMPTS))
        session = Session(experiment, writer, budget, progress)
        pending = experiment.pending(writer, samples)
        missing = missing_artifacts(experiment, writer, pending)
        for wanted in missing:
            if not needs_boxes(wanted.defence):
                make_artifacts(session, wanted)
        warn_about_masks(session)
        boxes = [wanted for wanted in missing if needs_boxes(wanted.defence)]
        run_async(_then_set(_ask(session, boxes, pending), ended))
        return _result(session)


def _until(ended: threading.Event, progress: Progress) -> Progress:
    """Ends a model's slow loading at its next report, since no thread can be cancelled."""

    def report(task: str, done: int, total: int | None, note: str = "") -> None:
        if ended.is_set():
            raise asyncio.CancelledError
        progress(task, done, total, note)

    return report


async def _then_set(work: Awaitable[None], ended: threading.Event) -> None:
    try:
        await work
    finally:
        ended.set()


def _check_keys(models: Sequence[NamedModel]) -> None:
    """A missing key is better heard of before going to bed than in the morning."""
    problems = []
    for model in models:
        try:
            model.check()
        except InputError as error:
            problems.append(str(error))
    if problems:
        raise InputError("\n".join(dict.fromkeys(problems)))


async def _ask(
    session: Session, boxes: Sequence[MissingArtifacts], pending: Sequence[PendingAttempt]
) -> None:
    box_model = session.experiment.box_model
    # In the same event loop as the rest, because they share the budget.
    if boxes and box_model:
        await ask_for_boxes(session, box_model, boxes)
    by_model: dict[NamedModel, list[PendingAttempt]] = {one.setup.model: [] for one in pending}
    for attempt in filter(session.is_ready, pending):
        by_model[attempt.setup.model].append(attempt)

    async def local_models_in_turn() -> None:
        # Side by side they would only compete for the same cores and memory.
        loaded = box_model.repo if box_model else None
        for model, attempts in by_model.items():
            if attempts and isinstance(model.locator, LocalLocator):
                if model.repo and loaded not in (None, model.repo):
                    unload(loaded)
                loaded = model.repo or loaded
                await ask_local(session, model.name, model.locator, attempts)

    ask: Callable[..., Coroutine[Any, Any, None]] = Session.ask_hosted
    if session.experiment.plan.batch:
        from geotell.runs.executors.batch import ask_in_batches

        ask = ask_in_batches
    hosted = [ask(session, model, by_model[model]) for model in by_model if not model.is_local]
    await together([*hosted, local_models_in_turn()])


def _result(session: Session) -> RunResult:
    writer = session.writer
    ids = {sample.id for sample in session.experiment.samples}
    names = {setup.name for setup in session.experiment.setups}
    repeats = range(session.experiment.plan.repeats)
    # Asking again cannot find a subject in a photo that has none.
    errors = [error for error in writer.errors() if error[2] != NO_SUBJECT]
    return RunResult(
        writer.folder,
        session.stopped,
        [error for error in errors if error[0] in names and error[1] in ids],
        sum(len(ids - writer.outcomes(name, n).keys()) for name in names for n in repeats),
        session.budget.spent,
    )
