"""Counts and prices the requests that a plan would send, and sends none."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain
from statistics import fmean
from typing import TypeVar

from geotell.defences.custom import AnyDefence
from geotell.messages import Question
from geotell.models.hosted.providers import BATCH_SHARE_OF_PRICE
from geotell.models.locator import LocalLocator, Locator
from geotell.models.rate_limiter import sum_if_known
from geotell.runs.executors.conversation import Conversation
from geotell.runs.executors.masking import box_question, missing_artifacts
from geotell.runs.executors.session import undefended_input
from geotell.runs.experiment import PendingAttempt, open_experiment, stored_run
from geotell.runs.plan import Plan
from geotell.runs.sample_media import SampleFiles
from geotell.runs.setups import needs_boxes
from geotell.runs.store.batch_orders import being_answered
from geotell.support.errors import PhotoError
from geotell.tools import MOST_ROUNDS

Item = TypeVar("Item")

_ITEMS_MEASURED = 12
_FEWEST_REPLIES_TO_LEARN_FROM = 5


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


def estimate(plan: Plan) -> list[Estimate]:
    """Work that the plan's run already holds is not counted. Nothing is written."""
    experiment = open_experiment(plan)
    box_model = experiment.box_model
    with stored_run(plan.out) as stored:
        redone = set(experiment.check_resumes(stored)) if stored else set()
        pending = experiment.pending(stored, [s for s in experiment.samples if s.id not in redone])
        pending += experiment.pending(None, [s for s in experiment.samples if s.id in redone])
        missing = missing_artifacts(experiment, stored, pending)
        submitted = being_answered(stored) if stored else set()
        usual_tokens = stored.usual_tokens(_FEWEST_REPLIES_TO_LEARN_FROM) if stored else {}

    def questions_of(attempt: PendingAttempt) -> list[Question]:
        return [Conversation(undefended_input(experiment, attempt)).question]

    estimates = []
    share = BATCH_SHARE_OF_PRICE if plan.batch else 1.0
    for setup in experiment.setups:
        name, locator = setup.name, setup.model.locator
        attempts = [one for one in pending if one.setup is setup and one.key not in submitted]
        _, cost, ceiling = _scaled_up(locator, attempts, questions_of, share)
        if (price := locator.profile.price) and name in usual_tokens and not setup.tools:
            cost = price.of(*usual_tokens[name]) * len(attempts) * share
        most = len(attempts) * (MOST_ROUNDS + 1 if setup.tools else 1)
        estimates.append(Estimate(name, len(attempts), cost, ceiling, most))
    for notes in missing:
        if box_model and needs_boxes(notes.defence):
            ask = partial(_box_questions, box_model.locator, notes.defence)
            files = [files for _, files in notes.samples]
            count, cost, ceiling = _scaled_up(box_model.locator, files, ask)
            name = f"{notes.defence.name.removeprefix('random:')} boxes from {box_model.name}"
            estimates.append(Estimate(name, count, cost, ceiling, count))
    return estimates


def total(estimates: Sequence[Estimate]) -> Estimate:
    """One unknown cost makes the total unknown."""
    return Estimate(
        "total",
        sum(row.requests for row in estimates),
        sum_if_known([row.cost for row in estimates]),
        sum_if_known([row.ceiling for row in estimates]),
        sum(row.most_requests for row in estimates),
    )


def _box_questions(locator: Locator, defence: AnyDefence, files: SampleFiles) -> list[Question]:
    limits = locator.profile.limits
    return [box_question(locator, defence, one.prepared(limits)) for one in files.read()[0]]


def _scaled_up(
    locator: Locator,
    items: Sequence[Item],
    questions_of: Callable[[Item], list[Question]],
    share: float = 1.0,
) -> tuple[int, float | None, float | None]:
    """The requests, likely cost and highest cost of all the items, from a few of them."""
    if isinstance(locator, LocalLocator) or not items:
        return len(items), 0.0, 0.0
    measured: list[Sequence[Question]] = []
    for item in items[:: max(1, len(items) // _ITEMS_MEASURED)]:
        if len(measured) < _ITEMS_MEASURED:
            with suppress(PhotoError):
                measured.append(questions_of(item))
    count = round(len(items) * fmean(map(len, measured))) if measured else len(items)

    def in_all(price_of: Callable[[Question], float | None]) -> float | None:
        prices = [price for price in map(price_of, chain(*measured)) if price is not None]
        return fmean(prices) * count * share if prices else None

    return count, in_all(locator.cost_estimate), in_all(locator.cost_ceiling)
