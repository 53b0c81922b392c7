"""Asks each model about each photo, doing only what the run still lacks."""

import asyncio
import logging
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path

from geotell.datasets.opening import open_dataset
from geotell.datasets.sample import Dataset, Sample
from geotell.datasets.subsets import draw
from geotell.models.budget import Budget, require_price
from geotell.models.locator import LocalLocator
from geotell.runs.executors.hosted import run_hosted_lane
from geotell.runs.executors.local import run_local_lane
from geotell.runs.executors.masking import find_masks
from geotell.runs.executors.session import Job, Session, jobs_left
from geotell.runs.named_models import Entrant
from geotell.runs.plan import Lane, Plan, lanes_of
from geotell.runs.store.batch_orders import refuse_to_pay_twice
from geotell.runs.store.compatibility import changed_photos, check_same_dataset, check_setups
from geotell.runs.store.reader import Run
from geotell.runs.store.records import Setup
from geotell.runs.store.writer import RunWriter, writing
from geotell.support.errors import InputError, require_extra
from geotell.support.event_loops import run_async, together
from geotell.support.progress import Progress, silent
from geotell.tools.toolbox import check_imagery

ATTEMPTS = "attempts"
"""The purpose under which a run's own requests are paid for, as opposed to a judge's."""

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


@dataclass(frozen=True)
class Work:
    """A plan with its dataset read and its models named."""

    dataset: Dataset
    samples: Sequence[Sample]
    lanes: Sequence[Lane]
    boxer: Entrant | None

    @property
    def setups(self) -> list[Setup]:
        return [trial.setup for lane in self.lanes for trial in lane.trials]


def lay_out(plan: Plan, progress: Progress = silent) -> Work:
    """Find every fault in the plan that can be found without a key or a request."""
    boxer = None if plan.box_model is None else plan.enter(plan.box_model, progress)
    lanes = lanes_of(plan, boxer, progress)
    dataset = open_dataset(Path(plan.dataset), columns=plan.columns)
    samples = dataset.samples
    if plan.limit is not None and plan.limit < len(samples):
        # A larger limit keeps the samples of a smaller one, so a pilot is not paid for twice.
        samples = draw(samples, plan.limit, plan.seed)
    work = Work(dataset, samples, lanes, boxer)
    if plan.max_cost is not None:
        for entrant in _entrants(work):
            require_price(entrant.locator)
    if plan.batch:
        from geotell.models.hosted.batches import open_batch

        for lane in lanes:
            if not isinstance(lane.entrant.locator, LocalLocator):
                open_batch(lane.entrant.locator)
    return work


def run(plan: Plan, progress: Progress = silent) -> RunResult:
    """Carry out a plan, storing each attempt as it arrives."""
    if plan.out is None:
        raise InputError("Say which folder the run goes in, with --out.")
    ended = threading.Event()
    work = lay_out(plan, _until(ended, progress))
    _check_keys(_entrants(work))
    if plan.ray is not None:
        require_extra("ray", "--ray", "ray")
    if plan.imagery is not None:
        check_imagery(plan.imagery)

    with writing(plan.out, create=True) as writer:
        _enrol(writer, plan, work)
        budget = Budget(plan.max_cost, writer.spent(ATTEMPTS), partial(writer.pay, ATTEMPTS))
        session = Session(plan, work.dataset, writer, budget, work.boxer, progress)
        lanes = [(lane, jobs_left(writer, lane, work.samples)) for lane in work.lanes]
        lanes = [(lane, jobs) for lane, jobs in lanes if jobs]
        find_masks(session, chain.from_iterable(jobs for _, jobs in lanes))
        ready = [(lane, list(session.ready(jobs))) for lane, jobs in lanes]
        run_async(_run_lanes(session, ready, ended))
        return _result(session, work)


def _until(ended: threading.Event, progress: Progress) -> Progress:
    """Ends a model's slow loading at its next report, since no thread can be cancelled."""

    def report(task: str, done: int, total: int | None, note: str = "") -> None:
        if ended.is_set():
            raise asyncio.CancelledError
        progress(task, done, total, note)

    return report


def _entrants(work: Work) -> list[Entrant]:
    return [lane.entrant for lane in work.lanes] + ([work.boxer] if work.boxer else [])


def admit(stored: Run, plan: Plan, work: Work) -> list[str]:
    """Refuse work that does not belong in this run. Returns the ids of samples to forget."""
    dropped = check_same_dataset(stored, work.dataset)
    check_setups(stored, work.setups)
    if not plan.batch:
        refuse_to_pay_twice(stored, [lane.entrant.name for lane in work.lanes])
    changed = changed_photos(stored, work.dataset)
    if changed and not plan.redo_changed:
        raise InputError(
            f"{len(changed)} of the photos changed after {stored.folder} used them, the first "
            f"being '{changed[0]}'. Restore them, choose another --out, or add --redo-changed to "
            "discard their attempts and ask again."
        )
    return dropped + changed


def _enrol(writer: RunWriter, plan: Plan, work: Work) -> None:
    writer.forget(admit(writer, plan, work))
    drawn = len(work.samples) < len(work.dataset.samples)
    writer.enrol(work.dataset, work.samples, work.setups, plan.seed if drawn else None)
    if plan.place_names and not writer.place_names:
        writer.reparse(place_names=True)
    defences = {setup.defence for setup in writer.setups()}
    if "none" not in defences:
        _log.warning("Add --defence none to have something to measure the defences against.")


def _check_keys(entrants: Sequence[Entrant]) -> None:
    """A missing key is better heard of before going to bed than in the morning."""
    problems = []
    for entrant in entrants:
        try:
            entrant.check()
        except InputError as error:
            problems.append(str(error))
    if problems:
        raise InputError("\n".join(dict.fromkeys(problems)))


async def _run_lanes(
    session: Session, lanes: Sequence[tuple[Lane, list[Job]]], ended: threading.Event
) -> None:
    async def local_lanes_in_turn() -> None:
        # Side by side they would only compete for the same cores and memory.
        for lane, jobs in lanes:
            if isinstance(lane.entrant.locator, LocalLocator):
                await run_local_lane(session, lane, lane.entrant.locator, jobs)

    ask = run_hosted_lane
    if session.plan.batch:
        from geotell.runs.executors.batch import run_batch_lane

        ask = run_batch_lane

    hosted = [
        ask(session, lane, jobs)
        for lane, jobs in lanes
        if not isinstance(lane.entrant.locator, LocalLocator)
    ]
    try:
        await together([*hosted, local_lanes_in_turn()])
    finally:
        ended.set()


def _result(session: Session, work: Work) -> RunResult:
    writer = session.writer
    ids = {sample.id for sample in work.samples}
    names = {setup.name for setup in work.setups}
    return RunResult(
        writer.folder,
        session.stopped,
        [error for error in writer.errors() if error[0] in names and error[1] in ids],
        sum(len(ids - writer.outcomes(name).keys()) for name in names),
        session.budget.spent,
    )
