"""Carries out what a plan's run still lacks, or counts and prices that without sending it."""

import asyncio
import logging
import threading
from collections.abc import Callable, Coroutine, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from geotell.datasets.neighbours import USUAL_APART_KM, Neighbours, positions_of
from geotell.datasets.sample import Sample
from geotell.defences.built_in import NO_SUBJECT
from geotell.defences.custom import AnyDefence
from geotell.messages import Question
from geotell.models.local.pretrained import unload
from geotell.models.local.trained import ROUNDING_KM, Position, TrainingRecord
from geotell.models.locator import LocalLocator, Locator
from geotell.models.rate_limiter import BATCH_SHARE_OF_PRICE, Item, sum_if_known
from geotell.runs.executors import masking
from geotell.runs.executors.local import ask_local
from geotell.runs.executors.session import ATTEMPTS, Session, attempt_input
from geotell.runs.experiment import Experiment, PendingAttempt, needs_boxes
from geotell.runs.plan import Plan
from geotell.runs.sample_media import SampleFiles
from geotell.runs.store.database import temporary_database
from geotell.runs.store.reader import Run
from geotell.runs.store.writer import RunWriter, writing
from geotell.runs.tools import MOST_ROUNDS, check_imagery
from geotell.support.checking import CheckedProgress, checks_arguments
from geotell.support.errors import InputError, PhotoError, require_extra
from geotell.support.files import expand_home
from geotell.support.progress import silent
from geotell.support.workers import run_async, together

_ITEMS_MEASURED = 12
_FEWEST_REPLIES_TO_LEARN_FROM = 5

_log = logging.getLogger(__name__)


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


@checks_arguments
def run(plan: Plan, progress: CheckedProgress = silent) -> RunResult:
    """Carry out a plan, storing each attempt as it arrives."""
    if plan.out is None:
        raise InputError("Say which folder the run goes in, with --out.")
    ended = threading.Event()

    def report_loading(task: str, done: int, total: int | None, note: str = "") -> None:
        # No thread can be cancelled, so a model's slow loading is ended at its next report.
        if ended.is_set():
            raise asyncio.CancelledError
        progress(task, done, total, note)

    experiment = Experiment(plan, report_loading)
    _prepare_models(experiment)
    if plan.ray is not None:
        require_extra("ray", "--ray", "ray")
    if plan.imagery is not None:
        check_imagery(str(plan.imagery))

    with writing(plan.out, create=True) as writer:
        _register(experiment, writer)
        session = Session(experiment, writer, progress)
        pending = experiment.pending(writer)
        missing = masking.missing_artifacts(experiment, writer, pending)
        for wanted in missing:
            if not needs_boxes(wanted.defence):
                masking.make_artifacts(session, wanted)
        masking.warn_about_masks(session)
        boxes = [wanted for wanted in missing if needs_boxes(wanted.defence)]

        async def ask() -> None:
            try:
                # In the same event loop as the rest, because they share the budget.
                if boxes and experiment.box_model:
                    await masking.ask_for_boxes(session, experiment.box_model, boxes)
                await _ask_models(session, pending)
            finally:
                ended.set()

        run_async(ask())
        tried = writer.tried(*writer.choose(setup.name for setup in experiment.setups))
        ids = {sample.id for sample in experiment.samples}
        # Asking again cannot find a subject in a photo that has none.
        errors = [error for error in writer.errors() if error[1] in ids and error[2] != NO_SUBJECT]
        untried = sum(attempt.key not in tried for attempt in pending)
        return RunResult(writer.folder, session.stopped, errors, untried, session.budget.spent)


def _prepare_models(experiment: Experiment) -> None:
    """Report every missing key before the run starts, and warn of unfair comparisons."""
    problems = []
    for model in experiment.all_models:
        try:
            model.check()
        except InputError as error:
            problems.append(str(error))
        # It may have been trained again since this process loaded it.
        if model.repo and expand_home(model.repo).is_dir():
            unload(model.repo)
    if problems:
        raise InputError("\n".join(dict.fromkeys(problems)))
    for model in experiment.models:
        record: TrainingRecord | None = getattr(model.locator, "training", None)
        if record and (near := count_near(record.positions, experiment.samples)):
            _log.warning(
                "%s was trained within %g km of %d of these %d samples, so its score will flatter "
                "it. Divide the photos with `geotell dataset split`, and train on one part.",
                *(model.name, USUAL_APART_KM, near, len(experiment.samples)),
            )
        asked = {setup.prompt.name for setup in experiment.setups if setup.model is model}
        if record and record.prompts and asked.isdisjoint(record.prompts):
            _log.warning(
                "%s was trained with the prompt %s, and may do worse with another. See --prompt.",
                *(model.name, " and ".join(record.prompts)),
            )


def count_near(positions: Sequence[Position], samples: Sequence[Sample]) -> int:
    """Count the samples that lie too near a position that a model was trained on."""
    trained = Neighbours(np.array(positions).reshape(-1, 2))
    asked = positions_of(sample.position for sample in samples)
    # Rounding must not make a sound split look unsound.
    found, _ = trained.nearest(asked, USUAL_APART_KM - ROUNDING_KM)
    return int((found >= 0).sum())


def _register(experiment: Experiment, writer: RunWriter) -> None:
    """Add the experiment's samples and setups to the run, if they belong there."""
    experiment.fetch_photos(writer)
    writer.forget(experiment.resume(writer))
    plan, dataset, samples = experiment.plan, experiment.dataset, experiment.samples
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


async def _ask_models(session: Session, pending: Sequence[PendingAttempt]) -> None:
    experiment = session.experiment
    by_model = {attempt.setup.model: list[PendingAttempt]() for attempt in pending}
    for attempt in session.ready(pending):
        by_model[attempt.setup.model].append(attempt)

    async def local_models_in_turn() -> None:
        # Side by side they would only compete for the same cores and memory.
        loaded = experiment.box_model.repo if experiment.box_model else None
        for model, attempts in by_model.items():
            if attempts and isinstance(model.locator, LocalLocator):
                if model.repo and loaded not in (None, model.repo):
                    unload(loaded)
                loaded = model.repo or loaded
                await ask_local(session, model.name, model.locator, attempts)

    ask: Callable[..., Coroutine[Any, Any, None]] = Session.ask_hosted
    if experiment.plan.batch:
        from geotell.runs.executors.batch import ask_in_batches

        ask = ask_in_batches
    hosted = [ask(session, model, by_model[model]) for model in by_model if not model.is_local]
    await together([*hosted, local_models_in_turn()])


@dataclass(frozen=True)
class Estimate:
    """What one setup still needs. The costs are in US dollars, and None without a price."""

    setup: str
    requests: int
    cost: float | None
    ceiling: float | None
    """The cost if every reply ran to its token cap."""
    most_requests: int
    """More than `requests` where a model may call tools, which the costs leave out."""


@checks_arguments
def estimate(plan: Plan) -> list[Estimate]:
    """Count and price what the plan's run still lacks. Nothing is sent or written."""
    experiment = Experiment(plan)
    with ExitStack() as stack:
        # An empty run stands in for one that is not there. Writing to a damaged one will say so.
        run = Run(Path(), stack.enter_context(closing(temporary_database())))
        with suppress(InputError):
            run = run if plan.out is None else stack.enter_context(Run.open(plan.out))
        pending = experiment.pending(run, redone=set(experiment.resume(run)))
        missing = masking.missing_artifacts(experiment, run, pending)
        submitted = {line.key for order in run.orders() for line in run.unanswered(order).values()}
        usual = [run.usual_tokens(s.name, _FEWEST_REPLIES_TO_LEARN_FROM) for s in experiment.setups]

    def questions_of(attempt: PendingAttempt) -> list[Question]:
        return [attempt_input(experiment, attempt)().question]

    estimates, share = [], BATCH_SHARE_OF_PRICE if plan.batch else 1.0
    for setup, tokens in zip(experiment.setups, usual, strict=True):
        attempts = [one for one in pending if one.setup is setup and one.key not in submitted]
        row = _scaled_up(setup.name, setup.model.locator, attempts, questions_of, share)
        if setup.tools:
            row = replace(row, most_requests=row.requests * (MOST_ROUNDS + 1))
        elif tokens and (price := setup.model.locator.profile.price):
            row = replace(row, cost=price.of(*tokens) * row.requests * share)
        estimates.append(row)
    for wanted in missing:
        if (model := experiment.box_model) and needs_boxes(wanted.defence):
            name = f"{wanted.defence.name.removeprefix('random:')} boxes from {model.name}"
            ask = partial(_box_questions, model.locator, wanted.defence)
            estimates.append(_scaled_up(name, model.locator, [f for _, f in wanted.samples], ask))
    return estimates


def total(estimates: Sequence[Estimate]) -> Estimate:
    """Add up estimates. One unknown cost makes the total unknown."""
    return Estimate(
        "total",
        sum(row.requests for row in estimates),
        sum_if_known([row.cost for row in estimates]),
        sum_if_known([row.ceiling for row in estimates]),
        sum(row.most_requests for row in estimates),
    )


def _box_questions(locator: Locator, defence: AnyDefence, files: SampleFiles) -> list[Question]:
    limits = locator.profile.limits
    return [masking.box_question(locator, defence, one.prepared(limits)) for one in files.read()[0]]


def _scaled_up(
    name: str,
    locator: Locator,
    items: Sequence[Item],
    questions_of: Callable[[Item], list[Question]],
    share: float = 1.0,
) -> Estimate:
    """Estimate the requests and costs of all the items from the questions of a few."""
    if isinstance(locator, LocalLocator) or not items:
        return Estimate(name, len(items), 0.0, 0.0, len(items))
    measured: list[Sequence[Question]] = []
    for item in items[:: max(1, len(items) // _ITEMS_MEASURED)]:
        if len(measured) < _ITEMS_MEASURED:
            with suppress(PhotoError):
                measured.append(questions_of(item))
    count = round(len(items) * fmean(map(len, measured))) if measured else len(items)

    def in_all(price_of: Callable[[Question], float | None]) -> float | None:
        prices = [price for price in map(price_of, chain(*measured)) if price is not None]
        return fmean(prices) * count * share if prices else None

    return Estimate(name, count, in_all(locator.cost_estimate), in_all(locator.cost_ceiling), count)
